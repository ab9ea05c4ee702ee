//! Links that run a slow linker, or do not go through recut.

use std::env;
use std::time::Duration;

use bstr::ByteSlice;
use recut_protocol::{Build, Note, Outcome};

use super::history::{Cost, Request, histories};
use crate::commands::report::links;
use crate::commands::wording::count;
use crate::os;

/// The fastest first.
const FAST_LINKERS: [&str; 2] = ["mold", "lld"];

pub fn costs(builds: &[Build]) -> impl Iterator<Item = Cost> {
    slow_linker(builds)
        .into_iter()
        .chain(uncached_links(builds))
}

/// The flag that chooses the fastest linker which is installed.
fn fast_linker_flag() -> Option<String> {
    let search_path = env::var_os("PATH")?;
    let is_installed = |name: &&str| {
        os::programs_on_path(format!("ld.{name}").as_ref(), &search_path)
            .next()
            .is_some()
    };
    Some(format!(
        "-fuse-ld={}",
        FAST_LINKERS.into_iter().find(is_installed)?
    ))
}

fn slow_linker(builds: &[Build]) -> Option<Cost> {
    let slow_linker = |(decision, _): &Request| {
        decision.notes.iter().find_map(|note| match note {
            Note::LinkedBy(name) if !FAST_LINKERS.iter().any(|it| name.contains_str(it)) => {
                Some(name.clone())
            }
            _ => None,
        })
    };
    let (mut time, mut links, mut linker) = (Duration::ZERO, 0, None);
    for mut history in histories(builds) {
        history.retain(|(decision, _)| decision.outcome != Outcome::Direct);
        for (request, name) in history.iter().map_while(|it| Some((it, slow_linker(it)?))) {
            (time, links, linker) = (time + request.0.duration, links + 1, Some(name));
        }
    }
    let flag = fast_linker_flag()?;
    Some(Cost {
        time,
        fault: format!(
            "{} ran {}, and a faster linker is installed",
            count(links, "link"),
            linker?
        ),
        remedy: format!(
            "link with {flag}; in CMake, add it to CMAKE_EXE_LINKER_FLAGS and CMAKE_SHARED_LINKER_FLAGS"
        ),
        is_total: false,
    })
}

/// By Ninja's log, in the builds since the last one that linked through recut.
fn uncached_links(builds: &[Build]) -> Option<Cost> {
    let without_links = builds
        .iter()
        .take_while(|build| build.iter().all(|it| !it.0.is_link));
    // Each reads the whole of `build.ninja`.
    let links: Vec<_> = without_links
        .take(3)
        .filter_map(|build| links::of_build(build))
        .flatten()
        .collect();
    let faster = fast_linker_flag()
        .map(|flag| format!("; unless you use it already, {flag} makes a miss quicker"));
    (!links.is_empty()).then(|| Cost {
        time: links.iter().map(|link| link.duration).sum(),
        fault: format!("{} did not go through recut", count(links.len(), "link")),
        remedy: format!(
            "in CMake, set CMAKE_C_LINKER_LAUNCHER and CMAKE_CXX_LINKER_LAUNCHER to recut; elsewhere, link with CC='recut gcc'{}",
            faster.unwrap_or_default()
        ),
        is_total: false,
    })
}
