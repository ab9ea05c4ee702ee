//! The attributes that may follow a URL, and the forms of their values.

use std::time::Duration;

use crate::values;

const LONGEST_TIMEOUT: Duration = Duration::from_secs(3600);

pub(super) struct Attribute {
    pub name: &'static str,
    form: Form,
}

#[derive(PartialEq)]
enum Form {
    Switch,
    Number,
    Octal,
    Timeout,
    Shards,
    /// The words, and how to list them.
    OneOf(&'static [&'static str], &'static str),
    Text,
    Secret,
    /// It tunes something in ccache that recut does not have.
    Ignored,
}

use Form::*;

const fn attribute(name: &'static str, form: Form) -> Attribute {
    Attribute { name, form }
}

#[rustfmt::skip]
static ATTRIBUTES: &[Attribute] = &[
    attribute("read-only", Switch),
    attribute("slices", Switch),
    attribute("shards", Shards),
    attribute("prefix", Text),
    attribute("data-timeout", Timeout),
    attribute("operation-timeout", Timeout),
    attribute("request-timeout", Timeout),
    attribute("layout", OneOf(&["subdirs", "flat", "bazel"], "subdirs, flat or bazel")),
    attribute("umask", Octal),
    attribute("update-mtime", Switch),
    attribute("user", Secret),
    attribute("password", Secret),
    attribute("bearer-token", Secret),
    attribute("header", Secret),
    attribute("db", Number),
    attribute("ttl", Number),
    attribute("cluster", Text),
    attribute("endpoint", Text),
    attribute("region", Text),
    attribute("anonymous", Switch),
    attribute("virtual-host", Switch),
    attribute("encryption", OneOf(&["s3", "kms"], "s3 or kms")),
    attribute("kms-key", Text),
    attribute("key-file", Text),
    attribute("service-account", Text),
    attribute("account", Text),
    attribute("connection-string", Secret),
    attribute("connect-timeout", Ignored),
    attribute("idle-timeout", Ignored),
    attribute("keep-alive", Ignored),
    attribute("helper", Ignored),
    attribute("share-hits", Ignored),
];

impl Attribute {
    pub fn named(name: &str) -> Option<&'static Self> {
        ATTRIBUTES.iter().find(|attribute| attribute.name == name)
    }

    pub fn is_secret(&self) -> bool {
        self.form == Secret
    }

    /// The value to keep, which is empty for none. Fails with what is expected.
    pub fn check(&self, value: String) -> Result<String, &'static str> {
        let (is_valid, expected) = match self.form {
            Ignored => return Ok(String::new()),
            Switch => return Ok(values::switch(value.as_ref())?.to_string()),
            Text | Secret => return Ok(value),
            Number => (value.parse::<u32>().is_ok(), "a whole number"),
            Octal => return values::umask(&value).map(|_| value),
            Timeout => (
                timeout(&value).is_some(),
                "milliseconds, or a time such as 5s, up to an hour",
            ),
            Shards => (shards(&value).is_some(), "a list such as a,b(2)"),
            OneOf(words, listed) => (words.contains(&value.as_str()), listed),
        };
        is_valid.then_some(value).ok_or(expected)
    }
}

pub(super) fn timeout(text: &str) -> Option<Duration> {
    let time = match text.parse() {
        Ok(milliseconds) => Duration::from_millis(milliseconds),
        Err(_) => values::duration(text.as_ref()).ok()?,
    };
    (!time.is_zero() && time <= LONGEST_TIMEOUT).then_some(time)
}

pub(super) fn shards<'a>(text: &'a str) -> Option<Vec<(&'a str, f64)>> {
    let shard = |shard: &'a str| {
        let (name, weight) = match shard.split_once('(') {
            Some((name, weight)) => (name, weight.strip_suffix(')')?.parse().ok()?),
            None => (shard, 1.0_f64),
        };
        (!name.is_empty() && weight.is_finite() && weight >= 0.0).then_some((name, weight))
    };
    text.split(',').map(shard).collect()
}
