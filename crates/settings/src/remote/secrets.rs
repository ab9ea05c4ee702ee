//! Showing a remote without its credentials.

use std::fmt;

use super::attributes::Attribute;
use super::{KEY, Remote, encode};

/// Stands for a value that may hold credentials.
pub(crate) const HIDDEN: &str = "(hidden)";

impl Remote {
    pub(super) fn secrets(&self) -> impl Iterator<Item = &str> {
        let secret = self.attributes.iter().filter(|it| is_secret(&it.0, &it.1));
        secret.map(|it| it.1.as_str())
    }
}

/// For quoting a part of a settings file that was not understood.
pub(crate) fn unless_secret(text: &str) -> &str {
    let telling = [
        KEY,
        "://",
        "@",
        "password",
        "token",
        "header",
        "connection-",
    ];
    match telling.iter().any(|it| text.contains(it)) {
        true => HIDDEN,
        false => text,
    }
}

fn is_secret(name: &str, value: &str) -> bool {
    Attribute::named(name).is_none_or(Attribute::is_secret) || value.contains(['@', '?'])
}

impl fmt::Display for Remote {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.url())?;
        for (name, value) in &self.attributes {
            match value.as_str() {
                _ if is_secret(name, value) => write!(out, "|{name}={HIDDEN}")?,
                "true" => write!(out, "|{name}")?,
                _ => write!(out, "|{name}={}", encode(value))?,
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}
