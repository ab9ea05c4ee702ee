//! What a link writes and prints.

use recut_tests::{Rung, process};

use super::{Answer, LINKERS, bypass, counted, link, project, warm};

#[test]
fn maps_dependency_files_and_warnings_are_repeated() {
    let sandbox = project();
    sandbox.write("stack.s", ".globl extra\nextra: ret\n");
    sandbox.shell("gcc -c stack.s");
    for linker in LINKERS {
        let flags = "-Wl,-Map=program.map,--dependency-file=program.d,--trace,-z,unknown";
        let flags = if linker.ends_with("gold") {
            flags.trim_end_matches(",-z,unknown")
        } else {
            flags
        };
        warm(
            &sandbox,
            &format!("{linker} main.o 1.o stack.o {flags} -o program"),
        );
        for _ in 0..2 {
            assert_eq!(
                link(&sandbox, &format!("{linker} main.o -o broken")),
                Answer::Miss
            );
        }
    }
}

#[test]
fn a_program_that_is_running_is_replaced() {
    let sandbox = project();
    sandbox.write(
        "wait.c",
        "#include <unistd.h>\nint main(void) { return pause(); }\n",
    );
    sandbox.shell("gcc -c wait.c");
    for linker in LINKERS {
        let line = format!("recut {linker} main.o 2.o -o program");
        for expected in [Answer::Miss, Answer::Hit] {
            sandbox.shell("gcc wait.o -o program");
            let mut running = process::start(&mut sandbox.command(sandbox.path("program")));
            assert_eq!(
                counted(&sandbox, || _ = sandbox.shell(&line)),
                expected,
                "{linker}"
            );
            sandbox.shell(&format!("{linker} main.o 2.o -o plain; cmp plain program"));
            assert!(running.try_wait().unwrap().is_none());
            running.kill().unwrap();
            running.wait().unwrap();
        }
    }
}

#[test]
fn an_output_that_is_also_read_is_not_stored() {
    let sandbox = project();
    sandbox.write("inputs.ld", "INPUT(both.o)");
    let relink = "cp 1.o both.o; recut ld.lld-19 -r main.o inputs.ld -o both.o";
    assert_eq!(
        counted(&sandbox, || _ = sandbox.shell(relink)),
        bypass("special_output")
    );
    // Once it exists, it comes first on the path.
    sandbox.shell("mkdir later; gcc -shared 1.o -o later/libv.so; echo 'INPUT(-lv)' >v.ld");
    sandbox.shell("mkdir lib; ln -s libv.so.1 lib/libv.so");
    for line in [
        "clang-19 -fuse-ld=lld -shared main.o -Llib -Llater -lv -o lib/libv.so.1",
        "clang-19 -fuse-ld=lld -shared main.o -L. -Llater v.ld -o libv.so",
        "gcc -fuse-ld=gold main.o 1.o -L. -o program",
    ] {
        assert_eq!(link(&sandbox, line), bypass("special_output"), "{line}");
    }
    sandbox.shell("ar rc libw.a 1.o");
    warm(&sandbox, "gcc -shared main.o libw.a -o libw.so");
    assert_eq!(
        link(&sandbox, "gcc main.o 1.o -Wl,-Map=. -o program"),
        bypass("side_output")
    );
}

#[test]
fn a_large_output_hits_after_it_was_removed_or_stripped_at_once() {
    let sandbox = project();
    sandbox.write("table.c", "char table[40 << 20] = {1};\n");
    sandbox.shell("gcc -c table.c; gcc main.o 1.o table.o -o plain");
    let line = "recut gcc main.o 1.o table.o -o program";
    sandbox.shell(&format!(
        "for n in 1 2 3; do {line}; rm program; done; {line}; cmp plain program"
    ));
    assert!(sandbox.stats().counter("link_hits") >= 2);
    sandbox.ask(&["stats", "--zero"]);

    let line = "recut gcc main.o 1.o table.o -o stripped";
    let spoil = "touch -r stripped time
                 printf x | dd of=stripped bs=1 seek=30000000 conv=notrunc status=none
                 touch -r time stripped";
    sandbox.shell(&format!(
        "for n in 1 2 3 4; do {line}; cmp plain stripped; {spoil}; done"
    ));
    assert!(sandbox.stats().counter("link_hits") >= 2);
}

#[test]
fn a_damaged_output_is_linked_again() {
    let sandbox = project();
    let line = "gcc main.o 1.o -o program";
    warm(&sandbox, line);
    sandbox.shell(
        r#"printf x | dd of="$(echo "$RECUT_DIR"/store/link-outputs-v1/*/*)" bs=1 seek=900 conv=notrunc status=none"#,
    );
    warm(&sandbox, line);
}

#[test]
fn links_do_not_push_objects_out() {
    let mut sandbox = project();
    sandbox.set("RECUT_MAX_SIZE", "8Mi");
    sandbox.write("table.c", "char table[3 << 20] = {1};\n");
    let compile = ["gcc", "-c", "1.c", "-o", "cached.o"];
    assert_eq!(sandbox.compile(&compile), Rung::Compiled);
    sandbox.shell("gcc -c table.c; for n in 1 2 3 4 5; do recut gcc main.o 1.o table.o -o p$n; done; recut wait");
    assert!(sandbox.stats().counter("cache_size") <= 8 << 20);
    assert_eq!(sandbox.compile(&compile), Rung::Direct);
    let last = || _ = sandbox.shell("recut gcc main.o 1.o table.o -o p5");
    assert_eq!(counted(&sandbox, last), Answer::Hit);
    sandbox.set("RECUT_MAX_SIZE", "4Mi");
    assert_eq!(
        link(&sandbox, "gcc main.o 2.o table.o -o p6"),
        bypass("output_too_large")
    );
}

#[test]
fn verify_links_again_and_compares() {
    let mut sandbox = project();
    let line = "gcc main.o 1.o -Wl,-Map=map -o program";
    warm(&sandbox, line);
    sandbox.set("RECUT_VERIFY", "1");
    assert_eq!(link(&sandbox, line), Answer::Hit);
    // The plain command's own results vary.
    sandbox.shell("gcc -flto -c 2.c");
    for varying in ["gcc -flto -r 2.o -o r.o", "gcc main.o 1.o -Wl,-v"] {
        let run = || _ = sandbox.shell(&format!("recut {varying} 2>&1"));
        let answers = [counted(&sandbox, run), counted(&sandbox, run)];
        assert_eq!(answers, [Answer::Miss, Answer::Hit], "{varying}");
    }
    // Another file, under the stored one's key and with a checksum that fits.
    let kind = sandbox.cache().join("store/link-outputs-v1");
    for path in sandbox
        .shell(&format!("find {} -type f", kind.display()))
        .lines()
    {
        let stored = sandbox.read(path);
        let key = &stored[stored.len() - 32..];
        sandbox.write(
            path,
            [b"other", &blake3::hash(b"other").as_bytes()[..], key].concat(),
        );
    }
    let output = process::run(sandbox.recut().args(line.split(' ')));
    assert!(process::text(&output.stderr).contains("VERIFY MISMATCH"));
    assert_eq!(sandbox.stats().counter("verify_mismatches"), 1);
}

#[test]
fn a_server_that_a_linker_starts_can_go_on_opening_files() {
    let sandbox = project();
    sandbox.shell("mkfifo ../go");
    sandbox.script(
        "tools/ld",
        "(read word <../go; cp 1.c ../copied) >/dev/null 2>&1 &\nexec ld.bfd \"$@\"",
    );
    sandbox.shell("recut gcc -Btools main.o 1.o; echo >../go");
    process::wait_until("the server copies", || {
        sandbox.root().join("copied").exists()
    });
}

#[test]
fn a_file_that_is_written_in_place_keeps_its_mode_and_its_other_names() {
    let sandbox = project();
    for (line, old_files) in [
        ("gcc main.o 1.o -o out", ": >out; chmod 600 out"),
        (
            "gcc main.o 1.o -Wl,-Map=map -o out",
            "echo >map; ln map other",
        ),
        (
            "gcc main.o 2.o -Wl,-Map=map -o out",
            "echo >map; chmod 755 map",
        ),
        (
            "gcc -fuse-ld=mold main.o 1.o -o out",
            "echo >out; ln out other",
        ),
        ("ar q out 2.o", "ar rc out 1.o; ln out other"),
        ("llvm-ar-19 q out 2.o", "ar rc out 1.o; chmod 600 out"),
    ] {
        let ordinary = if line.contains("ar") {
            "ar rc out 1.o"
        } else {
            ":"
        };
        // Stored under either condition, and asked for under the other.
        for before in [old_files, ordinary, old_files] {
            let result = |launcher| {
                sandbox.shell(&format!(
                    "rm -f out map other; {before}; {launcher} {line}
                     for file in out map other; do [ ! -e $file ] || {{ stat -c %a $file; cksum $file; }}; done"
                ))
            };
            assert_eq!(result("recut"), result(""), "{line} after {before}");
        }
    }
}

#[test]
fn a_umask_does_not_outlast_its_link() {
    let sandbox = project();
    let line = "recut gcc main.o 1.o -o program";
    let script = format!("(umask 177; {line}); rm program; umask 22; {line}; stat -c %a program");
    assert_eq!(sandbox.shell(&script), "755\n");
}

#[test]
fn a_hit_that_cannot_be_written_saves_no_time() {
    let sandbox = project();
    let line = "recut gcc main.o 1.o -Wl,-Map=map -o program";
    let why = sandbox.shell(&format!("{line}; chmod 600 map; {line}; recut why program"));
    assert!(why.contains("could not be put"), "{why}");
    let stats = sandbox.ask(&["stats"]);
    let saved = stats.lines().find(|it| it.contains("by link hits"));
    assert!(
        saved.is_none_or(|it| !it.contains(|c| ('1'..='9').contains(&c))),
        "{stats}"
    );
}

#[test]
fn a_random_build_id_is_seen_wherever_it_is_asked_for() {
    let sandbox = project();
    sandbox.write("id.specs", "*link:\n+ %{!r:--build-id=uuid}\n");
    sandbox
        .shell("echo --build-id=uuid >for-linker; echo -Wl,@for-linker >more; echo @more >id.cfg");
    for driver in [
        "recut gcc -specs=id.specs",
        "recut gcc --for-linker=@for-linker",
        "recut clang-19 --config ./id.cfg",
        "CCC_OVERRIDE_OPTIONS='# +-Wl,--build-id=uuid' recut clang-19",
    ] {
        let run = || _ = sandbox.shell(&format!("{driver} main.o 1.o"));
        assert_eq!(counted(&sandbox, run), bypass("unrepeatable"), "{driver}");
    }
}

#[test]
fn a_closed_jobserver_is_warned_of() {
    let sandbox = project();
    let line = "gcc -O2 -flto -flto-partition=max main.o 1.o";
    sandbox.shell(&format!(
        "echo '__attribute__((used)) int other(void) {{ return 3; }}' >>1.c; gcc -O2 -flto -c main.c 1.c
         mkfifo ../jobs; exec 7<>../jobs; printf ++ >&7; export MAKEFLAGS='-j3 --jobserver-auth=7,7'
         recut {line} 2>open; test ! -s open; exec 7>&-
         {line} 2>plain; test -s plain; recut {line} 2>closed; cmp plain closed"
    ));
}

#[test]
fn a_default_acl_gives_the_linkers_own_modes() {
    let sandbox = project();
    sandbox.shell("mkdir shared; setfacl -d -m u::rwx,g::rwx,o::rx shared");
    for linker in LINKERS {
        let mode = |launcher| {
            sandbox.shell(&format!(
                "umask 27; rm -f shared/p; {launcher} {linker} main.o 1.o -o shared/p; stat -c %a shared/p"
            ))
        };
        assert_eq!(
            [mode("recut"), mode("recut")],
            [mode(""), mode("")],
            "{linker}"
        );
    }
}
