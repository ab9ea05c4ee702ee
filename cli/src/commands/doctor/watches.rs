//! The kernel's limits on watching files.

use recut_protocol::Status;

use super::findings::Findings;
use crate::os;

/// The kernel's default.
const USUAL_QUEUE: usize = 16_384;
/// A large project with its toolchain needs about this many.
const FEWEST_WATCHES: usize = 50_000;

struct Limit {
    name: &'static str,
    value: usize,
}

impl Limit {
    /// A user namespace may have a lower limit than its host, under another name.
    fn lowest(names: &[&'static str]) -> Option<Self> {
        let read = |&name: &&'static str| {
            let value = os::kernel_setting(name)?;
            Some(Self { name, value })
        };
        names.iter().filter_map(read).min_by_key(|it| it.value)
    }

    /// The commands that raise the limit now and at each boot. The daemon reads the limits only
    /// when it starts.
    fn remedy(&self, at_least: usize) -> String {
        let (name, value) = (self.name, at_least.max(2 * self.value));
        format!(
            "echo {name}={value} | sudo tee -a /etc/sysctl.d/90-recut.conf && sudo sysctl --system && recut stop"
        )
    }
}

pub fn check(status: Option<&Status>, findings: &mut Findings) {
    let (Some(watches), Some(instances), Some(queue)) = (
        Limit::lowest(&["fs.inotify.max_user_watches", "user.max_inotify_watches"]),
        Limit::lowest(&[
            "fs.inotify.max_user_instances",
            "user.max_inotify_instances",
        ]),
        Limit::lowest(&["fs.inotify.max_queued_events"]),
    ) else {
        return findings.unchecked(
            "the limits in /proc/sys/fs/inotify cannot be read",
            "mount /proc, on a kernel with inotify",
        );
    };
    check_watches(&watches, status, findings);
    check_instances(&instances, status, findings);
    check_queue(&queue, findings);
}

fn check_watches(limit: &Limit, status: Option<&Status>, findings: &mut Findings) {
    let (most, remedy) = (limit.value, limit.remedy(1 << 20));
    let used = status.map_or(0, |status| status.watched_paths);
    let fact = format!("the daemon uses {used} of the {most} inotify watches for each user");
    if status.is_some_and(|status| status.is_out_of_watches) {
        let fault = format!(
            "{fact} and may have no more than half, so it checks the other inputs with stat"
        );
        findings.problem(fault, remedy);
    } else if most < FEWEST_WATCHES || used > most / 5 {
        let fault = format!(
            "{fact}, which leaves few: an input takes up to two, and half are left to other programs"
        );
        findings.warning(fault, remedy);
    } else {
        findings.fine(fact);
    }
}

fn check_instances(limit: &Limit, status: Option<&Status>, findings: &mut Findings) {
    let all = format!("the {} inotify instances for each user", limit.value);
    if status.map_or_else(os::may_make_inotify_instance, |status| status.has_watcher) {
        findings.fine(format!("the daemon gets one of {all}"));
    } else {
        let effect = "so it checks every input with stat and compiles nothing ahead";
        let fault = format!("the daemon gets none of {all}, {effect}");
        findings.problem(fault, limit.remedy(1024));
    }
}

fn check_queue(limit: &Limit, findings: &mut Findings) {
    let fact = format!("the inotify queue holds {} events", limit.value);
    if limit.value >= USUAL_QUEUE {
        findings.fine(fact);
    } else {
        let fault = format!("{fact}, and after each overflow every input is checked again");
        findings.warning(fault, limit.remedy(USUAL_QUEUE));
    }
}
