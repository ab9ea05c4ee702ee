//! The slicer on what real preprocessors print.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use recut_object::Verdict;
use recut_slicer::{
    Error, LARGEST_TEXT, Language, Options, Outline, Slicer, Sources, compare, used_text,
};
use recut_syntax::Error::{Malformed, TooDeep, TooLarge};
use tempfile::TempDir;

struct Folder(TempDir);

impl Sources for Folder {
    fn digest(&self, path: &[u8]) -> Option<[u8; 32]> {
        let mut digest = [0; 32];
        digest[..16].copy_from_slice(&xxhash_rust::xxh3::xxh3_128(&self.read(path)?).to_le_bytes());
        Some(digest)
    }

    fn read(&self, path: &[u8]) -> Option<Vec<u8>> {
        fs::read(self.0.path().join(OsStr::from_bytes(path))).ok()
    }
}

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn run(&self, compiler: &str, arguments: &[&str]) -> Vec<u8> {
        let output = Command::new(compiler)
            .args(arguments)
            .current_dir(&self.0)
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{compiler} {arguments:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        output.stdout
    }

    fn object(&self, compiler: &str, standard: &str, source: &str) -> Vec<u8> {
        self.run(compiler, &[standard, "-w", "-c", source, "-o", "unit.o"]);
        self.read(b"unit.o").unwrap()
    }
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures")
        .join(name)
}

fn exports(object: &[u8]) -> BTreeSet<Vec<u8>> {
    let symbols = recut_object::symbols(object).unwrap().into_iter();
    symbols
        .filter(|symbol| symbol.defined && !symbol.local)
        .map(|symbol| symbol.name)
        .collect()
}

/// Nothing that the compiler needs may be missing from a slice.
fn slice_is_the_program(source: &str, language: Language, standards: &[&str]) {
    let (folder, slicer, source) = (Folder::new(), Slicer::default(), fixture(source));
    let (compilers, sliced) = match language {
        Language::C => (["gcc", "clang-19"], "unit.i"),
        Language::Cxx => (["g++", "clang++-19"], "unit.ii"),
    };
    for compiler in compilers {
        for standard in standards {
            let text = folder.run(compiler, &[standard, "-E", "-dD", source.to_str().unwrap()]);
            let outline = slicer.outline(&text, language, &folder).unwrap();
            let options = Options {
                clang: compiler.starts_with("clang"),
                ..Options::default()
            };
            let slice = used_text(&slicer, &outline, options).unwrap();
            assert!(
                !slice.windows(10).any(|word| word == b"never_used"),
                "{compiler} {standard}"
            );
            // Under one name, since symbols are named after it.
            folder.write(sliced, &slice);
            let from_slice = folder.object(compiler, standard, sliced);
            let whole = folder.run(compiler, &[standard, "-E", source.to_str().unwrap()]);
            folder.write(sliced, [b"# 0 \"trial\"\n", &whole[..]].concat());
            let from_whole = folder.object(compiler, standard, sliced);
            assert_eq!(
                exports(&from_whole),
                exports(&from_slice),
                "{compiler} {standard}"
            );
            // GCC's code depends on the order of instantiations, which the unused rest changes.
            if compiler != "g++" {
                let verdict = recut_object::compare(&from_whole, &from_slice);
                assert!(
                    !matches!(verdict, Verdict::Different(_)),
                    "{compiler} {standard}: {verdict:?}"
                );
            }
        }
    }
}

#[test]
fn a_c_slice_compiles_to_the_same_program() {
    slice_is_the_program(
        "language.c",
        Language::C,
        &["-std=gnu89", "-std=c99", "-std=gnu11", "-std=gnu2x"],
    );
}

#[test]
fn a_cxx_slice_compiles_to_the_same_program() {
    slice_is_the_program(
        "language.cc",
        Language::Cxx,
        &["-std=c++11", "-std=gnu++17", "-std=c++23"],
    );
}

fn outline_with(folder: &Folder, slicer: &Slicer, header: &str, language: Language) -> Outline {
    folder.write("lib.h", header);
    let name = if language == Language::C { "c" } else { "c++" };
    let standard = if language == Language::C {
        "-std=gnu11"
    } else {
        "-std=c++20"
    };
    let text = folder.run("gcc", &["-x", name, standard, "-E", "-dD", "unit"]);
    slicer.outline(&text, language, folder).unwrap()
}

/// Each case of the file is a title, a header and a source. In the header, the edit is
/// written `«old¦new»`. The title starts with what the edit must be found to be.
fn check_edits(file: &str, language: Language) {
    let (folder, slicer) = (Folder::new(), Slicer::default());
    let cases = fs::read_to_string(fixture(file)).unwrap();
    let mut wrong = Vec::new();
    for case in format!("\n{cases}").split("\n== ").skip(1) {
        let (title, rest) = case.split_once('\n').unwrap();
        let (header, source) = rest.split_once("\n--").unwrap();
        folder.write("unit", format!("#include \"lib.h\"{source}\n"));
        let [old, new] = [0, 1].map(|side| {
            let parts = header.split(['«', '»']).enumerate();
            let text: String = parts
                .map(|(n, part)| {
                    if n % 2 == 0 {
                        part
                    } else {
                        part.split('¦').nth(side).unwrap()
                    }
                })
                .collect();
            outline_with(&folder, &slicer, &text, language)
        });
        let verdict = compare(&slicer, &old, &new, &[b"lib.h"], &[], Options::default())
            .unwrap()
            .verdict;
        if verdict.is_ok() != title.starts_with("unused:") {
            wrong.push(format!("{title}: {:?}", verdict.err()));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn c_edits_are_told_apart() {
    check_edits("c-edits.txt", Language::C);
}

#[test]
fn cxx_edits_are_told_apart() {
    check_edits("cxx-edits.txt", Language::Cxx);
}

#[test]
fn a_change_is_explained_by_its_path_from_a_root() {
    let (folder, slicer) = (Folder::new(), Slicer::default());
    folder.write(
        "unit",
        "#include \"lib.h\"\nint run(T t) { return halve(t); }\n",
    );
    let [old, new] = [1, 2].map(|n| {
        let header = format!("struct T {{\n  int div() {{ return {n}; }}\n}};\ninline int halve(T t) {{ return t.div(); }}\n");
        outline_with(&folder, &slicer, &header, Language::Cxx)
    });
    let change = compare(&slicer, &old, &new, &[], &[], Options::default())
        .unwrap()
        .verdict
        .err()
        .unwrap();
    assert_eq!(
        change.to_string(),
        "`T::div` changed (lib.h:2), used through `halve` by `run`"
    );
}

#[test]
fn damaged_text_never_panics() {
    let (folder, slicer) = (Folder::new(), Slicer::default());
    let lines = fs::read_to_string(fixture("language.cc")).unwrap();
    let own: Vec<_> = lines
        .lines()
        .filter(|line| !line.starts_with("#include"))
        .collect();
    folder.write("unit.cc", own.join("\n"));
    let text = folder.run(
        "g++",
        &["-std=c++23", "-undef", "-nostdinc", "-E", "-dD", "unit.cc"],
    );
    let original = slicer.outline(&text, Language::Cxx, &folder).unwrap();
    let scraps = "( ) { } [ ] < > >> ; , :: \" ' R\"( # \n#\\ template class operator namespace enum = ~ : \n#pragma";
    let scraps: Vec<_> = scraps
        .split(' ')
        .chain(["\n# 4294967295 \"unit.cc\"\n", "\n# 0 \"unit.cc\"\n"])
        .collect();
    let mut random = fastrand::Rng::with_seed(7);
    let mut compared = 0;
    for round in 0..1500 {
        let mut damaged = text.clone();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..damaged.len());
            let end = damaged.len().min(at + random.usize(..12));
            damaged.splice(at..end, random.choice(&scraps).unwrap().bytes());
        }
        let language = if round % 4 == 0 {
            Language::C
        } else {
            Language::Cxx
        };
        let Ok(outline) = slicer.outline(&damaged, language, &folder) else {
            continue;
        };
        let options = Options {
            clang: true,
            debug_info: true,
            ..Options::default()
        };
        compared +=
            usize::from(compare(&slicer, &original, &outline, &[b"unit.cc"], &[], options).is_ok());
        drop(used_text(&slicer, &outline, options));
    }
    assert!(
        compared > 300,
        "only {compared} texts got as far as a comparison"
    );
}

#[test]
fn texts_past_a_limit_are_refused() {
    let (folder, slicer) = (Folder::new(), Slicer::default());
    let refusal = |text: &[u8]| {
        let outline = slicer.outline(text, Language::Cxx, &folder);
        let slice = outline.and_then(|it| used_text(&slicer, &it, Options::default()));
        slice.err()
    };
    let namespaces = |depth: usize| {
        let source = format!("namespace {}n {{ int x; }}\n", "n::".repeat(depth - 1));
        folder.write("unit", &source);
        format!("# 1 \"unit\"\n{source}")
    };
    assert_eq!(refusal(namespaces(1024).as_bytes()), None);
    assert_eq!(
        refusal(namespaces(1025).as_bytes()),
        Some(Error::Syntax(TooDeep))
    );

    let includes = |depth: usize| {
        folder.write("unit", "\n");
        let (enter, leave) = ("# 1 \"unit\" 1\n", "# 2 \"unit\" 2\n");
        format!(
            "# 1 \"unit\"\n{}{}",
            enter.repeat(depth),
            leave.repeat(depth)
        )
    };
    assert_eq!(refusal(includes(1024).as_bytes()), None);
    assert_eq!(
        refusal(includes(1025).as_bytes()),
        Some(Error::Syntax(Malformed))
    );

    assert_eq!(
        refusal(&vec![0; LARGEST_TEXT + 1]),
        Some(Error::Syntax(TooLarge))
    );
}
