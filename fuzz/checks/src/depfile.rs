//! Depfiles. An input is a byte of options, then as parts the old targets, the new ones and the text.

use bstr::ByteSlice;
use recut_cmdline::Family;
use recut_cmdline::depfile::{Depfile, Target};

pub fn check(input: &[u8]) {
    let Some((&bits, input)) = input.split_first() else {
        return;
    };
    let [old, new, text] = crate::parts(input);
    let family = [Family::Gcc, Family::Clang][usize::from(bits & 1)];
    let targets = |lines, quoting: u8| -> Vec<Target> {
        let target = |(at, name): (usize, _)| Target {
            name,
            quoted: quoting >> (at % 3) & 1 != 0,
        };
        (0..).zip(crate::words(lines)).map(target).collect()
    };
    let (old, new) = (targets(old, bits >> 1), targets(new, bits >> 4));
    let depfile = Depfile::new(text.into(), old.clone(), family);
    assert_eq!(depfile.clone().into_text_for(&old).unwrap(), text);
    let Some(moved) = depfile.into_text_for(&new) else {
        return;
    };
    // It is laid out as the compiler would have, so the way back leads to the very same bytes.
    let back = Depfile::new(moved, new, family).into_text_for(&old);
    assert_eq!(back.as_ref().map(|it| it.as_bstr()), Some(text.as_bstr()));
}
