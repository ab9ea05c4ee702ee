//! The words for why a request was answered as it was.

use bstr::{BString, ByteSlice};
use recut_protocol::{Cause, CompiledFunction, Decision, Note, Outcome, UnusedChange};

use crate::bypasses;

const MOST_NAMED_FUNCTIONS: usize = 3;

/// The rest of a sentence that ends in "because".
pub fn reason(decision: &Decision) -> String {
    let ahead = decision.ahead.map(|outcome| match outcome {
        Outcome::Slice => "it was found reusable ahead: ".to_owned(),
        Outcome::Spliced => "it was spliced ahead: ".to_owned(),
        _ => "it was compiled ahead: ".to_owned(),
    });
    let notes: String = decision.notes.iter().map(note).collect();
    ahead.unwrap_or_default() + &cause_of(decision) + &notes
}

/// The same for all requests that one change affects.
pub fn cause_of(decision: &Decision) -> String {
    match (&decision.cause, decision.outcome) {
        (Cause::RefusedFlag(flag), Outcome::Bypassed(reason)) => {
            format!("of {flag}: {}", bypasses::cause(reason))
        }
        (Cause::NeverCompiled, _) if decision.is_link => "it had not been linked before".into(),
        (other, _) => cause(other),
    }
}

pub fn cause(cause: &Cause) -> String {
    match cause {
        Cause::NoStoredResult => "no stored result answers it".into(),
        Cause::Bypass(reason) => bypasses::cause(*reason),
        Cause::RefusedFlag(flag) => format!("of {flag}"),
        Cause::InputAppeared { path } => format!("{path} is new, and lies where it searches"),
        Cause::ArchiveChanged => {
            "what the archive held before, its command or its variables changed".into()
        }
        Cause::NewLink => "its command or variables changed, or its result left the cache".into(),
        Cause::Recorded { text, .. } | Cause::NotComparable(text) => text.clone(),
        Cause::SameInputs => "its inputs are as they were at an earlier build".into(),
        Cause::SameInputsInOtherFolder => {
            "its inputs are as they were at a build in another folder".into()
        }
        Cause::SameInputsOnRemote { url } => format!("{url} has a result for its inputs"),
        Cause::SameInputsInOldFormat => {
            "its inputs are as they were at a build by an earlier version of recut".into()
        }
        Cause::Recache => "the `recache` setting is on".into(),
        Cause::NeverCompiled => "it had not been compiled before".into(),
        Cause::NeverCompiledInThisFolder => "it had not been compiled in this folder".into(),
        Cause::CompilerSwitched { old, new } => format!("the compiler is now {new}, not {old}"),
        Cause::FlagsChanged { removed, added } => changed_flags(removed, added),
        Cause::FlagsReordered => "its flags were reordered".into(),
        Cause::ToolchainChanged { program } => {
            format!("the compiler {program} or one of its parts changed")
        }
        Cause::OtherSettingChanged => {
            "its preprocessor flags, source path or environment changed".into()
        }
        Cause::InputChanged { path } => format!("{path} changed"),
        Cause::SourceEdited => "its source was edited".into(),
        Cause::UsedDeclaration { description, .. } => description.clone(),
        Cause::BaselineEvicted => "its earlier text or object is no longer in the cache".into(),
        Cause::WarningsMayDiffer => "it has warnings, which may now read differently".into(),
        Cause::SymbolMayDiffer(symbol) => format!(
            "its object has the symbol {}, which may have changed",
            symbol.escape_ascii()
        ),
        Cause::SignatureMayDiffer(signature) => {
            format!("its object spells `{signature}`, which GCC may now spell differently")
        }
        Cause::NewPrecompiledHeader => "it now has a precompiled header".into(),
        Cause::ExpandsTime => "it expands a macro of the date or time".into(),
        Cause::PreprocessorFailed => "it could not be preprocessed".into(),
        Cause::UnusedChange(change) => unused_change(change),
        Cause::UnusedChangeUnchecked(change) => {
            unused_change(change)
                + ", and one file had to be compiled to show that the new code has no error"
        }
        Cause::UnusedChangeMayMatter(change) => {
            unused_change(change) + ", but that code may affect the object even so"
        }
        Cause::Spliced(functions) => edited_functions(functions),
        Cause::SameInputsInOtherColours => "only the colours of its warnings differ".into(),
        Cause::SamePreprocessedText => "it preprocesses to the same text as before".into(),
        Cause::OutputsNotWritten => {
            "the cached files could not be put in the place of its outputs".into()
        }
        Cause::VerifyMismatch(how) => format!("verifying the cached result showed that {how}"),
    }
}

fn note(note: &Note) -> String {
    match note {
        Note::Recorded(text) => text.clone(),
        Note::UsedBy { root, nearest } => match nearest {
            Some(nearest) => format!(", used through {nearest} by {root}"),
            None => format!(", used by {root}"),
        },
        Note::SlicesOffInExactMode => "; slices are off in exact mode".into(),
        Note::SlicesOffWith(flag) => format!("; slices are off with {flag}"),
        Note::LinkedBy(_) | Note::Optimised => String::new(),
        Note::NoPreprocessorRan => "; no preprocessor ran".into(),
        Note::NotSpliced(why) => format!("; it was not spliced because {why}"),
        Note::PrecompiledIncludesNotUsed(why) => {
            format!("; precompiled includes were not used because {why}")
        }
        Note::NoMemoryToSlice => {
            "; slicing it would not fit in the daemon's memory (`memory_limit`)".into()
        }
        Note::DeviceCodeReused {
            reused,
            architectures,
        } => format!("; device code was reused for {reused} of {architectures} architectures"),
    }
}

fn changed_flags(removed: &[BString], added: &[BString]) -> String {
    let [removed, added] = [removed, added].map(|flags| BString::from(bstr::join(" ", flags)));
    match (removed.is_empty(), added.is_empty()) {
        (true, _) => format!("its flags gained {added}"),
        (_, true) => format!("its flags lost {removed}"),
        _ => format!("its flags changed from {removed} to {added}"),
    }
}

fn unused_change(change: &UnusedChange) -> String {
    let names = change.files.iter().map(|path| file_name(path));
    let names = BString::from(bstr::join(", ", names));
    let files = match change.more_files {
        _ if change.files.is_empty() => "the preprocessor's flags".into(),
        0 => names.to_string(),
        more => format!("{names} and {more} more"),
    };
    match change.has_declarations {
        true => format!("{files} changed only in what it does not use"),
        false => format!("{files} changed, but no declaration did"),
    }
}

pub fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit_str("/").next().unwrap_or(path)
}

fn edited_functions(compiled: &[CompiledFunction]) -> String {
    let edited = compiled.iter().filter(|it| !it.is_unchanged);
    let names: Vec<_> = edited.map(|it| format!("`{}`", it.name)).collect();
    match names.len() {
        0 => "no function's code changed".into(),
        1..=MOST_NAMED_FUNCTIONS => format!("the edit concerns only {}", names.join(", ")),
        count => format!("the edit concerns only {count} functions"),
    }
}
