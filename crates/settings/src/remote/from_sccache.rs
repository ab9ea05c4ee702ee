//! sccache's remote storage, as a text for `remote_storage`.

use std::ffi::OsString;

use super::{KEY, encode};
use crate::origin::Imported;
use crate::{Origin, values};

/// Without a chain, sccache takes the first of these that is set up.
const BACKENDS: [&str; 5] = ["s3", "redis", "gcs", "azure", "webdav"];

const CREDENTIAL_KEYS: [&str; 5] = [
    "username",
    "password",
    "token",
    "cred_path",
    "service_account",
];

type Given = (String, OsString, Origin);

/// `given` has the variables first, then the keys of the file.
pub(crate) fn translate(given: &[Given]) -> Option<Imported> {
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
    Some(Imported {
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
    ///
    /// The file's addresses and credentials belong together. Once variables name another server,
    /// none of them counts: its token would go to that server, or theirs to its own.
    fn find(&self, key: &str) -> Option<(String, Origin)> {
        let is_other_server = |key: &&str| {
            let named = self.in_variable(key);
            named.is_some_and(|named| self.in_file(key).is_none_or(|own| own.1 != named.1))
        };
        let addresses = self.address_keys();
        let is_of_server = addresses.contains(&key) || CREDENTIAL_KEYS.contains(&key);
        let is_left_out = is_of_server && addresses.iter().any(is_other_server)
            // An endpoint for the file's bucket still needs that bucket.
            && key != "bucket";
        let in_file = self.in_file(key).filter(|_| !is_left_out);
        let (_, value, origin) = self.in_variable(key).or(in_file)?;
        (!value.is_empty()).then(|| (value.to_string_lossy().into(), origin.clone()))
    }

    /// Those that decide which server is asked.
    fn address_keys(&self) -> &'static [&'static str] {
        match self.name {
            "s3" => &["bucket", "endpoint"],
            "redis" => &["url", "endpoint", "cluster_endpoints"],
            "gcs" => &["bucket"],
            "azure" => &["connection_string", "storage_account", "endpoint"],
            _ => &["endpoint"],
        }
    }

    fn in_variable(&self, key: &str) -> Option<&Given> {
        let variable = match (self.name, key) {
            ("s3", "bucket" | "endpoint" | "region") => format!("SCCACHE_{key}"),
            ("redis", "url") => "SCCACHE_REDIS".to_owned(),
            ("gcs", "cred_path") => "SCCACHE_GCS_KEY_PATH".to_owned(),
            ("azure", "container") => "SCCACHE_AZURE_BLOB_CONTAINER".to_owned(),
            (name, key) => format!("SCCACHE_{name}_{key}"),
        };
        let variable = variable.to_ascii_uppercase();
        self.given.iter().find(|it| it.0 == variable)
    }

    fn in_file(&self, key: &str) -> Option<&Given> {
        let name = format!("cache.{}.{key}", self.name);
        self.given.iter().find(|it| it.0 == name)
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
                ]));
                let keys = ["url", "endpoint", "cluster_endpoints"];
                let (urls, origin) = keys.into_iter().find_map(|key| self.find(key))?;
                let is_cluster = self.get("cluster_endpoints").as_ref() == Some(&urls);
                attributes.push(("cluster", is_cluster.then(|| urls.clone())));
                let first = urls.split(|it| is_cluster && it == ',').next()?;
                (redis_url(first), origin)
            }
            "webdav" => {
                attributes.extend(copied(&account));
                attributes.push(("bearer-token", self.get("token")));
                let (url, origin) = self.find("endpoint")?;
                (with_plain_path(&url), origin)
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

/// A WebDAV path may hold an e-mail address, whose domain is not the host.
fn with_plain_path(url: &str) -> String {
    let path = url.match_indices('/').nth(2).map_or(url.len(), |it| it.0);
    let (server, path) = url.split_at(path);
    format!("{server}{}", path.replace('@', "%40"))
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
    fn a_credential_goes_only_to_the_server_that_it_was_set_for() {
        let webdav = "cache.webdav.endpoint=http://a;cache.webdav.token=t;cache.webdav.password=p";
        let redis = "cache.redis.url=redis://:p@a;cache.redis.password=p";
        let azure = "cache.azure.container=c;cache.azure.connection_string=k";
        for (variables, file, expected) in [
            ("SCCACHE_WEBDAV_ENDPOINT=http://b", webdav, "http://b"),
            (
                "SCCACHE_WEBDAV_ENDPOINT=http://a",
                webdav,
                "http://a|password=p|bearer-token=t",
            ),
            (
                "SCCACHE_WEBDAV_TOKEN=u",
                webdav,
                "http://a|password=p|bearer-token=u",
            ),
            (
                "SCCACHE_WEBDAV_ENDPOINT=http://b/me@c",
                webdav,
                "http://b/me%40c",
            ),
            (
                "SCCACHE_REDIS_ENDPOINT=b;SCCACHE_REDIS_PASSWORD=q",
                redis,
                "redis://b|password=q",
            ),
            (
                "SCCACHE_REDIS_CLUSTER_ENDPOINTS=b,c",
                redis,
                "redis://b|cluster=b,c",
            ),
            (
                "SCCACHE_REDIS=redis://:q@b",
                "cache.redis.cluster_endpoints=a",
                "redis://:q@b",
            ),
            (
                "SCCACHE_AZURE_ENDPOINT=http://b",
                azure,
                "azblob://c|endpoint=http://b",
            ),
            (
                "SCCACHE_AZURE_CONNECTION_STRING=l",
                "cache.azure.container=c;cache.azure.endpoint=http://a",
                "azblob://c|connection-string=l",
            ),
            (
                "SCCACHE_BUCKET=b",
                "cache.s3.bucket=a;cache.s3.endpoint=a",
                "s3://b",
            ),
            (
                "SCCACHE_ENDPOINT=b",
                "cache.s3.bucket=a;cache.s3.endpoint=a",
                "s3://a|endpoint=http://b",
            ),
            (
                "SCCACHE_GCS_BUCKET=b",
                "cache.gcs.bucket=a;cache.gcs.cred_path=k",
                "gcs://b|read-only=true",
            ),
        ] {
            assert_eq!(
                text(&format!("{variables};{file}")),
                expected,
                "{variables}"
            );
        }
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
