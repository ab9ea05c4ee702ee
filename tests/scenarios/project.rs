//! The one-unit project that most scenarios build.

use recut_tests::{Rung, Sandbox};

pub const COMPILE: [&str; 6] = ["gcc", "-MD", "-c", "unit.c", "-o", "unit.o"];

pub fn new() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "unit.c",
        "#include \"include/value.h\"\nint value = VALUE;\n",
    );
    set_value(&sandbox, 1);
    sandbox
}

pub fn set_value(sandbox: &Sandbox, value: u32) {
    sandbox.write("include/value.h", format!("#define VALUE {value}\n"));
}

/// Compiles the unit and makes sure that it now hits, so that a later miss means something.
#[track_caller]
pub fn warm(sandbox: &Sandbox) {
    assert_eq!(sandbox.compile(&COMPILE), Rung::Compiled);
    assert_eq!(sandbox.compile(&COMPILE), Rung::Direct);
}

#[track_caller]
pub fn cached() -> Sandbox {
    let sandbox = new();
    warm(&sandbox);
    sandbox
}

/// A cached project with the watcher, then one without.
pub fn cached_both_ways() -> impl Iterator<Item = Sandbox> {
    ["1", "0"].into_iter().map(|watch| {
        let mut sandbox = new();
        sandbox.set("RECUT_WATCH", watch);
        warm(&sandbox);
        sandbox
    })
}
