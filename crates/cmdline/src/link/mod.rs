//! Commands that link or archive.
//!
//! What these read and write is seen while they run. So all that has to be known of the arguments
//! is the main output, and whether they ask for something that files do not decide.

mod archiver;
mod linker;
mod program;
mod variables;

use blake3::Hash;
use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::key_writer::KeyWriter;
use crate::{Bypass, expand_response_files};
pub use linker::check_linker_options;
pub use program::LinkProgram;
pub use variables::LinkVariables;

/// What a command makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LinkKind {
    /// A program, a shared library or a relocatable object.
    Binary,
    Archive,
    /// The symbol index of an archive that is there already.
    Index,
}

#[derive(Debug, PartialEq, Eq)]
pub struct LinkCommand {
    pub kind: LinkKind,
    pub output: BString,
    /// `ar u` replaces only members that are older than their files.
    pub compares_times: bool,
}

impl LinkCommand {
    /// `read` gives the text of a response file. `NotCompiling` stands for any call that does
    /// something else than link, such as compile and link in one.
    pub fn parse(
        program: LinkProgram,
        typed_args: &[BString],
        read: &impl Fn(&[u8]) -> Option<Vec<u8>>,
    ) -> Result<Self, Bypass> {
        let args = &expand_response_files(typed_args, read)?;
        match program {
            LinkProgram::Driver => linker::parse_driver(args, read),
            LinkProgram::Linker => linker::parse_linker(args),
            LinkProgram::Ar => archiver::parse_ar(args),
            LinkProgram::Ranlib => archiver::parse_ranlib(args),
            LinkProgram::Helper | LinkProgram::Make => Err(Bypass::NotCompiling),
        }
    }
}

/// A link, as the launcher describes it to the daemon. Work ahead stores this layout.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LinkCall {
    /// The absolute path of the program that runs.
    pub program: BString,
    /// The name that it is given as its first argument.
    pub program_name: BString,
    pub typed_args: Vec<BString>,
    /// The name and text of each. Ninja removes them when the link has ended.
    pub response_files: Vec<(BString, BString)>,
    pub kind: LinkKind,
    /// As the arguments name it.
    pub output: BString,
    /// The digest of an archive that is there already, and is changed in place.
    pub earlier: Option<Hash>,
    pub variables: LinkVariables,
    /// The working folder, without symbolic links.
    pub folder: BString,
    /// `PWD`, if that is true. LTO writes it into debug info.
    pub logical_folder: BString,
    pub is_on_terminal: bool,
    pub jobserver: Jobserver,
}

/// What `MAKEFLAGS` says of make's jobserver. Unless that works, GCC's LTO may print a warning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Jobserver {
    Unset,
    Open,
    /// As in a recipe that has no `+`.
    Closed,
    Unnamed,
}

impl LinkCall {
    /// The arguments of both driver and linker, with response files expanded.
    pub fn args(&self) -> Vec<BString> {
        let read = |name: &[u8]| {
            let (_, text) = self.response_files.iter().find(|it| it.0 == name)?;
            Some(text.to_vec())
        };
        let args = expand_response_files(&self.typed_args, &read);
        args.and_then(|args| linker::flatten(&args, &read))
            .unwrap_or_default()
    }

    /// Equal for calls that give the same files from the same inputs.
    pub fn key(&self) -> Hash {
        let mut key = KeyWriter::new("link 1");
        key.list([
            &self.program,
            &self.program_name,
            &self.folder,
            &self.logical_folder,
        ]);
        key.list(&self.typed_args);
        key.list(self.response_files.iter().map(|(_, text)| text));
        key.list(self.earlier.iter().map(Hash::as_bytes));
        key.list(LinkVariables::words(&self.variables.output));
        key.finish()
    }

    /// Equal for calls that also print their messages alike.
    pub fn presentation_key(&self) -> Hash {
        let mut key = KeyWriter::new("link presentation 1");
        key.list([[self.is_on_terminal.into(), self.jobserver as u8]]);
        key.list(LinkVariables::words(&self.variables.messages));
        key.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::words;

    fn parse(line: &str) -> Result<(LinkKind, String), Bypass> {
        let words = words(line);
        let command =
            LinkCommand::parse(LinkProgram::named(&words[0]).unwrap(), &words[1..], &|_| {
                Some(b"--build=uuid".into())
            })?;
        Ok((command.kind, command.output.to_string()))
    }

    #[test]
    fn the_main_output_is_found() {
        use LinkKind::*;
        for (line, kind, output) in [
            ("gcc a.o", Binary, "a.out"),
            (
                "/x/clang++-19 -shared -olib.so a.o -include p.h -Xlinker x.c",
                Binary,
                "lib.so",
            ),
            ("ld.lld -r a.o --output=b.o", Binary, "b.o"),
            ("x86_64-linux-gnu-ld -o k a.o --oformat binary", Binary, "k"),
            ("ld -shared -soname l.so a.o -o l.so", Binary, "l.so"),
            ("gcc -Wl,--whole-archive,l.a -o p", Binary, "p"),
            ("ar qc lib.a a.o", Archive, "lib.a"),
            (
                "gcc-ar-12 --plugin p.so -r -cs --thin lib.a a.o",
                Archive,
                "lib.a",
            ),
            ("llvm-ar s lib.a", Index, "lib.a"),
            ("llvm-ranlib-19 -D lib.a", Index, "lib.a"),
        ] {
            assert_eq!(parse(line), Ok((kind, output.into())), "{line}");
        }
    }

    #[test]
    fn each_refusal_has_its_reason() {
        use Bypass::*;
        for (line, reason) in [
            ("gcc a.c b.o", NotCompiling),
            ("gcc a.F90", NotCompiling),
            ("gcc -x c a", NotCompiling),
            ("gcc -v a.o", NotCompiling),
            ("gcc -Wl,--version", NotCompiling),
            ("ld --version", NotCompiling),
            ("ar t lib.a", NotCompiling),
            ("ar -M", NotCompiling),
            ("ar rb b.o lib.a a.o", UnsupportedFlag),
            ("ar rcU lib.a a.o", Unrepeatable),
            ("ranlib a.a b.a", UnsupportedFlag),
            ("gcc a.o -Wl,--build-id=uuid", Unrepeatable),
            ("gcc a.o -Wl,-O1,--stats", Unrepeatable),
            ("gcc a.o -save-temps", SideOutput),
            ("gcc a.o -Xlinker --thinlto-cache-dir=c", SideOutput),
            ("gcc a.o -Wl,@options", Unrepeatable),
            ("ld a.o -Map=/dev/stdout -o p", SpecialOutput),
            ("gcc -shared a.o -L. -lself -o libself.so", SpecialOutput),
        ] {
            assert_eq!(parse(line), Err(reason), "{line}");
        }
    }
}
