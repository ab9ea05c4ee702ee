//! Reading the setting's text. It may hold credentials anywhere, so no message quotes it.

use std::ffi::OsStr;

use percent_encoding::percent_decode_str;

use super::attributes::Attribute;
use super::{Remote, Remotes, Service};
use crate::Caller;

#[derive(Debug, PartialEq, thiserror::Error)]
enum Problem {
    #[error(
        "expected a URL with the scheme file, http, https, redis, rediss, redis+unix, s3, gcs or azblob"
    )]
    Scheme,
    #[error("expected //HOST or //HOST:PORT; in a password, write | as %7C and a space as %20")]
    Host,
    #[error("the host is unclear; write / in a password as %2F, and @ in a path as %40")]
    UnclearHost,
    #[error("expected an absolute path on this host")]
    Path,
    #[error("expected no ?query; attributes follow a |")]
    Query,
    #[error("expected text in UTF-8")]
    Encoding,
    #[error("`shards` needs a * in the URL")]
    Shards,
    #[error("an attribute is unknown; in a password, write | as %7C and a space as %20")]
    UnknownAttribute,
    #[error("expected {1} for `{0}`")]
    Value(&'static str, &'static str),
}

/// What could be read of a text.
#[derive(Default)]
pub(crate) struct Parsed {
    pub remotes: Vec<Remote>,
    /// One for each entry that is left out.
    pub problems: Vec<String>,
}

impl Parsed {
    pub fn new(text: &OsStr) -> Self {
        let text = text.to_string_lossy();
        // An entry is a URL and the words up to the next one.
        let mut entries: Vec<Vec<&str>> = Vec::new();
        for word in text.split_whitespace() {
            let parts = word.split('|').filter(|part| !part.is_empty());
            let is_url = word
                .split(['=', '|'])
                .next()
                .is_some_and(|it| it.contains(':'));
            match entries.last_mut() {
                Some(entry) if !is_url => entry.extend(parts),
                _ => entries.push(parts.collect()),
            }
        }
        let mut parsed = Self::default();
        for (number, entry) in (1..).zip(entries) {
            match parse_entry(&entry) {
                Ok(remote) => parsed.remotes.push(remote),
                Err(problem) => parsed.problems.push(format!("entry {number}: {problem}")),
            }
        }
        parsed
    }

    pub fn shown(&self) -> String {
        let shown: Vec<_> = self.remotes.iter().map(Remote::to_string).collect();
        shown.join(" ")
    }

    /// Whether `written` may hold one of these credentials itself, and not as a `$VARIABLE`.
    pub fn has_credentials_in(&self, written: &OsStr) -> bool {
        let written = written.to_string_lossy();
        let written = percent_decode_str(&written).decode_utf8_lossy();
        let mut secrets = self.remotes.iter().flat_map(Remote::secrets);
        !self.problems.is_empty() || secrets.any(|secret| written.contains(secret))
    }

    pub fn for_caller(mut self, caller: &Caller) -> Remotes {
        for remote in &mut self.remotes {
            remote.take_variables(caller);
        }
        Remotes {
            list: self.remotes,
            is_sccache: caller.tool == crate::Tool::Sccache,
        }
    }
}

fn parse_entry(words: &[&str]) -> Result<Remote, Problem> {
    let (url, attributes) = words.split_first().ok_or(Problem::Scheme)?;
    let mut remote = Remote::parse_url(url)?;
    for attribute in attributes {
        // In ccache, `@` marks an attribute that is passed on to a storage helper.
        let attribute = attribute.strip_prefix('@').unwrap_or(attribute);
        let (name, value) = attribute.split_once('=').unwrap_or((attribute, "true"));
        remote.set(name, value)?;
    }
    remote.check().map(|()| remote)
}

impl Remote {
    fn parse_url(url: &str) -> Result<Self, Problem> {
        let (scheme, rest) = url.split_once(':').ok_or(Problem::Scheme)?;
        let service = match scheme {
            "file" => Service::Folder,
            "http" | "https" => Service::Http,
            "redis" | "rediss" | "redis+unix" => Service::Redis,
            "s3" => Service::S3,
            "gcs" => Service::Gcs,
            "azblob" => Service::Azure,
            _ => return Err(Problem::Scheme),
        };
        let is_local = matches!(scheme, "file" | "redis+unix");
        let (account, place) = match rest.strip_prefix("//") {
            Some(rest) if rest.starts_with('/') || service == Service::Folder => (None, rest),
            // An `@` may end the credentials or be part of the path, and a wrong guess would send
            // the credentials to the wrong host. Redis URLs have no such paths.
            Some(rest) if service != Service::Redis && may_have_at_sign_in_path(rest) => {
                return Err(Problem::UnclearHost);
            }
            // A password may hold a slash.
            Some(rest) => rest
                .rsplit_once('@')
                .map_or((None, rest), |it| (Some(it.0), it.1)),
            None if is_local => (None, rest),
            None => return Err(Problem::Host),
        };
        let (place, query) = place.split_once('?').unwrap_or((place, ""));
        let (host, path) = place.split_at(place.find('/').unwrap_or(place.len()));
        let mut remote = Self {
            service,
            scheme: scheme.to_owned(),
            host: if is_local { "" } else { host }.to_owned(),
            path: decode(path.trim_end_matches('/'))?,
            attributes: Vec::new(),
            variables: Vec::new(),
        };
        match is_local {
            true if remote.path.is_empty() || !["", "localhost"].contains(&host) => {
                return Err(Problem::Path);
            }
            false if !is_host(host) => return Err(Problem::Host),
            _ => {}
        }
        match account.map(|account| (account, account.split_once(':'))) {
            None => {}
            Some((_, Some((user, password)))) => {
                remote.set("user", user)?;
                remote.set("password", password)?;
            }
            Some((password, None)) if service == Service::Redis => {
                remote.set("password", password)?
            }
            Some((user, None)) => remote.set("user", user)?,
        }
        if service == Service::Redis && !is_local && !remote.path.is_empty() {
            let path = std::mem::take(&mut remote.path);
            remote.set("db", &path[1..])?;
        }
        match query.strip_prefix("db=") {
            Some(number) if service == Service::Redis => remote.set("db", number)?,
            _ if query.is_empty() => {}
            _ => return Err(Problem::Query),
        }
        Ok(remote)
    }

    fn set(&mut self, name: &str, value: &str) -> Result<(), Problem> {
        let attribute = Attribute::named(name).ok_or(Problem::UnknownAttribute)?;
        let value = attribute.check(decode(value)?);
        let value = value.map_err(|expected| Problem::Value(attribute.name, expected))?;
        if !value.is_empty() {
            self.attributes.push((name.to_owned(), value));
        }
        Ok(())
    }

    fn check(&self) -> Result<(), Problem> {
        let has_star = self.host.contains('*') || self.path.contains('*');
        match self.value("shards").is_some() && !has_star {
            true => Err(Problem::Shards),
            false => Ok(()),
        }
    }
}

/// Of all that follows `//` in a URL.
fn may_have_at_sign_in_path(rest: &str) -> bool {
    rest.split_once('/').is_some_and(|(authority, path)| {
        path.contains('@') && authority.rsplit('@').next().is_some_and(is_host)
    })
}

fn is_host(text: &str) -> bool {
    let split = text.rsplit_once(':').filter(|_| !text.ends_with(']'));
    let (name, port) = split.unwrap_or((text, "0"));
    let (name, marks) = match name.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
        Some(address) => (address, ":."),
        None => (name, ".-_*"),
    };
    let is_plain = |it: char| it.is_ascii_alphanumeric() || marks.contains(it);
    !name.is_empty() && name.chars().all(is_plain) && port.replace('*', "").parse::<u16>().is_ok()
}

fn decode(text: &str) -> Result<String, Problem> {
    let decoded = percent_decode_str(text).decode_utf8();
    decoded.map(Into::into).or(Err(Problem::Encoding))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn parse(text: &str) -> Parsed {
        Parsed::new(text.as_ref())
    }

    #[test]
    fn both_of_ccaches_syntaxes_are_read() {
        for (text, shown) in [
            ("file:/a/b%20c/|umask=002", "file:///a/b%20c|umask=002"),
            (
                "file:///a@b file:/c read-only",
                "file:///a@b file:///c|read-only",
            ),
            (
                "http://h:81/p|read-only=false",
                "http://h:81/p|read-only=false",
            ),
            ("http://[::1] @layout=bazel", "http://[::1]|layout=bazel"),
            ("redis://h/3|keep-alive=true", "redis://h|db=3"),
            ("redis+unix:/run/r?db=2", "redis+unix:///run/r|db=2"),
            (
                "s3://b/p endpoint=http://h:1",
                "s3://b/p|endpoint=http://h:1",
            ),
        ] {
            let parsed = parse(text);
            assert_eq!((parsed.shown(), parsed.problems), (shown.into(), vec![]));
        }
        let remote = &parse("redis://c-*:1|shards=a(3),b|operation-timeout=250").remotes[0];
        let shards: Vec<_> = remote
            .shards()
            .into_iter()
            .map(|it| (it.1, it.2.host))
            .collect();
        assert_eq!(shards, [(3.0, "c-a:1".into()), (1.0, "c-b:1".into())]);
        assert_eq!(remote.timeout(), Duration::from_millis(250));
    }

    #[test]
    fn a_lone_name_before_a_redis_host_is_its_password() {
        let remotes = parse("redis://p%40/w@h http://me:p@w@h").remotes;
        assert_eq!(remotes[0].value("password"), Some("p@/w"));
        assert_eq!(remotes[1].value("user"), Some("me"));
        assert_eq!(remotes[1].value("password"), Some("p@w"));
    }

    #[test]
    fn no_part_of_a_path_is_taken_for_the_host() {
        for text in [
            "https://me:word@h/dav/me@other",
            "http://h/a@other|bearer-token=word",
        ] {
            let parsed = parse(text);
            assert!(parsed.remotes.is_empty() && parsed.problems[0].contains("%40"));
        }
        assert_eq!(parse("http://h/a%40b").remotes[0].url(), "http://h/a@b");
        assert_eq!(
            parse("http://me:a/b@h").remotes[0].value("password"),
            Some("a/b")
        );
    }

    #[test]
    fn no_mistake_shows_a_credential() {
        for text in [
            "redis://hunter2@h",
            "http://hunter2:hunter2@h|bearer-token=hunter2|header=X=hunter2",
            "redis://me:hunter2",
            "redis://hunter2|x@h",
            "redis://hunter2 x@h",
            "redis://me:hunter2/x|y@h",
            "http://h?token=hunter2",
            "http://h|bearer-token=a hunter2",
            "http://h|bearer_token=hunter2",
            "s3://b|endpoint=http://me:hunter2@h",
            "ftp://hunter2@h",
            "hunter2",
        ] {
            let parsed = parse(text);
            let said = format!(
                "{} {:?} {:?}",
                parsed.shown(),
                parsed.remotes,
                parsed.problems
            );
            assert!(!said.contains("hunter2"), "{said}");
            assert!(parsed.has_credentials_in(text.as_ref()), "{text}");
        }
        assert!(!parse("redis://hunter2@h").has_credentials_in("redis://$WORD@h".as_ref()));
    }
}
