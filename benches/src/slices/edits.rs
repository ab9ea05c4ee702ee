//! Draws a batch of edits to a unit's headers.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

use anyhow::Result;
use fastrand::Rng;
use recut_slicer::Declaration;

use super::mirror::Mirror;
use crate::files;
use crate::tokens::{self, Class, Token};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Remove,
    Rename,
    AlterBody,
    Add,
    // These are risky: each is likely to change the object or the messages.
    RemoveMentioned,
    AlterNumber,
    AlterUsedBody,
    AddOverload,
    AddOperator,
    AddUsedName,
    AddSpecialisation,
    AddRegistration,
}

const SAFE: [Kind; 6] = {
    use Kind::*;
    [Remove, Remove, Rename, AlterBody, AlterBody, Add]
};
const RISKY: [Kind; 8] = {
    use Kind::*;
    [
        RemoveMentioned,
        AlterNumber,
        AlterUsedBody,
        AddOverload,
        AddOperator,
        AddUsedName,
        AddSpecialisation,
        AddRegistration,
    ]
};

// In these, `$` is a new name and `@` is a name that the unit uses.
const C_ADDITIONS: &[&str] = &[
    "static __inline__ int $(int $_x) { return $_x + 1; }",
    "int $(const char *);",
    "struct $ { int $_x; };",
    "typedef unsigned long $;",
    "enum { $ = 3 };",
];
const CXX_ADDITIONS: &[&str] = &[
    "inline int $(int $_x) { return $_x + 1; }",
    "struct $ { int $_x; int $_get() const { return $_x; } };",
    "template <class $_T> constexpr $_T $($_T $_x) { return $_x; }",
    "template <class $_T> struct $ { $_T *$_x; };",
    "constexpr int $ = 3;",
    "using $ = unsigned long;",
    "enum class $ { $_x };",
    "namespace $ { int $_f(const char *); }",
];
const MEMBERS: &[&str] = &[
    "int $() const { return 1; }",
    "static int $(int $_x) { return $_x + 1; }",
    "template <class $_T> void $($_T) {}",
];
const OVERLOADS: &[&str] = &[
    "struct $; void @($ *);",
    "template <class... $> void @($ &&...) = delete;",
    "struct $ { template <class $_T> $($_T &&); }; void @($, $ = 0);",
];
const OPERATORS: &[&str] = &[
    "struct $ { friend bool operator==($, $) { return true; } };",
    "struct $ {}; template <class $_T> int operator<<($_T &, $) { return 1; }",
    "template <class $, class $_U> void operator,($ &&, $_U &&) = delete;",
    "template <class $> $ *operator&($ &) { __builtin_trap(); }",
];
const USED_NAMES: &[&str] = &[
    "static void @() {}",
    "typedef int @;",
    "enum { @ };",
    "struct @ {};",
];
const SPECIALISATIONS: &[&str] = &[
    "struct $; template <> struct @<$> {};",
    "template <> struct @<int> {};",
    "template <class $> struct @<$ *const volatile> {};",
];
const C_REGISTRATIONS: &[&str] =
    &["__attribute__((__constructor__)) static void $(void) { __builtin_trap(); }"];
const CXX_REGISTRATIONS: &[&str] = &[
    "int $_f(); template <class> int $_v = $_f(); inline int $() { return $_v<int>; }",
    "int $_f(); template <class> bool $_g() { return $_f(); } static const bool $ = $_g<int>();",
    "struct $ { $(); }; template <class> struct $_S { static $ $_v; }; \
     template <class $_T> $ $_S<$_T>::$_v; inline void *$_f() { return &$_S<int>::$_v; }",
];

pub struct Edit {
    pub kind: Kind,
    pub description: String,
}

#[derive(Default)]
pub struct Batch {
    pub edits: Vec<Edit>,
    pub headers: BTreeMap<PathBuf, Header>,
}

pub struct Header {
    pub original: String,
    line_starts: Vec<usize>,
    /// Whether lines may move. An assertion holds its line number, and would cost the hit.
    may_shift: bool,
    replacements: Vec<(Range<usize>, String)>,
}

pub struct Editor<'a> {
    pub mirror: &'a Mirror,
    pub declarations: &'a [Declaration<'a>],
    /// The unit's warnings. An edit of a file that they name would cost the hit.
    pub messages: &'a str,
    pub random: Rng,
}

impl Kind {
    pub fn is_risky(self) -> bool {
        RISKY.contains(&self)
    }
}

impl Editor<'_> {
    /// Has fewer edits if the headers have no place for more.
    pub fn draw(&mut self, size: usize, is_risky: bool) -> Result<Batch> {
        let mut batch = Batch::default();
        if is_risky {
            self.fill(&mut batch, 1, &RISKY)?;
        }
        self.fill(&mut batch, size, &SAFE)?;
        batch.headers.retain(|_, it| !it.replacements.is_empty());
        Ok(batch)
    }

    fn fill(&mut self, batch: &mut Batch, size: usize, kinds: &[Kind]) -> Result<()> {
        const TRIES_PER_EDIT: usize = 20;
        let is_cxx = files::is_cxx(&self.mirror.source);
        let source = self.mirror.source.canonicalize()?;
        // A file is drawn first, or the largest headers would get nearly all edits.
        let places = |&kind: &Kind| {
            let mut by_file = BTreeMap::<_, Vec<_>>::new();
            for it in self
                .declarations
                .iter()
                .filter(|it| suits(kind, it, is_cxx))
            {
                by_file.entry(it.file).or_default().push(it);
            }
            let mut files: Vec<_> = by_file.into_values().collect();
            // By position, since the paths hold the name of a temporary folder.
            files.sort_by_key(|declarations| std::ptr::from_ref(declarations[0]));
            (kind, files)
        };
        let places: Vec<_> = kinds.iter().map(places).collect();
        for _ in 0..size * TRIES_PER_EDIT {
            if batch.edits.len() >= size {
                break;
            }
            let (kind, files) = &places[self.random.usize(..places.len())];
            let Some(file) = self.random.choice(files) else {
                continue;
            };
            let declaration = file[self.random.usize(..file.len())];
            let Some(path) = self.mirror.editable(declaration.file) else {
                continue;
            };
            let name = path.file_name().unwrap_or_default().display().to_string();
            if path == source || self.messages.contains(&format!("/{name}:")) {
                continue;
            }
            if !batch.headers.contains_key(&path) {
                let Ok(text) = String::from_utf8(files::read(&path)?) else {
                    continue;
                };
                batch.headers.insert(path.clone(), Header::new(text));
            }
            let header = batch.headers.get_mut(&path).expect("inserted above");
            let new_name = format!("edit{}", batch.edits.len());
            if let Some(what) = self.edit(*kind, declaration, header, &new_name) {
                let line = declaration.lines.start();
                batch.edits.push(Edit {
                    kind: *kind,
                    description: format!("{kind:?} `{what}` at {name}:{line}"),
                });
            }
        }
        Ok(())
    }

    /// Returns the name of what was edited, or the code that was added.
    fn edit(
        &mut self,
        kind: Kind,
        declaration: &Declaration,
        header: &mut Header,
        new_name: &str,
    ) -> Option<String> {
        let span = header.free_span(declaration)?;
        let old = &header.original[span.clone()];
        let code = whole_declaration(old)?;
        let replace = |token: &Token, with: &str| {
            format!("{}{with}{}", &old[..token.start], &old[token.end()..])
        };
        let gap = if header.may_shift { "\n" } else { " " };
        let mut what = declaration.name.clone();
        let new = match kind {
            Kind::Remove | Kind::RemoveMentioned if header.may_shift => String::new(),
            Kind::Remove | Kind::RemoveMentioned => "\n".repeat(old.matches('\n').count()),
            Kind::Rename => {
                let mut uses = code.iter().filter(|token| token.text == declaration.name);
                let only = uses.next().filter(|_| uses.next().is_none())?;
                replace(only, new_name)
            }
            Kind::AlterBody | Kind::AlterUsedBody => {
                let is_body = |&at: &usize| {
                    code[at].text == "{" && tokens::closing(&code, at) == code.len() - 1
                };
                let brace = &code[(0..code.len()).find(is_body)?];
                replace(
                    brace,
                    &format!("{{{gap}{}", statement(declaration, new_name)?),
                )
            }
            Kind::AlterNumber => {
                let numbers: Vec<_> = code.iter().filter(|it| it.class == Class::Number).collect();
                let number = self.random.choice(numbers)?;
                replace(
                    number,
                    &(u64::from(number.text.parse::<u32>().ok()?) + 1).to_string(),
                )
            }
            _ => {
                what = self.addition(kind, declaration)?.replace('$', new_name);
                let last = code.last()?;
                replace(last, &format!("{}{gap}{what}", last.text))
            }
        };
        header.replacements.push((span, new));
        Some(what)
    }

    /// Code to put after a declaration.
    fn addition(&mut self, kind: Kind, after: &Declaration) -> Option<String> {
        let is_like_c = after.is_in_extern_c || !files::is_cxx(&self.mirror.source);
        let mut name = &after.name;
        let choices = match kind {
            Kind::Add if after.is_member => MEMBERS,
            Kind::Add if is_like_c => C_ADDITIONS,
            Kind::Add => CXX_ADDITIONS,
            Kind::AddOverload => OVERLOADS,
            Kind::AddOperator => OPERATORS,
            Kind::AddSpecialisation => SPECIALISATIONS,
            Kind::AddRegistration if is_like_c => C_REGISTRATIONS,
            Kind::AddRegistration => CXX_REGISTRATIONS,
            _ => {
                let used = self
                    .declarations
                    .iter()
                    .filter(|it| it.is_used && !it.name.is_empty());
                name = &self.random.choice(used.collect::<Vec<_>>())?.name;
                USED_NAMES
            }
        };
        Some(self.random.choice(choices)?.replace('@', name))
    }
}

fn suits(kind: Kind, it: &Declaration, is_cxx: bool) -> bool {
    let takes_templates = is_cxx && !it.is_member && !it.is_in_extern_c;
    // Each instantiation of a class checks its members' signatures.
    let can_go = !it.is_used && !it.is_mentioned && !it.is_in_class_template;
    match kind {
        Kind::Remove | Kind::Rename | Kind::Add => can_go,
        Kind::AlterBody => !it.is_used && it.is_function && it.has_body,
        Kind::RemoveMentioned => !it.is_used && !can_go,
        Kind::AlterNumber => !it.is_used,
        Kind::AlterUsedBody => it.is_used && it.is_function && it.has_body,
        Kind::AddOverload => takes_templates && it.is_used && it.is_function && !it.name.is_empty(),
        Kind::AddOperator => takes_templates && !it.is_used,
        Kind::AddUsedName => !it.is_used && (it.is_member || !is_cxx),
        Kind::AddSpecialisation => takes_templates && it.is_used && has_one_type_parameter(it),
        Kind::AddRegistration => !it.is_used && !it.is_member,
    }
}

fn has_one_type_parameter(declaration: &Declaration) -> bool {
    let text = String::from_utf8_lossy(&declaration.text[..declaration.text.len().min(120)]);
    let words: Vec<_> = tokens::lex(&text).iter().map(|token| token.text).collect();
    matches!(
        words[..],
        [
            "template",
            "<",
            "class" | "typename",
            _,
            ">",
            "struct",
            _,
            "{" | ":",
            ..
        ]
    )
}

/// A statement that no optimiser removes, so that the object shows whether the function is used.
fn statement(function: &Declaration, new_name: &str) -> Option<String> {
    let text = String::from_utf8_lossy(function.text);
    if text.contains("consteval") {
        None
    } else if text.contains("constexpr") {
        Some("if (!__builtin_is_constant_evaluated()) { __builtin_trap(); }".into())
    } else {
        Some(format!(
            "{{ volatile int {new_name} = 1; (void){new_name}; }}"
        ))
    }
}

/// The code on a declaration's lines, unless they also hold a directive, a label such as
/// `public:` or part of a comment, or a macro hides where the declaration starts or ends.
fn whole_declaration(lines: &str) -> Option<Vec<Token<'_>>> {
    let mut tokens = tokens::lex(lines);
    let count = |text| tokens.iter().filter(|token| token.text == text).count();
    let is_whole = count("{") == count("}")
        && count("(") == count(")")
        && lines.matches("/*").count() == lines.matches("*/").count()
        && !tokens.iter().any(|token| token.class == Class::Directive);
    tokens.retain(Token::is_code);
    let has_ends = tokens.get(1)?.text != ":" && matches!(tokens.last()?.text, ";" | "}");
    (is_whole && has_ends).then_some(tokens)
}

impl Header {
    fn new(original: String) -> Self {
        let breaks = original.match_indices('\n').map(|(at, _)| at + 1);
        let marks = ["assert", "ASSERT", "CHECK", "THROW", "__LINE__"];
        Self {
            line_starts: std::iter::once(0).chain(breaks).collect(),
            may_shift: !marks.iter().any(|mark| original.contains(mark)),
            replacements: Vec::new(),
            original,
        }
    }

    /// The bytes of its lines, unless an earlier edit has taken some of them.
    fn free_span(&self, declaration: &Declaration) -> Option<Range<usize>> {
        let (first, last) = (*declaration.lines.start(), *declaration.lines.end());
        let start = *self.line_starts.get(first.checked_sub(1)? as usize)?;
        let end = *self.line_starts.get(last as usize)?;
        let mut taken = self.replacements.iter().map(|(span, _)| span);
        taken
            .all(|span| span.end <= start || end <= span.start)
            .then_some(start..end)
    }

    pub fn edited(&self) -> String {
        let mut replacements: Vec<_> = self.replacements.iter().collect();
        replacements.sort_by_key(|(span, _)| span.start);
        let mut text = self.original.clone();
        for (span, new) in replacements.into_iter().rev() {
            text.replace_range(span.clone(), new);
        }
        text
    }
}
