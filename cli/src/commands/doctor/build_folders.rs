//! Build folders that do not use the launcher.

use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::build_files::{Compiles, is_recut};
use super::findings::Findings;
use crate::commands::wording::shell_word;

const CMAKE_CACHE: &str = "CMakeCache.txt";

/// Checks the folder if it is a build folder, and else those directly in it.
pub fn check(folder: &Path, findings: &mut Findings) {
    let is_build_folder = |folder: &PathBuf| {
        let mut marks = [CMAKE_CACHE, recut_ninja::MANIFEST].into_iter();
        marks.any(|name| folder.join(name).is_file())
    };
    let mut found = vec![folder.to_owned()];
    if !is_build_folder(&found[0]) {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        found = entries
            .map(|it| it.path())
            .filter(is_build_folder)
            .collect();
        found.sort();
    }
    if found.is_empty() {
        findings.unchecked(
            format!(
                "no build folder of CMake, Meson or Ninja is in {}",
                folder.display()
            ),
            "name one, as in `recut doctor build`",
        );
    }
    for folder in found {
        check_one(&folder, findings);
    }
}

fn check_one(folder: &Path, findings: &mut Findings) {
    let shown = folder.display();
    let compiles = Compiles::in_folder(folder);
    let remedy = match fs::read(folder.join(CMAKE_CACHE)) {
        Ok(cache) => cmake_remedy(folder, &cache, &compiles),
        Err(_) if compiles.languages.is_empty() => {
            return findings.fine(format!("the build in {shown} compiles no C or C++"));
        }
        Err(_) if compiles.use_recut(folder) => None,
        Err(_) => Some(meson_remedy(folder).unwrap_or_else(|| {
            "put `recut` before the compiler in the rules of build.ninja; with GN, set cc_wrapper = \"recut\"".to_owned()
        })),
    };
    match remedy {
        Some(remedy) => findings.problem(
            format!("the build in {shown} compiles without recut"),
            remedy,
        ),
        None => findings.fine(format!("the build in {shown} uses recut")),
    }
}

fn cmake_remedy(folder: &Path, cache: &[u8], compiles: &Compiles) -> Option<String> {
    const LANGUAGES: [&str; 2] = ["C", "CXX"];
    let is_launched = |language: &&str| {
        let keys = ["", "_LAUNCHER"].map(|ending| format!("CMAKE_{language}_COMPILER{ending}:"));
        let entries = cache
            .lines()
            .filter(|line| keys.iter().any(|key| line.starts_with_str(key)));
        let values = entries.filter_map(|line| Some(line.split_once_str("=")?.1));
        values
            .flat_map(|list| list.split_str(";"))
            .any(|program| is_recut(program, folder))
    };
    let is_fine = match LANGUAGES.iter().any(is_launched) {
        true => compiles.languages.iter().all(is_launched),
        // A CMakeLists.txt or a toolchain file may set the launcher, which the cache does not show.
        false => compiles.use_recut(folder),
    };
    let flags = LANGUAGES.map(|language| format!("-DCMAKE_{language}_COMPILER_LAUNCHER=recut"));
    (!is_fine).then(|| format!("cmake {} {}", flags.join(" "), shell_word(folder)))
}

/// Meson reads `CC` and `CXX` only when it sets a folder up afresh.
fn meson_remedy(folder: &Path) -> Option<String> {
    let read = |name: &str| -> Option<serde_json::Value> {
        serde_json::from_slice(&fs::read(folder.join("meson-info").join(name)).ok()?).ok()
    };
    let source = shell_word(
        read("meson-info.json")?["directories"]["source"]
            .as_str()?
            .as_ref(),
    );
    let compilers = read("intro-compilers.json").unwrap_or_default();
    let launched = |language: &str, usual: &str| {
        // The last word, as another launcher may stand before it.
        let words = compilers["host"][language]["exelist"].as_array();
        let compiler = words.into_iter().flatten().filter_map(|word| word.as_str());
        let compiler = compiler.rev().find(|word| !word.starts_with('-'));
        shell_word(format!("recut {}", compiler.unwrap_or(usual)).as_ref())
    };
    Some(format!(
        "CC={} CXX={} meson setup --wipe {} {source}",
        launched("c", "cc"),
        launched("cpp", "c++"),
        shell_word(folder)
    ))
}
