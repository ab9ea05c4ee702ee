//! The forms that values take. Each parser fails with a description of what it expects.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::{MemoryLimit, Mode, Switch};

/// In a cache folder of ccache or sccache, recut keeps its files in this subfolder.
pub(crate) const OWN_SUBFOLDER: &str = "recut";

type Parsed<T> = Result<T, &'static str>;

fn lowercase(text: &OsStr) -> String {
    text.to_string_lossy().trim().to_ascii_lowercase()
}

pub(crate) fn switch(text: &OsStr) -> Parsed<bool> {
    match lowercase(text).as_str() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "0" | "false" | "no" | "off" => Ok(false),
        _ => Err("true, false, 1 or 0"),
    }
}

pub(crate) fn switch_or_auto(text: &OsStr) -> Parsed<Switch> {
    match switch(text) {
        Ok(true) => Ok(Switch::On),
        Ok(false) => Ok(Switch::Off),
        Err(_) if lowercase(text) == "auto" => Ok(Switch::Auto),
        Err(_) => Err("auto, true, false, 1 or 0"),
    }
}

pub(crate) fn count(text: &OsStr) -> Parsed<usize> {
    lowercase(text).parse().or(Err("a whole number"))
}

pub(crate) fn memory_limit(text: &OsStr) -> Parsed<MemoryLimit> {
    match (switch_or_auto(text), size(text)) {
        (Ok(Switch::Off), _) | (_, Ok(0)) => Ok(MemoryLimit::Off),
        (Ok(_), _) => Ok(MemoryLimit::Available),
        (_, Ok(bytes)) => Ok(MemoryLimit::AtMost(bytes)),
        _ => Err("auto, off, or a size such as 12G or 16Gi"),
    }
}

pub(crate) fn mode(text: &OsStr) -> Parsed<Mode> {
    match lowercase(text).as_str() {
        "exact" => Ok(Mode::Exact),
        "code" => Ok(Mode::Code),
        "splice" => Ok(Mode::Splice),
        _ => Err("exact, code or splice"),
    }
}

fn number_and_unit(text: &str) -> Option<(f64, &str)> {
    let digits = text
        .find(|c: char| !c.is_ascii_digit() && c != '.')
        .unwrap_or(text.len());
    Some((text[..digits].parse().ok()?, text[digits..].trim_start()))
}

pub(crate) fn size(text: &OsStr) -> Parsed<u64> {
    const EXPECTED: &str = "a size such as 500M, 10G or 25Gi";
    let text = lowercase(text);
    let (number, unit) = number_and_unit(&text).ok_or(EXPECTED)?;
    let unit = unit.strip_suffix('b').unwrap_or(unit);
    let (prefix, base) = match unit.strip_suffix('i') {
        Some(prefix) if !prefix.is_empty() => (prefix, 1024_f64),
        _ => (unit, 1000_f64),
    };
    let power = ["", "k", "m", "g", "t"]
        .iter()
        .position(|known| *known == prefix)
        .ok_or(EXPECTED)?;
    Ok((number * base.powi(power as i32)).round() as u64)
}

pub fn duration(text: &OsStr) -> Result<Duration, &'static str> {
    const EXPECTED: &str = "seconds, or a time such as 90s, 10m or 3h";
    let text = lowercase(text);
    let seconds = match number_and_unit(&text).ok_or(EXPECTED)? {
        (number, "ms") => number / 1000.0,
        (number, "" | "s") => number,
        (number, "m" | "min") => number * 60.0,
        (number, "h") => number * 3600.0,
        (number, "d") => number * 86400.0,
        _ => return Err(EXPECTED),
    };
    Duration::try_from_secs_f64(seconds).map_err(|_| EXPECTED)
}

/// An absolute path in one spelling. The empty path stays empty.
pub(crate) fn folder(text: &OsStr, home: Option<&Path>) -> Parsed<PathBuf> {
    let path = match Path::new(text).strip_prefix("~") {
        Ok(rest) => home
            .ok_or("a path without ~, as there is no home folder")?
            .join(rest),
        Err(_) if text.is_empty() => return Ok(PathBuf::new()),
        Err(_) => text.into(),
    };
    let absolute = std::path::absolute(path).map_err(|_| "an absolute path")?;
    Ok(absolute.components().collect())
}

/// A daemon is found by the path of its cache folder, so `../cache` has to give the same path from
/// every build folder.
pub(crate) fn without_parent_steps(path: PathBuf) -> PathBuf {
    let resolved = path
        .ancestors()
        .find(|it| it.ends_with(".."))
        .and_then(|start| {
            let rest = path.strip_prefix(start).ok()?;
            Some(start.canonicalize().ok()?.iter().chain(rest).collect())
        });
    resolved.unwrap_or(path)
}

/// A list like `PATH`, made absolute.
pub(crate) fn paths(text: &OsStr, home: Option<&Path>) -> Parsed<Vec<PathBuf>> {
    listed(text)
        .map(|path| folder(path.as_os_str(), home))
        .collect()
}

/// A list like `PATH` that means the same in every working folder.
pub(crate) fn absolute_paths(text: &OsStr, home: Option<&Path>) -> Parsed<Vec<PathBuf>> {
    if listed(text).any(|path| path.is_relative() && !path.starts_with("~")) {
        return Err("absolute paths, separated by colons");
    }
    paths(text, home)
}

fn listed(text: &OsStr) -> impl Iterator<Item = PathBuf> {
    std::env::split_paths(text).filter(|path| !path.as_os_str().is_empty())
}

pub(crate) fn text(text: &OsStr) -> Parsed<String> {
    text.to_str().map(str::to_owned).ok_or("text in UTF-8")
}

pub(crate) fn umask(text: &str) -> Parsed<u32> {
    let mask = u32::from_str_radix(text, 8).ok();
    mask.filter(|&mask| mask <= 0o777)
        .ok_or("an octal number such as 002")
}

pub(crate) fn optional_umask(value: &OsStr) -> Parsed<Option<u32>> {
    let text = text(value)?;
    (!text.is_empty()).then(|| umask(text.trim())).transpose()
}

pub(crate) fn words(line: &OsStr) -> Parsed<Vec<String>> {
    Ok(text(line)?.split_whitespace().map(Into::into).collect())
}

/// A size for people to read.
pub fn format_size(bytes: u64) -> String {
    let units = ["KiB", "MiB", "GiB", "TiB"];
    match (bytes.max(1).ilog2() as usize / 10).min(units.len()) {
        0 => format!("{bytes} B"),
        power => format!(
            "{:.1} {}",
            bytes as f64 / 1024_f64.powi(power as i32),
            units[power - 1]
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_decimal_or_binary() {
        for (text, bytes) in [
            ("10G", 10_000_000_000),
            ("25Gi", 25 << 30),
            ("1.5 MiB", 3 << 19),
            ("7", 7),
        ] {
            assert_eq!(size(text.as_ref()), Ok(bytes), "{text}");
        }
        for text in ["", "G", "-1", "5X", "1i", "1..2"] {
            assert!(size(text.as_ref()).is_err(), "{text}");
        }
        assert_eq!(format_size(3 << 19), "1.5 MiB");
    }

    #[test]
    fn absurd_durations_are_errors() {
        assert_eq!(duration("10m".as_ref()), Ok(Duration::from_secs(600)));
        assert!(duration("9".repeat(40).as_ref()).is_err());
    }
}
