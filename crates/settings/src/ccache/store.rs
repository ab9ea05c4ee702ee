//! Writing one setting to `ccache.conf`.

use std::ffi::OsStr;

use super::keys::Form;
use super::{Config, Key, conf};
use crate::text_file::TextFile;
use crate::{Caller, Error, Origin, remote};

/// `value` is what `text` has been checked and expanded to.
pub(crate) fn store(caller: &Caller, key: &Key, text: &OsStr, value: &OsStr) -> Result<(), Error> {
    if key.form == Form::Remotes && remote::Parsed::new(value).has_credentials_in(text) {
        return Err(Error::Credentials);
    }
    if text
        .as_encoded_bytes()
        .iter()
        .any(|it| b"\r\n".contains(it))
    {
        let shown = text.to_string_lossy();
        let shown = remote::unless_secret(&shown);
        return Err(Error::bad(
            key.name,
            shown.as_ref(),
            &Origin::CommandLine,
            "one line",
        ));
    }
    // No other setting is read, so that a wrong one can be put right.
    let mut given = Config::default();
    if let Some(folder) = caller.variable("CCACHE_DIR") {
        given.read_variable("CCACHE_DIR", folder, caller)?;
    }
    let path = Config::locate(caller, &given, &mut Vec::new())?.cache_file;
    TextFile::rewrite(&path.ok_or(Error::NoSettingsFile)?, |file| {
        Ok(conf::with_value(file, key, text))
    })
}
