//! Guesses whether a build is running from requests and their parent processes, as no build system
//! announces it.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use recut_system::Process;

const BUILD_TOOLS: [&str; 7] = [
    "ninja",
    "ninja-build",
    "samu",
    "n2",
    "make",
    "gmake",
    "scons",
];
/// What may stand between a build tool and a launcher, or between two build tools.
const INTERMEDIARIES: [&str; 7] = ["sh", "dash", "bash", "ash", "env", "libtool", "cmake"];
/// An unknown tool asks for its next compile sooner than this.
const LONGEST_GAP: Duration = Duration::from_millis(100);
/// A known build tool may link between two compiles. After this long it is more likely running
/// tests or a server.
const LONGEST_GAP_OF_TOOL: Duration = Duration::from_secs(60);

pub fn is_build_tool(process: &Process) -> bool {
    BUILD_TOOLS.contains(&process.name())
}

#[derive(Default)]
pub struct Builds(Mutex<State>);

#[derive(Default)]
struct State {
    requests: usize,
    last_ended: Option<Instant>,
    tools: Vec<Process>,
}

/// The outermost build tool that a launcher runs under.
pub fn build_tool_of(launcher: u32) -> Option<Process> {
    let ancestors = std::iter::successors(Process::with_id(launcher), Process::parent);
    ancestors
        .skip(1)
        .take_while(|it| is_build_tool(it) || INTERMEDIARIES.contains(&it.name()))
        .filter(is_build_tool)
        .last()
}

/// Counts a request for as long as it lives.
pub struct RequestInBuild<'a>(&'a Builds);

fn is_within(time: Duration, since: Option<Instant>) -> bool {
    since.is_some_and(|since| since.elapsed() < time)
}

impl Builds {
    pub fn enter(&self, tool: Option<Process>) -> RequestInBuild<'_> {
        let mut state = self.0.lock();
        state.requests += 1;
        let is_new = |tool: &Process| {
            state
                .tools
                .iter()
                .all(|it| it.identity() != tool.identity())
        };
        if tool.as_ref().is_none_or(is_new) {
            state.tools.retain(Process::is_alive);
            state.tools.extend(tool);
        }
        RequestInBuild(self)
    }

    pub fn has_requests(&self) -> bool {
        self.0.lock().requests > 0
    }

    pub fn is_running(&self) -> bool {
        let mut state = self.0.lock();
        if state.requests > 0 {
            return true;
        }
        let had_tools = !state.tools.is_empty();
        state.tools.retain(Process::is_alive);
        if had_tools && state.tools.is_empty() {
            state.last_ended = None;
        }
        let longest_gap = if had_tools {
            LONGEST_GAP_OF_TOOL
        } else {
            LONGEST_GAP
        };
        is_within(longest_gap, state.last_ended)
    }
}

impl Drop for RequestInBuild<'_> {
    fn drop(&mut self) {
        let mut state = self.0.0.lock();
        state.requests -= 1;
        state.last_ended = Some(Instant::now());
    }
}
