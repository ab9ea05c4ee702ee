//! The real link: the user's command untouched, with every path that it uses noted.

use std::process::ExitStatus;
use std::time::{Instant, SystemTime};
use std::{fs, io};

use recut_cmdline::{Bypass, LinkCall, LinkKind};
use recut_protocol::{Accesses, Compiled, Ending, Outputs, Overlay, Tried};

use super::overlay::Redirections;
use super::trace::Trace;
use crate::launcher::child::Child;
use crate::launcher::compile::captures;
use crate::launcher::compiler::Compiler;
use crate::launcher::response_file;
use crate::os::{self, SignalTrap};

pub struct Link<'a> {
    pub call: &'a LinkCall,
    /// Set in the background.
    pub overlay: Option<&'a Overlay>,
    /// When the call was described.
    pub described: SystemTime,
}

impl Link<'_> {
    /// Whether the files whose contents are in the key are still the same.
    fn reads_the_same(&self) -> bool {
        let mut files = self.call.response_files.iter();
        self.overlay.is_some()
            || files.all(|(name, text)| response_file::read(name).is_some_and(|now| now == *text))
    }

    /// Another command may have added to the archive while this one waited.
    fn has_same_archive(&self) -> bool {
        let modified = fs::metadata(os::path(&self.call.output)).and_then(|it| it.modified());
        self.overlay.is_some()
            || self.call.kind == LinkKind::Binary
            || modified.map_or(self.call.earlier.is_none(), |it| {
                self.call.earlier.is_some() && it <= self.described
            })
    }
}

pub fn run(compiler: &Compiler, link: &Link) -> io::Result<(ExitStatus, Compiled)> {
    let (started, trap) = (os::timestamp_boundary(), SignalTrap::set());
    let (is_undisturbed, clock) = (link.has_same_archive(), Instant::now());
    let run = || {
        let mut command = compiler.command();
        command.args(compiler.args);
        let mut captures = captures(&mut command, link.call.is_on_terminal)?;
        if link.overlay.is_none() {
            captures[0].echo_to(io::stdout());
            captures[1].echo_to(io::stderr());
        }
        let mut child = Child::spawn(command)?;
        let status = child.finish(&trap, &mut captures, None)?;
        io::Result::Ok((status, child.signalled, captures.map(|it| it.bytes)))
    };
    let mut trace = Trace::new(
        link.call,
        link.overlay
            .map(|it| Redirections::new(it, &link.call.folder)),
    );
    let (ran, accesses) = match os::supervise(link.overlay.is_some(), run, |it| trace.see(it)) {
        Some((ran, supervisor)) => {
            if trace.has_unknown_program {
                supervisor.serve_survivors();
            }
            (ran, trace.finish())
        }
        None if link.overlay.is_some() => return Err(io::ErrorKind::Unsupported.into()),
        None => {
            let refusal = Some(Bypass::Untraceable);
            (
                run(),
                Accesses {
                    refusal,
                    ..Accesses::default()
                },
            )
        }
    };
    let ((status, signalled, [stdout, stderr]), duration) = (ran?, clock.elapsed());
    let ending = match status.code() {
        _ if signalled.is_some() || !is_undisturbed || !link.reads_the_same() => Ending::Disturbed,
        None => Ending::Disturbed,
        Some(0) => Ending::Succeeded(Outputs {
            files: Vec::new(),
            stdout,
            stderr,
        }),
        Some(_) => Ending::Failed,
    };
    let compiled = Compiled {
        is_same_day: true,
        started,
        duration,
        peak_memory: os::peak_memory_of_children(),
        ending,
        tried: Tried {
            accesses,
            ..Tried::default()
        },
    };
    Ok((status, compiled))
}
