//! Writes a trial as preprocessed text.

use std::ops::Range;

use bstr::ByteSlice;
use recut_syntax::scan::{is_word_byte, lines};
use recut_syntax::{Flags, Kind, Language, Marker, NO_PARENT, Segment, Stub, part};

use super::Trial;
use super::injection::Phases;
use crate::unit::Index;

/// Warnings about unused things, which a trial would get only because it leaves their uses out.
/// Where the real unit could get one, it is compiled: see [`Trial::must_be_used`] and
/// `private_fields`.
const GCC_SILENCED: &[&str] = &["unused-function", "unused-const-variable"];
const CLANG_SILENCED: &[&str] = &[
    "unused-function",
    "unused-const-variable",
    "unused-private-field",
    "unneeded-internal-declaration",
    "unneeded-member-function",
    "gnu-line-marker",
    "empty-translation-unit",
];

/// See [`Trial::unsuppressed`].
fn first_use_warnings(trial: &Trial) -> &'static [&'static str] {
    match (trial.options.clang, trial.outline.language) {
        (true, Language::Cxx) => &[
            "undefined-var-template",
            "undefined-inline",
            "undefined-internal",
        ],
        (true, Language::C) => &["implicit-function-declaration", "undefined-internal"],
        (false, Language::C) => &["implicit-function-declaration"],
        (false, Language::Cxx) => &[],
    }
}

/// What a declaration may get only because its users are left out, or its comments.
fn reduction_warnings(trial: &Trial, flags: Flags) -> &'static [&'static str] {
    match (trial.options.clang, flags.contains(Flags::FUNCTION)) {
        (false, true) => &["unused-function", "implicit-fallthrough"],
        (false, false) => &[
            "unused-variable",
            "unused-const-variable",
            "unused-function",
        ],
        (true, true) => &[
            "unused-function",
            "unneeded-internal-declaration",
            "unneeded-member-function",
        ],
        (true, false) => &[
            "unused-variable",
            "unused-const-variable",
            "unused-private-field",
            "unneeded-internal-declaration",
        ],
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// All code is in one made-up file.
    Trial,
    /// Code keeps its files' names.
    Slice,
    /// It also stays in the source or in a header, and definitions keep their linkage.
    Functions,
}

pub fn write(trial: &Trial, style: Style) -> Vec<u8> {
    let mut files = trial.outline.segments.iter().flat_map(|it| &it.files);
    let source = files.find(|file| file.is_main).map(|file| &*file.path);
    let source = source.unwrap_or_default();
    let header = trial.marks.header.as_deref();
    let mut out = Output {
        text: Vec::new(),
        phases: Phases::default(),
        style,
        source: Some(source).filter(|_| header.is_none()),
        is_in_header: false,
    };
    let silenced = match (style, trial.options.clang) {
        (Style::Functions, true) => &["gnu-line-marker", "empty-translation-unit"],
        (Style::Functions, false) => &[][..],
        (_, true) => CLANG_SILENCED,
        (_, false) => GCC_SILENCED,
    };
    if style == Style::Functions {
        out.marker_in(1, header.unwrap_or(source), false, false);
        out.text.remove(0);
    } else if !trial.options.clang {
        out.push("# 0 \"trial\"\n");
    }
    for warning in silenced {
        out.push(format!("#pragma GCC diagnostic ignored \"-W{warning}\"\n"));
    }
    let name = Trial::FILE_NAME;
    out.push(format!(
        "# 1 \"{name}\" 1 3\nextern void recut_stub(void) __asm__(\"recut_stub\");\n"
    ));
    out.is_in_header = true;
    if style == Style::Functions && trial.options.clang && trial.options.optimises {
        // Clang runs initialisers at compile time until it meets one that it cannot. Their results
        // may depend on others that are left out here.
        out.push("__attribute__((__constructor__(101)))\n");
        out.push("static void recut_first(void) { recut_stub(); }\n");
    }
    if !trial.asserted.is_empty() {
        out.push(Phases::prologue());
    }
    let mut first = 0;
    for segment in &trial.outline.segments {
        let mut writer = Writer {
            trial,
            segment,
            first,
            out: &mut out,
            last_position: None,
        };
        writer.segment();
        first += segment.decls.len();
    }
    if !trial.asserted.is_empty() {
        out.enter_phase(true);
    }
    if let Some((line, path)) = &trial.marks.end {
        out.marker(*line, path, false);
        out.push("extern \"C++\" {}");
    }
    match style {
        Style::Functions => out.marker_in(1, header.unwrap_or(source), false, false),
        _ => out.push("\n# 1 \"trial\" 2\n"),
    }
    out.text
}

struct Output<'a> {
    text: Vec<u8>,
    phases: Phases,
    style: Style,
    /// `None` if all code counts as included.
    source: Option<&'a [u8]>,
    is_in_header: bool,
}

impl Output<'_> {
    fn push(&mut self, text: impl AsRef<[u8]>) {
        self.text.extend_from_slice(text.as_ref());
    }

    fn marker(&mut self, line: u32, path: &[u8], is_system: bool) {
        // Compilers warn of some unused things only in the source.
        let is_in_header = self.style != Style::Functions || Some(path) != self.source;
        self.marker_in(line, path, is_system, is_in_header);
    }

    fn marker_in(&mut self, line: u32, path: &[u8], is_system: bool, is_in_header: bool) {
        let nesting = match (
            std::mem::replace(&mut self.is_in_header, is_in_header),
            is_in_header,
        ) {
            (false, true) if self.style == Style::Functions => " 1",
            (true, false) => " 2",
            _ => "",
        };
        self.push(format!("\n# {} \"", line.max(1)));
        match self.style {
            Style::Trial => self.push(Trial::FILE_NAME),
            _ => self.push(path.replace("\\", "\\\\").replace("\"", "\\\"")),
        }
        self.push(format!(
            "\"{nesting}{}\n",
            if is_system { " 3" } else { "" }
        ));
    }

    /// Writes code that recut adds. It is marked as part of a system header, so that it gets no
    /// warning.
    fn push_own(&mut self, code: String) {
        self.marker(1, Trial::FILE_NAME.as_bytes(), true);
        self.push(code);
    }

    /// Until the next `pop`.
    fn silence(&mut self, warnings: &[&str]) {
        self.push("\n#pragma GCC diagnostic push\n");
        for warning in warnings {
            self.push(format!("#pragma GCC diagnostic ignored \"-W{warning}\"\n"));
        }
    }

    fn enter_phase(&mut self, is_changed: bool) {
        if let Some(declaration) = self.phases.switch(is_changed) {
            self.push_own(declaration);
        }
    }
}

struct Writer<'a, 'o> {
    trial: &'a Trial,
    segment: &'a Segment,
    /// The index in the unit of the segment's first declaration.
    first: usize,
    out: &'a mut Output<'o>,
    last_position: Option<(u32, (u32, Vec<u8>))>,
}

impl Writer<'_, '_> {
    fn segment(&mut self) {
        let mut index = 0;
        while let Some(decl) = self.segment.decls.get(index) {
            if decl.flags.contains(Flags::JOINED) {
                index += 1;
                continue;
            }
            if let Some(&is_changed) = self.trial.blocks.get(&((self.first + index) as Index)) {
                self.out.enter_phase(is_changed);
            }
            index = self.declaration(index);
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
        let has_pragmas =
            (index + 1..end).any(|at| matches!(segment.decls[at].kind, Kind::Pragma(_)));
        let (marks, own) = (&self.trial.marks, (self.first + index) as Index);
        let mut silenced = Vec::new();
        if marks.silenced.contains(&own) {
            silenced.extend(reduction_warnings(self.trial, decl.flags));
        }
        silenced.extend(
            marks
                .undefined
                .contains(&own)
                .then_some("undefined-internal"),
        );
        let is_silenced = !has_pragmas && !silenced.is_empty();
        if is_silenced {
            self.out.silence(&silenced);
        }
        let written_to = match self.trial.kept[self.first + index] {
            Stub::Omit => start,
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
            Stub::Prototype(cut) => {
                self.text(index, start..cut);
                self.out.push(";");
                cut
            }
            Stub::OpaqueBody(cut) => {
                self.out
                    .silence(&["unused-parameter", "missing-noreturn", "return-type"]);
                // Without optimisation GCC would emit a static function that is not inline.
                if self.out.style != Style::Functions
                    && decl.parent == NO_PARENT
                    && !decl.flags.contains(Flags::INLINE)
                {
                    self.out.push("__inline__");
                }
                self.text(index, start..cut);
                self.out
                    .push("{ for (;;) recut_stub(); }\n#pragma GCC diagnostic pop\n");
                cut
            }
            stub @ (Stub::Extern(cut) | Stub::Unavailable(cut)) => {
                self.out.push("\n__extension__ extern ");
                let from = self.out.text.len();
                self.text(index, start..cut);
                for word in self.out.text[from..].split_mut(|&byte| !is_word_byte(byte)) {
                    if matches!(&*word, b"static" | b"extern" | b"inline" | b"__extension__") {
                        word.fill(b' ');
                    }
                }
                if stub == Stub::Unavailable(cut) {
                    self.out.push("__attribute__((__unavailable__))");
                }
                self.out.push(";");
                cut
            }
        };
        if is_silenced {
            self.out.push("\n#pragma GCC diagnostic pop\n");
        }
        for pragma in index + 1..end {
            let inner = &segment.decls[pragma];
            if matches!(inner.kind, Kind::Pragma(_)) && inner.span.start >= written_to {
                self.text(pragma, inner.span.clone());
            }
        }
        end
    }

    /// Copies part of a declaration's text, with the assertions that belong in it.
    fn text(&mut self, index: usize, span: Range<u32>) {
        let segment = self.segment;
        let decl = &segment.decls[index];
        let is_asserted = self
            .trial
            .asserted
            .contains(&((self.first + index) as Index));
        let places = part(&segment.injections, &decl.injections).iter();
        let mut start = span.start;
        let specifier = (self.trial.marks.specifiers).get(&((self.first + index) as Index));
        if let Some(&(at, text)) = specifier.filter(|it| span.contains(&it.0)) {
            self.copy(index, start..at);
            self.out.push(text);
            start = at;
        }
        for &at in places.filter(|&at| is_asserted && span.contains(at)) {
            self.copy(index, start..at);
            let assertion = self.out.phases.assertion();
            self.out.push_own(assertion);
            start = at;
        }
        self.copy(index, start..span.end);
    }

    /// The line and the file at an offset in a declaration, from those of its `start`.
    fn position(&mut self, index: usize, offset: u32, start: (u32, Vec<u8>)) -> (u32, Vec<u8>) {
        let first = self.segment.decls[index].span.start;
        // A class is written in many pieces, so the search goes on from the last.
        let known = self
            .last_position
            .take()
            .filter(|it| (first + 1..=offset).contains(&it.0));
        let (from, mut position) = known.unwrap_or((first, start));
        position.0 = position.0.wrapping_sub(1);
        for line in lines(part(&self.segment.text, &(from..offset))) {
            match Marker::parse(line) {
                Some(marker) => position = (marker.line.wrapping_sub(1), marker.path().to_vec()),
                None => position.0 = position.0.wrapping_add(line.split_str("\n").count() as u32),
            }
        }
        self.last_position = Some((offset, position.clone()));
        position
    }

    /// Leaves out macros, and enters no other file.
    fn copy(&mut self, index: usize, span: Range<u32>) {
        let segment = self.segment;
        let text = part(&segment.text, &span);
        if text.trim_ascii().is_empty() {
            return;
        }
        let mut row = segment.rows[segment.decls[index].rows.start as usize];
        let mut path = segment.files[row.file as usize].path.to_vec();
        if self.out.style != Style::Trial {
            (row.line, path) = self.position(index, span.start, (row.line, path));
        }
        let is_unsuppressed = !first_use_warnings(self.trial).is_empty()
            && self
                .trial
                .unsuppressed
                .contains(&((self.first + index) as Index));
        if is_unsuppressed {
            self.out.push("\n#pragma GCC diagnostic push\n");
            for warning in first_use_warnings(self.trial) {
                self.out
                    .push(format!("#pragma GCC diagnostic error \"-W{warning}\"\n"));
            }
        }
        // GCC marks the tokens of a system header's macro as that header's, yet a real compile gives
        // some warnings about them, such as for `NULL`.
        let is_exposed = self
            .trial
            .marks
            .exposed
            .contains(&((self.first + index) as Index));
        let may_be_system =
            !is_unsuppressed && !is_exposed && segment.decls[index].flags.contains(Flags::SYSTEM);
        self.out
            .marker(row.line, &path, row.system && may_be_system);
        for line in lines(text) {
            let is_macro = line.starts_with(b"#define") || line.starts_with(b"#undef");
            let suppresses =
                is_unsuppressed && line.starts_with(b"#pragma") && line.contains_str(" ignored ");
            if let Some(marker) = Marker::parse(line) {
                self.out
                    .marker(marker.line, &marker.path(), marker.system && may_be_system);
            } else {
                self.out
                    .push(if is_macro || suppresses { &[] } else { line });
                self.out.push("\n");
            }
        }
        if is_unsuppressed {
            self.out.push("#pragma GCC diagnostic pop\n");
        }
    }
}
