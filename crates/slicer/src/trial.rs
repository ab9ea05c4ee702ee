//! A trial is the changed code and its dependents, with all that this unit declares for them and
//! nothing else. Compiling it shows that they are valid here and emit nothing by themselves.

use std::cell::LazyCell;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::cache::Outline;
use crate::names::{Name, Way};
use crate::pieces::Marker;
use crate::reach::{Depth, Reach};
use crate::scan::is_word_byte;
use crate::segment::{Flags, Kind, Segment, Stub, part};
use crate::unit::{Unit, digest, mix};
use crate::{Language, Options};

/// Warnings that leaving code out causes.
const GCC_SILENCED: &[&str] = &["unused-function", "unused-const-variable"];
const CLANG_SILENCED: &[&str] = &[
    "unused-function",
    "unused-const-variable",
    "unused-private-field",
    "undefined-internal",
    "unneeded-internal-declaration",
    "unneeded-member-function",
    "gnu-line-marker",
    "empty-translation-unit",
];

pub struct Trial {
    /// The same for every unit in which the trial would be the same.
    pub key: u128,
    /// The files that its declarations are in.
    pub files: Vec<Vec<u8>>,
    /// Something in it that the compiler warns about unless the unit uses it.
    pub(crate) must_be_used: Option<Name>,
    outline: Outline,
    options: Options,
    affects_constant: bool,
    /// For each declaration of the outline, how it is kept.
    kept: Vec<Stub>,
}

impl Trial {
    /// What diagnostics call the file that all of a trial's code is in.
    pub const FILE_NAME: &str = "unused.h";

    /// `None` if nothing but macros is affected.
    pub(crate) fn of(unit: &Unit, affected: &[bool], always: &[Name]) -> Option<Self> {
        let seeds: Vec<_> = unit
            .indices()
            .filter(|&index| affected[index as usize] && unit.entry(index).kind != Kind::Macro)
            .collect();
        if seeds.is_empty() {
            return None;
        }
        let mut context = Reach::new(unit, Depth::Stubbed(affected));
        always
            .iter()
            .for_each(|&name| context.mark(name, Way::FREE));
        for &index in &seeds {
            context.add(index);
            for (name, way) in unit
                .provides(unit.entry(index))
                .filter(|&(_, way)| way != Way::EXPANDED)
            {
                context.mark(
                    name,
                    if way.contains(Way::ELABORATED) {
                        Way::FREE
                    } else {
                        way
                    },
                );
            }
        }
        context.run();
        // What follows all of this cannot change how it is read.
        let is_declaration = |&index: &u32| {
            unit.entry(index).kind != Kind::Open && context.stub_of(index) != Stub::Omit
        };
        let last = context.reached().filter(is_declaration).last().unwrap_or(0);
        for index in (0..last).filter(|&index| unit.entry(index).has(Flags::AMBIENT)) {
            context.add(index);
        }
        context.run();

        let named_directly = LazyCell::new(|| -> FxHashSet<Name> {
            let mentions = seeds.iter().flat_map(|&seed| unit.entry(seed).mentions());
            let free = mentions.filter(|mention| mention.way.contains(Way::FREE));
            free.map(|mention| mention.name).collect()
        });
        let must_be_used = context
            .reached()
            .map(|index| unit.entry(index))
            .find(|entry| {
                entry.must_be_used
                    && (entry.has(Flags::FUNCTION) || named_directly.contains(&entry.decl.name))
            })
            .map(|entry| entry.decl.name);
        Some(Self {
            must_be_used,
            affects_constant: seeds
                .iter()
                .any(|&seed| unit.entry(seed).has(Flags::CONSTANT)),
            ..Self::keeping(unit, &context)
        })
    }

    pub(crate) fn keeping(unit: &Unit, context: &Reach) -> Self {
        let hiders = context.hiders();
        let kept: Vec<Stub> = unit
            .indices()
            .map(|index| match unit.entry(index).kind {
                Kind::Open | Kind::Close | Kind::Pragma(_) => Stub::Keep,
                Kind::Code if context.contains(index) => context.stub_of(index),
                _ if hiders.contains(&index) => Stub::Placeholder,
                _ => Stub::Omit,
            })
            .collect();
        let entries = || {
            unit.indices().filter(|&index| match kept[index as usize] {
                Stub::Omit => false,
                stub => stub == Stub::Placeholder || context.contains(index),
            })
        };
        let mut segments: Vec<_> = entries().map(|index| unit.entry(index).segment).collect();
        segments.dedup_by(|next, last| std::ptr::eq(*next, *last));
        let files = segments.iter().flat_map(|segment| &segment.files);
        let paths: FxHashMap<u64, &[u8]> =
            files.map(|file| (file.path_hash, &*file.path)).collect();
        Self {
            key: digest(entries().map(|index| {
                mix(
                    unit.entry(index).id,
                    u128::from(kept[index as usize] == Stub::Keep),
                )
            })),
            files: paths.into_values().map(Vec::from).collect(),
            must_be_used: None,
            outline: Outline {
                language: unit.language,
                segments: unit.outline.segments.clone(),
            },
            options: unit.options,
            affects_constant: false,
            kept,
        }
    }

    /// Unused C code emits nothing but constants, which may hold the addresses of functions.
    pub fn may_emit(&self) -> bool {
        self.outline.language == Language::Cxx || self.affects_constant
    }

    /// Preprocessed text, for `-x cpp-output` or `-x c++-cpp-output`.
    pub fn text(&self) -> Vec<u8> {
        let mut out = Vec::new();
        let silenced = if self.options.clang {
            CLANG_SILENCED
        } else {
            GCC_SILENCED
        };
        if !self.options.clang {
            out.extend(b"# 0 \"trial\"\n");
        }
        for warning in silenced {
            out.extend(format!("#pragma GCC diagnostic ignored \"-W{warning}\"\n").bytes());
        }
        out.extend(format!("# 1 \"{}\" 1\nstruct recut_trial;\n", Self::FILE_NAME).bytes());
        let mut kept = &self.kept[..];
        for segment in &self.outline.segments {
            let (own, rest) = kept.split_at(segment.decls.len());
            Writer {
                segment,
                kept: own,
                out: &mut out,
                in_system_header: false,
            }
            .segment();
            kept = rest;
        }
        out.extend(b"\n# 1 \"trial\" 2\n");
        out
    }
}

struct Writer<'a> {
    segment: &'a Segment,
    kept: &'a [Stub],
    out: &'a mut Vec<u8>,
    in_system_header: bool,
}

impl Writer<'_> {
    fn segment(&mut self) {
        let decls = &self.segment.decls;
        let mut index = 0;
        while let Some(decl) = decls.get(index) {
            let is_inside_previous = decl.flags.contains(Flags::JOINED);
            index = if is_inside_previous {
                index + 1
            } else {
                self.declaration(index)
            };
        }
    }

    /// Writes a declaration with all that lies inside its text, and returns the one after those.
    fn declaration(&mut self, index: usize) -> usize {
        let segment = self.segment;
        let decl = &segment.decls[index];
        let inner = segment.decls[index + 1..].iter().take_while(|next| {
            next.span.start < decl.span.end && !next.flags.contains(Flags::JOINED)
        });
        let end = index + 1 + inner.count();
        let start = decl.span.start;
        let written_to = match self.kept[index] {
            Stub::Omit => start,
            Stub::Keep if decl.flags.contains(Flags::IN_PASSING) => {
                self.text(index, decl.spelling.clone());
                self.out.push(b';');
                start
            }
            Stub::Keep => {
                let mut at = start;
                let mut member = index + 1;
                while member < end {
                    let inner = &segment.decls[member];
                    if inner.parent == index as u32 {
                        self.text(index, at..inner.span.start);
                        at = inner.span.end;
                        member = self.declaration(member);
                    } else {
                        member += 1;
                    }
                }
                self.text(index, at..decl.span.end);
                decl.span.end
            }
            Stub::Placeholder => {
                let name = part(&segment.text, &decl.spelling);
                let is_unary = [&b"!"[..], b"~", b"not", b"compl", b"co_await"]
                    .iter()
                    .any(|end| name.ends_with(end));
                self.marker(1, true);
                self.out
                    .extend([b"extern \"C++\" void ", name, b"(::recut_trial&"].concat());
                self.out
                    .extend(if is_unary { &b");"[..] } else { b", int);" });
                start
            }
            Stub::Prototype(cut) => {
                self.text(index, start..cut);
                self.out.push(b';');
                cut
            }
            Stub::EmptyBody(cut) => {
                self.out.extend(b"\n#pragma GCC diagnostic push\n#pragma GCC diagnostic ignored \"-Wunused-parameter\"\n#pragma GCC diagnostic ignored \"-Wmissing-noreturn\"");
                self.text(index, start..cut);
                self.out
                    .extend(b"{ __builtin_unreachable(); }\n#pragma GCC diagnostic pop\n");
                cut
            }
            Stub::Extern(cut) => {
                self.out.extend(b"\n__extension__ extern ");
                let from = self.out.len();
                self.text(index, start..cut);
                for word in self.out[from..].split_mut(|&byte| !is_word_byte(byte)) {
                    if matches!(&*word, b"static" | b"inline" | b"__extension__") {
                        word.fill(b' ');
                    }
                }
                self.out.push(b';');
                cut
            }
        };
        for pragma in index + 1..end {
            let inner = &segment.decls[pragma];
            if matches!(inner.kind, Kind::Pragma(_)) && inner.span.start >= written_to {
                self.text(pragma, inner.span.clone());
            }
        }
        end
    }

    fn marker(&mut self, line: u32, system: bool) {
        self.in_system_header = system;
        let flag = if system { " 3" } else { "" };
        self.out
            .extend(format!("\n# {} \"{}\"{flag}\n", line.max(1), Trial::FILE_NAME).bytes());
    }

    /// Copies part of a declaration's text, without macros and without entering other files.
    fn text(&mut self, index: usize, span: Range<u32>) {
        let segment = self.segment;
        let decl = &segment.decls[index];
        let text = &segment.text[span.start as usize..span.end as usize];
        if text.trim_ascii().is_empty() {
            return;
        }
        let row = segment.rows[decl.rows.start as usize];
        if decl.kind == Kind::Code || !row.system || !self.in_system_header {
            self.marker(row.line, row.system);
        } else {
            self.out.push(b'\n');
        }
        for line in text.split(|&byte| byte == b'\n') {
            if let Some(marker) = Marker::parse(line) {
                self.marker(marker.line, marker.system);
            } else if !line.starts_with(b"#define") && !line.starts_with(b"#undef") {
                self.out.extend_from_slice(line);
                self.out.push(b'\n');
            }
        }
    }
}
