//! Showing and writing settings under ccache's names.

use std::ffi::{OsStr, OsString};

use anyhow::anyhow;
use recut_settings::ccache::{self, KEYS, Key};
use recut_settings::{Caller, Origin, Settings, Shown};

use crate::commands::output::Output;
use crate::compat::warn;

pub fn lines(settings: &Settings) -> impl Iterator<Item = String> {
    KEYS.iter().map(|key| {
        let (value, origin) = effective(settings, key);
        let origin = match origin {
            Origin::Variable(_) => "environment".to_owned(),
            Origin::File(path, _) => path.display().to_string(),
            other => other.to_string(),
        };
        format!("({origin}) {} = {value}", key.name)
    })
}

fn native<'a>(settings: &'a Settings, key: &str) -> Option<&'a Shown> {
    settings.shown.iter().find(|shown| shown.key == key)
}

/// The value in effect for one of ccache's keys, which recut's own variables and file may also set.
fn effective<'a>(settings: &'a Settings, key: &Key) -> (String, &'a Origin) {
    let counterpart = key.native.filter(|_| key.name != "read_only_direct");
    let Some(shown) = counterpart.and_then(|name| native(settings, name)) else {
        let entry = settings.ccache.entry(key.name);
        let value = settings.ccache.value(key.name).to_string_lossy().into();
        return (value, entry.map_or(&Origin::Default, |it| &it.origin));
    };
    let value = match key.name {
        "cache_dir" => settings.named_dir().display().to_string(),
        "max_size" => size(settings.max_size, is_binary(settings)),
        "direct_mode" => settings.direct.to_string(),
        "disable" => settings.disable.to_string(),
        "hash_dir" => settings.hash_dir.to_string(),
        "read_only" => settings.read_only.to_string(),
        "recache" => settings.recache.to_string(),
        "stats" => settings.stats.to_string(),
        _ => shown.value.clone(),
    };
    (value, &shown.origin)
}

/// Sizes are shown in the kind of unit that the limit was given in.
pub fn is_binary(settings: &Settings) -> bool {
    native(settings, "max_size").is_none_or(|shown| has_binary_unit(&shown.value))
}

fn has_binary_unit(size: &str) -> bool {
    size.contains(['i', 'I']) || !size.contains(char::is_alphabetic)
}

pub fn size(bytes: u64, is_binary: bool) -> String {
    let (step, units) = match is_binary {
        true => (1024_u64, ["KiB", "MiB", "GiB"]),
        false => (1000, ["kB", "MB", "GB"]),
    };
    match bytes.max(1).ilog(step).min(3) {
        0 => format!("{bytes} bytes"),
        power => {
            let number = bytes as f64 / step.pow(power) as f64;
            format!("{number:.1} {}", units[power as usize - 1])
        }
    }
}

pub fn get(settings: &Settings, name: &OsStr, out: &mut Output) -> anyhow::Result<()> {
    let name = name.to_string_lossy();
    let value = match Key::named(&name) {
        Some(key) => Some(effective(settings, key).0),
        None => native(settings, &name).map(|shown| shown.value.clone()),
    };
    out.line(value.ok_or_else(|| anyhow!("unknown setting `{name}`"))?);
    Ok(())
}

pub fn set(caller: &Caller, assignment: &OsStr) -> anyhow::Result<()> {
    // Settings that fail to load are ignored here, or a wrong one could never be corrected.
    let umask = Settings::load_for(caller).map(|settings| settings.umask);
    umask
        .into_iter()
        .flatten()
        .for_each(recut_system::set_umask);
    recut_settings::set_config(caller, assignment)?
        .into_iter()
        .for_each(warn);
    Ok(())
}

fn set_key(caller: &Caller, key: &str, value: &OsStr) -> anyhow::Result<()> {
    let mut assignment = OsString::from(format!("{key}="));
    assignment.push(value);
    set(caller, &assignment)
}

pub fn set_max_size(caller: &Caller, value: &OsStr, out: &mut Output) -> anyhow::Result<()> {
    let text = value.to_string_lossy();
    let bytes =
        ccache::size(value).map_err(|it| anyhow!("invalid size `{text}`: expected {it}"))?;
    set_key(caller, "max_size", value)?;
    out.line(match bytes {
        0 => "Unset cache size limit".to_owned(),
        _ => format!(
            "Set cache size limit to {}",
            size(bytes, has_binary_unit(&text))
        ),
    });
    Ok(())
}

pub fn set_max_files(caller: &Caller, value: &OsStr, out: &mut Output) -> anyhow::Result<()> {
    let text = value.to_string_lossy();
    let count = text
        .parse::<u64>()
        .or(Err(anyhow!("invalid number `{text}`")))?;
    set_key(caller, "max_files", value)?;
    out.line(match count {
        0 => "Unset cache file limit".to_owned(),
        _ => format!("Set cache file limit to {count}"),
    });
    Ok(())
}
