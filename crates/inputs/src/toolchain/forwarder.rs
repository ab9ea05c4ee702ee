//! Scripts that can be seen to do nothing but run one program with their own arguments.

use bstr::{BString, ByteSlice};

/// Compiler caches, which run the command that follows, or the compiler that a link is named after.
const CACHES: [&str; 3] = ["recut", "ccache", "sccache"];
const SHELLS: [&str; 3] = ["sh", "dash", "bash"];
/// The stubs of PyTorch's CI choose whether to go through sccache. They ask only about their parent
/// and their arguments.
const STUB_STATEMENTS: [&str; 11] = [
    "if [ $(ps -p $PPID -o comm=) != sccache ]",
    "if [ $(env -u LD_PRELOAD ps -p $PPID -o comm=) != sccache ]",
    "if [ $(cat /proc/$PPID/comm) != sccache ]",
    r#"if [ "$arg" = "-E" ]"#,
    r#"for arg in "$@""#,
    "then",
    "else",
    "fi",
    "do",
    "done",
    "",
];

pub fn is_cache(path: &[u8]) -> bool {
    is_named(path, &CACHES)
}

fn is_named(path: &[u8], names: &[&str]) -> bool {
    let name = path.rsplit_str("/").next();
    names.iter().any(|it| Some(it.as_bytes()) == name)
}

/// The program that every branch of `script` becomes. `None` for any other script.
pub fn target(script: &[u8]) -> Option<BString> {
    let (first, rest) = script.strip_prefix(b"#!")?.split_once_str("\n")?;
    let interpreter: Vec<_> = first.fields_with(|it| it == ' ').collect();
    let ([shell] | [b"/usr/bin/env", shell]) = interpreter[..] else {
        return None;
    };
    let lines = rest.to_str().ok()?.split('\n').map(str::trim);
    let statements = lines
        .filter(|line| !line.starts_with('#'))
        .flat_map(|line| line.split(';'))
        .map(str::trim)
        .filter(|statement| !STUB_STATEMENTS.contains(statement));
    let targets: Vec<_> = statements.map(executed).collect::<Option<_>>()?;
    let target = *targets.first()?;
    (is_named(shell, &SHELLS) && targets.iter().all(|it| *it == target)).then(|| target.into())
}

/// The option changes only the encoding of debug sections, and the script's text is in the key.
fn is_compressing_assembler(program: &str, option: &str) -> bool {
    let formats = ["", "=none", "=zlib", "=zstd"];
    let format = option.strip_prefix("--compress-debug-sections");
    (program == "as" || program.ends_with("/as") || program.ends_with("-as"))
        && program.chars().all(is_literal)
        && format.is_some_and(|it| formats.contains(&it))
}

fn is_literal(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "/._+- ".contains(letter)
}

fn executed(statement: &str) -> Option<&str> {
    let statement = statement.strip_prefix("then ").unwrap_or(statement);
    let words = statement.strip_prefix("exec ")?.strip_suffix(r#" "$@""#)?;
    let program = match words.split_once(' ') {
        Some((cache, program)) if is_cache(cache.as_bytes()) => program,
        Some((program, option)) if is_compressing_assembler(program, option) => {
            return Some(program);
        }
        _ => words,
    };
    let is_one_word = !program.starts_with('-') && !program.contains(' ');
    (is_one_word && words.chars().all(is_literal)).then_some(program)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target_of(body: &str) -> Option<BString> {
        target(format!("#!/bin/sh\n{body}\n").as_bytes())
    }

    #[test]
    fn a_script_that_only_passes_its_arguments_on_has_a_target() {
        let stub = r#"
            # A comment; with a semicolon.
            for arg in "$@"; do
              if [ "$arg" = "-E" ]; then exec /bin/g++ "$@"; fi
            done
            if [ $(ps -p $PPID -o comm=) != sccache ]; then
              exec sccache /bin/g++ "$@"
            else
              exec /bin/g++ "$@"
            fi"#;
        assert_eq!(target_of(stub).unwrap(), "/bin/g++");
        assert_eq!(target_of(r#"exec gcc "$@""#).unwrap(), "gcc");
        assert_eq!(target_of(&stub.replacen("g++", "gcc", 1)), None);
    }

    #[test]
    fn any_other_script_has_none() {
        for body in [
            "",
            r#"exec gcc -O2 "$@""#,
            r#"exec gcc "$@" >log"#,
            r#"exec $CC "$@""#,
            r#"touch ran; exec gcc "$@""#,
            r#"if [ -e file ]; then exec gcc "$@"; fi"#,
        ] {
            assert_eq!(target_of(body), None, "{body}");
        }
        assert_eq!(target(b"#!/bin/sh -x\nexec gcc \"$@\"\n"), None);
    }
}
