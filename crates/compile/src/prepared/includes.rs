//! A source's leading directives, precompiled.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use blake3::Hash;
use bstr::{BString, ByteSlice};
use recut_cmdline::Purpose;
use recut_files::{Input, Seen, Snapshot};
use recut_protocol::TrialPlan;
use recut_splice::{COUNTER_PROBE, Headers, KEEP_VARIABLES, Refusal};
use recut_system::{self as os, Stamp};
use tempfile::TempDir;

use super::copies::CopyCompiler;
use super::refusal::refuse;

/// A precompiled header of a source's leading directives, which units with the same start share.
pub struct Includes {
    /// Of the toolchain, the flags and the source's folder.
    pub key: Hash,
    /// How many directives they are.
    pub count: usize,
    directives: u128,
    pub header: BString,
    pub macro_file: BString,
    pub headers: Headers,
    pub has_warnings: bool,
    pub size: u64,
    /// The inputs of the unit that they were made for, a superset of their own.
    inputs: Arc<[Input]>,
    /// No compiler checks all of a precompiled header, so any write to one disqualifies it.
    stamps: Vec<(BString, Stamp)>,
    _folder: TempDir,
}

impl Includes {
    pub fn make(
        compiler: &CopyCompiler,
        count: usize,
        inputs: &Arc<[Input]>,
        parent: &Path,
    ) -> Result<Self, Refusal> {
        let copy_commands = &compiler.copy_commands;
        let preamble = compiler
            .source
            .preamble(count, &|name| compiler.beside_source(name));
        let expand = |dump, probe: &[u8]| {
            let text = [&preamble, probe].concat();
            let args =
                |copy: &[u8], output: &[u8]| copy_commands.expand_header_args(copy, dump, output);
            compiler
                .make(&[text], args)
                .map(|mut output| output.remove(0).bytes)
        };
        let (printed, final_macros) = (expand("-dD", COUNTER_PROBE)?, expand("-dM", b"")?);
        let mut headers = Headers::new(&printed, &final_macros, compiler.options())?;
        headers.check_lines(compiler.source, count)?;
        if copy_commands.is_clang() {
            headers.note_saved_macros(&preamble)?;
            // The command line's macros are in no file.
            for line in printed.lines().filter(|it| it.starts_with(b"#define ")) {
                headers.note_saved_macros(line)?;
            }
            for input in inputs.iter().filter(|input| input.is_read()) {
                headers.note_saved_macros(&read(compiler, input)?)?;
            }
            headers.check_none_saved(&expand("-dM", &headers.saved_macro_probe())?)?;
        }

        let write_failed =
            |error| Refusal(format!("the cache folder cannot be written to: {error}"));
        let folder = os::make_private_folder(parent)
            .and_then(|()| TempDir::with_prefix_in("i", parent))
            .map_err(write_failed)?;
        let path = |name: &str| BString::from(os::bytes(&folder.path().join(name)));
        let (header, macro_file) = (path("preamble.h"), path("macros.h"));
        let [push, pop] = match copy_commands.purpose == Purpose::Parts
            && copy_commands.is_clang()
            && copy_commands.probe.slice_traits.optimises
        {
            true => KEEP_VARIABLES.map(str::as_bytes),
            false => [&b""[..]; 2],
        };
        let macros = [
            b"#pragma GCC system_header\n",
            &std::mem::take(&mut headers.macro_file)[..],
        ];
        fs::write(
            os::path(&header),
            [push, b"\n", &preamble, pop, b"\n"].concat(),
        )
        .and_then(|()| fs::write(os::path(&macro_file), macros.concat()))
        .map_err(write_failed)?;
        let precompiled = copy_commands.precompiled_path(&header);
        let ran = compiler.run(&[TrialPlan {
            args: copy_commands.precompile_args(&header),
            object: precompiled.clone(),
        }])?;
        let stamp = |path: &BString| Some((path.clone(), Stamp::at(os::path(path))?));
        let stamps: Option<Vec<_>> = [&header, &macro_file, &precompiled]
            .map(stamp)
            .into_iter()
            .collect();
        let Some(stamps) = stamps else {
            return refuse("the compiler wrote no precompiled header");
        };
        Ok(Self {
            key: copy_commands.key(&compiler.toolchain.digests.exact),
            count,
            directives: compiler.source.preamble_digest(count),
            header,
            macro_file,
            headers,
            has_warnings: ran.iter().any(|ran| !ran.stderr.is_empty()),
            size: stamps.iter().map(|(_, stamp)| stamp.size).sum(),
            inputs: Arc::clone(inputs),
            stamps,
            _folder: folder,
        })
    }

    /// Fails unless the source still starts with these directives and their inputs are unchanged.
    /// The snapshot detects later changes.
    pub fn check(&self, compiler: &CopyCompiler) -> Result<Snapshot, Refusal> {
        let source = compiler.source;
        if !source.preambles().contains(&self.count)
            || source.preamble_digest(self.count) != self.directives
        {
            return refuse("its leading directives changed");
        }
        self.check_files()?;
        if compiler.copy_commands.reads_copy() {
            self.headers.check_movable(source, self.count)?;
        }
        if compiler.copy_commands.is_clang() && source.pops_more_than_it_pushes() {
            return refuse("it may restore a macro that its headers have saved");
        }
        snapshot(compiler, &self.inputs)
    }

    pub fn check_files(&self) -> Result<(), Refusal> {
        let is_intact =
            |(path, stamp): &(BString, Stamp)| Stamp::at(os::path(path)) == Some(*stamp);
        match self.stamps.iter().all(is_intact) {
            true => Ok(()),
            false => refuse("the precompiled header is gone or damaged"),
        }
    }
}

fn read(compiler: &CopyCompiler, input: &Input) -> Result<Vec<u8>, Refusal> {
    let text = match compiler.view.look(&input.path).seen {
        Seen::File(file) => compiler.view.read(&file),
        _ => None,
    };
    text.ok_or_else(|| Refusal(format!("{} changed", input.path)))
}

pub fn snapshot(compiler: &CopyCompiler, inputs: &[Input]) -> Result<Snapshot, Refusal> {
    let changed = |at: usize| Refusal(format!("{} changed", inputs[at].path));
    compiler.view.snapshot(inputs).map_err(changed)
}

/// Fails if any of these inputs, or the toolchain, has changed since.
pub fn confirm(compiler: &CopyCompiler, snapshots: &[Snapshot]) -> Result<(), Refusal> {
    let view = compiler.view.renewed();
    match snapshots.iter().all(|snapshot| view.still_holds(snapshot))
        && compiler.toolchain.is_unchanged(&view)
    {
        true => Ok(()),
        false => refuse("an input changed meanwhile"),
    }
}
