//! Which symbols a function or variable may be compiled to.
//!
//! This does not mangle. It looks for the pieces that every such symbol has, so it may take another
//! declaration's symbol for this one's, but never overlooks one. Symbols of what a function holds,
//! such as lambdas and static variables, count as its own, and so do instantiations for those.

use bstr::ByteSlice;
use memchr::memmem::Finder;
use recut_syntax::mangling::source_name;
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

/// What may come before a name without a scope: the start of a symbol or of a local name, a guard
/// variable, a temporary or the helpers of a thread-local.
const UNSCOPED: [&str; 5] = ["Z", "ZGV", "ZGR", "ZTH", "ZTW"];

#[derive(Clone)]
pub struct SymbolPattern {
    /// Its symbol in C. Empty for an operator, a constructor or a destructor.
    plain: Vec<u8>,
    class: Vec<u8>,
    /// What stands for its name if it is an operator, a constructor or a destructor.
    codes: Vec<Vec<u8>>,
    /// A quick test: all its mangled symbols have this.
    shared: Finder<'static>,
    /// A symbol may be its own if it has both pieces of any of these.
    own: Vec<[Finder<'static>; 2]>,
    /// The same for a symbol with a local name inside, where scopes may be abbreviated.
    local: Vec<[Finder<'static>; 2]>,
}

/// A name as mangled symbols have it.
pub fn mangled(name: &[u8]) -> Vec<u8> {
    [name.len().to_string().as_bytes(), name].concat()
}

fn finders(pieces: [&[u8]; 2]) -> [Finder<'static>; 2] {
    pieces.map(|piece| Finder::new(piece).into_owned())
}

impl SymbolPattern {
    pub(crate) fn of(unit: &Unit, entry: &Entry, names: &Names) -> Self {
        Self::for_name(unit, entry, entry.decl.name, names)
    }

    /// A declaration such as `int a, b;` has several.
    pub(crate) fn all_of(unit: &Unit, entry: &Entry, names: &Names) -> impl Iterator<Item = Self> {
        let provided = entry
            .provides()
            .iter()
            .filter(|it| it.1 == Way::NAME)
            .map(|it| it.0);
        let others = provided
            .filter(|&it| it != entry.decl.name && !it.is_operator() && entry.decl.body.is_none());
        (others.chain([entry.decl.name])).map(move |name| Self::for_name(unit, entry, name, names))
    }

    fn for_name(unit: &Unit, entry: &Entry, name: Name, names: &Names) -> Self {
        let class = match entry.parent {
            NONE => unit.qualifying_class(entry),
            _ => entry
                .decl
                .owner
                .some()
                .filter(|_| !entry.has(Flags::FRIENDS)),
        };
        let is_special = entry.has(Flags::FUNCTION) && name == entry.decl.owner;
        let is_word = !name.is_operator() && name != Name::NONE && !(is_special && class.is_some());
        let mut pattern = Self {
            plain: names.text(if is_word { name } else { Name::NONE }).to_vec(),
            class: names.text(class.unwrap_or_default()).to_vec(),
            codes: codes(unit, entry, is_special),
            shared: Finder::new(names.text(if is_word { name } else { Name::NONE })).into_owned(),
            own: Vec::new(),
            local: Vec::new(),
        };
        let mut components = pattern.codes.clone();
        components.extend(is_word.then(|| mangled(&pattern.plain)));
        let is_specialisation = || {
            let rest = entry
                .head()
                .trim_ascii_start()
                .strip_prefix(b"template")
                .unwrap_or_default();
            rest.iter()
                .filter(|it| !it.is_ascii_whitespace())
                .take(2)
                .eq(b"<>")
        };
        // Its friends belong to the namespace that it names.
        let is_in_qualified_class = || {
            let outer = |it: &Entry| unit.entries.get(it.parent as usize);
            std::iter::successors(outer(entry), |it| outer(it)).any(|it| it.has(Flags::QUALIFIED))
        };
        for own in components {
            // A friend with a constraint is mangled like a member.
            if entry.has(Flags::FRIENDS) {
                pattern.own.push(finders([&[b"F", &own[..]].concat(), b""]));
            }
            match class {
                Some(_) => pattern.add_member(own),
                None if entry.has(Flags::QUALIFIED)
                    || entry.parent != NONE && entry.head().contains_str("::")
                    || is_in_qualified_class()
                    || is_specialisation() =>
                {
                    pattern.own.push(finders([&own, b""]));
                }
                None => pattern.add_in_namespace(
                    own,
                    unit.namespaces(entry.scope).next().map(|it| names.text(it)),
                ),
            }
        }
        pattern
    }

    /// Template arguments or an ABI tag may stand between the class and its member.
    fn add_member(&mut self, own: Vec<u8>) {
        let class = mangled(&self.class);
        // `std::allocator` and a few others have abbreviations.
        let is_abbreviated = self.class == b"allocator" || self.class.starts_with(b"basic_");
        self.own
            .extend(is_abbreviated.then(|| finders([&own, b""])));
        self.own.push(finders([&[&class[..], &own].concat(), b""]));
        self.own.push(finders([
            &[&class, &b"I"[..]].concat(),
            &[b"E", &own[..]].concat(),
        ]));
        self.own
            .push(finders([&[&class, &b"B"[..]].concat(), &own]));
        // An operator's code is too short to look for by itself.
        let ends: &[&str] = if own.len() > 2 || matches!(&own[..], b"cv" | b"CI") {
            &[""]
        } else {
            &["E", "I", "B"]
        };
        self.local.extend(
            ends.iter()
                .map(|end| finders([&class, &[&own, end.as_bytes()].concat()])),
        );
    }

    /// A C function's local names have no scope, wherever it is declared. `L` marks internal linkage.
    fn add_in_namespace(&mut self, own: Vec<u8>, namespace: Option<&[u8]>) {
        let abbreviation = (namespace == Some(b"std")).then_some(&b"St"[..]);
        let namespace = namespace.map(mangled);
        let unnamed = &b"_GLOBAL__N_1"[..];
        for own in [[b"L", &own[..]].concat(), own] {
            let scopes = UNSCOPED
                .iter()
                .map(|it| it.as_bytes())
                .chain(namespace.as_deref())
                .chain(abbreviation)
                .chain([unnamed]);
            self.own
                .extend(scopes.map(|scope| finders([&[scope, &own].concat(), b""])));
            self.local.push(finders([&[b"_", &own[..]].concat(), b""]));
        }
    }

    /// A name that each of its symbols has, unless it is an operator outside a class.
    pub fn key(&self) -> Option<&[u8]> {
        [&self.plain[..], &self.class]
            .into_iter()
            .find(|it| !it.is_empty())
    }

    pub fn matches(&self, symbol: &[u8]) -> bool {
        let Some(rest) = symbol.strip_prefix(b"_Z") else {
            return !self.plain.is_empty() && symbol.split_str(".").next() == Some(&self.plain);
        };
        let has_both = |pieces: &[Finder; 2]| pieces.iter().all(|it| it.find(symbol).is_some());
        self.shared.find(rest).is_some()
            && (self.own.iter().any(has_both)
                || rest.contains(&b'Z') && self.local.iter().any(has_both))
    }

    /// `start` is a symbol up to the end of its [operator](operator_part).
    pub(crate) fn has_operator(&self, start: &[u8]) -> bool {
        self.codes.iter().any(|code| start.ends_with(code))
    }

    /// Whether the symbol is likely to be the function itself or something inside it, and not an
    /// instantiation for one of its lambdas.
    pub fn is_likely_own(&self, symbol: &[u8]) -> bool {
        self.matches(outer_name(symbol))
    }
}

/// The symbol up to the first local name among its template arguments or parameters.
pub fn outer_name(symbol: &[u8]) -> &[u8] {
    let mut at = if symbol.starts_with(b"_ZZ") { 3 } else { 2 };
    while let Some(&byte) = symbol
        .get(at)
        .filter(|&&it| it != b'Z' || !symbol.starts_with(b"_Z"))
    {
        let is_name = byte.is_ascii_digit() && !b"STCD".contains(&symbol[at - 1]);
        let rest = source_name(&symbol[at..]).filter(|_| is_name);
        at = rest.map_or(at + 1, |(_, rest)| symbol.len() - rest.len());
    }
    &symbol[..at.min(symbol.len())]
}

/// If the symbol's own name may be an operator, the symbol up to the end of that.
pub fn operator_part(symbol: &[u8]) -> Option<&[u8]> {
    let mut rest = symbol.strip_prefix(b"_Z")?;
    loop {
        rest = match rest {
            [b'S', b't', tail @ ..] | [b'Z' | b'N' | b'K' | b'L', tail @ ..] => tail,
            [first, _, tail @ ..] if first.is_ascii_lowercase() => {
                return Some(&symbol[..symbol.len() - tail.len()]);
            }
            _ => source_name(rest)?.1,
        };
    }
}

/// What stands for the name of an operator, a constructor or a destructor.
fn codes(unit: &Unit, entry: &Entry, is_special: bool) -> Vec<Vec<u8>> {
    let mut codes = Vec::new();
    if is_special {
        let name = entry.head().split_str("(").next().unwrap_or_default();
        let may_be_destructor = entry.head().contains(&b'~');
        codes.extend(may_be_destructor.then(|| "D0 D1 D2 D4 D5".to_owned()));
        codes.extend((!name.contains(&b'~')).then(|| "C1 C2 C3 C4 C5 CI".to_owned()));
    } else if entry.has(Flags::FUNCTION) && entry.head().contains_str("operator") {
        let head = Tokens::new(entry.head(), unit.language);
        let head: Vec<&[u8]> = head.iter().flat_map(Tokens::spellings).collect();
        let operators = head.windows(2).filter(|it| it[0] == b"operator");
        codes.extend(operators.map(|it| operator_codes(it[1])));
    }
    codes
        .iter()
        .flat_map(|it| it.split(' '))
        .map(Vec::from)
        .collect()
}

/// `token` follows the keyword `operator`.
fn operator_codes(token: &[u8]) -> String {
    let known = OPERATORS.iter().find(|it| it.0.as_bytes() == token);
    let is_spelled_out = || {
        ["and", "or", "not", "xor", "bit", "compl", "<:"]
            .iter()
            .any(|it| token.starts_with_str(it))
    };
    match known {
        Some((_, codes)) => (*codes).into(),
        None if token.starts_with(b"\"") => "li".into(),
        None if is_spelled_out() => OPERATORS
            .iter()
            .fold("cv".into(), |all, it| all + " " + it.1),
        None => "cv".into(),
    }
}
