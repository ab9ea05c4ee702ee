//! Answers a request with the first rung of its tool that can.
//!
//! A [`Tool`] says what a call reads and writes, and lists its rungs. [`answer`] tries them in
//! order. It alone runs the user's command, and verifies, stores, delivers and counts. Nothing here
//! knows what the tool is.

mod accounting;
mod active;
mod active_request;
mod admission;
mod background;
mod builds;
mod connection;
mod cpu_meter;
mod driver;
mod engine;
mod progress;
mod request;
mod runner;
mod tool;

pub use active::ActiveRequests;
pub use admission::Admission;
pub use background::BackgroundProcess;
pub use builds::{build_tool_of, is_build_tool};
pub use connection::Connection;
pub use cpu_meter::StarvationCheck;
pub use driver::answer;
pub use engine::Engine;
pub use progress::ProgressCheck;
pub use request::{Caller, DoneAhead, Observer, Request, Summary, UnitState};
pub use runner::Runner;
pub use tool::{
    Answer, Command, Deferred, Keep, NewResult, Reason, Reply, Run, Rung, Stop, Survey, Tool,
    Verdict,
};
