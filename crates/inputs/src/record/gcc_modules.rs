//! The module interfaces that a compile under GCC reads and writes.

use bstr::{BString, ByteSlice};
use recut_cmdline::{Bypass, Precompiled};
use recut_files::{Input, Seen, join};
use recut_records::PrecompiledFiles;

use super::precompiled_files::precompiled_input;
use super::recorder::Recorder;
use crate::directives::split_word;
use crate::portable::unmarked;
use crate::run::Entered;

/// A line such as `export module a:part;` or `import b;`.
struct Directive {
    is_import: bool,
    is_exported: bool,
    /// Empty where the global module fragment begins.
    name: BString,
}

/// It also finds what only looks like one, which then names no mapped module.
fn directives(text: &[u8]) -> impl Iterator<Item = Directive> {
    text.lines().filter_map(|line| {
        let line = line.trim_ascii_start();
        let (is_exported, line) = match split_word(line) {
            (b"export", rest) => (true, rest.trim_ascii_start()),
            _ => (false, line),
        };
        let (keyword @ (b"import" | b"module"), rest) = split_word(line) else {
            return None;
        };
        let rest = rest.trim_ascii_start();
        let is_expression = rest.first().is_some_and(|it| b"=.-([,)+*&|?".contains(it));
        let name = &rest[..rest.find_byteset(b";[").unwrap_or(rest.len())];
        (!is_expression && !rest.starts_with(b"::")).then(|| Directive {
            is_import: keyword == b"import",
            is_exported,
            name: name.replace(" ", "").into(),
        })
    })
}

impl Recorder<'_> {
    /// A scan only lists the modules, and opens none.
    pub(super) fn uses_modules(&self) -> bool {
        let has_any = !self.run.side_files.mapped_modules().is_empty();
        !self.run.call.invocation.has("-E")
            && (has_any || directives(self.run.text).next().is_some())
    }

    /// An interface names those that it imports, by path and checksum. So the unit depends on their
    /// bytes too, and passes them on in its own origin.
    pub(super) fn record_gcc_modules(
        &mut self,
        entered: &[Entered],
    ) -> Result<PrecompiledFiles, Bypass> {
        let (folder, mapped) = (&self.run.call.folder, self.run.side_files.mapped_modules());
        let (mut primary, mut own) = (BString::default(), None);
        for Directive {
            is_import,
            is_exported,
            name,
        } in directives(self.run.text)
        {
            let name: BString = match name.as_slice() {
                b"" | b":private" if !is_import => continue,
                [b':', ..] => [&primary[..], &name].concat().into(),
                _ => name,
            };
            if mapped.iter().all(|it| it.name != name) {
                return Err(Bypass::Modules);
            }
            if !is_import {
                primary = name.split_str(":").next().unwrap_or_default().into();
                own = (is_exported || name != primary).then_some(name);
            }
        }
        if !self.precompiled_headers.is_empty() {
            return Err(Bypass::PrecompiledHeader);
        }
        let (mut reads, mut imported) = (Vec::new(), Vec::new());
        for module in mapped.iter().filter(|it| Some(&it.name) != own.as_ref()) {
            let path = join(folder, &module.path);
            if let Seen::File(file) = self.record_presence(&path, false)? {
                let digest = self.record_contents(&path, &file)?;
                let origin = self.depend_on(&path).ok_or(Bypass::Modules)?;
                reads.push(precompiled_input(&path, origin.identity));
                imported.push(Input::contents(unmarked(&path), &file, digest));
                imported.extend(origin.files);
            }
        }
        let origin = own.map(|_| self.origin(Precompiled::Module, entered, &reads));
        let mut origin = origin.transpose()?;
        if let Some(origin) = &mut origin {
            origin.files.extend(Input::sorted(imported));
        }
        Ok(PrecompiledFiles { origin, reads })
    }
}
