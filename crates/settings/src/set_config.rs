//! Changing a setting in its file.

use std::ffi::OsStr;

use crate::text_file::TextFile;
use crate::{
    Caller, Error, Origin, Settings, Support, Tool, ccache, own_file, remote, sources, toml_file,
};

/// Carries out `--set-config`: in `ccache.conf` under that name, and otherwise in recut's own
/// file, which also takes recut's keys. Returns a warning if the setting will have no effect.
pub fn set_config(caller: &Caller, assignment: &OsStr) -> Result<Option<String>, Error> {
    let (key, text) = match (ccache::split_assignment(assignment), caller.tool) {
        (Err(Error::NoSuchSetting(name)), Tool::Recut) => {
            let text = ccache::split(assignment.as_encoded_bytes()).map(|(_, text)| text);
            return store_own(caller, &name, text.unwrap_or_default()).map(|()| None);
        }
        (split, _) => split?,
    };
    let origin = Origin::CommandLine;
    let value = key.check(text, &origin, caller)?;
    let warning = (key.is_unsupported(&value)).then(|| crate::unsupported(key.name, &origin));
    if key.is_secret() && warning.is_some() {
        return Ok(warning.map(|warning| warning + "; it has not been written"));
    }
    if caller.tool != Tool::Ccache {
        match (key.native, key.translate(&value)) {
            (_, Some((native, text))) => store_own(caller, native, &text)?,
            (Some(native), None) if value.is_empty() => store_own(caller, native, &value)?,
            (None, _) if key.support == Support::Honoured => {
                return Err(Error::CcacheOnly(key.name));
            }
            _ => {}
        }
        return Ok(warning);
    }
    ccache::store(caller, key, text, &value).map(|()| warning)
}

/// Sets one of recut's own keys in its TOML file.
fn store_own(caller: &Caller, key: &str, value: &OsStr) -> Result<(), Error> {
    let mut trial = Caller::new(Tool::Recut, Vec::new());
    trial.set("HOME", caller.home().unwrap_or("/".into()));
    trial.set(&sources::own_variable(key), value);
    let tried = Settings::load_with(&trial, None).map_err(|mut error| {
        if let Error::BadValue { origin, .. } | Error::BadRemote { origin, .. } = &mut error {
            *origin = Origin::CommandLine;
        }
        error
    })?;
    if key == remote::KEY && remote::Parsed::new(value).has_credentials_in(value) {
        return Err(Error::Credentials);
    }
    let shown = tried.shown.into_iter().find(|shown| shown.key == key);
    // An empty value has become the default.
    let text = shown
        .ok_or_else(|| Error::NoSuchSetting(key.to_owned()))?
        .value;
    let path = own_file(caller).ok_or(Error::NoSettingsFile)?;
    TextFile::rewrite(&path, |file| toml_file::with_value(file, key, &text))
}
