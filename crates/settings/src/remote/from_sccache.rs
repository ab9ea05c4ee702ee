//! sccache's remote storage, as a text for `remote_storage`.

use std::ffi::OsString;

use super::{KEY, encode};
use crate::sources::Borrowed;
use crate::{Origin, values};

/// Without a chain, sccache takes the first of these that is set up.
const BACKENDS: [&str; 5] = ["s3", "redis", "gcs", "azure", "webdav"];

type Given = (String, OsString, Origin);

/// `given` has the variables first, then the keys of the file.
pub(crate) fn translate(given: &[Given]) -> Option<Borrowed> {
    given.first()?;
    let backend = |name| Backend { given, name };
    let chain = backend("multilevel").get("chain");
    let entries: Vec<_> = match &chain {
        Some(chain) => (chain.split([',', ':']))
            .filter_map(|name| backend(name.trim()).entry())
            .collect(),
        None => (BACKENDS.into_iter().find_map(|name| backend(name).entry()))
            .into_iter()
            .collect(),
    };
    let origin = entries.first()?.1.clone();
    let texts: Vec<_> = entries.into_iter().map(|entry| entry.0).collect();
    Some(Borrowed {
        key: KEY,
        text: texts.join(" ").into(),
        origin,
    })
}

struct Backend<'a> {
    given: &'a [Given],
    name: &'a str,
}

impl Backend<'_> {
    /// By its key in the file.
    fn find(&self, key: &str) -> Option<(String, Origin)> {
        let variable = match (self.name, key) {
            ("s3", "bucket" | "endpoint" | "region") => format!("SCCACHE_{key}"),
            ("redis", "url") => "SCCACHE_REDIS".to_owned(),
            ("gcs", "cred_path") => "SCCACHE_GCS_KEY_PATH".to_owned(),
            ("azure", "container") => "SCCACHE_AZURE_BLOB_CONTAINER".to_owned(),
            (name, key) => format!("SCCACHE_{name}_{key}"),
        };
        let names = [
            variable.to_ascii_uppercase(),
            format!("cache.{}.{key}", self.name),
        ];
        let (_, value, origin) = self.given.iter().find(|it| names.contains(&it.0))?;
        (!value.is_empty()).then(|| (value.to_string_lossy().into(), origin.clone()))
    }

    fn get(&self, key: &str) -> Option<String> {
        self.find(key).map(|found| found.0)
    }

    fn switch(&self, key: &str) -> Option<bool> {
        values::switch(self.get(key)?.as_ref()).ok()
    }

    fn entry(&self) -> Option<(String, Origin)> {
        let mut attributes = vec![("prefix", self.get("key_prefix"))];
        let copied = |pairs: &[(&'static str, &str)]| {
            let copy = |&(attribute, key)| (attribute, self.get(key));
            pairs.iter().map(copy).collect::<Vec<_>>()
        };
        let account = [("user", "username"), ("password", "password")];
        let bucket = |scheme, key| {
            let (name, origin) = self.find(key)?;
            Some((format!("{scheme}://{name}"), origin))
        };
        let (url, origin) = match self.name {
            "s3" => {
                attributes.extend(copied(&[
                    ("region", "region"),
                    ("anonymous", "no_credentials"),
                    ("virtual-host", "enable_virtual_host_style"),
                    ("kms-key", "server_side_encryption_kms_key_id"),
                ]));
                attributes.push(("endpoint", self.s3_endpoint()));
                attributes.push(("encryption", self.s3_encryption().map(Into::into)));
                bucket("s3", "bucket")?
            }
            "redis" => {
                attributes.extend(copied(&account));
                attributes.extend(copied(&[
                    ("db", "db"),
                    ("ttl", "ttl"),
                    ("ttl", "expiration"),
                    ("cluster", "cluster_endpoints"),
                ]));
                let keys = ["url", "endpoint", "cluster_endpoints"];
                let (urls, origin) = keys.into_iter().find_map(|key| self.find(key))?;
                let is_cluster = self.get("cluster_endpoints").as_ref() == Some(&urls);
                let first = urls.split(|it| is_cluster && it == ',').next()?;
                (redis_url(first), origin)
            }
            "webdav" => {
                attributes.extend(copied(&account));
                attributes.push(("bearer-token", self.get("token")));
                self.find("endpoint")?
            }
            "gcs" => {
                attributes.extend(copied(&[
                    ("key-file", "cred_path"),
                    ("service-account", "service_account"),
                ]));
                bucket("gcs", "bucket")?
            }
            "azure" => {
                attributes.extend(copied(&[
                    ("connection-string", "connection_string"),
                    ("account", "storage_account"),
                    ("endpoint", "endpoint"),
                ]));
                bucket("azblob", "container")?
            }
            _ => return None,
        };
        let is_read_only = match self.get("rw_mode") {
            Some(mode) => !mode.eq_ignore_ascii_case("READ_WRITE"),
            None => self.name == "gcs",
        };
        attributes.push(("read-only", is_read_only.then(|| "true".to_owned())));
        let mut text = url.replace('|', "%7C").replace(' ', "%20");
        for (name, value) in attributes {
            text.extend(value.map(|value| format!("|{name}={}", encode(&value))));
        }
        Some((text, origin))
    }

    fn s3_endpoint(&self) -> Option<String> {
        let endpoint = self.get("endpoint")?;
        let (scheme, place) = endpoint.split_once("://").unwrap_or(("http", &endpoint));
        let scheme = match self.switch("use_ssl") {
            Some(true) => "https",
            Some(false) => "http",
            None => scheme,
        };
        Some(format!("{scheme}://{place}"))
    }

    fn s3_encryption(&self) -> Option<&'static str> {
        let is_on = |key| self.switch(key) == Some(true);
        let by_kms = is_on("server_side_encryption_aws_kms").then_some("kms");
        by_kms.or(is_on("server_side_encryption").then_some("s3"))
    }
}

fn redis_url(endpoint: &str) -> String {
    match endpoint.split_once("://") {
        Some(("tcp", place)) => format!("redis://{place}"),
        Some(("unix", place)) => format!("redis+unix://{place}"),
        Some(_) => endpoint.to_owned(),
        None => format!("redis://{endpoint}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(settings: &str) -> OsString {
        let given = settings.split(';').map(|setting| {
            let (name, value) = setting.split_once('=').unwrap();
            (name.to_owned(), value.into(), Origin::Default)
        });
        translate(&given.collect::<Vec<_>>()).map_or_else(OsString::new, |it| it.text)
    }

    #[test]
    fn each_backend_becomes_a_url() {
        for (settings, expected) in [
            ("SCCACHE_REGION=x", ""),
            (
                "SCCACHE_REDIS_ENDPOINT=tcp://h;SCCACHE_REDIS_PASSWORD=a|b;cache.redis.db=2",
                "redis://h|password=a%7Cb|db=2",
            ),
            (
                "SCCACHE_BUCKET=b;SCCACHE_ENDPOINT=h:1;SCCACHE_S3_USE_SSL=true;SCCACHE_REDIS=redis://h",
                "s3://b|endpoint=https://h:1",
            ),
            (
                "SCCACHE_MULTILEVEL_CHAIN=disk,webdav,gcs;SCCACHE_GCS_BUCKET=b;\
                 SCCACHE_WEBDAV_ENDPOINT=http://h/p;cache.webdav.endpoint=http://other",
                "http://h/p gcs://b|read-only=true",
            ),
        ] {
            assert_eq!(text(settings), expected);
        }
    }
}
