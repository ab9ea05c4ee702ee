//! The declarations after the preamble, each either shared by the parts or owned by one.

use bstr::{BString, ByteSlice};
use recut_budget::spend;
use recut_syntax::{Form, Function, Item, Language};
use rustc_hash::FxHashMap;

use crate::chunks::{self, Chunk};
use crate::headers::{self, Headers};
use crate::macros::{AllMacros, Macros};
use crate::sharing::Context;
use crate::{Options, Refusal, Source, bounded, digest, refuse};

/// Dealing them out to parts takes quadratic time.
const MOST_DECLARATIONS: usize = 20_000;

pub struct Unit<'a> {
    pub(crate) source: &'a Source<'a>,
    /// How many directives are precompiled.
    pub(crate) preamble: usize,
    pub(crate) headers: &'a Headers,
    pub(crate) options: Options,
    pub(crate) entries: Vec<Entry>,
    pub(crate) chunks: Vec<Chunk>,
    pub(crate) providers: FxHashMap<BString, Vec<usize>>,
    /// The value of `__COUNTER__` at the end.
    pub(crate) counter: u64,
    pub(crate) reads_positions: bool,
    pub(crate) macros: Macros,
}

pub(crate) struct Entry {
    pub item: Item,
    /// Does not change when its body or value is edited.
    pub id: u128,
    pub chunk: usize,
    pub sharing: Sharing,
    /// Code that does not name it may depend on it.
    pub is_everywhere: bool,
    /// It may run code before `main`, in its turn.
    pub is_ordered: bool,
    /// It belongs to a class in an unnamed namespace, and only a part with that class can use it.
    pub is_local_member: bool,
}

pub(crate) enum Sharing {
    /// Any part may have it whole.
    Copied,
    /// One part defines it, and the others declare it so.
    Declared(Stub),
    /// Its users have to be in the part that defines it.
    Private,
}

#[derive(Default)]
pub(crate) struct Stub {
    pub text: BString,
    /// Defines a handle on it, if it is local to the object.
    pub handle: Option<BString>,
    /// The text defines a variable, for the merge to replace.
    pub is_placeholder: bool,
}

impl Entry {
    pub fn is_owned(&self) -> bool {
        !matches!(self.sharing, Sharing::Copied)
    }

    pub fn function(&self) -> Option<&Function> {
        match &self.item.form {
            Form::Function(function) => Some(function),
            _ => None,
        }
    }

    pub fn handle(&self) -> Option<&BString> {
        match &self.sharing {
            Sharing::Declared(stub) => stub.handle.as_ref(),
            _ => None,
        }
    }
}

impl<'a> Unit<'a> {
    /// `printed` is the preprocessor's output for the source and [`crate::COUNTER_PROBE`], with or
    /// without the text of the preamble.
    pub fn new(
        source: &'a Source<'a>,
        preamble: usize,
        headers: &'a Headers,
        printed: &[u8],
        options: Options,
    ) -> Result<Self, Refusal> {
        let bytes = printed.len() + source.text.len();
        bounded(bytes, || {
            Self::cut(source, preamble, headers, printed, options)
        })
    }

    fn cut(
        source: &'a Source<'a>,
        preamble: usize,
        headers: &'a Headers,
        printed: &[u8],
        options: Options,
    ) -> Result<Self, Refusal> {
        let (printed, counter) = headers::split_counter(printed)?;
        headers.paths.check(printed, options)?;
        let after_line = source.first_line_after(preamble) - 1;
        let (items, included_macros) = recut_syntax::items(printed, options.language, after_line)
            .or_else(|error| refuse(error.to_string()))?;
        let mut macros = source.macros_after(preamble);
        if items.len() > MOST_DECLARATIONS {
            return refuse(format!("it has more than {MOST_DECLARATIONS} declarations"));
        }
        let is_misplaced = |it: &Item| {
            it.first_line == 0 || it.first_line > it.last_line || it.last_line > source.line_count()
        };
        if items.iter().any(is_misplaced)
            || source
                .directives
                .iter()
                .any(|it| matches!(it.name, [b'0'..=b'9', ..] | b"line"))
        {
            return refuse("it renumbers its lines");
        }
        if headers.orders_functions {
            return refuse("its headers declare a function that runs outside `main`");
        }
        let included = included_macros
            .iter()
            .map(|it| it.directive.strip_prefix(b"define"));
        included
            .flatten()
            .for_each(|operands| macros.define(operands));

        let context = Context::of(&items, headers, options);
        let mut occurrences: FxHashMap<u128, u32> = FxHashMap::default();
        let mut entries = Vec::with_capacity(items.len());
        for item in items {
            let name = digest(item.scopes.iter().chain([&item.head]));
            let earlier = occurrences
                .entry(name)
                .and_modify(|it| *it += 1)
                .or_default();
            entries.push(context.entry(item, name ^ u128::from(*earlier))?);
        }
        let mut unit = Self {
            source,
            preamble,
            headers,
            options,
            providers: providers(&entries),
            entries,
            chunks: Vec::new(),
            counter,
            reads_positions: options.openmp
                || headers.reads_positions
                || headers::reads_positions(printed, options),
            macros,
        };
        unit.chunks = chunks::cut(&unit, &included_macros)?;
        for (at, chunk) in unit.chunks.iter().enumerate() {
            unit.entries[chunk.entries.clone()]
                .iter_mut()
                .for_each(|entry| entry.chunk = at);
        }
        Ok(unit)
    }

    /// Whether a symbol is a C function's local static, and no code that has one of that name is
    /// copied. GCC leaves the function out of such a symbol's name.
    pub fn is_owned_static(&self, symbol: &[u8]) -> bool {
        let stem = symbol
            .split_once_str(".")
            .filter(|(_, number)| number.iter().all(u8::is_ascii_digit));
        stem.is_some_and(|(name, _)| {
            let mut naming = self
                .entries
                .iter()
                .filter(|it| it.item.words.iter().any(|word| word == name));
            self.options.language == Language::C
                && !self.options.clang
                && !self.headers.may_define_static(name)
                && naming.all(|it| {
                    it.is_owned()
                        || !it
                            .item
                            .text
                            .get(1..)
                            .is_some_and(|rest| rest.contains_str("static"))
                })
        })
    }

    /// Whether a symbol that the parts leave undefined may be one that the source defines.
    pub fn may_define(&self, symbol: &[u8]) -> bool {
        if symbol.starts_with(b"_Z") {
            return !is_standard(symbol);
        }
        let asm_label = [b"\"", symbol, b"\""].concat();
        self.entries.iter().any(|Entry { item, .. }| {
            item.names.iter().any(|name| name == symbol) && item.text.contains(&b'{')
                || item.text.contains_str("asm") && item.text.contains_str(&asm_label)
        })
    }

    pub(crate) fn all_macros(&self) -> AllMacros<'_> {
        AllMacros([&self.headers.macros, &self.macros])
    }

    /// The entries that any of `words` may mean.
    pub(crate) fn named<'s, W: AsRef<[u8]>>(
        &'s self,
        words: impl IntoIterator<Item = W> + 's,
    ) -> impl Iterator<Item = usize> + 's {
        let found = words
            .into_iter()
            .filter_map(|word| self.providers.get(word.as_ref().as_bstr()));
        found
            .inspect(|all| spend(size_of_val(&all[..])))
            .flatten()
            .copied()
    }
}

/// Whether a mangled name is the C++ library's: in `std`, `new`, `delete`, or the type information
/// of a built-in type.
fn is_standard(symbol: &[u8]) -> bool {
    let prefixes = [
        "_ZSt",
        "_ZNS",
        "_ZNKS",
        "_ZTIS",
        "_ZTINS",
        "_ZTVS",
        "_ZTVNS",
        "_ZTVN10__cxxabiv1",
        "_Znw",
        "_Zna",
        "_Zdl",
        "_Zda",
    ];
    prefixes.iter().any(|it| symbol.starts_with_str(it))
        || symbol.starts_with(b"_ZTI") && !symbol.iter().any(u8::is_ascii_digit)
}

fn providers(entries: &[Entry]) -> FxHashMap<BString, Vec<usize>> {
    let mut providers: FxHashMap<BString, Vec<usize>> = FxHashMap::default();
    for (at, entry) in entries.iter().enumerate() {
        let item = &entry.item;
        // A class calls its members unnamed: constructors, operators, virtual functions.
        let through_class = match (&entry.sharing, &item.form) {
            (Sharing::Declared(stub), _) if stub.text.is_empty() => continue,
            (Sharing::Declared(_), _) | (_, Form::Type) => &[][..],
            _ => &item.qualifiers,
        };
        // A friend that a class defines is found without the class.
        let has_friends = item.form == Form::Type && item.text.contains_str("friend ");
        spend(usize::from(has_friends) * item.words.len() * item.uncalled.len());
        let friends = item
            .words
            .iter()
            .filter(|it| has_friends && !item.uncalled.contains(it));
        // Test macros give the members of all their classes the same names.
        let is_found_by_class_alone = entry.is_local_member && !through_class.is_empty();
        let own = item.names.iter().filter(|_| !is_found_by_class_alone);
        for name in own.chain(through_class).chain(friends) {
            providers.entry(name.clone()).or_default().push(at);
        }
    }
    providers
}
