//! Shell scripts that recut takes for real programs, with which a test can watch or disturb every
//! run of a compiler or an assembler. recut would know a bare script for a wrapper.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Command;

use crate::{find_program, process};

/// GCC's driver is known by a name that it holds, and by giving its own name under `-###`.
const PROGRAM: &str = r##"
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
const char mark[] = "COLLECT_GCC_OPTIONS";
int main(int count, char **words) {
    char *all[count + 2];
    all[0] = "sh", all[1] = SCRIPT;
    for (int at = 1; at <= count; at++) {
        if (at < count && !strcmp(words[at], "-###")) {
            /* Under another name, the driver would look for its parts in another place. */
            setenv("GCC_EXEC_PREFIX", PARTS, 1);
            execv(REAL, words);
        }
        all[at + 1] = words[at];
    }
    return execv("/bin/sh", all);
}
"##;

/// Makes a binary at the absolute `path` that runs `script`. The program `real` answers `-###`.
pub fn stand_in(path: &Path, real: &str, script: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let [source, script_file] = ["c", "sh"].map(|it| path.with_added_extension(it));
    fs::write(&source, PROGRAM).unwrap();
    fs::write(&script_file, script).unwrap();
    let define = |name: &str, path: &Path| OsString::from(format!("-D{name}={path:?}"));
    let real = find_program(real).canonicalize().unwrap();
    let parts = real.ancestors().nth(2).unwrap().join("lib/gcc/");
    let mut compile = Command::new("gcc");
    compile.args([
        define("SCRIPT", &script_file),
        define("REAL", &real),
        define("PARTS", &parts),
    ]);
    process::succeed(compile.arg(&source).arg("-o").arg(path));
    fs::remove_file(source).unwrap();
}
