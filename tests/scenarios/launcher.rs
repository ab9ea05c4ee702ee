//! The launcher passes for the compiler.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::process::CommandExt;

use recut_tests::{Rung, Sandbox, TOOLCHAINS, binaries, find_program, process};

use crate::gate;
use crate::project::{self, COMPILE};

#[test]
fn a_hit_runs_no_compiler() {
    let mut sandbox = project::new();
    gate::wrap_assembler(&mut sandbox, "echo ran >>../runs");
    sandbox.ask(&COMPILE);
    sandbox.ask(&COMPILE);
    assert_eq!(sandbox.read("../runs"), b"ran\n");
}

#[test]
fn outputs_follow_the_umask_of_each_call() {
    for toolchain in TOOLCHAINS {
        let sandbox = project::new();
        let call = [toolchain.cc, "-MD", "-c", "unit.c"];
        for (mask, expected) in [
            (0o077, Rung::Compiled),
            (0o002, Rung::Direct),
            (0o027, Rung::Direct),
        ] {
            let (rung, _) = sandbox.compile_with(&call, |command| {
                // SAFETY: umask is a system call that cannot fail.
                process::run(unsafe {
                    command.pre_exec(move || {
                        libc::umask(mask);
                        Ok(())
                    })
                })
            });
            assert_eq!(rung, expected);
            let permissions = sandbox.path("unit.o").metadata().unwrap().permissions();
            assert_eq!(permissions.mode() & 0o777, 0o666 & !mask);
        }
    }
}

#[test]
fn names_and_arguments_need_not_be_utf8() {
    for toolchain in TOOLCHAINS {
        let name = OsStr::from_bytes;
        let mut sandbox = Sandbox::new();
        sandbox.enter(name(b"caf\xe9"));
        sandbox.write(name(b"\xff/value.h"), "int value = 1;\n");
        let source = "#include <value.h>\nconst char text[] = TEXT;\n";
        sandbox.write(name(b"\xfe.c"), source);
        let mut call = vec![OsStr::new(toolchain.cc)];
        let arguments = b"-w -MD -I\xff -DTEXT=\"\xfd\" -c \xfe.c -o \xfc.o";
        call.extend(arguments.split(|&byte| byte == b' ').map(name));
        assert_eq!(sandbox.compile(&call), Rung::Compiled);
        assert_eq!(sandbox.compile(&call), Rung::Direct);
        sandbox.write(name(b"\xff/value.h"), "int value = 2;\n");
        assert_eq!(sandbox.compile(&call), Rung::Compiled);
    }
}

#[test]
fn a_device_as_output_stays_a_device() {
    let mut sandbox = project::new();
    // A mount point cannot be replaced, whatever goes wrong here.
    sandbox.isolate("mount --bind /dev/null /dev/null; mount --bind /dev/zero /dev/zero");
    for toolchain in TOOLCHAINS {
        let compile = |object, depfile| {
            let outputs = ["-o", object, "-MF", depfile];
            sandbox.compile(&[[toolchain.cc, "-MD", "-c", "unit.c"], outputs].concat())
        };
        assert_eq!(compile("unit.o", "unit.d"), Rung::Compiled);
        assert_eq!(compile("/dev/null", "unit.d"), Rung::Direct);
        assert_eq!(compile("unit.o", "/dev/zero"), Rung::Bypassed);
        assert_eq!(compile("/dev/zero", "unit.d"), Rung::Bypassed);
        // This asks for no depfile, so it is another command for the same text.
        assert_eq!(compile("unit.o", "/dev/null"), Rung::Slice);
        assert_eq!(compile("unit.o", "/dev/null"), Rung::Direct);
    }
}

#[test]
fn a_pipe_as_output_gets_the_object() {
    let sandbox = project::new();
    let call = ["clang-19", "-c", "unit.c", "-o", "unit.o"];
    assert_eq!(sandbox.compile(&call), Rung::Compiled);
    let object = sandbox.read("unit.o");
    sandbox.shell("rm unit.o; mkfifo unit.o");
    let pipe = sandbox.path("unit.o");
    let launcher = process::start(sandbox.recut().args(call));
    let received = process::within(process::PATIENCE, || fs::read(pipe).unwrap());
    assert!(process::finish(launcher).status.success());
    assert!(received == Some(object));
    let file_type = sandbox.path("unit.o").metadata().unwrap().file_type();
    assert!(file_type.is_fifo());
}

#[test]
fn a_hit_does_not_write_through_a_link_to_the_old_object() {
    let sandbox = project::cached();
    sandbox.shell("echo installed >../installed; ln -f ../installed unit.o");
    sandbox.ask(&COMPILE);
    assert_eq!(sandbox.stats().count(Rung::Direct), 2);
    assert_eq!(sandbox.read("../installed"), b"installed\n");
}

#[test]
fn a_large_hit_survives_closed_streams() {
    let sandbox = project::new();
    sandbox.write("unit.c", "#warning said\nchar table[3000000] = {1};\n");
    project::warm(&sandbox);
    let object = sandbox.read("unit.o");
    sandbox.shell("rm unit.o; recut gcc -MD -c unit.c -o unit.o <&- >&- 2>&-");
    assert!(sandbox.read("unit.o") == object);

    let (_, unread) = std::io::pipe().unwrap();
    let ended = process::start(sandbox.recut().args(COMPILE).stderr(unread)).wait();
    assert!(ended.unwrap().success());
    assert_eq!(sandbox.stats().count(Rung::Direct), 3);
}

#[test]
fn a_missing_compiler_is_reported_as_a_shell_would() {
    let output = process::run(
        project::new()
            .recut()
            .args(["./no-such-cc", "-c", "unit.c"]),
    );
    assert_eq!(output.status.code(), Some(127));
    assert!(process::text(&output.stderr).contains("no-such-cc"));
}

/// Requires the plain compiler's object from a call that reaches recut more than once.
fn survives_reentry(sandbox: &Sandbox, compiler: &[&str]) {
    let gcc = find_program("gcc");
    for value in [1, 1, 2] {
        project::set_value(sandbox, value);
        sandbox.ask(&[compiler, &["-c", "unit.c"]].concat());
        let plain = format!("{} -c unit.c -o plain.o", gcc.display());
        sandbox.shell(&format!("{plain}; cmp plain.o unit.o; rm unit.o"));
    }
}

#[test]
fn a_script_may_call_recut_again() {
    let sandbox = project::new();
    let recut = binaries().join("recut");
    sandbox.script("cc", &format!("exec {} gcc \"$@\"", recut.display()));
    survives_reentry(&sandbox, &["./cc"]);
}

#[test]
fn recut_may_be_named_twice() {
    let recut = binaries().join("recut");
    survives_reentry(&project::new(), &[recut.to_str().unwrap(), "gcc"]);
}

#[test]
fn the_compiler_on_the_path_may_be_a_link_to_recut() {
    let mut sandbox = project::new();
    sandbox.shell("mkdir shims; ln -s \"$(command -v recut)\" shims/gcc");
    let path = sandbox.variable("PATH").unwrap().display();
    sandbox.set(
        "PATH",
        format!("{}:{path}", sandbox.path("shims").display()),
    );
    survives_reentry(&sandbox, &["gcc"]);
}
