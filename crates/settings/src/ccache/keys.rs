//! Every setting of ccache, and what recut makes of it.

use crate::Support::{self, Honoured, NotNeeded, Unsupported};

pub struct Key {
    pub name: &'static str,
    /// Follows `CCACHE_`.
    pub variable: &'static str,
    pub default: &'static str,
    pub support: Support,
    /// recut's own setting of the same meaning.
    pub native: Option<&'static str>,
    pub(super) form: Form,
    pub(super) allowed_in: AllowedIn,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Switch,
    Size,
    Count,
    Octal,
    AbsolutePaths,
    Text,
    /// May hold credentials, and is shown only under its native key.
    Remotes,
    /// May hold credentials, so only its presence is kept.
    Secret,
}

/// Whether a `ccache.conf` that comes with a source tree may hold the setting.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum AllowedIn {
    AnyTree,
    /// It runs commands or writes files.
    SafeTrees,
    NoTree,
}

const fn key(
    name: &'static str,
    variable: &'static str,
    form: Form,
    default: &'static str,
    allowed_in: AllowedIn,
    support: Support,
) -> Key {
    Key {
        name,
        variable,
        default,
        support,
        native: None,
        form,
        allowed_in,
    }
}

impl Key {
    const fn meaning(mut self, native: &'static str) -> Self {
        self.native = Some(native);
        self
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        let name = if name == "secondary_storage" {
            "remote_storage"
        } else {
            name
        };
        KEYS.iter().find(|key| key.name == name)
    }

    /// The key of `CCACHE_<suffix>`, and whether the variable negates it.
    pub(super) fn of_variable(suffix: &str) -> Option<(&'static Self, bool)> {
        let find = |suffix| KEYS.iter().find(|key| key.variable == suffix);
        match suffix.strip_prefix("NO") {
            Some(rest) => Some((find(rest).filter(|key| key.form == Switch)?, true)),
            None if suffix == "CC" => Some((find("COMPILER")?, false)),
            None if suffix == "SECONDARY_STORAGE" => Some((find("REMOTE_STORAGE")?, false)),
            None => Some((find(suffix)?, false)),
        }
    }

    pub fn is_secret(&self) -> bool {
        self.form == Secret
    }
}

use AllowedIn::*;
use Form::*;

#[rustfmt::skip]
pub static KEYS: &[Key] = &[
    key("absolute_paths_in_stderr", "ABSSTDERR", Switch, "false", AnyTree, Honoured),
    key("base_dir", "BASEDIR", AbsolutePaths, "", AnyTree, Honoured).meaning("base_dir"),
    key("cache_dir", "DIR", Text, "", NoTree, Honoured).meaning("dir"),
    key("ceiling_dirs", "CEILING_DIRS", Text, "~", NoTree, Honoured),
    key("ceiling_markers", "CEILING_MARKERS", Text, ".git", NoTree, Honoured),
    key("compiler", "COMPILER", Text, "", SafeTrees, Honoured),
    key("compiler_check", "COMPILERCHECK", Text, "content", SafeTrees, Honoured),
    key("compiler_type", "COMPILERTYPE", Text, "auto", AnyTree, NotNeeded),
    key("compression", "COMPRESS", Switch, "true", AnyTree, NotNeeded),
    key("compression_level", "COMPRESSLEVEL", Text, "0", AnyTree, NotNeeded),
    key("debug", "DEBUG", Switch, "false", AnyTree, Honoured),
    key("debug_dir", "DEBUGDIR", Text, "", SafeTrees, Honoured),
    key("debug_level", "DEBUGLEVEL", Text, "2", AnyTree, NotNeeded),
    key("depend_mode", "DEPEND", Switch, "false", AnyTree, NotNeeded),
    key("direct_mode", "DIRECT", Switch, "true", AnyTree, Honoured).meaning("direct"),
    key("disable", "DISABLE", Switch, "false", AnyTree, Honoured).meaning("disable"),
    key("extra_files_to_hash", "EXTRAFILES", Text, "", AnyTree, Honoured).meaning("extra_files"),
    key("file_clone", "FILECLONE", Switch, "false", AnyTree, NotNeeded),
    key("hard_link", "HARDLINK", Switch, "false", AnyTree, NotNeeded),
    key("hash_dir", "HASHDIR", Switch, "true", AnyTree, Honoured).meaning("hash_dir"),
    key("ignore_headers_in_manifest", "IGNOREHEADERS", Text, "", AnyTree, Unsupported),
    key("ignore_options", "IGNOREOPTIONS", Text, "", AnyTree, Unsupported),
    key("inode_cache", "INODECACHE", Switch, "true", AnyTree, NotNeeded),
    key("keep_comments_cpp", "COMMENTS", Switch, "false", AnyTree, NotNeeded),
    key("libexec_dirs", "LIBEXEC_DIRS", Text, "", SafeTrees, NotNeeded),
    key("log_file", "LOGFILE", Text, "", SafeTrees, Honoured),
    key("max_files", "MAXFILES", Count, "0", NoTree, Honoured).meaning("max_files"),
    key("max_size", "MAXSIZE", Size, "", NoTree, Honoured).meaning("max_size"),
    key("msvc_dep_prefix", "MSVC_DEP_PREFIX", Text, "Note: including file:", AnyTree, NotNeeded),
    key("msvc_utf8", "MSVC_UTF8", Switch, "true", AnyTree, NotNeeded),
    key("namespace", "NAMESPACE", Text, "", AnyTree, Honoured).meaning("namespace"),
    key("path", "PATH", Text, "", SafeTrees, Honoured),
    key("pch_external_checksum", "PCH_EXTSUM", Switch, "false", AnyTree, NotNeeded),
    key("prefix_command", "PREFIX", Text, "", SafeTrees, Honoured).meaning("prefix_command"),
    key("prefix_command_cpp", "PREFIX_CPP", Secret, "", SafeTrees, Unsupported),
    key("read_only", "READONLY", Switch, "false", AnyTree, Honoured).meaning("read_only"),
    key("read_only_direct", "READONLY_DIRECT", Switch, "false", AnyTree, Honoured).meaning("read_only"),
    key("recache", "RECACHE", Switch, "false", AnyTree, Honoured).meaning("recache"),
    key("remote_only", "REMOTE_ONLY", Switch, "false", AnyTree, Unsupported),
    key("remote_storage", "REMOTE_STORAGE", Remotes, "", SafeTrees, Honoured).meaning("remote_storage"),
    key("reshare", "RESHARE", Switch, "false", AnyTree, Unsupported),
    key("response_file_format", "RESPONSE_FILE_FORMAT", Text, "auto", AnyTree, NotNeeded),
    key("safe_dirs", "SAFE_DIRS", Text, "", NoTree, Honoured),
    key("sloppiness", "SLOPPINESS", Text, "", AnyTree, Unsupported),
    key("stats", "STATS", Switch, "true", AnyTree, Honoured).meaning("stats"),
    key("stats_log", "STATSLOG", Text, "", SafeTrees, Honoured),
    key("temporary_dir", "TEMPDIR", Text, "", SafeTrees, NotNeeded),
    key("umask", "UMASK", Octal, "", SafeTrees, Honoured).meaning("umask"),
];
