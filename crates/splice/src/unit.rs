//! The declarations after the preamble, each either shared by the parts or owned by one.

use bstr::{BString, ByteSlice};
use recut_object::HANDLE_PREFIX;
use recut_slicer::scan::words;
use recut_slicer::{Form, Function, Item, Language, Variable};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::chunks::{self, Chunk};
use crate::headers::{self, Headers};
use crate::macros::{AllMacros, Macros};
use crate::{Refusal, Source, digest, pragmas, refuse};

/// A local function up to this many tokens long is copied to its callers' parts, to be inlined.
const LARGEST_COPIED_HELPER: usize = 160;

#[derive(Clone, Copy)]
pub struct Options {
    pub language: Language,
    pub clang: bool,
    pub optimises: bool,
    pub openmp: bool,
    pub debug_info: bool,
}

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
    /// Stays while its body or value is edited.
    pub id: u128,
    pub chunk: usize,
    pub sharing: Sharing,
    /// Code that does not name it may depend on it.
    pub is_everywhere: bool,
    /// It may run code before `main`, in its turn.
    pub is_ordered: bool,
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
        let (printed, counter) = headers::split_counter(printed)?;
        let after_line = source.first_line_after(preamble) - 1;
        let (items, included_macros) = recut_slicer::items(printed, options.language, after_line)
            .or_else(|error| refuse(error.to_string()))?;
        let mut macros = source.macros_after(preamble);
        if source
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
                || headers::reads_positions(printed),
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
        found.flatten().copied()
    }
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
        let friends = item
            .words
            .iter()
            .filter(|it| has_friends && !item.uncalled.contains(it));
        for name in item.names.iter().chain(through_class).chain(friends) {
            providers.entry(name.clone()).or_default().push(at);
        }
    }
    providers
}

/// What the whole unit says about its names.
struct Context<'a> {
    headers: &'a Headers,
    options: Options,
    /// Types that no other unit can name, and aliases of them.
    local_types: FxHashSet<BString>,
    statics: FxHashSet<BString>,
    externs: FxHashSet<BString>,
    uncalled: FxHashSet<BString>,
    /// A template has other instances for a local entity than for a declaration of it.
    arguments: FxHashSet<BString>,
    /// A template on a local type may run an initialiser in each part, and leave no other trace.
    has_hidden_initialisers: bool,
    /// By scope and name.
    functions: FxHashSet<u128>,
    variables: FxHashMap<u128, usize>,
}

fn scoped_name(item: &Item) -> u128 {
    digest(
        item.scopes
            .iter()
            .chain(&item.qualifiers)
            .chain(&item.names),
    )
}

impl<'a> Context<'a> {
    fn of(items: &[Item], headers: &'a Headers, options: Options) -> Self {
        let mut context = Self {
            headers,
            options,
            local_types: FxHashSet::default(),
            statics: FxHashSet::default(),
            externs: FxHashSet::default(),
            uncalled: FxHashSet::default(),
            arguments: FxHashSet::default(),
            has_hidden_initialisers: options.optimises
                && (headers.constructs_when_instantiated
                    || items.iter().any(|it| it.constructs_when_instantiated)),
            functions: FxHashSet::default(),
            variables: FxHashMap::default(),
        };
        for item in items {
            let names = item.names.iter().cloned();
            match item.form {
                Form::Type if item.in_unnamed_namespace => context.local_types.extend(names),
                Form::Type if !item.text.contains(&b'{') && context.is_local(&item.words) => {
                    context.local_types.extend(names);
                }
                Form::Function(_) => drop(context.functions.insert(scoped_name(item))),
                Form::Variable(_) => *context.variables.entry(scoped_name(item)).or_default() += 1,
                _ => {}
            }
            if item.is_static {
                context.statics.extend(item.names.iter().cloned());
            }
            if item.is_extern {
                context.externs.extend(item.names.iter().cloned());
            }
            context.uncalled.extend(item.uncalled.iter().cloned());
            context.arguments.extend(item.arguments.iter().cloned());
        }
        for item in items
            .iter()
            .rev()
            .filter(|item| matches!(item.form, Form::Value { .. }))
        {
            if context.is_argument(item) {
                context.arguments.extend(item.words.iter().cloned());
            }
        }
        context
    }

    fn is_argument(&self, item: &Item) -> bool {
        item.names.iter().any(|name| self.arguments.contains(name))
    }

    fn is_local(&self, words: &[BString]) -> bool {
        words.iter().any(|word| self.local_types.contains(word))
    }

    fn is_internal(&self, item: &Item) -> bool {
        item.in_unnamed_namespace
            || item.is_static
            || item.qualifiers.is_empty() && item.names.iter().any(|it| self.statics.contains(it))
    }

    fn entry(&self, item: Item, id: u128) -> Result<Entry, Refusal> {
        let is_cxx = self.options.language == Language::Cxx;
        let is_called = || item.names.iter().any(|name| self.headers.may_call(name));
        let is_tag = |name: &BString| self.headers.may_declare_tag(name);
        let is_qualified = !item.qualifiers.is_empty();
        // A namespace among the qualifiers is no class, but a function in one may be called.
        let is_found = || item.qualifiers.iter().any(is_tag) || is_called();
        let line = item.first_line;
        let (sharing, is_everywhere, is_ordered) = match &item.form {
            Form::Unknown => return refuse(format!("line {line} is not understood")),
            Form::Pragma if !pragmas::is_repeatable(&item.text) => {
                return refuse(format!("it has `#pragma {}`", item.text));
            }
            Form::Ambient | Form::Pragma => (Sharing::Copied, true, false),
            Form::Type if self.has_hidden_initialisers && item.in_unnamed_namespace => {
                (Sharing::Private, false, false)
            }
            Form::Type => (
                Sharing::Copied,
                is_qualified || item.names.iter().any(is_tag),
                false,
            ),
            Form::Callable => (Sharing::Copied, is_found(), false),
            &Form::Value {
                is_constant,
                reads_variables,
            } => {
                let is_declared = |name: &BString| {
                    self.externs.contains(name) || self.headers.may_declare_extern(name)
                };
                match is_constant && !self.is_internal(&item) && item.names.iter().any(is_declared)
                {
                    true => (Sharing::Private, false, reads_variables),
                    false => (Sharing::Copied, is_qualified, reads_variables),
                }
            }
            Form::Instantiation => (Sharing::Declared(Stub::default()), false, false),
            Form::VariableOrPrototype
                if self.functions.contains(&scoped_name(&item))
                    || is_called() && !self.is_internal(&item) =>
            {
                (Sharing::Copied, is_called(), false)
            }
            Form::VariableOrPrototype => (Sharing::Private, false, true),
            Form::Variable(_) if item.is_included && item.label == "__ioinit" => {
                (Sharing::Copied, true, false)
            }
            Form::Variable(variable) => (
                self.variable(&item, variable, id),
                variable.is_ambient,
                is_cxx || variable.is_kept,
            ),
            Form::Function(function) => {
                let sharing = self.function(&item, function, id);
                let is_everywhere = match &sharing {
                    Sharing::Declared(stub) if stub.text.is_empty() => false,
                    Sharing::Declared(stub) if !is_cxx && stub.handle.is_none() => false,
                    _ => function.is_ambient || is_found(),
                };
                (sharing, is_everywhere, function.is_ordered)
            }
        };
        let lasting = pragmas::first_lasting(item.pragmas.iter().map(|it| it.as_slice()), true);
        let entry = Entry {
            is_everywhere: is_everywhere || item.is_included || lasting.is_some(),
            id,
            chunk: 0,
            sharing,
            is_ordered,
            item: Item::default(),
        };
        match lasting {
            Some(pragma) if entry.is_owned() => refuse(format!(
                "`{}` has `#pragma {}`",
                item.label,
                pragma.as_bstr()
            )),
            _ if item.is_included && entry.is_owned() => refuse(format!(
                "the file that line {line} includes defines `{}`",
                item.label
            )),
            _ => Ok(Entry { item, ..entry }),
        }
    }

    fn function(&self, item: &Item, function: &Function, id: u128) -> Sharing {
        let is_internal = self.is_internal(item);
        // Clang insists on the body of such a function unless it is declared internal.
        let has_local_type = self.is_local(&function.signature_words);
        let is_only_called = !item.names.iter().any(|name| self.uncalled.contains(name));
        let is_helper = self.options.optimises
            && (item.is_static || item.in_unnamed_namespace)
            && function.body_tokens <= LARGEST_COPIED_HELPER
            && is_only_called
            && !function.has_statics;
        let text = function.prototype.clone().unwrap_or_default();
        match &function.twin {
            _ if function.is_kept && (is_internal || has_local_type) => Sharing::Private,
            _ if is_internal
                && !is_only_called
                && !item.in_unnamed_namespace
                && self.is_argument(item) =>
            {
                Sharing::Private
            }
            _ if !is_internal && !has_local_type => match function.is_needed_whole {
                true => Sharing::Private,
                false => Sharing::Declared(Stub {
                    text,
                    ..Stub::default()
                }),
            },
            Some((before, after)) if is_internal && !is_helper && !function.is_needed_whole => {
                let twin = format!("recut_twin_{id:x}");
                let pointer = format!("__typeof__({twin}) *const");
                let mut handle: BString = [before, twin.as_bytes(), after, b";"].concat().into();
                handle.extend(define_handle(&pointer, id, &format!("&{}", item.label)));
                Sharing::Declared(Stub {
                    text,
                    is_placeholder: false,
                    handle: Some(in_scope(item, &handle)),
                })
            }
            _ => Sharing::Copied,
        }
    }

    fn variable(&self, item: &Item, variable: &Variable, id: u128) -> Sharing {
        let Some(text) = variable.declaration.clone() else {
            return Sharing::Private;
        };
        let is_repeated = self.variables.get(&scoped_name(item)) > Some(&1);
        let has_local_type = words(&text).any(|word| self.local_types.contains(word.as_bstr()));
        if !item.qualifiers.is_empty() {
            return match item.in_unnamed_namespace || self.is_local(&item.qualifiers) {
                true => Sharing::Private,
                false => Sharing::Declared(Stub {
                    text,
                    ..Stub::default()
                }),
            };
        }
        if is_repeated || variable.is_ambient || has_local_type && !item.in_unnamed_namespace {
            return Sharing::Private;
        }
        if !item.in_unnamed_namespace && self.is_argument(item) {
            return Sharing::Private;
        }
        // A debugger looks for what is in an unnamed namespace only in the current part.
        let is_placeholder = item.in_unnamed_namespace && self.options.debug_info;
        let Some(text) = (if is_placeholder {
            variable.placeholder.clone()
        } else {
            Some(text)
        }) else {
            return Sharing::Private;
        };
        // A constant is local without saying so, and a handle on an external one does no harm.
        let address = match self.options.language {
            Language::Cxx => format!("__builtin_addressof({})", item.label),
            Language::C => format!("&{}", item.label),
        };
        let handle = define_handle("const volatile void *const", id, &address);
        Sharing::Declared(Stub {
            text,
            is_placeholder,
            handle: Some(in_scope(item, &handle)),
        })
    }
}

/// Taking its address also keeps the compiler from believing that it sees every use.
fn define_handle(pointer_type: &str, id: u128, address: &str) -> Vec<u8> {
    let declaration =
        format!("__attribute__((__used__)) static {pointer_type} recut_handle_{id:x}");
    format!("{declaration} __asm__(\"{HANDLE_PREFIX}{id:x}\") = {address};").into_bytes()
}

fn in_scope(item: &Item, text: &[u8]) -> BString {
    [
        &bstr::concat(&item.scopes),
        text,
        &b"}".repeat(item.scopes.len()),
    ]
    .concat()
    .into()
}
