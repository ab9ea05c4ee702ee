//! Which symbols a function or variable may be compiled to.
//!
//! This does not mangle. It looks for the pieces that every such symbol has, so it may take another
//! declaration's symbol for this one's, but never overlooks one. Symbols of what a function holds,
//! such as lambdas and static variables, count as its own, and so do instantiations for those.

use bstr::ByteSlice;
use recut_syntax::scan::is_word_byte;
use recut_syntax::{Flags, Name, Names, Tokens, Way};

use crate::unit::{Entry, NONE, Unit};

#[rustfmt::skip]
const OPERATORS: &[(&str, &str)] = &[
    ("new", "nw na"), ("delete", "dl da"), ("co_await", "aw"), ("+", "pl ps"), ("-", "mi ng"),
    ("&", "an ad"), ("*", "ml de"), ("~", "co"), ("/", "dv"), ("%", "rm"), ("|", "or"), ("^", "eo"),
    ("=", "aS"), ("+=", "pL"), ("-=", "mI"), ("*=", "mL"), ("/=", "dV"), ("%=", "rM"), ("&=", "aN"),
    ("|=", "oR"), ("^=", "eO"), ("<<", "ls"), (">>", "rs"), ("<<=", "lS"), (">>=", "rS"),
    ("==", "eq"), ("!=", "ne"), ("<", "lt"), (">", "gt"), ("<=", "le"), (">=", "ge"), ("<=>", "ss"),
    ("!", "nt"), ("&&", "aa"), ("||", "oo"), ("++", "pp"), ("--", "mm"), (",", "cm"), ("->*", "pm"),
    ("->", "pt"), ("(", "cl"), ("[", "ix"),
];

#[derive(Clone, PartialEq, Eq, Hash)]
enum Scope {
    Global,
    Namespace(Vec<u8>),
    Class(Vec<u8>),
    Unknown,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct SymbolPattern {
    /// Its symbol in C. Empty for an operator, a constructor or a destructor.
    plain: Vec<u8>,
    /// What may stand for its own name in a mangled symbol.
    components: Vec<Vec<u8>>,
    scope: Scope,
}

/// A name as mangled symbols have it.
pub fn mangled(name: &[u8]) -> Vec<u8> {
    [name.len().to_string().as_bytes(), name].concat()
}

impl SymbolPattern {
    pub(crate) fn of(unit: &Unit, entry: &Entry, names: &Names) -> Self {
        let head = Tokens::new(entry.head(), unit.language).ok();
        let head: Vec<&[u8]> = head.iter().flat_map(Tokens::spellings).collect();
        let name = names.text(entry.decl.name);
        let is_special = entry.has(Flags::FUNCTION) && entry.decl.name == entry.decl.owner;
        let operators = head.windows(2).filter(|it| it[0] == b"operator" && entry.has(Flags::FUNCTION));
        let mut codes: Vec<_> = operators.map(|it| operator_codes(it[1])).collect();
        if is_special {
            let is_destructor = head.windows(2).any(|it| it == [b"~", name]);
            codes.push(if is_destructor { "D0 D1 D2 D4 D5" } else { "C1 C2 C3 C4 C5 CI" }.into());
        }
        let class = match entry.parent {
            NONE => unit.qualifying_class(entry),
            _ => entry.decl.owner.some().filter(|_| !entry.has(Flags::FRIENDS)),
        };
        let scope = match (class, unit.namespaces(entry.scope).next()) {
            // The standard library's names are abbreviated.
            _ if entry.has(Flags::SYSTEM) && unit.namespaces(entry.scope).last() == Some(Name::STD) && class.is_none() => Scope::Unknown,
            (Some(class), _) => Scope::Class(mangled(names.text(class))),
            _ if entry.parent != NONE || entry.has(Flags::QUALIFIED) => Scope::Unknown,
            (_, Some(Name::STD)) => Scope::Unknown,
            (_, Some(namespace)) => Scope::Namespace(mangled(names.text(namespace))),
            _ if unit.is_in_unnamed_namespace(entry) => Scope::Namespace(b"_GLOBAL__N_".into()),
            _ => Scope::Global,
        };
        let mut pattern = Self {
            plain: Vec::new(),
            components: codes.iter().flat_map(|it| it.split(' ')).map(Vec::from).collect(),
            scope,
        };
        let is_word = name.iter().all(|&it| is_word_byte(it)) && !matches!(name, b"" | b"operator");
        if is_word && !(is_special && class.is_some()) {
            pattern.plain = name.to_vec();
            pattern.components.push(mangled(name));
        }
        pattern
    }

    /// A declaration such as `int a, b;` has several.
    pub(crate) fn all_of(unit: &Unit, entry: &Entry, names: &Names) -> impl Iterator<Item = Self> {
        let first = Self::of(unit, entry, names);
        let provided = entry.provides().iter().filter(|it| it.1 == Way::NAME);
        let others = provided.filter(|it| it.0 != entry.decl.name && !it.0.is_operator() && entry.decl.body.is_none());
        let named = |&(name, _): &(Name, Way)| Self {
            plain: names.text(name).to_vec(),
            components: vec![mangled(names.text(name))],
            scope: Scope::Unknown,
        };
        let others: Vec<_> = others.map(named).collect();
        others.into_iter().chain([first])
    }

    /// A name that each of its symbols has, unless it is an operator outside a class.
    pub fn key(&self) -> Option<&[u8]> {
        match &self.scope {
            _ if !self.plain.is_empty() => Some(&self.plain),
            Scope::Class(class) => Some(class.trim_start_with(|it| it.is_ascii_digit())),
            _ => None,
        }
    }

    pub fn matches(&self, symbol: &[u8]) -> bool {
        let Some(rest) = symbol.strip_prefix(b"_Z") else {
            return !self.plain.is_empty() && symbol.split_str(".").next() == Some(&self.plain);
        };
        let has = |pieces: &[&[u8]]| symbol.contains_str(pieces.concat());
        let has_local_name = rest.contains(&b'Z');
        let present = self.components.iter().filter(|it| rest.contains_str(it));
        present.into_iter().any(|own| {
            // A guard variable, a temporary or the like, and then the mark of internal linkage.
            let starts = [&b"Z"[..], b"ZL", b"ZGV", b"ZGVL", b"ZGR", b"ZGRL", b"ZTH", b"ZTHL", b"ZTW", b"ZTWL"];
            let is_unscoped = || starts.iter().any(|start| has(&[start, own]));
            match &self.scope {
                Scope::Class(class) if has_local_name => has(&[class]),
                Scope::Class(class) => [own, &b"I"[..], b"B"].iter().any(|next| has(&[class, next])),
                Scope::Namespace(namespace) => has(&[namespace]) || is_unscoped(),
                Scope::Global => is_unscoped(),
                Scope::Unknown => true,
            }
        })
    }

    /// Whether the symbol is likely to be the function itself or something inside it, and not an
    /// instantiation for one of its lambdas.
    pub fn is_likely_own(&self, symbol: &[u8]) -> bool {
        let outer = symbol.get(3..).and_then(|rest| rest.find_byte(b'Z'));
        self.matches(&symbol[..outer.map_or(symbol.len(), |at| at + 3)])
    }
}

/// `token` follows the keyword `operator`.
fn operator_codes(token: &[u8]) -> String {
    let known = OPERATORS.iter().find(|it| it.0.as_bytes() == token);
    let is_spelled_out = || ["and", "or", "not", "xor", "bit", "compl", "<:"].iter().any(|it| token.starts_with_str(it));
    match known {
        Some((_, codes)) => (*codes).into(),
        None if token.starts_with(b"\"") => "li".into(),
        None if is_spelled_out() => OPERATORS.iter().fold("cv".into(), |all, it| all + " " + it.1),
        None => "cv".into(),
    }
}
