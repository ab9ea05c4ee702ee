//! Compiles preprocessed texts, to tell whether two of them are the same code.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use recut_object::{Verdict, compare_without_debug_info};

use crate::{files, process};

/// GCC's code for a function depends on the functions that it compiled before, and unused code
/// changes that order by instantiating a template first. With these flags, no function's code
/// depends on another's body. The first keeps the front end from noting that a body cannot throw.
const EACH_FUNCTION_ALONE: &str = "-fnon-call-exceptions -fdisable-rtl-nothrow -fno-inline \
    -fno-partial-inlining -fno-ipa-pure-const -fno-ipa-modref -fno-ipa-reference -fno-ipa-cp \
    -fno-ipa-sra -fno-ipa-icf -fno-ipa-ra -fno-ipa-stack-alignment -fno-ipa-profile -g0";

/// The inner error is the compiler's first.
pub fn compile(mut compiler: Command, text: &Path) -> Result<Result<Vec<u8>, String>> {
    let object = text.with_extension("o");
    let output = process::capture(compiler.args(["-w", "-c"]).arg(text).arg("-o").arg(&object))?;
    Ok(match output.status.success() {
        true => Ok(files::read(&object)?),
        false => Err(first_error(&output.stderr)),
    })
}

/// A second opinion for two texts that GCC compiles to different objects. It allows nothing that
/// the comparator does not: all functions, data, symbols and initialisers must agree.
pub fn compare_in_any_order(gcc: impl Fn() -> Command, texts: [&Path; 2]) -> Result<Verdict> {
    let mut objects = Vec::new();
    for text in texts {
        let mut command = gcc();
        let levels = command
            .get_args()
            .filter_map(|it| it.to_str()?.strip_prefix("-O"));
        // At -O0, GCC emits the static functions that nothing calls, and all that they call.
        if levels.last().is_none_or(|level| level == "0") {
            command.arg("-Og");
        }
        command.args(EACH_FUNCTION_ALONE.split_whitespace());
        match compile(command, text)? {
            Ok(object) => objects.push(object),
            Err(error) => return Ok(Verdict::Different(error)),
        }
    }
    Ok(compare_without_debug_info(&objects[0], &objects[1]))
}

pub fn first_error(messages: &[u8]) -> String {
    let messages = String::from_utf8_lossy(messages);
    let error = messages.lines().find(|line| line.contains("error"));
    error.unwrap_or("no error message").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    const UNIT: &str = "
        struct Guard { ~Guard(); };
        struct Pair { int first, second; };
        template <class T> T twice(T x) { return x + x; }
        template <class T> T guarded(T x) { Guard guard; return twice(x); }
        template <class T> T exported() { return 7; }
        template int exported<int>();
        int note(const char *);
        template <class T> inline int registered = note(\"name\");
        inline int uncalled() { return registered<int>; }
        int run(Pair *pair) { return guarded(pair->second); }";

    fn verdicts(other: &str, level: &str) -> [Verdict; 2] {
        let scratch = files::scratch().unwrap();
        let [one, two] = [("one.ii", UNIT), ("two.ii", other)].map(|(name, text)| {
            files::write(&scratch.path().join(name), text).unwrap();
            scratch.path().join(name)
        });
        let gcc = || {
            let mut command = Command::new("g++");
            command.args(["-std=c++17", level]);
            command
        };
        let [first, second] = [&one, &two].map(|text| compile(gcc(), text).unwrap().unwrap());
        [
            compare_without_debug_info(&first, &second),
            compare_in_any_order(gcc, [&one, &two]).unwrap(),
        ]
    }

    #[test]
    fn unused_code_that_instantiates_first_is_no_difference() {
        let early = "static inline long early() { return twice(1) + twice(2L); }
            template <class T> static T unused() { return twice(T()); }
            inline char late() { return unused<char>(); }
            int run(";
        let [as_given, in_any_order] = verdicts(&UNIT.replace("int run(", early), "-O0");
        assert!(matches!(as_given, Verdict::Different(_)));
        assert!(
            !matches!(in_any_order, Verdict::Different(_)),
            "{in_any_order:?}"
        );
    }

    #[test]
    fn a_wrong_slice_is_a_difference_in_any_order() {
        for (right, wrong) in [
            ("template int exported<int>();", ""),
            ("inline int uncalled() { return registered<int>; }", ""),
            ("{ return x + x; }", ";"),
            ("x + x", "x * x"),
            ("first, second", "second"),
            ("~Guard();", ""),
            ("\"name\"", "\"mane\""),
        ] {
            for level in ["-O0", "-O2"] {
                let [_, verdict] = verdicts(&UNIT.replace(right, wrong), level);
                assert!(matches!(verdict, Verdict::Different(_)), "{right} {level}");
            }
        }
    }
}
