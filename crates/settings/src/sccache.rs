//! sccache's settings. Its variables win over its file.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use crate::Support::{self, Honoured, NotNeeded, Unsupported};
use crate::origin::Imported;
use crate::remote::from_sccache;
use crate::text_file::TextFile;
use crate::toml_file::{self, Item, Lines, Value};
use crate::values::OWN_SUBFOLDER;
use crate::{Caller, Error, Origin, Tool, values};

/// A variable or a key of the file. One that ends in `*` stands for all that begin so.
pub struct Setting {
    pub name: &'static str,
    pub support: Support,
    /// recut's key, and how to put a value in recut's spelling.
    native: Option<(&'static str, Translate)>,
}

type Translate = fn(&OsStr) -> Result<OsString, &'static str>;

const fn mapped(name: &'static str, key: &'static str, translate: Translate) -> Setting {
    Setting {
        name,
        support: Honoured,
        native: Some((key, translate)),
    }
}

const fn other(name: &'static str, support: Support) -> Setting {
    Setting {
        name,
        support,
        native: None,
    }
}

/// The first that matches a name applies.
pub static SETTINGS: &[Setting] = &[
    mapped("SCCACHE_DIR", "dir", subfolder),
    mapped("SCCACHE_CACHE_SIZE", "max_size", binary_size),
    mapped("SCCACHE_IDLE_TIMEOUT", "idle_timeout", duration),
    mapped("SCCACHE_BASEDIRS", "base_dir", absolute_paths),
    mapped("SCCACHE_DIRECT", "direct", switch),
    mapped("SCCACHE_LOCAL_RW_MODE", "read_only", is_read_only),
    mapped("SCCACHE_RECACHE", "recache", present),
    mapped("SCCACHE_NO_CACHE", "disable", present),
    mapped("SCCACHE_EXTRAFILES", "extra_files", same),
    mapped("SCCACHE_C_CUSTOM_CACHE_BUSTER", "namespace", same),
    mapped("basedirs", "base_dir", absolute_paths),
    mapped("cache.disk.dir", "dir", subfolder),
    mapped("cache.disk.size", "max_size", binary_size),
    mapped("cache.disk.rw_mode", "read_only", is_read_only),
    mapped(USE_DIRECT_MODE, "direct", switch),
    other("SCCACHE_CONF", Honoured),
    other("SCCACHE_ERROR_LOG", Honoured),
    other("SCCACHE_SERVER_PORT", Honoured),
    other("SCCACHE_SERVER_UDS", Honoured),
    other("SCCACHE_START_SERVER", Honoured),
    other("SCCACHE_IGNORE_SERVER_IO_ERROR", NotNeeded),
    other("SCCACHE_ALLOW_CORE_DUMPS", NotNeeded),
    other("SCCACHE_CACHED_CONF", NotNeeded),
    other("SCCACHE_CACHE_MULTIARCH", NotNeeded),
    other("SCCACHE_CACHE_ZSTD_LEVEL", NotNeeded),
    other("SCCACHE_CLIENT_SIDE", NotNeeded),
    other("SCCACHE_MAX_FRAME_LENGTH", NotNeeded),
    other("SCCACHE_NO_DAEMON", NotNeeded),
    other("SCCACHE_SKIP_CACHE_CHECK", NotNeeded),
    other("server_startup_timeout_ms", NotNeeded),
    other("client_side_mode", NotNeeded),
    other("cache.disk.preprocessor_cache_mode.*", NotNeeded),
    other("SCCACHE_LOG", Unsupported),
    other("SCCACHE_LOG_MILLIS", Unsupported),
    other("SCCACHE_STARTUP_NOTIFY", Unsupported),
    other("SCCACHE_GCS_CREDENTIALS_URL", Unsupported),
    other("SCCACHE_GCS_OAUTH_URL", Unsupported),
    other("SCCACHE_BUCKET", Honoured),
    other("SCCACHE_ENDPOINT", Honoured),
    other("SCCACHE_REGION", Honoured),
    other("SCCACHE_S3_*", Honoured),
    other("SCCACHE_REDIS*", Honoured),
    other("SCCACHE_WEBDAV_*", Honoured),
    other("SCCACHE_GCS_*", Honoured),
    other("SCCACHE_AZURE_*", Honoured),
    other("SCCACHE_MULTILEVEL_*", Honoured),
    other("cache.s3.*", Honoured),
    other("cache.redis.*", Honoured),
    other("cache.webdav.*", Honoured),
    other("cache.gcs.*", Honoured),
    other("cache.azure.*", Honoured),
    other("cache.multilevel.*", Honoured),
    other("SCCACHE_COS_*", Unsupported),
    other("SCCACHE_DIST_*", Unsupported),
    other("SCCACHE_GHA_*", Unsupported),
    other("SCCACHE_MEMCACHED*", Unsupported),
    other("SCCACHE_OSS_*", Unsupported),
    other("cache.*", Unsupported),
    other("dist.*", Unsupported),
];

const USE_DIRECT_MODE: &str = "cache.disk.preprocessor_cache_mode.use_preprocessor_cache_mode";

impl Setting {
    fn named(name: &str) -> Option<&'static Self> {
        SETTINGS.iter().find(|it| match it.name.strip_suffix('*') {
            Some(start) => name.starts_with(start),
            None => name == it.name,
        })
    }
}

/// Under another name than `sccache`, no file is read and a wrong variable is a warning.
pub(crate) fn load(caller: &Caller, warnings: &mut Vec<String>) -> Result<Vec<Imported>, Error> {
    let mut given = Vec::new();
    for (name, value) in caller.starting_with("SCCACHE_") {
        let counts_when_empty = ["SCCACHE_RECACHE", "SCCACHE_NO_CACHE"].contains(&name);
        if counts_when_empty || !value.is_empty() {
            let origin = Origin::Variable(name.to_owned());
            given.push((name.to_owned(), value.to_owned(), origin));
        }
    }
    if caller.tool == Tool::Sccache
        && let Some(path) = caller.settings_file("SCCACHE_CONF", "sccache/config")
    {
        let items = toml_file::parse(&TextFile::read(&path)?, Lines::Secret)?;
        flatten("", items, &mut given);
    }
    let mut imported = Vec::from_iter(from_sccache::translate(&given));
    for (name, value, origin) in given {
        let Some(setting) = Setting::named(&name) else {
            if matches!(origin, Origin::File(..)) {
                warnings.push(format!(
                    "unknown setting `{name}` is ignored (from {origin})"
                ));
            }
            continue;
        };
        if setting.support == Unsupported {
            warnings.push(crate::unsupported(&name, &origin));
        }
        let Some((key, translate)) = setting.native else {
            continue;
        };
        match translate(&value).map_err(|it| Error::bad(setting.name, &value, &origin, it)) {
            Ok(text) => imported.push(Imported { key, text, origin }),
            Err(error) if caller.tool != Tool::Sccache => warnings.push(error.to_string()),
            Err(error) => return Err(error),
        }
    }
    Ok(imported)
}

fn flatten(prefix: &str, items: Vec<Item>, flat: &mut Vec<(String, OsString, Origin)>) {
    for item in items {
        let name = format!("{prefix}{}", item.key);
        match item.value {
            Value::Table(inner) => flatten(&format!("{name}."), inner, flat),
            value => flat.push((name, value.spell().into(), item.origin)),
        }
    }
}

fn same(text: &OsStr) -> Result<OsString, &'static str> {
    Ok(text.into())
}

fn present(_: &OsStr) -> Result<OsString, &'static str> {
    Ok("true".into())
}

fn switch(text: &OsStr) -> Result<OsString, &'static str> {
    values::switch(text).and(same(text))
}

fn duration(text: &OsStr) -> Result<OsString, &'static str> {
    values::duration(text).and(same(text))
}

fn absolute_paths(text: &OsStr) -> Result<OsString, &'static str> {
    values::absolute_paths(text, Some("/".as_ref())).and(same(text))
}

fn subfolder(text: &OsStr) -> Result<OsString, &'static str> {
    if text.is_empty() {
        return Err("a folder");
    }
    Ok(Path::new(text).join(OWN_SUBFOLDER).into())
}

/// For sccache, `10G` is 10 GiB.
fn binary_size(text: &OsStr) -> Result<OsString, &'static str> {
    values::size(text)?;
    let size = text.to_string_lossy().trim().to_owned();
    let is_bare_prefix = size.to_ascii_uppercase().ends_with(['K', 'M', 'G', 'T']);
    Ok((size + if is_bare_prefix { "i" } else { "" }).into())
}

fn is_read_only(text: &OsStr) -> Result<OsString, &'static str> {
    match text.to_string_lossy().to_ascii_uppercase().as_str() {
        "READ_ONLY" => Ok("true".into()),
        "READ_WRITE" => Ok("false".into()),
        _ => Err("READ_ONLY or READ_WRITE"),
    }
}
