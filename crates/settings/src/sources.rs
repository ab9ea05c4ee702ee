//! The environment and the TOML file.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use crate::{Error, Shown, values};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Default,
    Variable(String),
    File(PathBuf),
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => write!(out, "default"),
            Self::Variable(name) => write!(out, "environment variable {name}"),
            Self::File(path) => write!(out, "file {}", path.display()),
        }
    }
}

pub(crate) struct Sources<'a> {
    variable: &'a dyn Fn(&str) -> Option<OsString>,
    file: Option<PathBuf>,
    table: toml::Table,
    shown: Vec<Shown>,
}

impl<'a> Sources<'a> {
    pub fn open(variable: &'a dyn Fn(&str) -> Option<OsString>) -> Result<Self, Error> {
        let mut sources = Self {
            variable,
            file: None,
            table: toml::Table::new(),
            shown: Vec::new(),
        };
        let named = sources.non_empty("RECUT_CONFIG").map(PathBuf::from);
        let usual = || {
            Some(
                sources
                    .user_folder("XDG_CONFIG_HOME", ".config")?
                    .join("recut/config.toml"),
            )
        };
        sources.file = named.or_else(usual);
        if let Some(path) = &sources.file {
            sources.table = read_table(path).map_err(|problem| Error::BadFile {
                path: path.clone(),
                problem,
            })?;
        }
        Ok(sources)
    }

    pub fn file_path(&self) -> Option<PathBuf> {
        self.file.clone()
    }

    pub fn home(&self) -> Option<PathBuf> {
        self.non_empty("HOME")
            .map(PathBuf::from)
            .or_else(std::env::home_dir)
    }

    /// An XDG base folder.
    pub fn user_folder(&self, variable: &str, under_home: &str) -> Option<PathBuf> {
        let named = self
            .non_empty(variable)
            .map(PathBuf::from)
            .filter(|path| path.is_absolute());
        named.or_else(|| Some(self.home()?.join(under_home)))
    }

    /// The value of `key`. `parse` fails with a description of what it expects.
    pub fn take<T>(
        &mut self,
        key: &'static str,
        default: impl Into<OsString>,
        parse: impl Fn(&OsStr) -> Result<T, &'static str>,
    ) -> Result<T, Error> {
        let name = format!("RECUT_{}", key.to_ascii_uppercase());
        let (text, origin) = match (self.non_empty(&name), self.table.remove(key)) {
            (Some(text), _) => (text, Origin::Variable(name)),
            (None, Some(value)) if key == "dir" && !value.is_str() => {
                let (value, origin) = (spell(&value), self.file_origin());
                return Err(Error::BadValue {
                    key,
                    value,
                    origin,
                    expected: "a path in quotes",
                });
            }
            (None, Some(value)) => (spell(&value).into(), self.file_origin()),
            (None, None) => (default.into(), Origin::Default),
        };
        let value = text.to_string_lossy().into_owned();
        match parse(&text) {
            Ok(parsed) => {
                let key = key.to_owned();
                self.shown.push(Shown { key, value, origin });
                Ok(parsed)
            }
            Err(expected) => Err(Error::BadValue {
                key,
                value,
                origin,
                expected,
            }),
        }
    }

    /// A table of the file from folders to commands. No variable stands for it.
    pub fn take_commands(&mut self, key: &'static str) -> Result<Vec<(OsString, String)>, Error> {
        let origin = self.file_origin();
        let bad = |value: String, expected| Error::BadValue {
            key,
            value,
            origin: origin.clone(),
            expected,
        };
        let table = match self.table.remove(key) {
            None => return Ok(Vec::new()),
            Some(toml::Value::Table(table)) => table,
            Some(other) => return Err(bad(spell(&other), "a table of \"folder\" = \"command\"")),
        };
        let mut commands = Vec::new();
        for (name, command) in table {
            let toml::Value::String(command) = command else {
                return Err(bad(spell(&command), "a command in quotes"));
            };
            // A relative path would name another tree in each working folder.
            let folder = match Path::new(&name).is_absolute() || Path::new(&name).starts_with("~") {
                true => values::folder(name.as_ref(), self.home().as_deref()),
                false => Err("an absolute path, or one that starts with ~"),
            };
            let folder = folder.map_err(|expected| bad(name.clone(), expected))?;
            self.shown.push(Shown {
                key: format!("{key}.{name:?}"),
                value: command.clone(),
                origin: origin.clone(),
            });
            commands.push((folder.into(), command));
        }
        Ok(commands)
    }

    /// Where the value that was taken last came from.
    pub fn last_origin(&self) -> &Origin {
        self.shown.last().map_or(&Origin::Default, |it| &it.origin)
    }

    /// Fails if the file holds a key that was not taken.
    pub fn finish(self) -> Result<Vec<Shown>, Error> {
        match self.table.iter().next() {
            Some((key, value)) => Err(Error::UnknownKey {
                key: key.clone(),
                value: spell(value),
                origin: self.file_origin(),
            }),
            None => Ok(self.shown),
        }
    }

    fn file_origin(&self) -> Origin {
        self.file.clone().map_or(Origin::Default, Origin::File)
    }

    pub fn non_empty(&self, name: &str) -> Option<OsString> {
        (self.variable)(name).filter(|value| !value.is_empty())
    }
}

fn read_table(path: &Path) -> Result<toml::Table, String> {
    use io::ErrorKind::{NotADirectory, NotFound};
    let text = match fs::read_to_string(path) {
        Ok(text) => text,
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => {
            return Ok(toml::Table::new());
        }
        Err(error) => return Err(error.to_string()),
    };
    let parsed = text.trim_start_matches('\u{feff}').parse();
    parsed.map_err(|error: toml::de::Error| error.to_string().trim_end().to_owned())
}

fn spell(value: &toml::Value) -> String {
    match value {
        toml::Value::String(text) => text.clone(),
        toml::Value::Integer(number) => number.to_string(),
        toml::Value::Float(number) => number.to_string(),
        toml::Value::Boolean(switch) => switch.to_string(),
        other => format!("<{}>", other.type_str()),
    }
}
