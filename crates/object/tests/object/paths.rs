//! A move finds its file however the compiler recorded the path.

use std::os::unix::ffi::OsStrExt;

use recut_object::{Error, FileMove, Paths, move_lines};

use crate::project::{CXX_COMPILERS, Project, assert_different, assert_same_program};
use crate::shift;

/// The source, the include folder, and prefix maps. `@` is the project's root.
type Layout = (
    &'static str,
    &'static str,
    &'static [(&'static str, &'static str)],
);

const LAYOUTS: [Layout; 8] = [
    ("src/shapes.cc", "include", &[]),
    ("./src/shapes.cc", "./src/../include/", &[]),
    ("@/src/shapes.cc", "@/include", &[]),
    ("src/shapes.cc", "include", &[("@", ".")]),
    ("@/src/shapes.cc", "@/include", &[("@", ".")]),
    ("@/src/shapes.cc", "@/include", &[("@/", "")]),
    ("src/shapes.cc", "@/include", &[("@", "build")]),
    (
        "@/src/shapes.cc",
        "@/include",
        &[("@", "/project"), ("@/include", "/headers")],
    ),
];

fn spelling_in_line_markers(project: &Project, command: &str, name: &str) -> Vec<u8> {
    let text = project.run(&format!("{command} -E"));
    let mut paths = text
        .lines()
        .filter(|line| line.starts_with("# "))
        .filter_map(|line| line.split('"').nth(1));
    paths.find(|path| path.ends_with(name)).unwrap().into()
}

#[test]
fn spellings_and_prefix_maps() {
    for compiler in CXX_COMPILERS {
        for (version, (source, include, maps)) in [4, 5]
            .into_iter()
            .flat_map(|version| LAYOUTS.map(|layout| (version, layout)))
        {
            let project = Project::with_fixtures();
            project.run("mkdir src include");
            project.run("mv shapes.cc src");
            project.run("mv shapes.h include");
            let rooted = |text: &str| text.replace('@', project.root.to_str().unwrap());
            let flags: String = maps
                .iter()
                .map(|(old, new)| format!(" -ffile-prefix-map={old}={new}"))
                .collect();
            let command = rooted(&format!(
                "{compiler} -gdwarf-{version} -I{include}{flags} {source}"
            ));
            let old = project.compile(&command);

            let moves =
                [("src", "shapes.cc"), ("include", "shapes.h")].map(|(folder, name)| FileMove {
                    path: spelling_in_line_markers(&project, &command, name),
                    ..shift::insert(&project, &format!("{folder}/{name}"), 2, 3)
                });
            let prefix_maps: Vec<_> = maps
                .iter()
                .map(|&(old, new)| (rooted(old).into(), new.into()))
                .collect();
            let paths = Paths {
                cwd: project.root.as_os_str().as_bytes(),
                prefix_maps: &prefix_maps,
            };
            let moved = move_lines(&old, &paths, &moves)
                .unwrap_or_else(|error| panic!("{command}: {error}"));
            let fresh = project.compile(&command);
            assert_different(&fresh, &old, &command);
            assert_same_program(&fresh, &moved, &command);
        }
    }
}

fn two_headers_of_one_name() -> Project {
    let project = Project::empty();
    project.write("a/util.h", "int a() { return 1; }\n");
    project.write("b/util.h", "int b() { return 2; }\n");
    project.write("unit.cc", "#include <a/util.h>\n#include <b/util.h>\n");
    project
}

#[test]
fn a_namesake_in_another_folder_stays() {
    for compiler in CXX_COMPILERS {
        let project = two_headers_of_one_name();
        let command = format!("{compiler} -g -I. unit.cc");
        let old = project.compile(&command);
        let moved = project
            .move_lines(&old, &[shift::insert(&project, "a/util.h", 1, 5)])
            .unwrap();
        assert_same_program(&project.compile(&command), &moved, &command);
    }
}

#[test]
fn files_that_prefix_maps_make_alike_are_ambiguous() {
    for compiler in CXX_COMPILERS {
        let project = two_headers_of_one_name();
        let old = project.compile(&format!(
            "{compiler} -g -I. -fdebug-prefix-map=./a=/x -fdebug-prefix-map=./b=/x unit.cc"
        ));
        let prefix_maps = ["./a", "./b"].map(|old| (old.into(), "/x".into()));
        let paths = Paths {
            cwd: project.root.as_os_str().as_bytes(),
            prefix_maps: &prefix_maps,
        };
        let edit = FileMove {
            path: "./a/util.h".into(),
            ..shift::insert(&project, "a/util.h", 1, 5)
        };
        assert_eq!(
            move_lines(&old, &paths, &[edit]).err(),
            Some(Error::AmbiguousFile("./a/util.h".into())),
            "{compiler}"
        );
    }
}
