//! A second checkout or worktree that compiled what the first had compiled already.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use recut_protocol::{Build, Cause, Outcome};
use recut_settings::Settings;

use super::history::{Cost, Request};
use crate::causes::file_name;
use crate::commands::wording::{count, shell_word};
use crate::os;

pub fn cost(builds: &[Build], settings: &Settings) -> Option<Cost> {
    let mut earlier = HashMap::<_, &Request>::new();
    let (mut time, mut units, mut folders) = (Duration::ZERO, 0, None);
    for request @ (decision, span) in builds.iter().rev().flatten().filter(|it| !it.0.is_link) {
        let twin = earlier.insert(
            (file_name(&span.output), file_name(&decision.source)),
            request,
        );
        let is_first = decision.outcome == Outcome::Compiled
            && matches!(
                decision.cause,
                Cause::NeverCompiled | Cause::NeverCompiledInThisFolder
            );
        if let Some((other, other_span)) = twin.filter(|_| is_first)
            && other.source != decision.source
            && other_span.folder != span.folder
            && read(&other.source).is_some_and(|text| read(&decision.source) == Some(text))
        {
            let paths = [
                &other.source,
                &other_span.folder,
                &decision.source,
                &span.folder,
            ];
            let base = common_folder(paths.map(|path| os::path(path)));
            let is_covered = settings.base_dirs.iter().any(|it| base.starts_with(it));
            if !is_covered || settings.hash_dir {
                (time, units) = (time + decision.duration, units + 1);
                folders = Some((base, &other_span.folder, &span.folder));
            }
        }
    }
    let (base, first, second) = folders?;
    let remedy = match base.parent() {
        Some(_) => format!(
            "recut -o base_dir={} -o hash_dir=false; in place of the second, you can build with -ffile-prefix-map=CHECKOUT=.",
            shell_word(&base)
        ),
        None => "keep the checkouts under one folder, name it in `base_dir`, and set `hash_dir` to false".into(),
    };
    Some(Cost {
        time,
        fault: format!(
            "{second} compiled {} that {first} had compiled, as their paths differ",
            count(units, "source")
        ),
        remedy,
        is_total: false,
    })
}

fn read(source: &[u8]) -> Option<Vec<u8>> {
    os::path(source)
        .is_file()
        .then(|| fs::read(os::path(source)).ok())?
}

fn common_folder(paths: [&Path; 4]) -> PathBuf {
    let is_common = |folder: &&Path| paths.iter().all(|path| path.starts_with(folder));
    paths[0]
        .ancestors()
        .find(is_common)
        .unwrap_or("/".as_ref())
        .into()
}
