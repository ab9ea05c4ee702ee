//! The settings of recut, and where each came from.
//!
//! `RECUT_<KEY>` wins over the settings of ccache and sccache, which win over the TOML file, which
//! wins over the default.

mod ahead;
mod caller;
pub mod ccache;
mod error;
mod origin;
mod remote;
pub mod sccache;
mod set_config;
pub mod sharing;
mod sources;
mod text_file;
mod toml_file;
mod values;

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use ahead::Ahead;
pub use caller::{Caller, Support, Tool};
pub use error::Error;
pub use origin::Origin;
pub use recut_system::use_built_in_name_services;
pub use remote::{Remote, Remotes, Service};
pub use set_config::set_config;
use sources::Sources;
pub use values::{duration as parse_duration, format_size};

/// How close to the plain compiler's object a result must be. Stricter modes sort first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Mode {
    Exact,
    Code,
    Splice,
}

impl Mode {
    /// Whether a result of this mode may answer a request in mode `wanted`.
    pub fn satisfies(self, wanted: Mode) -> bool {
        self <= wanted
    }
}

/// The memory that concurrent compiles may use together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MemoryLimit {
    Off,
    /// What the machine and the caller's control group have left.
    Available,
    /// That, and no more than this many bytes.
    AtMost(u64),
}

/// Whether to compile ahead of the build.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Switch {
    On,
    #[default]
    Off,
    /// On, except in CI, on a host with a batch scheduler and on battery.
    Auto,
}

fn unsupported(name: &str, origin: &Origin) -> String {
    format!("`{name}` is unsupported and has no effect (from {origin})")
}

/// A setting as `recut config` shows it.
#[derive(Clone, Debug)]
pub struct Shown {
    pub key: String,
    pub value: String,
    pub origin: Origin,
}

#[derive(Clone, Debug)]
pub struct Settings {
    /// The cache folder, as an absolute path.
    pub dir: PathBuf,
    /// The cache folder is inside one that a setting of ccache or sccache names, such as
    /// `CCACHE_DIR`.
    pub is_in_foreign_cache_dir: bool,
    /// That folder is in the default place, whether or not a setting names it.
    pub is_default_dir: bool,
    /// The umask for files in the cache. Without one, it [follows from the folder's
    /// permissions](sharing).
    pub umask: Option<u32>,
    pub mode: Mode,
    /// In bytes. Zero means no limit.
    pub max_size: u64,
    /// Zero means no limit.
    pub max_files: usize,
    /// `false` leaves the call out of the statistics.
    pub stats: bool,
    pub verify: bool,
    /// Zero means never.
    pub idle_timeout: Duration,
    pub disable: bool,
    pub watch: bool,
    pub prepare: bool,
    /// Units that compile faster than this are not prepared.
    pub prepare_above: Duration,
    pub functions_above: Duration,
    /// The most bytes of precompiled includes.
    pub prepare_size: u64,
    pub memory_limit: MemoryLimit,
    /// Absolute. Paths under these are made relative to the working folder.
    pub base_dirs: Vec<PathBuf>,
    /// Whether the working folder is part of the key where debug info records it.
    pub hash_dir: bool,
    /// Use stored results, and store none.
    pub read_only: bool,
    /// Store results, and use none.
    pub recache: bool,
    /// `false` skips the direct rung.
    pub direct: bool,
    /// Part of the key, unless it is empty.
    pub namespace: String,
    /// Absolute. Their contents are part of the key.
    pub extra_files: Vec<PathBuf>,
    /// The words that go before a compile, such as `distcc`.
    pub prefix_command: Vec<String>,
    pub remotes: Remotes,
    pub ahead: Ahead,
    pub shown: Vec<Shown>,
    /// The TOML file that is read if it exists.
    pub file: Option<PathBuf>,
    pub tool: Tool,
    /// Also holds those of ccache's settings that have no counterpart here.
    pub ccache: ccache::Config,
    /// About settings of ccache and sccache that have no effect. Commands show them, compiles do not.
    pub warnings: Vec<String>,
}

impl Settings {
    /// The settings of this process.
    pub fn load() -> Result<Self, Error> {
        Self::load_for(&Caller::this_process(Tool::Recut))
    }

    pub fn load_for(caller: &Caller) -> Result<Self, Error> {
        Self::load_with(caller, own_file(caller).as_deref())
    }

    fn load_with(caller: &Caller, file: Option<&Path>) -> Result<Self, Error> {
        let mut warnings = Vec::new();
        let ccache = ccache::Config::load(caller, &mut warnings)?;
        let mut imported = [
            ccache.imported().collect(),
            sccache::load(caller, &mut warnings)?,
        ];
        if caller.tool == Tool::Sccache {
            imported.reverse();
        }
        let mut sources = Sources::open(caller, imported.concat(), file)?;
        let home = caller.home();
        let default_dir = caller
            .user_folder("XDG_CACHE_HOME", ".cache")
            .map(|base| base.join("recut"))
            .unwrap_or_default();
        let dir = sources.take("dir", &default_dir, |text| {
            values::folder(text, home.as_deref()).map(values::without_parent_steps)
        })?;
        if dir.as_os_str().is_empty() {
            return Err(Error::NoCacheFolder);
        }
        let settings = Self {
            is_default_dir: dir == values::without_parent_steps(default_dir),
            dir,
            is_in_foreign_cache_dir: sources.is_last_imported(),
            mode: sources.take("mode", "code", values::mode)?,
            max_size: sources.take("max_size", "20Gi", values::size)?,
            max_files: sources.take("max_files", "0", values::count)?,
            stats: sources.take("stats", "true", values::switch)?,
            verify: sources.take("verify", "false", values::switch)?,
            idle_timeout: sources.take("idle_timeout", "3h", values::duration)?,
            disable: sources.take("disable", "false", values::switch)?,
            watch: sources.take("watch", "true", values::switch)?,
            prepare: sources.take("prepare", "true", values::switch)?,
            functions_above: sources.take("functions_above", "500ms", values::duration)?,
            prepare_above: sources.take("prepare_above", "100ms", values::duration)?,
            prepare_size: sources.take("prepare_size", "4Gi", values::size)?,
            memory_limit: sources.take("memory_limit", "auto", values::memory_limit)?,
            base_dirs: sources.take("base_dir", "", |text| {
                values::absolute_paths(text, home.as_deref())
            })?,
            hash_dir: sources.take("hash_dir", "true", values::switch)?,
            read_only: sources.take("read_only", "false", values::switch)?,
            recache: sources.take("recache", "false", values::switch)?,
            direct: sources.take("direct", "true", values::switch)?,
            namespace: sources.take("namespace", "", values::text)?,
            extra_files: sources.take("extra_files", "", |text| {
                values::paths(text, home.as_deref())
            })?,
            prefix_command: sources.take("prefix_command", "", values::words)?,
            umask: sources.take("umask", "", values::optional_umask)?,
            remotes: sources.take_remotes(&mut warnings)?,
            ahead: Ahead::take(&mut sources)?,
            file: file.map(Into::into),
            shown: sources.finish()?,
            tool: caller.tool,
            ccache,
            warnings,
        };
        Ok(settings)
    }

    /// The cache folder as the user named it: without recut's subfolder, if it was named in a
    /// setting of ccache or sccache.
    pub fn named_dir(&self) -> &Path {
        match self.dir.parent() {
            Some(host) if self.is_in_foreign_cache_dir => host,
            _ => &self.dir,
        }
    }
}

fn own_file(caller: &Caller) -> Option<PathBuf> {
    caller.settings_file("RECUT_CONFIG", "recut/config.toml")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(file: &str, variables: &[(&str, &str)]) -> Result<Settings, Error> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("recut.toml");
        std::fs::write(&path, file).unwrap();
        let mut caller = Caller::new(Tool::Recut, Vec::new());
        caller.set("HOME", "/home/me");
        caller.set("RECUT_CONFIG", path);
        for (name, value) in variables {
            caller.set(name, value);
        }
        Settings::load_for(&caller)
    }

    #[test]
    fn defaults_need_no_set_up() {
        let settings = load("", &[]).unwrap();
        assert_eq!(settings.dir, PathBuf::from("/home/me/.cache/recut"));
        assert_eq!(
            (settings.mode, settings.max_size, settings.watch),
            (Mode::Code, 20 << 30, true)
        );
    }

    #[test]
    fn variables_win_over_a_file_from_any_editor() {
        let file = "\u{feff}dir = '~/c'\r\nmax_size = '25Gi'\r\nmode = 'exact'\r\nidle_timeout = 5\r\nahead = true\r\n";
        let settings = load(file, &[("RECUT_MODE", "splice")]).unwrap();
        assert_eq!(settings.dir, PathBuf::from("/home/me/c"));
        assert_eq!((settings.mode, settings.max_size), (Mode::Splice, 25 << 30));
        assert_eq!(settings.idle_timeout, Duration::from_secs(5));
    }

    #[test]
    fn paths_are_listed_as_in_the_search_path() {
        let settings = load("base_dir = '~/src/::/opt/./x'", &[]).unwrap();
        assert_eq!(
            settings.base_dirs,
            ["/home/me/src", "/opt/x"].map(PathBuf::from)
        );
        let relative = load("", &[("RECUT_BASE_DIR", "/opt:src")]).unwrap_err();
        assert!(relative.to_string().contains("absolute"));
    }

    #[test]
    fn only_an_automatic_switch_heeds_the_surroundings() {
        let off_reason = |variables| load("", variables).unwrap().ahead.off_reason;
        assert_eq!(off_reason(&[]), None);
        assert_eq!(off_reason(&[("CI", "false")]), None);
        assert!(off_reason(&[("CI", "true")]).unwrap().contains("CI"));
        assert!(
            off_reason(&[("SLURM_JOB_ID", "7")])
                .unwrap()
                .contains("batch")
        );
        assert_eq!(off_reason(&[("CI", "true"), ("RECUT_AHEAD", "1")]), None);
        assert!(
            off_reason(&[("RECUT_AHEAD", "0")])
                .unwrap()
                .contains("RECUT_AHEAD")
        );
    }

    #[test]
    fn generators_come_from_the_file_alone() {
        let file = "[generate]\n'~/src/torch/' = 'ninja -C build gen'";
        let settings = load(file, &[("RECUT_GENERATE", "other")]).unwrap();
        let expected = ("/home/me/src/torch".into(), "ninja -C build gen".to_owned());
        assert_eq!(settings.ahead.generators, [expected]);
    }

    #[test]
    fn errors_name_key_value_and_origin() {
        for (file, variables, parts) in [
            (
                "",
                &[("RECUT_MAX_SIZE", "lots")][..],
                ["max_size", "lots", "RECUT_MAX_SIZE"],
            ),
            ("mode = 'fast'", &[], ["mode", "fast", "recut.toml"]),
            ("max_sise = 3", &[], ["max_sise", "3", "recut.toml"]),
            ("dir = true", &[], ["dir", "true", "recut.toml"]),
            ("mode = exact", &[], ["mode", "line 1", "recut.toml"]),
            ("generate = 'make'", &[], ["generate", "make", "recut.toml"]),
            (
                "[generate]\nsrc = 'make'",
                &[],
                ["generate", "src", "absolute"],
            ),
            ("[generate]\n'/src' = 1", &[], ["generate", "1", "command"]),
        ] {
            let message = load(file, variables).unwrap_err().to_string();
            assert!(parts.iter().all(|part| message.contains(part)), "{message}");
        }
    }

    #[test]
    fn a_looser_result_never_answers_a_stricter_request() {
        assert!(Mode::Exact.satisfies(Mode::Code));
        assert!(!Mode::Code.satisfies(Mode::Exact));
        assert!(!Mode::Splice.satisfies(Mode::Code));
    }
}
