//! The `remote_storage` setting: URLs with attributes, as ccache writes them.

mod attributes;
pub(crate) mod from_sccache;
mod parse;
mod secrets;

use std::ffi::OsStr;
use std::time::Duration;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use crate::Caller;
pub(crate) use parse::Parsed;
pub(crate) use secrets::{HIDDEN, unless_secret};

pub(crate) const KEY: &str = "remote_storage";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(1);
const SEPARATORS: &AsciiSet = &CONTROLS.add(b' ').add(b'%').add(b'|');
const WEB_VARIABLES: [&str; 5] = [
    "SSL_CERT_FILE",
    "https_proxy",
    "HTTPS_PROXY",
    "no_proxy",
    "NO_PROXY",
];

/// A caller's remote storage.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Remotes {
    /// In the order in which they are asked.
    pub list: Vec<Remote>,
    /// recut was called as `sccache`. If the list is empty, such a caller gets the remotes that
    /// were given to `--start-server`.
    pub is_sccache: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Service {
    Folder,
    Http,
    Redis,
    S3,
    Gcs,
    Azure,
}

/// One URL. It is shown, also for debugging, without its credentials.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remote {
    pub service: Service,
    pub scheme: String,
    /// With the port. A bucket or container, for the services that have them.
    pub host: String,
    /// Decoded. Empty, or it starts with a slash.
    pub path: String,
    attributes: Vec<(String, String)>,
    /// The caller's environment variables that this service reads. The daemon does not inherit
    /// them.
    pub variables: Vec<(String, String)>,
}

impl Remote {
    pub fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        let named = self.attributes.iter().filter(move |it| it.0 == name);
        named.map(|it| it.1.as_str())
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        self.values(name).last()
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.value(name) == Some("true")
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        let found = self.variables.iter().find(|it| it.0 == name);
        found.map(|it| it.1.as_str())
    }

    pub fn is_read_only(&self) -> bool {
        self.is_on("read-only")
    }

    /// Whether source text is sent and fetched, which slice hits need.
    pub fn has_slices(&self) -> bool {
        self.value("slices") != Some("false")
    }

    /// How long to wait for the server when no bytes arrive.
    pub fn timeout(&self) -> Duration {
        let names = ["data-timeout", "operation-timeout", "request-timeout"];
        let given = names.into_iter().find_map(|name| self.value(name));
        given
            .and_then(attributes::timeout)
            .unwrap_or(DEFAULT_TIMEOUT)
    }

    /// Each with its name and weight. Without the attribute, there is one.
    pub fn shards(&self) -> Vec<(String, f64, Self)> {
        let listed = self.value("shards").and_then(attributes::shards);
        let shard = |(name, weight): (&str, f64)| {
            let mut shard = self.clone();
            shard.host = self.host.replace('*', name);
            shard.path = self.path.replace('*', name);
            (name.to_owned(), weight, shard)
        };
        match listed {
            Some(listed) => listed.into_iter().map(shard).collect(),
            None => vec![(String::new(), 1.0, self.clone())],
        }
    }

    /// Without credentials and attributes.
    pub fn url(&self) -> String {
        format!("{}://{}{}", self.scheme, self.host, encode(&self.path))
    }

    fn take_variables(&mut self, caller: &Caller) {
        let mut names = match self.service {
            Service::Folder | Service::Redis => return,
            Service::Http | Service::Azure => Vec::new(),
            Service::Gcs => vec!["GOOGLE_APPLICATION_CREDENTIALS"],
            Service::S3 => caller.starting_with("AWS_").map(|it| it.0).collect(),
        };
        names.sort_unstable();
        names.extend((self.service == Service::S3).then_some("HOME"));
        for name in names.into_iter().chain(WEB_VARIABLES) {
            let value = caller.non_empty(name).and_then(OsStr::to_str);
            let variable = value.map(|value| (name.to_owned(), value.to_owned()));
            self.variables.extend(variable);
        }
    }
}

fn encode(text: &str) -> String {
    utf8_percent_encode(text, SEPARATORS).to_string()
}
