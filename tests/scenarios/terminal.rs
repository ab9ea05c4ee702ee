//! Diagnostics have colour exactly where the plain compiler's have.

use std::ffi::CStr;
use std::fs::File;
use std::io::Read;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::process::{Command, Output, Stdio};
use std::thread;

use recut_tests::{Rung, Sandbox, TOOLCHAINS, process};

fn open_terminal(columns: u16) -> (File, File) {
    let mut options = File::options();
    options.read(true).write(true).custom_flags(libc::O_NOCTTY);
    let screen = options.open("/dev/ptmx").unwrap();
    let size = libc::winsize {
        ws_row: 24,
        ws_col: columns,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    let mut name = [0_u8; 64];
    // SAFETY: the descriptor is open, and both pointers are to values of the expected size.
    unsafe {
        let fd = screen.as_raw_fd();
        assert_eq!(libc::unlockpt(fd), 0);
        assert_eq!(libc::ioctl(fd, libc::TIOCSWINSZ, &size), 0);
        assert_eq!(libc::ptsname_r(fd, name.as_mut_ptr().cast(), name.len()), 0);
    }
    let name = CStr::from_bytes_until_nul(&name).unwrap().to_str().unwrap();
    (screen, options.open(name).unwrap())
}

/// Runs commands with a terminal as stdin and stderr.
fn on_terminal(columns: u16) -> impl Fn(&mut Command) -> Output {
    move |command| {
        let (mut screen, terminal) = open_terminal(columns);
        let child = process::start(
            command
                .stdin(terminal.try_clone().unwrap())
                .stderr(terminal),
        );
        // The command keeps its copies, and the screen ends only when all are closed.
        command.stdin(Stdio::null()).stderr(Stdio::null());
        let reader = thread::spawn(move || {
            let mut shown = Vec::new();
            // The end of a terminal is an error.
            let _ = screen.read_to_end(&mut shown);
            shown
        });
        let output = process::finish(child);
        let stderr = process::within(process::PATIENCE, || reader.join().unwrap());
        let stderr = stderr.expect("something holds the terminal open");
        Output { stderr, ..output }
    }
}

fn unit_that_warns() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.set("TERM", "xterm");
    let padding = "0 + ".repeat(30);
    let source = format!("int value(void) {{ int sum = {padding}0, idle; return sum; }}\n");
    sandbox.write("unit.c", source);
    sandbox
}

/// The rung, and whether the diagnostics had colour.
fn compile(sandbox: &Sandbox, call: &[&str], run: impl Fn(&mut Command) -> Output) -> (Rung, bool) {
    let (rung, outcome) = sandbox.compile_with(call, run);
    assert!(!outcome.output.stderr.is_empty());
    (rung, outcome.output.stderr.contains(&0x1b))
}

#[test]
fn colour_stays_on_a_terminal_and_out_of_a_pipe() {
    for toolchain in TOOLCHAINS {
        let mut sandbox = unit_that_warns();
        let call = [toolchain.cc, "-Wall", "-c", "unit.c"];
        let terminal = || on_terminal(200);
        assert_eq!(compile(&sandbox, &call, terminal()), (Rung::Compiled, true));
        assert_eq!(compile(&sandbox, &call, terminal()), (Rung::Direct, true));
        assert!(!compile(&sandbox, &call, process::run).1);
        assert_eq!(
            compile(&sandbox, &call, process::run),
            (Rung::Direct, false)
        );
        assert_eq!(compile(&sandbox, &call, terminal()), (Rung::Direct, true));
        sandbox.set("TERM", "dumb");
        assert!(!compile(&sandbox, &call, terminal()).1);
    }
}

#[test]
fn flags_overrule_the_terminal() {
    for toolchain in TOOLCHAINS {
        let sandbox = unit_that_warns();
        let call = |flag| [toolchain.cc, "-Wall", flag, "-c", "unit.c"];
        let (always, never) = ("-fdiagnostics-color=always", "-fdiagnostics-color=never");
        for rung in [Rung::Compiled, Rung::Direct] {
            assert_eq!(compile(&sandbox, &call(always), process::run), (rung, true));
            let shown = compile(&sandbox, &call(never), on_terminal(200));
            assert_eq!(shown, (rung, false));
        }
    }
}

#[test]
fn errors_have_colour_too() {
    for toolchain in TOOLCHAINS {
        let call = [toolchain.cc, "-Wall", "-Werror", "-c", "unit.c"];
        let shown = compile(&unit_that_warns(), &call, on_terminal(200));
        assert_eq!(shown, (Rung::Compiled, true));
    }
}

#[test]
fn quoted_lines_follow_the_width_of_the_terminal() {
    for toolchain in TOOLCHAINS {
        let sandbox = unit_that_warns();
        let call = [toolchain.cc, "-Wall", "-c", "unit.c"];
        for columns in [200, 40] {
            assert!(compile(&sandbox, &call, on_terminal(columns)).1);
        }
    }
}
