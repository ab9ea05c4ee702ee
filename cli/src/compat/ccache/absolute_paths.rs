//! `absolute_paths_in_stderr`: undoing `base_dir` at the start of each diagnostic.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Component, Path};
use std::thread::{self, JoinHandle};

use bstr::ByteSlice;

use crate::os;

/// While this lives, all that goes to standard error is rewritten.
pub struct Rewriter {
    original: File,
    thread: Option<JoinHandle<()>>,
}

impl Rewriter {
    pub fn start() -> io::Result<Self> {
        let folder = std::env::current_dir()?;
        let (reader, writer) = match os::terminal() {
            Some(_) => os::pseudo_terminal_like_stderr()?,
            None => io::pipe().map(|(reader, writer)| (os::pipe_file(reader), writer.into()))?,
        };
        let original = os::copy_of_stderr()?;
        let mut destination = original.try_clone()?;
        let thread = thread::Builder::new().spawn(move || {
            let (mut reader, mut line) = (BufReader::new(reader), Vec::new());
            // Once the other end is closed, reading a pseudo-terminal fails instead of returning
            // zero bytes.
            while reader
                .read_until(b'\n', &mut line)
                .is_ok_and(|read| read > 0)
                || !line.is_empty()
            {
                let _ = destination.write_all(&rewrite(&line, &folder));
                line.clear();
            }
        })?;
        os::replace_stderr(&writer);
        Ok(Self {
            original,
            thread: Some(thread),
        })
    }
}

impl Drop for Rewriter {
    fn drop(&mut self) {
        os::replace_stderr(&self.original);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn rewrite(line: &[u8], folder: &Path) -> Vec<u8> {
    let mut rest = skip_colours(line);
    if let Some(included) = (rest.strip_prefix(b"In file included from "))
        .or_else(|| rest.trim_ascii_start().strip_prefix(b"from "))
    {
        rest = skip_colours(included);
    }
    let (named, after) = rest.split_at(rest.find_byte(b':').unwrap_or(0));
    let named = os::path(named);
    if named.is_absolute() || !folder.join(named).is_file() {
        return line.to_vec();
    }
    // The working folder has no symbolic links in it, so a leading `..` can be resolved by dropping
    // its last name. A later `..` may follow a link, and has to stay.
    let mut absolute = folder.to_owned();
    for part in named.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if folder.starts_with(&absolute) => drop(absolute.pop()),
            part => absolute.push(part),
        }
    }
    [
        &line[..line.len() - rest.len()],
        os::bytes(&absolute),
        after,
    ]
    .concat()
}

fn skip_colours(mut text: &[u8]) -> &[u8] {
    while let Some(code) = text.strip_prefix(b"\x1b[")
        && let Some(end) = code.iter().position(u8::is_ascii_alphabetic)
    {
        text = &code[end + 1..];
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_file_that_a_line_is_about_is_made_absolute() {
        let tree = tempfile::tempdir().unwrap();
        let folder = tree.path().join("build");
        std::fs::create_dir(&folder).unwrap();
        std::fs::write(tree.path().join("a.c"), "").unwrap();
        for line in [
            "@:1:2: warning: ../a.c: odd\n",
            "In file included from \x1b[01m\x1b[K@:1\x1b[m\x1b[K,\n",
            "                 from @:7:\n",
            "    1 | ../a.c: x\n",
            "cc1: note\n",
        ] {
            let absolute = line.replace('@', &format!("{}/a.c", tree.path().display()));
            let rewritten = rewrite(line.replace('@', "../a.c").as_bytes(), &folder);
            assert_eq!(rewritten.as_bstr(), absolute);
        }
    }
}
