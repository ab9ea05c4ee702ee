//! The sources and programs with which build systems try out a compiler.

use bstr::ByteSlice;

const MARKS: [&str; 4] = [
    "/CMakeScratch/",
    "/CMakeTmp/",
    "/meson-private/",
    "/conftest",
];

pub fn is_throwaway(path: &[u8]) -> bool {
    MARKS.iter().any(|mark| path.contains_str(mark))
}
