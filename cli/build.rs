//! Links `recut` so that it starts quickly: it does so thousands of times in a build.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let has = |key: &str, value| {
        let values = env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
        values.split(',').any(|it| it == value)
    };
    if has("OS", "linux") && has("ENV", "gnu") && !has("FEATURE", "crt-static") {
        // Otherwise each start relocates the tables of all commands, some 30 pages.
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // With the unwinder inside, libc is the only library to load.
        println!("cargo::rustc-link-lib=static:+whole-archive,-bundle=gcc_eh");
    }
}
