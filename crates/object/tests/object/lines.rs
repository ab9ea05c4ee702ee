//! Moved debug info must say what a fresh compile's says.

use recut_object::{Error, FileMove, Line};

use crate::project::{C_COMPILERS, CXX_COMPILERS, Project, assert_different, assert_same_program};
use crate::shift::{self, Random};

const FLAG_SETS: [&str; 8] = [
    "-O0 -gdwarf-5",
    "-O0 -gdwarf-4 -ffunction-sections",
    "-O1 -gdwarf-5 -fPIC",
    "-O2 -gdwarf-5",
    "-O2 -gdwarf-4",
    "-O3 -gdwarf-5 -ffunction-sections -fdata-sections",
    "-O2 -g1",
    "-Os -gdwarf-4 -g1",
];

/// Each step edits the object that the step before gave, as a cache would.
fn follows_edits(compiler: &str, source: &str, header: &str) {
    for (seed, flags) in (0..).zip(FLAG_SETS) {
        let project = Project::with_fixtures();
        let command = format!("{compiler} {flags} {source}");
        let mut random = Random(seed);
        let mut object = project.compile(&command);
        for jump in [Some(0), Some(240), Some(65_200), None] {
            let case = format!("{command}, seed {seed}, jump {jump:?}");
            let moves = [source, header].map(|name| match jump {
                Some(jump) => shift::scatter(&project, name, jump, &mut random),
                None => shift::remove_blank_lines(&project, name),
            });
            let fresh = project.compile(&command);
            assert_different(&fresh, &object, &case);
            object = project
                .move_lines(&object, &moves)
                .unwrap_or_else(|error| panic!("{case}: {error}"));
            assert_same_program(&fresh, &object, &case);
            if jump == Some(65_200) {
                assert_eq!(
                    Dump::of(&project, &object),
                    Dump::of(&project, &fresh),
                    "{case}"
                );
                // LLVM 19 never finishes verifying GCC's own optimised object for this source.
                if compiler != "g++" || flags.starts_with("-O0") {
                    assert_eq!(
                        complaints(&project, &object),
                        complaints(&project, &fresh),
                        "{case}"
                    );
                }
                if seed % 4 == 0 {
                    assert_debugger_stops(&project, compiler, source, &object);
                }
            }
        }
    }
}

fn complaints(project: &Project, object: &[u8]) -> usize {
    project.write("verified.o", object);
    let output = project.try_run(&[
        "timeout",
        "20",
        "llvm-dwarfdump-19",
        "--verify",
        "verified.o",
    ]);
    assert!(
        matches!(output.status.code(), Some(0 | 1)),
        "{}",
        output.status
    );
    String::from_utf8_lossy(&output.stdout)
        .matches("error:")
        .count()
}

/// LLVM's reading of an object, as a check that does not rest on this crate's comparator.
#[derive(Debug, PartialEq)]
struct Dump {
    /// Every attribute but offsets and own positions, with the names that references lead to.
    entries: Vec<String>,
    rows: Vec<String>,
}

impl Dump {
    fn of(project: &Project, object: &[u8]) -> Self {
        project.write("dumped.o", object);
        let dump = project.run("llvm-dwarfdump-19 --debug-info --debug-line dumped.o");
        let (entries, table) = dump.split_once(".debug_line contents").unwrap();
        // A position may be spelled out in one object and inherited in the other.
        let skipped = ["DW_AT_decl_", "Compile Unit"];
        let entries = entries
            .lines()
            .filter(|line| !skipped.iter().any(|word| line.contains(word)));
        let rows = table
            .lines()
            .filter(|line| line.starts_with("0x") && !line.contains("end_sequence"));

        Self {
            entries: entries.map(without_offsets).collect(),
            rows: rows.map(String::from).collect(),
        }
    }
}

/// Drops offsets, which are long, and puts short numbers in decimal whatever their encoding.
fn without_offsets(line: &str) -> String {
    let mut parts = line.split("<decoding error>").next().unwrap().split("0x");
    let mut plain = parts.next().unwrap().to_owned();
    for part in parts {
        let rest = part.trim_start_matches(|c: char| c.is_ascii_hexdigit());
        let digits = &part[..part.len() - rest.len()];
        // The random name of the project's folder may have `0x` with no digits.
        if (1..=4).contains(&digits.len()) {
            plain += &u16::from_str_radix(digits, 16).unwrap().to_string();
        }
        plain += rest;
    }
    plain
}

fn assert_debugger_stops(project: &Project, compiler: &str, source: &str, object: &[u8]) {
    let line = 1 + project
        .read(source)
        .lines()
        .position(|line| line.contains("break here"))
        .unwrap();
    project.write("moved.o", object);
    project.run(&format!("{compiler} moved.o -o program"));
    let breakpoint = format!("break {source}:{line}");
    let output = project.try_run(&[
        "gdb",
        "-batch",
        "-nx",
        "-ex",
        &breakpoint,
        "-ex",
        "run",
        "./program",
    ]);
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(
        printed.contains(&format!("\n{line}\t  sink = value; // break here")),
        "{printed}"
    );
}

#[test]
fn gcc_c() {
    follows_edits("gcc", "totals.c", "totals.h");
}

#[test]
fn gcc_cxx() {
    follows_edits("g++", "shapes.cc", "shapes.h");
}

#[test]
fn clang_c() {
    follows_edits("clang-19", "totals.c", "totals.h");
}

#[test]
fn clang_cxx() {
    follows_edits("clang++-19", "shapes.cc", "shapes.h");
}

#[test]
fn clang_for_aarch64() {
    let project = Project::with_fixtures();
    let command = "clang++-19 --target=aarch64-linux-gnu -O2 -g shapes.cc";
    let old = project.compile(command);
    let moved = project
        .move_lines(&old, &[shift::insert(&project, "shapes.h", 2, 300)])
        .unwrap();
    assert_same_program(&project.compile(command), &moved, command);
}

/// The dump shows these operands only as offsets, so follow them here.
#[test]
fn references_inside_expressions_follow_their_entries() {
    for version in [4, 5] {
        let project = Project::with_fixtures();
        let command = format!("gcc -O2 -gdwarf-{version} totals.c");
        let old = project.compile(&command);
        let moves = ["totals.c", "totals.h"].map(|name| shift::insert(&project, name, 1, 70_000));
        let moved = project.move_lines(&old, &moves).unwrap();
        let targets = expression_targets(&project, &moved);
        for operation in ["parameter_ref", "implicit_pointer", "convert"] {
            assert!(
                targets.iter().any(|(found, _)| *found == operation),
                "no {operation}"
            );
        }
        assert_eq!(targets, expression_targets(&project, &old), "{command}");
    }
}

/// For each reference in an expression: its operation, and its target's place among the entries.
fn expression_targets(project: &Project, object: &[u8]) -> Vec<(&'static str, usize)> {
    project.write("dumped.o", object);
    let dump = project.run("readelf --debug-dump=info,loc dumped.o");
    let entry_offset = |line: &str| {
        Some(
            line.split_once("><")?
                .1
                .split_once(">: Abbrev")?
                .0
                .to_owned(),
        )
    };
    let entries: Vec<String> = dump.lines().filter_map(entry_offset).collect();
    let mut targets = Vec::new();
    for operation in [
        "parameter_ref",
        "implicit_pointer",
        "convert",
        "regval_type",
    ] {
        for rest in dump.split(operation).skip(1) {
            let operand = rest.split_once('<').unwrap().1.split_once('>').unwrap().0;
            if let Some(offset) = operand.strip_prefix("0x").filter(|&offset| offset != "0") {
                targets.push((
                    operation,
                    entries.iter().position(|entry| entry == offset).unwrap(),
                ));
            }
        }
    }
    targets
}

#[test]
fn an_inherited_line_is_spelled_out_when_only_one_file_moves() {
    for compiler in CXX_COMPILERS {
        for name in ["shapes.cc", "shapes.h"] {
            let project = Project::with_fixtures();
            let command = format!("{compiler} -g shapes.cc");
            let old = project.compile(&command);
            let moved = project
                .move_lines(&old, &[shift::insert(&project, name, 2, 1)])
                .unwrap();
            assert_same_program(&project.compile(&command), &moved, &command);
        }
    }
}

/// Some of these shifts give neighbouring rows of two files the same line, and the next ends that.
#[test]
fn clang_statement_flags_follow_coinciding_lines() {
    let project = Project::with_fixtures();
    let command = "clang-19 -O2 -g totals.c";
    shift::insert(&project, "totals.h", 1, 15);
    let mut object = project.compile(command);
    for step in 0..14 {
        object = project
            .move_lines(&object, &[shift::insert(&project, "totals.h", 1, 1)])
            .unwrap();
        assert_same_program(&project.compile(command), &object, &format!("step {step}"));
    }
}

#[test]
fn a_changed_comment_renews_only_the_checksum() {
    for compiler in C_COMPILERS {
        let project = Project::with_fixtures();
        let command = format!("{compiler} -g totals.c");
        let old = project.compile(&command);
        project.write("totals.h", project.read("totals.h") + "/* the end */\n");
        let edit = FileMove {
            path: "totals.h".into(),
            lines: Vec::new(),
            md5: shift::md5(&project, "totals.h"),
        };
        assert!(
            project.move_lines(&old, &[edit]).unwrap() == project.compile(&command),
            "{command}"
        );
    }
}

#[test]
fn a_gone_line_may_hold_a_declaration_but_no_code() {
    for compiler in C_COMPILERS {
        let project = Project::with_fixtures();
        let command = format!("{compiler} -O2 -g totals.c");
        let old = project.compile(&command);
        let edit = shift::insert(&project, "totals.h", 1, 1);
        let without = |line: u32| {
            let mut edit = edit.clone();
            edit.lines[line as usize - 1] = Line::Gone { near: line + 1 };
            project.move_lines(&old, &[edit])
        };
        assert_same_program(&project.compile(&command), &without(2).unwrap(), &command);
        assert_eq!(
            without(8),
            Err(Error::CodeOnGoneLine {
                path: "totals.h".into(),
                line: 8
            })
        );
    }
}

#[test]
fn what_cannot_be_rewritten_is_refused() {
    for command in [
        "g++ -g3",
        "g++ -g -gz",
        "g++ -g -gsplit-dwarf",
        "g++ -gdwarf-4 -gsplit-dwarf",
        "g++ -gdwarf-4 -fdebug-types-section",
        "g++ -gdwarf-5 -fdebug-types-section",
        "g++ -gdwarf-3",
        "g++ -g -flto",
        "clang++-19 -g -gsplit-dwarf",
        "clang++-19 -g -gdwarf64",
        "clang++-19 -g -gembed-source",
        "clang++-19 -g -gpubnames",
        "clang++-19 -g -fdebug-macro",
    ] {
        let project = Project::with_fixtures();
        let old = project.compile(&format!("{command} shapes.cc"));
        let result = project.move_lines(&old, &[shift::insert(&project, "shapes.h", 2, 300)]);
        assert!(
            matches!(result, Err(Error::Unsupported(_))),
            "{command}: {:?}",
            result.err()
        );
    }
}

#[test]
fn a_position_in_the_programs_own_data_is_refused() {
    let project = Project::empty();
    let text = "template <class F> const char *name(F) { return __PRETTY_FUNCTION__; }\n\
                const char *f() { return name([] {}); }\n";
    let old = project.compile_text("clang++-19 -g", text);
    let result = project.move_lines(&old, &[shift::insert(&project, "unit.cc", 1, 1)]);
    assert!(matches!(result, Err(Error::Unsupported(_))));
}

#[test]
fn objects_that_do_not_mention_the_file_stay_as_they_are() {
    let project = Project::with_fixtures();
    let edit = [shift::insert(&project, "shapes.h", 2, 1)];
    for command in ["gcc -g totals.c", "clang-19 -g totals.c", "g++ shapes.cc"] {
        let old = project.compile(command);
        assert!(project.move_lines(&old, &edit).unwrap() == old, "{command}");
    }
}
