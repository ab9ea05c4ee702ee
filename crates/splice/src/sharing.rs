//! Decides for each declaration whether every part may copy it, one part defines it while the
//! others declare it, or all its users must be in one part.

use bstr::{BString, ByteSlice};
use recut_object::HANDLE_PREFIX;
use recut_syntax::scan::words;
use recut_syntax::{Form, Function, Item, Language, Variable};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::unit::{Entry, Sharing, Stub};
use crate::{Headers, Options, Refusal, digest, pragmas, refuse};

/// A local function up to this many tokens long is copied to its callers' parts, to be inlined.
const LARGEST_COPIED_HELPER: usize = 160;

/// What the whole unit says about its names.
pub struct Context<'a> {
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
    local_classes: FxHashSet<u128>,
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

/// An alias does not count: code can use the class behind it without it.
fn local_class_name(item: &Item) -> Option<&BString> {
    let mut words = words(&item.text);
    let (key, name) = (words.next()?, words.next()?);
    let is_class = item.form == Form::Type && matches!(key, b"class" | b"struct");
    let name = item.names.iter().find(|it| *it == name);
    name.filter(|_| is_class && item.in_unnamed_namespace)
}

/// Operators, and calls in the headers, find such a friend without naming it or its class.
fn defines_friend(item: &Item) -> bool {
    let mut friends = item.text.split_str(" friend ").skip(1);
    friends.any(|rest| rest.find_byteset(b";{").is_some_and(|at| rest[at] == b'{'))
}

impl<'a> Context<'a> {
    pub fn of(items: &[Item], headers: &'a Headers, options: Options) -> Self {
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
            local_classes: FxHashSet::default(),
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
            if let Some(name) = local_class_name(item) {
                let scoped = digest(item.scopes.iter().chain([name]));
                context.local_classes.insert(scoped);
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

    fn is_local_member(&self, item: &Item) -> bool {
        let class = digest(item.scopes.iter().chain(&item.qualifiers));
        item.qualifiers.len() == 1 && self.local_classes.contains(&class)
    }

    fn is_internal(&self, item: &Item) -> bool {
        item.in_unnamed_namespace
            || item.is_static
            || item.qualifiers.is_empty() && item.names.iter().any(|it| self.statics.contains(it))
    }

    pub fn entry(&self, item: Item, id: u128) -> Result<Entry, Refusal> {
        let is_cxx = self.options.language == Language::Cxx;
        let is_called = || item.names.iter().any(|name| self.headers.may_call(name));
        let is_tag = |name: &BString| self.headers.may_declare_tag(name);
        let is_qualified = !item.qualifiers.is_empty();
        let is_local_member = self.is_local_member(&item);
        // A namespace among the qualifiers is no class, but a function in one may be called.
        let is_found = || item.qualifiers.iter().any(is_tag) || !is_local_member && is_called();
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
            is_everywhere: is_everywhere
                || defines_friend(&item)
                || item.is_included
                || lasting.is_some(),
            id,
            chunk: 0,
            sharing,
            is_ordered,
            is_local_member,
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
