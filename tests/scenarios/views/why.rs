//! `recut why` and `recut stats` tell of every call, and of the time that was lost too.

use recut_tests::Sandbox;
use serde_json::Value;

use super::assert_mentions;

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "shape.h",
        "inline int area() { return 1; }\ninline int edges() { return 4; }\n",
    );
    for (unit, used) in [("a", "area"), ("b", "area"), ("c", "edges")] {
        let text = format!("#include \"shape.h\"\nint {unit}() {{ return {used}(); }}\n");
        sandbox.write(format!("{unit}.cc"), text);
    }
    sandbox.write(
        "Makefile",
        "%.o: %.cc shape.h\n\trecut g++ $(FLAGS) -c $<\n",
    );
    sandbox
}

fn why(sandbox: &Sandbox, file: &[&str]) -> Value {
    serde_json::from_str(&sandbox.ask(&[&["why", "--json"], file].concat())).unwrap()
}

#[test]
fn each_run_of_a_build_tool_is_a_build_of_its_own() {
    let sandbox = project();
    sandbox.shell("make a.o b.o; make c.o; recut g++ --version");
    assert_eq!(why(&sandbox, &[])["requests"], 1);
    // One run may outlast a daemon, and make an object twice.
    sandbox.write(
        "twice.mk",
        "all:\n\trecut g++ -c a.cc; recut stop; recut g++ -c a.cc\n",
    );
    sandbox.shell("make -f twice.mk");
    assert_eq!(why(&sandbox, &[])["requests"], 2);
}

#[test]
fn a_call_that_is_bypassed_for_a_flag_is_known_with_its_time() {
    let sandbox = project();
    sandbox.shell("make FLAGS='-O1 -Wp,-DTOKEN=hunter2,-unknown -w' a.o 2>/dev/null || true; make FLAGS=-save-temps b.o c.o");
    assert!(!sandbox.ask(&["why", "a.cc"]).contains("hunter2"));
    let expected = [
        "not cached because of -save-temps",
        "what to do: build without -save-temps",
    ];
    assert_mentions(&sandbox.ask(&["why", "b.cc"]), &expected);
    let cause = &why(&sandbox, &[])["causes"][0];
    assert_eq!(cause["units"], 2);
    assert!(cause["seconds"].as_f64().unwrap() > 0.005, "{cause}");
}

#[test]
fn a_header_is_answered_with_what_its_last_change_cost() {
    let mut sandbox = project();
    sandbox.shell("make a.o b.o c.o; sed -i s/1/2/ shape.h; make -B a.o b.o c.o; make -B a.o");
    let change = why(&sandbox, &["shape.h"]);
    assert_eq!(
        [&change["units"], &change["compiled"], &change["reused"]],
        [3, 2, 1]
    );
    assert_mentions(
        &sandbox.ask(&["why", "shape.h"]),
        &["in 3 units", "2 units  `area` changed (shape.h:1)"],
    );

    sandbox.set("RECUT_FUNCTIONS_ABOVE", "0");
    sandbox.shell("sed -i s/4/5/ shape.h; make -B c.o a.o b.o");
    let change = why(&sandbox, &["shape.h"]);
    assert_eq!([&change["spliced"], &change["units"]], [1, 3]);
    assert!(change["functions"].as_u64().unwrap() >= 1, "{change}");
    assert_mentions(&sandbox.ask(&["why", "shape.h"]), &["`edges`"]);
}

#[test]
fn the_net_time_counts_misses_and_work_ahead() {
    let mut sandbox = project();
    sandbox.set("RECUT_AHEAD", "1");
    sandbox.shell("make a.o");
    let seconds = |path: &str| sandbox.stats().0.pointer(path).unwrap().as_f64().unwrap();
    assert!(seconds("/net_seconds_saved") < 0.0 && seconds("/seconds_spent/misses") > 0.0);
    assert_eq!(seconds("/seconds_spent/background"), 0.0);
    sandbox.shell("sed -i s/1/2/ shape.h; recut wait");
    assert!(seconds("/seconds_spent/background") > 0.0);
    sandbox.ask(&["stats", "--zero"]);
    assert_eq!(seconds("/net_seconds_saved"), 0.0);
}

#[test]
fn the_first_screen_of_help_starts_a_build_and_names_the_modes() {
    let help = Sandbox::new().ask(&["--help"]);
    let first_screen: Vec<_> = help.lines().take(24).collect();
    assert_mentions(
        &first_screen.join("\n"),
        &["COMPILER_LAUNCHER=recut", "exact", "code", "splice"],
    );
    assert!(!help.contains("rung"));
}
