//! Ninja's files, and the daemon's scans of sources and of line markers. The first byte of an input
//! says which of them the rest is.

use recut_cmdline::Language;
use recut_inputs::{directives, has_include, preprocessed};

pub fn check(input: &[u8]) {
    let Some((&kind, text)) = input.split_first() else {
        return;
    };
    match kind % 4 {
        0 => check_ninja(text),
        1 => check_source(text),
        2 => check_preprocessed(text),
        _ => check_shell_line(text),
    }
}

fn check_ninja(text: &[u8]) {
    let files: [_; 3] = crate::parts(text);
    let graph = recut_ninja::Graph::parse(&|path| Some(files[path.len() % 3].to_vec()));
    for output in graph.edges.iter().flat_map(|edge| &edge.outputs) {
        assert_eq!(recut_ninja::normalise(output), *output);
    }
    recut_ninja::log_entries(text).for_each(drop);
    recut_ninja::discovered_inputs(text, |_| true);
}

fn check_source(text: &[u8]) {
    let text = directives::normalize(text);
    let mut calls = Vec::new();
    for (_, rest) in directives::directives(&text) {
        for (word, operand) in directives::word_uses(&directives::rest_of_line(rest)) {
            calls.extend(operand.map(|operand| (word.into(), operand)));
        }
    }
    drop(has_include::indirect_names(
        preprocessed::definitions(&text),
        calls.iter(),
    ));
}

fn check_preprocessed(text: &[u8]) {
    preprocessed::unentered_files(text);
    preprocessed::obeyed_includes(text);
    preprocessed::reachable_words(text, directives::words(text).take(4));
    for language in [Language::C, Language::Assembly] {
        let _ = preprocessed::check_self_contained(text, language);
    }
    let files = |text| preprocessed::marked_files(text).entered;
    assert_eq!(files(&recut_compile::redact(text)), files(text));
}

/// Words stay words in a line for the shell.
fn check_shell_line(text: &[u8]) {
    let words = crate::parts::<4>(text).map(Into::into);
    let line = recut_cuda::shell_line(&words);
    assert_eq!(shlex::bytes::split(&line).unwrap(), words);
}
