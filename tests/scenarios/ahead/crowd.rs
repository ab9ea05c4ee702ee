//! Busy processes that starve an idle one.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::{fs, iter};

use recut_tests::process;

/// Each has a session of its own, as the kernel may share a processor out among sessions.
const SIZE: usize = 4;

pub struct Crowd {
    members: Vec<Child>,
    processor: String,
}

impl Crowd {
    pub fn gather() -> Crowd {
        let status = fs::read_to_string("/proc/self/status").unwrap();
        let (_, allowed) = status.split_once("Cpus_allowed_list:\t").unwrap();
        let processor: String = allowed.chars().take_while(char::is_ascii_digit).collect();
        let member = || {
            let mut command = Command::new("taskset");
            command.args(["-c", &processor, "sh", "-c", "while :; do :; done"]);
            // SAFETY: both calls may be made between fork and exec.
            unsafe {
                command.pre_exec(|| {
                    libc::setsid();
                    libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                    Ok(())
                })
            };
            process::start(&mut command)
        };
        Crowd {
            members: iter::repeat_with(member).take(SIZE).collect(),
            processor,
        }
    }

    /// Lines of shell that compete with the crowd for as long as they have idle priority.
    pub fn spin_while_idle(&self) -> String {
        format!(
            "taskset -pc {} $$ >/dev/null\n\
            while read -r stat </proc/$$/stat; set -- $stat; [ ${{41}} = {} ]; do :; done",
            self.processor,
            libc::SCHED_IDLE
        )
    }
}

impl Drop for Crowd {
    fn drop(&mut self) {
        for member in &mut self.members {
            let _ = member.kill().and_then(|()| member.wait());
        }
    }
}
