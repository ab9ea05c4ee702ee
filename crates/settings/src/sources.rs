//! Choosing each setting's value among variables, other tools' settings, the file and the default.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::origin::Imported;
use crate::remote::{self, HIDDEN};
use crate::text_file::TextFile;
use crate::toml_file::{self, Item, Lines, Value};
use crate::{Caller, Error, Origin, Remotes, Shown, values};

pub(crate) struct Sources<'a> {
    caller: &'a Caller,
    /// Where a key occurs twice, the first value wins.
    imported: Vec<Imported>,
    items: Vec<Item>,
    shown: Vec<Shown>,
    is_last_imported: bool,
}

impl<'a> Sources<'a> {
    pub fn open(
        caller: &'a Caller,
        imported: Vec<Imported>,
        file: Option<&Path>,
    ) -> Result<Self, Error> {
        let items = match file {
            Some(path) => toml_file::parse(&TextFile::read(path)?, Lines::Public)?,
            None => Vec::new(),
        };
        Ok(Self {
            caller,
            imported,
            items,
            shown: Vec::new(),
            is_last_imported: false,
        })
    }

    pub fn home(&self) -> Option<PathBuf> {
        self.caller.home()
    }

    /// The value of `key`. `parse` fails with a description of what it expects.
    pub fn take<T>(
        &mut self,
        key: &'static str,
        default: impl Into<OsString>,
        parse: impl Fn(&OsStr) -> Result<T, &'static str>,
    ) -> Result<T, Error> {
        let (text, origin) = self.find(key, default.into())?;
        let parsed = parse(&text).map_err(|expected| Error::bad(key, &text, &origin, expected))?;
        self.shown.push(Shown {
            key: key.to_owned(),
            value: text.to_string_lossy().into_owned(),
            origin,
        });
        Ok(parsed)
    }

    /// An entry of ccache or sccache that recut cannot use is a warning, and is left out.
    pub fn take_remotes(&mut self, warnings: &mut Vec<String>) -> Result<Remotes, Error> {
        let (text, origin) = self.find(remote::KEY, OsString::new())?;
        let parsed = remote::Parsed::new(&text);
        for problem in &parsed.problems {
            let (origin, problem) = (origin.clone(), problem.clone());
            let error = Error::BadRemote { origin, problem };
            match self.is_last_imported {
                true => warnings.push(error.to_string()),
                false => return Err(error),
            }
        }
        self.shown.push(Shown {
            key: remote::KEY.to_owned(),
            value: parsed.shown(),
            origin,
        });
        Ok(parsed.for_caller(self.caller))
    }

    fn find(&mut self, key: &'static str, default: OsString) -> Result<(OsString, Origin), Error> {
        let name = own_variable(key);
        let variable = self.non_empty(&name);
        let item = self.take_item(key);
        let imported = self.imported.iter().find(|imported| imported.key == key);
        let imported = imported.filter(|it| it.origin == Origin::CommandLine || variable.is_none());
        self.is_last_imported = imported.is_some();
        Ok(match (imported, variable, item) {
            (Some(imported), ..) => (imported.text.clone(), imported.origin.clone()),
            (_, Some(text), _) => (text, Origin::Variable(name)),
            (.., Some(item)) if key == "dir" && !matches!(item.value, Value::Text(_)) => {
                return Err(bad_item(key, item, "a path in quotes"));
            }
            // TOML would turn 0o22 into 18.
            (.., Some(item)) if key == "umask" && !matches!(item.value, Value::Text(_)) => {
                return Err(bad_item(
                    key,
                    item,
                    "an octal number in quotes, such as \"002\"",
                ));
            }
            (.., Some(item)) if key == remote::KEY && !matches!(item.value, Value::Text(_)) => {
                let expected = "one text in quotes, with spaces between URLs";
                return Err(Error::bad(key, HIDDEN.as_ref(), &item.origin, expected));
            }
            (.., Some(item)) => (item.value.spell().into(), item.origin),
            (.., None) => (default, Origin::Default),
        })
    }

    /// A table of the file from folders to commands. No variable stands for it.
    pub fn take_commands(&mut self, key: &'static str) -> Result<Vec<(OsString, String)>, Error> {
        let table = match self.take_item(key) {
            None => return Ok(Vec::new()),
            Some(Item {
                value: Value::Table(table),
                ..
            }) => table,
            Some(other) => return Err(bad_item(key, other, "a table of \"folder\" = \"command\"")),
        };
        let mut commands = Vec::new();
        for item in table {
            let Value::Text(command) = &item.value else {
                return Err(bad_item(key, item, "a command in quotes"));
            };
            let name = Path::new(&item.key);
            // A relative path would name another tree in each working folder.
            let folder = match name.is_absolute() || name.starts_with("~") {
                true => values::folder(name.as_ref(), self.home().as_deref()),
                false => Err("an absolute path, or one that starts with ~"),
            };
            let folder = folder
                .map_err(|expected| Error::bad(key, name.as_ref(), &item.origin, expected))?;
            commands.push((folder.into(), command.clone()));
            self.shown.push(Shown {
                key: format!("{key}.{:?}", item.key),
                value: command.clone(),
                origin: item.origin,
            });
        }
        Ok(commands)
    }

    fn take_item(&mut self, key: &str) -> Option<Item> {
        let at = self.items.iter().position(|item| item.key == key)?;
        Some(self.items.remove(at))
    }

    /// Where the value that was taken last came from.
    pub fn last_origin(&self) -> &Origin {
        self.shown.last().map_or(&Origin::Default, |it| &it.origin)
    }

    /// Whether the value that was taken last is a setting of ccache or sccache.
    pub fn is_last_imported(&self) -> bool {
        self.is_last_imported
    }

    /// Fails if the file holds a key that was not taken.
    pub fn finish(mut self) -> Result<Vec<Shown>, Error> {
        match self.items.pop() {
            Some(Item {
                key, value, origin, ..
            }) => Err(Error::UnknownKey {
                key,
                value: remote::unless_secret(&value.spell()).to_owned(),
                origin,
            }),
            None => Ok(self.shown),
        }
    }

    pub fn non_empty(&self, name: &str) -> Option<OsString> {
        self.caller.non_empty(name).map(Into::into)
    }
}

pub(crate) fn own_variable(key: &str) -> String {
    format!("RECUT_{}", key.to_ascii_uppercase())
}

fn bad_item(key: &'static str, item: Item, expected: &'static str) -> Error {
    Error::bad(key, item.value.spell().as_ref(), &item.origin, expected)
}
