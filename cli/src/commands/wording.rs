//! Formatting times, counts and paths in the same way for every command.

use std::fmt::Write;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use recut_protocol::{Activity, Progress, Pull};

use super::output::is_unprintable;
use crate::os;

pub fn time(duration: Duration) -> String {
    match duration.as_secs() {
        0 => format!("{} ms", duration.as_millis()),
        1..60 => format!("{:.1} s", duration.as_secs_f64()),
        all @ 60..3600 => format!("{} min {} s", all / 60, all % 60),
        all @ 3600..172_800 => format!("{} h {} min", all / 3600, all / 60 % 60),
        all => format!("{} days", all / 86_400),
    }
}

/// For nouns whose plural ends in s.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn ahead(activity: &Activity) -> String {
    match (&activity.off, &activity.paused) {
        (Some(why), _) => format!("off because {why}"),
        (None, Some(why)) => format!("paused because {why}"),
        (None, None) => "on".to_owned(),
    }
}

pub fn progress(progress: Progress) -> String {
    let counts = format!("{} done, {} left", progress.done, progress.left);
    match progress {
        Progress { left: 0, .. } => "nothing left to do".to_owned(),
        // Units that have never been compiled give no estimate.
        _ if progress.time_left.is_zero() => counts,
        _ => format!("{counts}, about {} to go", time(progress.time_left)),
    }
}

pub fn pull(pull: &Pull) -> String {
    let age = time(pull.when.elapsed().unwrap_or_default());
    format!("{} to {}, {age} ago", pull.action, pull.commit)
}

/// A path as one word of a command that the user can paste.
pub fn shell_word(path: &Path) -> String {
    let is_bare = |c: char| c.is_ascii_alphanumeric() || "/._-+".contains(c);
    match path.to_str() {
        Some(text) if text.chars().all(is_bare) => text.to_owned(),
        Some(text) if !text.contains(is_unprintable) => {
            format!("'{}'", text.replace('\'', r"'\''"))
        }
        _ => {
            let mut word = "$'".to_owned();
            for &byte in os::bytes(path) {
                match is_bare(byte.into()) {
                    true => word.push(byte.into()),
                    false => drop(write!(word, "\\{byte:03o}")),
                }
            }
            word + "'"
        }
    }
}

/// In the user's time zone, as in `2031-05-04 at 13:02 CEST`.
pub fn local_time(moment: SystemTime) -> String {
    let seconds = moment.duration_since(UNIX_EPOCH).unwrap_or_default();
    os::local_time(seconds.as_secs(), c"%Y-%m-%d at %H:%M %Z")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_has_the_units_that_suit_it() {
        let shown = [3, 1240, 61_000, 7_260_000, 259_200_000];
        assert_eq!(
            shown.map(|millis| time(Duration::from_millis(millis))),
            ["3 ms", "1.2 s", "1 min 1 s", "2 h 1 min", "3 days"]
        );
    }

    #[test]
    fn a_shell_reads_a_word_back_as_the_path() {
        for path in [&b"/a/b.c"[..], b"it's $HOME", b"\x1b[2J\xff'7"] {
            let line = format!("printf %s {}", shell_word(os::path(path)));
            assert!(!line.contains(is_unprintable));
            let shell = std::process::Command::new("bash")
                .args(["-c", &line])
                .output();
            assert_eq!(shell.unwrap().stdout, path);
        }
    }
}
