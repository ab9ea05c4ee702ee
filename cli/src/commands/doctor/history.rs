//! The requests of recent builds, and what is found in them.

use std::collections::HashMap;
use std::time::Duration;

use recut_protocol::{Build, Decision, Span};

pub type Request = (Decision, Span);

pub struct Cost {
    pub time: Duration,
    pub fault: String,
    pub remedy: String,
    /// The last build gained nothing, or no more than from any other cache.
    pub is_total: bool,
}

/// For each source or link in each folder, its requests with the latest first. What the latest does
/// not suffer from has been mended.
pub fn histories(builds: &[Build]) -> impl Iterator<Item = Vec<&Request>> {
    let mut histories = HashMap::<_, Vec<_>>::new();
    for request @ (decision, span) in builds.iter().flat_map(|build| build.iter().rev()) {
        histories
            .entry((&span.folder, &decision.source))
            .or_default()
            .push(request);
    }
    histories.into_values()
}
