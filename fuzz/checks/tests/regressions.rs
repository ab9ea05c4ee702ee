//! Inputs that once showed a fault, in a folder for each target.

use std::fs;
use std::path::Path;

use recut_fuzz_checks::*;

#[test]
fn inputs_that_once_failed_pass() {
    let entries = |folder: &Path| fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    for folder in entries(Path::new("../regressions")) {
        let check = match folder.file_name().unwrap().to_str().unwrap() {
            "command_line" => command_line::check,
            "depfile" => depfile::check,
            "object" => object::check,
            "response_file" => response_file::check,
            "slicer" => slicer::check,
            "small_parsers" => small_parsers::check,
            "stored" => stored::check,
            "wire" => wire::check,
            other => panic!("{other} is no target"),
        };
        for input in entries(&folder) {
            println!("{}", input.display());
            check(&fs::read(input).unwrap());
        }
    }
}
