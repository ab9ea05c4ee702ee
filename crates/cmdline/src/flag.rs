//! One parsed flag, and its role in a compile.

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use crate::Bypass;
use crate::tables::Table;

/// What a flag means to a cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// Not a flag.
    Operand,
    CompileOnly,
    Output,
    SourceLanguage,
    Macro,
    IncludeDir,
    ForcedInclude,
    /// Any other flag that only steers the preprocessor.
    Preprocessor,
    Dependencies,
    DepfilePath,
    DepfileTarget,
    /// Changes how diagnostics look and nothing else.
    Colour,
    ToPreprocessor,
    ToAssembler,
    ToBackend,
    /// Fully described by its own text.
    Plain,
    /// Its meaning depends on a file or on the machine, so the driver must be probed on every call.
    Volatile,
    /// Names a file that is shipped with the compiler.
    ToolchainFile,
    /// May put the whole command line, output name included, into the object.
    RecordsCommand,
    NoSlices,
    /// Names a file that the compile reads.
    NamedInput,
    /// Names a file that the compile writes. recut's own runs leave it out.
    NamedOutput,
    /// Names a precompiled header to read.
    PrecompiledInput,
    /// Gives a module's name and the file of its interface.
    ModuleInput,
    /// Tells GCC where one unit's modules are, or what its scan calls its object.
    ForModules,
    /// A word of `-Xclang -include -Xclang FILE`, or of the same with `-include-pch`.
    BackendInclude,
    /// Names a shared library that the compiler loads.
    Plugin,
    /// Holds a name that the driver derived from the object's.
    AfterOutput,
    /// In no table.
    Unknown,
    Refused(Bypass),
}

impl Role {
    pub(crate) fn is_for_depfile(self) -> bool {
        matches!(
            self,
            Role::Dependencies | Role::DepfilePath | Role::DepfileTarget
        )
    }

    /// It names a file of one unit, so the driver is not asked about it.
    pub(crate) fn is_unprobed(self) -> bool {
        matches!(self, Role::NamedOutput | Role::ModuleInput)
    }

    pub fn is_preprocessor_only(self) -> bool {
        matches!(
            self,
            Role::Macro
                | Role::IncludeDir
                | Role::ForcedInclude
                | Role::Preprocessor
                | Role::ForModules
        )
    }
}

/// A flag with its value, or an operand.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flag {
    pub role: Role,
    pub word: BString,
    /// The value, when it was given as a word of its own.
    pub next_word: Option<BString>,
    name_length: usize,
}

impl Flag {
    pub(crate) fn new(role: Role, word: &[u8], value: Option<&[u8]>) -> Self {
        Self {
            role,
            word: word.into(),
            next_word: value.map(Into::into),
            name_length: word.len(),
        }
    }

    /// The length may have come in a message.
    fn parts(&self) -> (&[u8], &[u8]) {
        self.word.split_at(self.name_length.min(self.word.len()))
    }

    pub fn name(&self) -> &[u8] {
        self.parts().0
    }

    pub fn value(&self) -> &[u8] {
        match &self.next_word {
            Some(word) => word,
            None => self.parts().1,
        }
    }

    /// The flag as it was written.
    pub fn words(&self) -> impl Iterator<Item = &BString> {
        std::iter::once(&self.word).chain(&self.next_word)
    }
}

/// Groups `words` into flags. One that lacks its value is refused.
pub(crate) fn classify(words: &[BString], tables: &[Table]) -> Vec<Flag> {
    classify_by(words, |word| look_up(word, tables))
}

pub(crate) fn classify_by(words: &[BString], look_up: impl Fn(&[u8]) -> Match) -> Vec<Flag> {
    let mut words = words.iter();
    let mut flags = Vec::with_capacity(words.len());
    while let Some(word) = words.next() {
        let found = look_up(word);
        let next_word = found.takes_next_word.then(|| words.next()).flatten();
        let lacks_value = found.takes_next_word && next_word.is_none();
        flags.push(Flag {
            role: if lacks_value {
                Role::Refused(Bypass::UnsupportedFlag)
            } else {
                found.role
            },
            word: word.clone(),
            next_word: next_word.cloned(),
            name_length: found.name_length,
        });
    }
    flags
}

pub(crate) struct Match {
    pub role: Role,
    name_length: usize,
    takes_next_word: bool,
}

pub(crate) fn look_up(word: &[u8], tables: &[Table]) -> Match {
    let is_flag = word.len() > 1 && word[0] == b'-';
    let role = if is_flag {
        Role::Unknown
    } else {
        Role::Operand
    };
    let mut best = Match {
        role,
        name_length: 0,
        takes_next_word: false,
    };
    if !is_flag {
        return best;
    }
    for &(role, patterns) in tables.iter().copied().flatten() {
        for pattern in patterns.iter().map(|pattern| pattern.as_bytes()) {
            if pattern[1] != word[1] {
                continue;
            }
            let (name, form) = match pattern.split_last() {
                Some((&form @ (b'*' | b'@' | b'+' | b'&'), name)) => (name, form),
                _ => (pattern, b' '),
            };
            let whole = word == name;
            let matches = whole || (matches!(form, b'*' | b'+' | b'&') && word.starts_with(name));
            if matches && name.len() > best.name_length {
                let takes_next_word = form == b'&' || whole && matches!(form, b'@' | b'+');
                best = Match {
                    role,
                    name_length: name.len(),
                    takes_next_word,
                };
            }
        }
    }
    best
}

/// Whether the part after `=` looks like a path or a file name.
pub(crate) fn may_name_file(word: &[u8]) -> bool {
    word.split_once_str("=").is_some_and(|(name, value)| {
        value.contains(&b'/')
            || value
                .windows(2)
                .any(|pair| pair[0] == b'.' && pair[1].is_ascii_alphabetic())
            || ["file", "list", "path", "dir"]
                .iter()
                .any(|hint| name.ends_with_str(hint))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tables::DRIVER;
    use crate::words;

    #[test]
    fn the_longest_pattern_wins() {
        let role = |word: &str| look_up(word.as_bytes(), DRIVER).role;
        assert_eq!(role("-Wall"), Role::Plain);
        assert_eq!(role("-Wp,-DX"), Role::ToPreprocessor);
        assert_eq!(role("-I-"), Role::Refused(Bypass::UnsupportedFlag));
        assert_eq!(role("-include-pch"), Role::PrecompiledInput);
        assert_eq!(role("-fsanitize=address"), Role::NoSlices);
        assert_eq!(role("-fsanitize-ignorelist=x"), Role::NamedInput);
        assert_eq!(role("-fnever-heard-of"), Role::Unknown);
    }

    #[test]
    fn values_are_joined_or_separate() {
        let flags = classify(&words("-Ia -I b -isystemc -o"), DRIVER);
        let values: Vec<_> = flags[..3].iter().map(Flag::value).collect();
        assert_eq!(values, [b"a", b"b", b"c"]);
        assert_eq!(flags[3].role, Role::Refused(Bypass::UnsupportedFlag));
    }
}
