//! TOML files, with the place of each value.

use std::ops::Range;

use toml::de::{DeTable, DeValue};

use crate::remote::unless_secret;
use crate::text_file::TextFile;
use crate::{Error, Origin};

pub(crate) struct Item {
    pub key: String,
    pub value: Value,
    pub origin: Origin,
    place: Range<usize>,
}

pub(crate) enum Value {
    Text(String),
    /// A number, a switch or a list, as a variable would spell it.
    Other(String),
    Table(Vec<Item>),
}

impl Value {
    pub fn spell(&self) -> String {
        match self {
            Self::Text(text) | Self::Other(text) => text.clone(),
            Self::Table(_) => "<table>".to_owned(),
        }
    }
}

/// Whether an error may show the line that it is about.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lines {
    Public,
    Secret,
}

pub(crate) fn parse(file: &TextFile, lines: Lines) -> Result<Vec<Item>, Error> {
    let text = str::from_utf8(&file.bytes)
        .map_err(|error| file.error_at(error.valid_up_to(), "save the file as UTF-8"))?;
    let table = DeTable::parse(text).map_err(|error| {
        let at = error.span().map_or(0, |span| span.start);
        let problem = match text.lines().nth(file.line_at(at) - 1) {
            Some(line) if lines == Lines::Public => {
                format!("{}: {}", error.message(), unless_secret(line))
            }
            _ => error.message().to_owned(),
        };
        file.error_at(at, &problem)
    })?;
    Ok(items(file, table.get_ref()))
}

fn items(file: &TextFile, table: &DeTable) -> Vec<Item> {
    let item = |(key, value): (&toml::Spanned<_>, &toml::Spanned<_>)| Item {
        key: ToString::to_string(key.get_ref()),
        value: match value.get_ref() {
            DeValue::String(text) => Value::Text(text.to_string()),
            DeValue::Table(table) => Value::Table(items(file, table)),
            other => Value::Other(spell(other)),
        },
        origin: file.origin_at(key.span().start),
        place: value.span(),
    };
    table.iter().map(item).collect()
}

fn spell(value: &DeValue) -> String {
    match value {
        DeValue::String(text) => text.to_string(),
        DeValue::Integer(number) => i128::from_str_radix(number.as_str(), number.radix())
            .map_or_else(|_| number.to_string(), |number| number.to_string()),
        DeValue::Float(number) => {
            let parsed = number.as_str().parse::<f64>();
            parsed.map_or_else(|_| number.to_string(), |number| number.to_string())
        }
        DeValue::Boolean(switch) => switch.to_string(),
        DeValue::Array(list) => {
            let spelled: Vec<_> = list.iter().map(|item| spell(item.get_ref())).collect();
            spelled.join(":")
        }
        other => format!("<{}>", other.type_str()),
    }
}

/// The file with a top-level key set, and every other byte as it was. This splices text at the
/// parser's spans, because `toml_edit` would turn CRLF line breaks into LF.
pub(crate) fn with_value(file: &TextFile, key: &str, text: &str) -> Result<Vec<u8>, Error> {
    let value = text
        .parse()
        .map_or_else(|_| text.into(), toml::Value::Boolean);
    let items = parse(file, Lines::Public)?;
    let is_table = |item: &Item| matches!(item.value, Value::Table(_));
    let line = format!("{key} = {value}").into_bytes();
    let mut bytes = file.bytes.clone();
    match items.iter().find(|item| item.key == key) {
        Some(item) if is_table(item) => {
            return Err(file.error_at(item.place.start, &format!("`{key}` is not a table")));
        }
        Some(item) => drop(bytes.splice(item.place.clone(), value.to_string().bytes())),
        // A line at the end of the file would belong to the last table, so this one goes first.
        None if items.iter().any(is_table) => bytes = [&line, file.line_break(), &bytes].concat(),
        None => bytes = file.with_line(&line),
    }
    Ok(bytes)
}
