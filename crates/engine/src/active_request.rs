//! A request that no stored result has answered, as other requests see it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use blake3::Hash;
use bstr::BString;
use parking_lot::Mutex;
use recut_files::Snapshot;
use recut_protocol::Stage;
use recut_records::Cost;
use recut_settings::Mode;
use recut_system::Usage;

use crate::background::BackgroundProcess;
use crate::request::Request;

const USAGE_LIFETIME: Duration = Duration::from_millis(50);

/// A request that is under way, shared with those that wait for its result or its memory.
pub struct ActiveRequest {
    pub source: BString,
    pub key: Hash,
    pub mode: Mode,
    pub launcher: u32,
    /// Set for work ahead.
    pub process: Option<Arc<BackgroundProcess>>,
    pub cost: Option<Cost>,
    pub began: Instant,
    pub stage: Mutex<Stage>,
    /// Still false at the end if the launcher was lost.
    pub is_answered: AtomicBool,
    /// The files that it is likely to read, as they were before it read any.
    pub inputs: OnceLock<Arc<Snapshot>>,
    /// The peak that its compile is expected to reach, while that runs.
    pub reserved: AtomicU64,
    /// The last measurement of its processes, shared by all requests that wait.
    usage: Mutex<Option<(Instant, Usage)>>,
}

impl ActiveRequest {
    pub fn new(
        request: &Request,
        source: BString,
        key: Hash,
        launcher: u32,
        cost: Option<Cost>,
    ) -> Self {
        Self {
            source,
            key,
            mode: request.options.mode,
            launcher,
            process: request.background().cloned(),
            cost,
            began: Instant::now(),
            stage: Mutex::new(Stage::Comparing),
            is_answered: AtomicBool::new(false),
            inputs: OnceLock::new(),
            reserved: AtomicU64::new(0),
            usage: Mutex::default(),
        }
    }

    pub fn set_stage(&self, stage: Stage) {
        if std::mem::replace(&mut *self.stage.lock(), stage) != stage {
            tracing::debug!(source = %self.source, ?stage);
        }
    }

    pub fn note_answer(&self) {
        self.is_answered.store(true, SeqCst);
    }

    pub fn recent_usage(&self) -> (Instant, Usage) {
        let mut usage = self.usage.lock();
        let recent = usage.filter(|(taken, _)| taken.elapsed() < USAGE_LIFETIME);
        *usage.insert(recent.unwrap_or_else(|| (Instant::now(), Usage::of(self.launcher))))
    }

    pub fn is_cancelled(&self) -> bool {
        self.process.as_ref().is_some_and(|it| it.is_cancelled())
    }

    /// Whether this is a background job that no build waits for.
    pub fn is_unawaited(&self) -> bool {
        self.process.as_ref().is_some_and(|it| !it.is_promoted())
    }
}
