//! A compile that expands `__DATE__` while the date changes.

use std::time::UNIX_EPOCH;

use crate::gate;
use crate::project::{self, COMPILE};

#[test]
fn a_compile_across_midnight_is_not_stored() {
    // A slow machine may reach the assembler only after midnight.
    for seconds_left in [2, 8, 30] {
        let mut sandbox = project::new();
        sandbox.write("unit.c", "const char stamp[] = __DATE__;\n");
        let wait = "while [ $(date +%H) = 23 ]; do : >was-early; sleep 0.1; done";
        gate::wrap_assembler(&mut sandbox, wait);
        let west = (UNIX_EPOCH.elapsed().unwrap().as_secs() + seconds_left) % (24 * 3600);
        let (hours, minutes, seconds) = (west / 3600, west / 60 % 60, west % 60);
        sandbox.set("TZ", format!("LATE+{hours}:{minutes}:{seconds}"));
        sandbox.ask(&COMPILE);
        if sandbox.path("was-early").exists() {
            assert_eq!(sandbox.stats().0["bypass_reasons"]["time_macro"], 1);
            sandbox.ask(&COMPILE);
            assert_eq!(sandbox.stats().0["bypass_reasons"]["time_macro"], 1);
            return;
        }
    }
    panic!("no compile began before midnight");
}
