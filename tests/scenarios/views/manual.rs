//! Completions and the man page, in the programs that read them, and what the views cost a launch.

use recut_tests::{Sandbox, binaries};

use super::assert_mentions;

#[test]
fn bash_completes_commands_and_their_options() {
    let sandbox = Sandbox::new();
    sandbox.write("recut.bash", sandbox.ask(&["completions", "bash"]));
    let complete = |words: &str| {
        sandbox.shell(&format!(
            r#"bash -c '. ./recut.bash; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
            _recut recut "${{@: -1}}" "${{@: -2:1}}"; echo "${{COMPREPLY[@]}}"' bash recut {words}"#
        ))
    };
    assert_eq!(complete("doc"), "doctor\n");
    assert_eq!(complete("stats --z"), "--zero\n");
}

#[test]
fn man_shows_every_command_and_setting_without_a_warning() {
    let sandbox = Sandbox::new();
    let page = sandbox.shell("recut man | MANWIDTH=200 man --warnings -l - 2>warnings");
    assert_eq!(sandbox.read("warnings"), b"");
    let help = sandbox.ask(&["--help"]);
    let commands = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = commands.map_while(|line| line.split_whitespace().next());
    let names: Vec<_> = names.filter(|name| *name != "help").collect();
    assert!(names.contains(&"doctor"), "{help}");
    for name in names {
        assert_mentions(&page, &[&format!("   recut {name}")]);
    }
    let (_, settings) = page.split_once("\nSETTINGS\n").unwrap();
    let config = sandbox.ask(&["config"]);
    let keys = config.lines().filter_map(|line| line.split_once(" = "));
    for (key, _) in keys {
        let defines = |line: &&str| line.split_whitespace().next() == Some(key);
        let entries = settings.lines().filter(defines).count();
        assert_eq!(entries, 1, "entries for `{key}` in:\n{page}");
    }
}

/// The launcher starts thousands of times a build, and would load each library every time.
#[test]
fn the_program_needs_no_library_beyond_the_runtime() {
    let program = binaries().join("recut");
    let dynamic = Sandbox::new().shell(&format!("readelf -d '{}'", program.display()));
    let needed: Vec<_> = dynamic.lines().filter(|it| it.contains("NEEDED")).collect();
    assert!(!needed.is_empty());
    for library in needed {
        let runtime = ["[libc.so", "[libgcc_s.so", "[ld-linux"];
        assert!(runtime.iter().any(|it| library.contains(it)), "{library}");
    }
}
