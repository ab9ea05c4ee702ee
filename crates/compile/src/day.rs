//! The day for which a result that expands `__DATE__` holds.
//!
//! A compiler normally sees the launcher's date. A wrapper may choose another time zone, so the
//! compiler behind it is asked, but only for units that use the date.

use std::fs;
use std::time::Duration;

use bstr::ByteSlice;
use recut_cmdline::Language;
use recut_inputs::preprocessed::expands_date;
use recut_system as os;

use crate::compile::Compile;
use crate::identify::probe;

const HOUR: u64 = 60 * 60;

pub struct Clock {
    pub day: String,
    seconds_since_midnight: u64,
}

impl Clock {
    fn parse(expanded: &[u8]) -> Option<Self> {
        let (_, rest) = expanded.rsplit_once_str("recut_clock")?;
        let [_, day, _, time, _] = rest.to_str().ok()?.split('"').collect::<Vec<_>>()[..] else {
            return None;
        };
        let add = |sum: u64, part: &str| Some(sum * 60 + u64::from(part.parse::<u8>().ok()?));
        Some(Self {
            day: day.to_owned(),
            seconds_since_midnight: time.splitn(3, ':').try_fold(0, add)?,
        })
    }

    /// Whether the date has been the same for `time`. Where summer time begins at midnight, the day
    /// starts an hour or two later.
    fn has_had_day_for(&self, time: Duration) -> bool {
        let is_recent = |start: u64| {
            let age = self.seconds_since_midnight.checked_sub(start);
            age.is_some_and(|age| age <= time.as_secs() + 1)
        };
        ![0, HOUR, 2 * HOUR].into_iter().any(is_recent)
    }
}

/// Preprocesses `__DATE__ __TIME__` to learn the compiler's clock. `None` if that fails.
pub fn ask_clock(compile: &Compile) -> Option<Clock> {
    let language = match compile.unit.probe().language {
        _ if compile.unit.call.invocation.is_msvc_style => return None,
        Language::C | Language::Assembly => "c",
        Language::Cxx => "c++",
        Language::Cuda => return None,
    };
    let source = compile.runner.scratch_file("clock").ok()?;
    let output = compile.runner.scratch_file("clock.i").ok()?;
    fs::write(os::path(&source), "recut_clock __DATE__ __TIME__\n").ok()?;
    let mut args = Vec::from(["-E", "-P", "-w", "-x", language].map(Into::into));
    args.extend([source, "-o".into(), output.clone()]);
    probe(compile.runner, args).ok()?;
    Clock::parse(&fs::read(os::path(&output)).ok()?)
}

/// The day of a compile of `text` that has just ended on this host, before the launcher's midnight.
/// `None` unless it matters and is certain.
pub fn day_of_compile(compile: &Compile, text: &[u8]) -> Option<String> {
    if !expands_date(text) {
        return None;
    }
    if compile.unit.shares_clock() {
        return Some(compile.unit.call.day.clone());
    }
    let clock = ask_clock(compile)?;
    let is_certain = clock.has_had_day_for(compile.runner.began.elapsed());
    is_certain.then_some(clock.day)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_that_may_have_just_begun_is_not_that_of_the_compile() {
        for (time, is_certain) in [
            ("00:00:09", false),
            ("00:00:20", true),
            ("01:00:09", false),
            ("23:59:59", true),
        ] {
            let text = format!("int x;\nrecut_clock \"Jan  2 2030\" \"{time}\"\n");
            let clock = Clock::parse(text.as_bytes()).unwrap();
            assert_eq!(clock.day, "Jan  2 2030");
            assert_eq!(clock.has_had_day_for(Duration::from_secs(10)), is_certain);
        }
        assert!(Clock::parse(b"recut_clock \"??? ?? ????\" \"??:??:??\"").is_none());
    }
}
