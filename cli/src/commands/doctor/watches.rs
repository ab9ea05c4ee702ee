//! The kernel's limits on watching files.

use recut_protocol::Status;

use super::findings::Findings;
use crate::commands::os;

/// The kernel's default.
const USUAL_QUEUE: usize = 16_384;
/// A large project with its toolchain needs about this many.
const FEWEST_WATCHES: usize = 50_000;

pub fn check(status: Option<&Status>, findings: &mut Findings) {
    let limits = [
        "max_user_watches",
        "max_user_instances",
        "max_queued_events",
    ];
    let [Some(watches), Some(instances), Some(queue)] = limits.map(os::inotify_limit) else {
        return findings.unchecked(
            "the limits in /proc/sys/fs/inotify cannot be read",
            "mount /proc, on a kernel with inotify",
        );
    };
    check_watches(watches, status, findings);

    if status.map_or_else(os::may_make_inotify_instance, |status| status.has_watcher) {
        findings.fine(format!(
            "there is an inotify instance for the daemon, of {instances} for each user"
        ));
    } else {
        findings.problem(
            format!("the daemon gets none of the {instances} inotify instances, so it checks every input with stat and sees no save"),
            raise("max_user_instances", (2 * instances).max(1024)),
        );
    }

    let fact = format!("the inotify queue holds {queue} events");
    match queue {
        USUAL_QUEUE.. => findings.fine(fact),
        _ => findings.warning(
            format!("{fact}, and after each overflow every input is checked again"),
            raise("max_queued_events", USUAL_QUEUE),
        ),
    }
}

fn check_watches(limit: usize, status: Option<&Status>, findings: &mut Findings) {
    let remedy = raise("max_user_watches", (2 * limit).max(1 << 20));
    let used = status.map_or(0, |status| status.watched_paths);
    let fact = format!("the daemon uses {used} of the {limit} inotify watches for each user");
    if status.is_some_and(|status| status.is_out_of_watches) {
        let fault = format!("{fact} and was refused more, so it checks the other inputs with stat");
        findings.problem(fault, remedy);
    } else if limit < FEWEST_WATCHES || used > limit / 5 * 4 {
        findings.warning(
            format!("{fact}, which leaves few: each input and folder takes one"),
            remedy,
        );
    } else {
        findings.fine(fact);
    }
}

/// Now and at each boot. A daemon reads the limits as it starts.
fn raise(limit: &str, value: usize) -> String {
    format!(
        "echo fs.inotify.{limit}={value} | sudo tee -a /etc/sysctl.d/90-recut.conf && sudo sysctl --system && recut stop"
    )
}
