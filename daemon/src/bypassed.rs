//! Calls that run as the plain command, which `recut why` and `recut doctor` have to know too.

use std::io;
use std::time::{Duration, SystemTime};

use recut_engine::Connection;
use recut_protocol::{BypassedCall, Cause, Decision, Outcome, Span, Step};
use recut_records::{BuildTool, Records};
use recut_system as os;

/// A command that takes longer is no compile.
const LONGEST_TIMED: Duration = Duration::from_secs(3600);

pub fn record(
    records: &Records,
    connection: &Connection,
    tool: Option<BuildTool>,
    call: BypassedCall,
) -> io::Result<()> {
    let outcome = Outcome::Bypassed(call.reason);
    let decision = Decision {
        source: call.source,
        is_link: call.is_link,
        outcome,
        cause: call
            .flag
            .map_or(Cause::Bypass(call.reason), Cause::RefusedFlag),
        duration: call.elapsed,
        ..Decision::default()
    };
    let began = SystemTime::now().checked_sub(call.elapsed);
    let span = Span::new(
        began.unwrap_or(SystemTime::UNIX_EPOCH),
        call.folder,
        call.output,
    );
    records
        .decisions
        .record((tool, connection.peer), &decision, &span);
    connection.send(&Step::Bypass(outcome))
}

/// The launcher has become the command, so the end of its process tells how long that took.
pub fn time(records: &Records, launcher: u32) {
    records.decisions.time_bypassed(launcher, || {
        if let Some(notice) = os::exit_notice(launcher) {
            os::readable([Some(&notice)], LONGEST_TIMED);
        }
    });
}
