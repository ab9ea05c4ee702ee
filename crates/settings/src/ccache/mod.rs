//! ccache's settings. `KEY=VALUE` arguments win over variables, then come the file of the source
//! tree, that of the cache and that of the system.

mod conf;
mod keys;
mod meaning;
mod store;
mod tree;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

pub(crate) use conf::split;
use keys::Form;
pub use keys::{KEYS, Key};
pub use meaning::size;
pub(crate) use store::store;

use crate::origin::Imported;
use crate::remote::HIDDEN;
use crate::text_file::TextFile;
use crate::{Caller, Error, Origin, Tool, values};

const FILE_NAME: &str = "ccache.conf";
const SYSTEM_FILE: &str = "/etc/ccache.conf";

#[derive(Clone, Debug)]
pub struct Entry {
    /// Checked and expanded. A switch is `true` or `false`.
    pub value: OsString,
    pub origin: Origin,
}

#[derive(Clone, Debug, Default)]
pub struct Config {
    entries: BTreeMap<&'static str, Entry>,
    home: Option<PathBuf>,
    /// The one that `--set-config` writes.
    pub cache_file: Option<PathBuf>,
    pub tree_file: Option<PathBuf>,
    pub system_file: Option<PathBuf>,
}

/// What `compiler_check` adds to recut's own knowledge of the toolchain.
pub enum CompilerCheck<'a> {
    Nothing,
    Text(&'a [u8]),
    /// Separated by semicolons.
    Commands(&'a [u8]),
}

impl<'a> From<&'a OsStr> for CompilerCheck<'a> {
    fn from(value: &'a OsStr) -> Self {
        match value.as_encoded_bytes() {
            b"" | b"content" | b"mtime" | b"none" => Self::Nothing,
            other => other
                .strip_prefix(b"string:")
                .map_or(Self::Commands(other), Self::Text),
        }
    }
}

impl Config {
    /// Under another name than `ccache`, no file is read, only variables that have a counterpart
    /// in recut count, and a wrong one is a warning.
    pub(crate) fn load(caller: &Caller, warnings: &mut Vec<String>) -> Result<Self, Error> {
        let mut given = Self::default();
        for (name, value) in caller.starting_with("CCACHE_") {
            match given.read_variable(name, value, caller) {
                Err(error) if caller.tool != Tool::Ccache => warnings.push(error.to_string()),
                read => read?,
            }
        }
        for assignment in &caller.assignments {
            let (key, value) = split_assignment(assignment)?;
            given.insert(key, value, Origin::CommandLine, caller)?;
        }
        let mut config = match caller.tool {
            Tool::Ccache => Self::read_files(caller, &given, warnings)?,
            _ => Self::default(),
        };
        config.entries.append(&mut given.entries);
        config.home = caller.home();
        for (name, entry) in &config.entries {
            let key = Key::named(name).filter(|key| key.is_unsupported(&entry.value));
            warnings.extend(key.map(|key| crate::unsupported(key.name, &entry.origin)));
        }
        if caller.tool != Tool::Ccache {
            config.entries.retain(|name, entry| {
                let has_counterpart = Key::named(name).is_some_and(|key| key.native.is_some());
                has_counterpart || entry.origin == Origin::CommandLine
            });
        }
        Ok(config)
    }

    fn read_variable(&mut self, name: &str, value: &OsStr, caller: &Caller) -> Result<(), Error> {
        let Some((key, is_negated)) = Key::of_variable(&name["CCACHE_".len()..]) else {
            return Ok(());
        };
        let origin = Origin::Variable(name.to_owned());
        if key.form != Form::Switch {
            return self.insert(key, value, origin, caller);
        }
        let denials = ["0", "false", "disable", "no"];
        if denials.iter().any(|it| value.eq_ignore_ascii_case(it)) {
            let prefix = if is_negated { "" } else { "NO" };
            return Err(Error::DeniedSwitch {
                assignment: format!("{name}={}", value.display()),
                opposite: format!("CCACHE_{prefix}{}", key.variable),
            });
        }
        self.insert(key, (!is_negated).to_string().as_ref(), origin, caller)
    }

    fn read_files(
        caller: &Caller,
        given: &Self,
        warnings: &mut Vec<String>,
    ) -> Result<Self, Error> {
        let mut config = Self::locate(caller, given, warnings)?;
        if let Some(path) = config.cache_file.clone() {
            config.read_file(&path, None, caller, warnings)?;
        }
        if config.system_file.is_none() {
            return Ok(config);
        }
        let setting = |name| match given.entry(name) {
            Some(entry) => entry.value.as_os_str(),
            None => config.value(name),
        };
        let ceilings = values::paths(setting("ceiling_dirs"), caller.home().as_deref());
        let found = tree::find(&ceilings.unwrap_or_default(), setting("ceiling_markers"))?;
        // The working folder may be the cache's own.
        let real = |path: &Option<PathBuf>| path.as_ref()?.canonicalize().ok();
        let is_read = |path: &PathBuf| {
            let read = [&config.cache_file, &config.system_file];
            read.map(real).contains(&path.canonicalize().ok())
        };
        if let Some(path) = found.filter(|path| !is_read(path)) {
            let is_safe = tree::is_safe(&path, setting("safe_dirs"));
            config.read_file(&path, Some(is_safe), caller, warnings)?;
            config.tree_file = Some(path);
        }
        Ok(config)
    }

    /// Reads the system's file, which may say where the cache's is.
    fn locate(caller: &Caller, given: &Self, warnings: &mut Vec<String>) -> Result<Self, Error> {
        let mut config = Self::default();
        if let Some(only) = caller.non_empty("CCACHE_CONFIGPATH") {
            config.cache_file = Some(only.into());
            return Ok(config);
        }
        let system_file = caller.non_empty("CCACHE_CONFIGPATH2");
        let system_file = Path::new(system_file.unwrap_or(SYSTEM_FILE.as_ref()));
        config.read_file(system_file, None, caller, warnings)?;
        config.system_file = Some(system_file.into());
        let home = caller.home();
        let named = [given, &config]
            .into_iter()
            .filter_map(|it| it.non_empty("cache_dir"))
            .find_map(|folder| values::folder(folder, home.as_deref()).ok());
        let old = || Some(home?.join(".ccache")).filter(|folder| folder.is_dir());
        let usual = || {
            Some(
                caller
                    .user_folder("XDG_CONFIG_HOME", ".config")?
                    .join("ccache"),
            )
        };
        let folder = named.or_else(old).or_else(usual);
        config.cache_file = folder.map(|folder| folder.join(FILE_NAME));
        Ok(config)
    }

    /// `is_safe_tree` is `None` for a file that does not come with a source tree.
    fn read_file(
        &mut self,
        path: &Path,
        is_safe_tree: Option<bool>,
        caller: &Caller,
        warnings: &mut Vec<String>,
    ) -> Result<(), Error> {
        let file = TextFile::read(path)?;
        for assignment in conf::parse(&file) {
            let at = assignment.lines[0].start;
            let name = assignment.name;
            let name = name.ok_or_else(|| file.error_at(at, "expected `key = value`"))?;
            let origin = file.origin_at(at);
            let Some(key) = Key::named(&name) else {
                // A name with other characters in it may be part of a secret, so it is not shown.
                let is_word = name
                    .chars()
                    .all(|it| it.is_alphanumeric() || "_-".contains(it));
                let shown = if is_word { &name } else { HIDDEN };
                warnings.push(format!(
                    "unknown setting `{shown}` is ignored (from {origin})"
                ));
                continue;
            };
            if conf::may_end_in_comment(&assignment.value) {
                warnings.push(format!(
                    "the # in `{name}` is taken for part of the value (from {origin}); \
                     put a space after it for a comment, or quotes around the value"
                ));
            }
            let value = conf::unquote(&assignment.value);
            if let Some(rejection) = is_safe_tree.and_then(|it| tree::rejection(key, value, it)) {
                return Err(file.error_at(at, &rejection));
            }
            self.insert(key, value, origin, caller)?;
        }
        Ok(())
    }

    fn insert(
        &mut self,
        key: &'static Key,
        text: &OsStr,
        origin: Origin,
        caller: &Caller,
    ) -> Result<(), Error> {
        let value = key.check(text, &origin, caller)?;
        self.entries.insert(key.name, Entry { value, origin });
        Ok(())
    }

    pub(crate) fn imported(&self) -> impl Iterator<Item = Imported> {
        // Backwards, so that a `read_only_direct` that is on comes before `read_only`.
        self.entries.iter().rev().filter_map(|(name, entry)| {
            let (key, text) = Key::named(name)?.translate(&entry.value)?;
            let origin = entry.origin.clone();
            Some(Imported { key, text, origin })
        })
    }

    pub fn entry(&self, name: &str) -> Option<&Entry> {
        self.entries.get(name)
    }

    /// As it is set, or else the default.
    pub fn value(&self, name: &str) -> &OsStr {
        match self.entry(name) {
            Some(entry) => &entry.value,
            None => Key::named(name).map_or("", |key| key.default).as_ref(),
        }
    }

    pub fn non_empty(&self, name: &str) -> Option<&OsStr> {
        let entry = self.entry(name).filter(|entry| !entry.value.is_empty());
        entry.map(|entry| entry.value.as_os_str())
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.value(name) == "true"
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        values::folder(self.non_empty(name)?, self.home.as_deref()).ok()
    }
}

/// Whether an argument before the compiler is a `KEY=VALUE`, and not a path with `=` in it.
pub fn is_assignment(word: &OsStr) -> bool {
    let split = conf::split(word.as_encoded_bytes());
    split.is_some_and(|(name, _)| !name.contains('/') && !name.starts_with('-'))
}

pub(crate) fn split_assignment(assignment: &OsStr) -> Result<(&'static Key, &OsStr), Error> {
    let (name, value) = conf::split(assignment.as_encoded_bytes()).ok_or(Error::NoAssignment)?;
    Ok((Key::named(&name).ok_or(Error::NoSuchSetting(name))?, value))
}
