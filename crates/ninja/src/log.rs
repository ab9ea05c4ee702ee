//! `.ninja_log`, versions 5 to 7: a header, then a line for each output of each finished command.

use std::time::{Duration, SystemTime};

use bstr::ByteSlice;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LogEntry<'a> {
    /// Since the start of that run of Ninja.
    pub start: Duration,
    pub end: Duration,
    /// Inputs no newer than this are built into the output. It is the output's mtime, or in
    /// later versions the moment when its command started.
    pub stamp: SystemTime,
    pub output: &'a [u8],
}

/// In the order of the file, where a later entry replaces an earlier one for the same output.
pub fn log_entries(log: &[u8]) -> impl Iterator<Item = LogEntry<'_>> {
    log.lines().filter_map(|line| {
        let mut fields = line.split_str("\t");
        let mut number = || fields.next()?.to_str().ok()?.parse().ok();
        let entry = LogEntry {
            start: Duration::from_millis(number()?),
            end: Duration::from_millis(number()?),
            stamp: SystemTime::UNIX_EPOCH + Duration::from_nanos(number()?),
            output: fields.next()?,
        };
        // A line without the command's hash is still being written.
        fields.next().map(|_| entry)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_header_and_a_torn_line_are_passed_over() {
        let log = b"# ninja log v5\n3\t40\t2000000000\ta b.o\t9f\n41\t50\t7\tli";
        let expected = LogEntry {
            start: Duration::from_millis(3),
            end: Duration::from_millis(40),
            stamp: SystemTime::UNIX_EPOCH + Duration::from_secs(2),
            output: b"a b.o",
        };
        assert_eq!(log_entries(log).collect::<Vec<_>>(), [expected]);
    }
}
