//! The digests that say when two calls are the same.

use std::borrow::Cow;

use blake3::Hash;
use bstr::{BString, ByteSlice};

use crate::environment::Effect;
use crate::key_writer::KeyWriter;
use crate::listing::unname_listing;
use crate::path::{extension, file_name};
use crate::{Call, Environment, Family, Flag, Probe, Role};

impl Call {
    /// Equal for calls whose probes would say the same, as long as no file changes.
    pub fn probe_key(&self) -> Hash {
        let flags = self.invocation.probed_flags();
        let has_others = self.invocation.flags.iter().any(|it| it.role.is_unprobed());
        KeyWriter::new("probe")
            .list([[has_others, self.invocation.is_msvc_style].map(u8::from)])
            .list([
                &self.program,
                &self.program_name,
                &self.folder,
                &self.logical_folder,
            ])
            .list([extension(&self.invocation.source)])
            .list(flags.flat_map(Flag::words))
            .list(self.environment.with_effect(Effect::Code))
            .list(self.environment.with_effect(Effect::Location))
            .list(self.environment.with_effect(Effect::Microsoft))
            .list(self.environment.with_effect(Effect::Volatile))
            .finish()
    }

    /// Whether a flag or variable makes the driver's answer depend on more than recut follows.
    pub fn is_volatile(&self) -> bool {
        self.invocation.values(Role::Volatile).next().is_some()
            || self.environment.get("VCToolsInstallDir").is_some()
            || self
                .environment
                .with_effect(Effect::Volatile)
                .next()
                .is_some()
    }

    /// All that turns preprocessed text into an object. It leaves out the source's name, the
    /// working folder and flags that only steer the preprocessor.
    pub fn flags_key(&self, toolchain: &Hash) -> Hash {
        self.flags_key_in(&self.environment, toolchain)
    }

    fn flags_key_in(&self, environment: &Environment, toolchain: &Hash) -> Hash {
        KeyWriter::new("flags")
            .list([toolchain.as_bytes()])
            .list(self.invocation.compiler_flags().flat_map(Flag::words))
            .list(environment.with_effect(Effect::Code))
            .list(environment.with_effect(Effect::Volatile))
            .finish()
    }

    /// Equal for calls that give the same object from the same preprocessed text. `toolchain` need
    /// not cover `SOURCE_DATE_EPOCH`.
    pub fn slice_key(&self, toolchain: &Hash, probe: &Probe) -> Hash {
        // Some preprocessor flags cause a warning, about an unused flag or a redefined built-in
        // macro. recut's own preprocessor run hides those, so the flags are part of the key.
        let may_warn = |flag: &&Flag| match flag.role {
            Role::Macro => flag.value().starts_with(b"__"),
            Role::Preprocessor => !flag.word.starts_with(b"-Wp,") || flag.word.contains_str("__"),
            _ => false,
        };
        let mut key = KeyWriter::new("slice");
        let flags = self.flags_key_in(&self.environment.without_epoch(), toolchain);
        key.list([flags.as_bytes()])
            .list([&self.invocation.source, &self.folder, &self.logical_folder])
            .list(
                self.invocation
                    .preprocessor_flags()
                    .filter(may_warn)
                    .flat_map(Flag::words),
            );
        if probe.names_output {
            let targets = self.invocation.values(Role::ForModules);
            key.list(targets.chain([self.invocation.output.as_slice()]));
        }
        key.finish()
    }

    /// Whether the command line, with the names of the outputs, ends up in the object.
    pub fn is_recorded_in_object(&self, probe: &Probe) -> bool {
        probe.records_command || self.invocation.values(Role::RecordsCommand).count() > 0
    }

    /// Whether the result depends on the object's name.
    pub fn names_output(&self, probe: &Probe) -> bool {
        probe.names_output || self.is_recorded_in_object(probe)
    }

    /// Equal for calls that give the same object from the same input files, whatever they name
    /// their outputs unless that shows.
    pub fn unit_key(&self, toolchain: &Hash, probe: &Probe) -> Hash {
        let mut call = Cow::Borrowed(self);
        // With `-fsyntax-only`, GCC ignores `-c`. Clang may warn that it is unused.
        let ignores_c = probe.family == Family::Gcc && !probe.is_configured();
        if ignores_c && self.invocation.has("-fsyntax-only") {
            call.to_mut().invocation.flags.retain(|it| it.word != "-c");
        }
        let mut listings = &probe.listings[..];
        if self.movable_listing(probe).is_some() {
            let flags = &mut call.to_mut().invocation.flags;
            flags
                .iter_mut()
                .for_each(|it| unname_listing(it, &listings[0]));
            listings = &[];
        }
        call.literal_unit_key(toolchain, probe, listings)
    }

    /// The file of a listing, if nothing else depends on its name.
    pub fn movable_listing<'a>(&self, probe: &'a Probe) -> Option<&'a [u8]> {
        let option = probe.listings.first().filter(|_| probe.has_lone_listing)?;
        let (_, path) = option.split_once_str("=")?;
        let invocation = &self.invocation;
        let depfile = invocation.depfile.iter().map(|it| &it.path);
        let mut others = depfile.chain([&invocation.source, &invocation.output]);
        let may_clash = others.any(|other| file_name(other) == file_name(path));
        (!may_clash && !self.names_output(probe)).then_some(path)
    }

    fn literal_unit_key(&self, toolchain: &Hash, probe: &Probe, listings: &[BString]) -> Hash {
        let invocation = &self.invocation;
        let flags = invocation
            .flags
            .iter()
            .filter(|flag| flag.role != Role::Colour);
        let depfile = invocation.depfile.as_ref();
        let records_command = self.is_recorded_in_object(probe);
        let mut key = KeyWriter::new("unit");
        key.list([self.flags_key(toolchain).as_bytes()])
            .list([&invocation.source, &self.folder, &self.logical_folder])
            .list(flags.flat_map(Flag::words))
            .list(self.environment.with_effect(Effect::IncludePath))
            .list(
                depfile
                    .map(|depfile| [depfile.system_headers, depfile.phony_targets].map(u8::from)),
            )
            .list(
                self.typed_args
                    .iter()
                    .filter(|_| records_command)
                    .chain(self.names_output(probe).then_some(&invocation.output)),
            );
        if !listings.is_empty() {
            key.list(listings);
        }
        // CodeView holds the backend's command, with the flags for colour and the depfile.
        if probe.backend_flags.iter().any(|it| it.word == "-gcodeview") {
            key.list([self.presentation_key(probe).as_bytes()]);
            key.list(
                depfile
                    .into_iter()
                    .flat_map(|it| invocation.depfile_args(probe.family, &it.path)),
            );
        }
        key.finish()
    }

    /// Equal for calls that would print the same diagnostics in the same way.
    pub fn presentation_key(&self, probe: &Probe) -> Hash {
        let colours = self
            .invocation
            .flags
            .iter()
            .filter(|flag| flag.role == Role::Colour);
        self.presentation_key_with(colours.flat_map(Flag::words), &probe.colour_flags)
    }

    /// If this call prints no colours: the keys of calls that differ only in asking for them.
    pub fn coloured_presentation_keys(&self, probe: &Probe) -> Vec<Hash> {
        const ALWAYS: &str = "-fdiagnostics-color=always";
        let is_off = |word: &BString| {
            word.ends_with(b"=never") || word.ends_with(b"=auto") && self.terminal.is_none()
        };
        let is_plain = match &probe.colour_flags[..] {
            [] => probe.family == Family::Clang || self.terminal.is_none(),
            // With `-fdiagnostics-urls=never` alone, colours are still automatic.
            [only] => is_off(only) && only.starts_with(b"-fdiagnostics-color="),
            _ => false,
        };
        // Escape codes count towards the length of a line that is wrapped.
        let wraps = |flag: &Flag| {
            flag.word.starts_with(b"-fmessage-length=") && flag.word != "-fmessage-length=0"
        };
        if !is_plain || probe.backend_flags.iter().any(wraps) {
            return Vec::new();
        }
        let shown = match probe.family {
            Family::Gcc => ALWAYS,
            Family::Clang => "-fcolor-diagnostics",
        };
        let typed = [ALWAYS, "-fdiagnostics-color", "-fcolor-diagnostics"];
        Vec::from(typed.map(|it| self.presentation_key_with([it], [shown])))
    }

    fn presentation_key_with(
        &self,
        typed: impl IntoIterator<Item = impl AsRef<[u8]>>,
        passed_on: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Hash {
        let widths = self
            .terminal
            .iter()
            .flat_map(|terminal| [Some(terminal.columns), terminal.input_columns]);
        KeyWriter::new("presentation")
            .list([&self.program_name])
            .list(typed)
            .list(passed_on)
            .list(widths.flatten().map(u16::to_le_bytes))
            .list(self.environment.with_effect(Effect::Presentation))
            .finish()
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use crate::probe::tests::gcc_probe;
    use crate::{Environment, Invocation, words};

    pub fn call(line: &str) -> Call {
        Call {
            program: "/usr/bin/cc".into(),
            program_name: "cc".into(),
            typed_args: words(line),
            invocation: Invocation::parse(&words(line)).unwrap(),
            environment: Environment::default(),
            folder: "/src".into(),
            logical_folder: "/src".into(),
            terminal: None,
            day: String::new(),
        }
    }

    fn unit_key(line: &str) -> Hash {
        call(line).unit_key(&blake3::hash(b""), &gcc_probe("").unwrap())
    }

    #[test]
    fn output_names_and_colours_are_not_part_of_a_unit() {
        assert_eq!(
            unit_key("-c a.c -MD -o x.o"),
            unit_key("-c a.c -MD -MF d -MT t -o y.o -fdiagnostics-color")
        );
        assert_ne!(unit_key("-c a.c -MD"), unit_key("-c a.c -MMD"));
        assert_ne!(unit_key("-c a.c -DA -UA"), unit_key("-c a.c -UA -DA"));
    }

    #[test]
    fn a_recorded_command_line_is_keyed_whole() {
        assert_ne!(
            unit_key("-c a.c -frecord-command-line -o x.o"),
            unit_key("-c a.c -frecord-command-line -o y.o")
        );
    }

    #[test]
    fn sources_with_the_same_compiler_flags_share_a_flags_key() {
        let key = |line| call(line).flags_key(&blake3::hash(b""));
        assert_eq!(key("-c a.c -O2 -DA -Ix"), key("-c b.c -O2 -MD"));
        assert_ne!(key("-c a.c -O2"), key("-c a.c -O2 -fnew-thing"));
    }
}
