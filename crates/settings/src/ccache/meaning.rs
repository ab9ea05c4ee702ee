//! Checking the value of one of ccache's keys, and saying it in recut's terms.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::keys::Form;
use super::{Key, conf};
use crate::remote::HIDDEN;
use crate::values::OWN_SUBFOLDER;
use crate::{Caller, Error, Origin, Support, values};

impl Key {
    pub(crate) fn check(
        &self,
        text: &OsStr,
        origin: &Origin,
        caller: &Caller,
    ) -> Result<OsString, Error> {
        let checked = || {
            if self.is_secret() && !text.is_empty() {
                return Ok(HIDDEN.into());
            }
            if self.support != Support::Honoured && self.form == Form::Text {
                return Ok(text.into());
            }
            let value = conf::expand(text, caller)?;
            match self.form {
                Form::Switch => return Ok(values::switch(&value)?.to_string().into()),
                _ if value.is_empty() => {}
                Form::Size => drop(size(&value)?),
                Form::Count => drop(values::count(&value)?),
                Form::Octal => drop(octal(&value)?),
                Form::AbsolutePaths => {
                    values::absolute_paths(&value, caller.home().as_deref())?;
                }
                Form::Text | Form::Remotes | Form::Secret => {}
            }
            Ok(value)
        };
        let shown = match self.form {
            Form::Remotes => HIDDEN.as_ref(),
            _ => text,
        };
        checked().map_err(|expected| Error::bad(self.name, shown, origin, expected))
    }

    /// Whether this value asks for something that recut does not do.
    pub(crate) fn is_unsupported(&self, value: &OsStr) -> bool {
        let is_syslog = self.name == "log_file" && value == "syslog";
        is_syslog || self.support == Support::Unsupported && value != self.default
    }

    /// recut's key and text for a checked value. `None` if recut has no such key, or if the value
    /// is empty or off in a way that leaves the choice to other settings.
    pub(crate) fn translate(&self, value: &OsStr) -> Option<(&'static str, OsString)> {
        let text = match self.name {
            "cache_dir" | "max_size" | "max_files" if value.is_empty() => return None,
            "read_only_direct" if value == "false" => return None,
            "cache_dir" => Path::new(value).join(OWN_SUBFOLDER).into(),
            "max_size" => with_unit(value),
            _ => value.into(),
        };
        Some((self.native?, text))
    }
}

/// A size without a unit is in GiB.
fn with_unit(size: &OsStr) -> OsString {
    let size = size.to_string_lossy();
    let is_bare = size.trim().ends_with(|last: char| !last.is_alphabetic());
    format!("{}{}", size.trim(), if is_bare { "Gi" } else { "" }).into()
}

pub fn size(text: &OsStr) -> Result<u64, &'static str> {
    values::size(&with_unit(text))
}

fn octal(text: &OsStr) -> Result<u32, &'static str> {
    values::umask(text.to_string_lossy().trim())
}
