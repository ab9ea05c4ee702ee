//! Files of arguments, in all three dialects. The parts of an input are the files `a`, `b` and `c`.

use bstr::BString;
use recut_cmdline::{expand_files, expand_response_files, render_response_file};

pub fn check(input: &[u8]) {
    let [a, b, c] = crate::parts(input);
    let read = |path: &[u8]| match path {
        b"a" => Some(a.to_vec()),
        b"b" => Some(b.to_vec()),
        b"c" => Some(c.to_vec()),
        _ => None,
    };
    drop(expand_files(b"nvcc", &["--options-file=a".into()], &read));
    for program in ["gcc", "clang-cl"] {
        if let Ok(args) = expand_files(program.as_bytes(), &["@a".into()], &read) {
            assert!(args.iter().all(|it| !it.is_empty() && it[0] != b'@'));
            check_rendering(&args);
        }
    }
}

/// What recut writes is read as the same words, if at all.
fn check_rendering(args: &[BString]) {
    let text = render_response_file(args);
    if let Ok(again) = expand_response_files(&["@".into()], &|_| Some(text.clone())) {
        assert_eq!(again, args);
    }
}
