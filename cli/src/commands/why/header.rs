//! What a header's last change cost.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, SystemTime};

use bstr::BString;
use recut_protocol::{Build, Cause, Decision, Outcome, Span};
use serde_json::{Value, json};

use crate::causes::{self, file_name};
use crate::commands::output::Output;
use crate::commands::wording::{self, count};
use crate::os;

const MOST_DECLARATIONS: usize = 20;

pub struct Change {
    header: BString,
    when: SystemTime,
    compiled: usize,
    spliced: usize,
    functions: usize,
    reused: usize,
    /// With the work that was done ahead of the build.
    time: Duration,
    /// What made units compile, with how many and for how long. The costliest first.
    declarations: Vec<(String, (usize, Duration))>,
}

impl Change {
    /// From the latest of `builds` that saw the header at this real path change.
    pub fn last_of(header: &BString, builds: &[Build]) -> Option<Self> {
        let mut known = HashMap::new();
        let mut is_header = |span: &Span, spelled: &BString| {
            let path = os::path(&span.folder).join(os::path(spelled));
            *known.entry(path).or_insert_with_key(|path| {
                path.canonicalize().is_ok_and(|it| it == os::path(header))
            })
        };
        builds.iter().find_map(|build| {
            let affected: Vec<_> = build
                .iter()
                .filter(|(decision, span)| {
                    let mut changed = span.changed_files.iter().chain(declaring_file(decision));
                    !decision.is_link && changed.any(|path| is_header(span, path))
                })
                .collect();
            Some(Self::of(header, affected.first()?.1.began, &affected))
        })
    }

    fn of(header: &BString, when: SystemTime, affected: &[&(Decision, Span)]) -> Self {
        let mut change = Self {
            header: header.clone(),
            when,
            compiled: 0,
            spliced: 0,
            functions: 0,
            reused: 0,
            time: Duration::ZERO,
            declarations: Vec::new(),
        };
        let mut declarations = BTreeMap::<_, (usize, Duration)>::new();
        for (decision, span) in affected {
            let work = span.ahead.as_ref().unwrap_or(decision);
            let time = work.duration.saturating_sub(span.waited);
            change.time += time;
            change.functions += work.functions().len();
            match work.outcome {
                Outcome::Direct | Outcome::Slice => {
                    change.reused += 1;
                    continue;
                }
                Outcome::Spliced => change.spliced += 1,
                _ => change.compiled += 1,
            }
            let is_elsewhere =
                declaring_file(work).is_some_and(|it| file_name(it) != file_name(header));
            let cause = match is_elsewhere {
                true => "a declaration in another file changed too".into(),
                false => causes::cause_of(work),
            };
            let (units, total) = declarations.entry(cause).or_default();
            (*units, *total) = (*units + 1, *total + time);
        }
        change.declarations = declarations.into_iter().collect();
        change
            .declarations
            .sort_by_key(|(_, (_, time))| Reverse(*time));
        change
    }

    fn units(&self) -> usize {
        self.compiled + self.spliced + self.reused
    }

    pub fn object(&self) -> Value {
        let cause = |(text, (units, time)): &(String, (usize, Duration))| json!({"cause": text, "seconds": time.as_secs_f64(), "units": units});
        json!({
            "header": self.header.to_string(),
            "units": self.units(),
            "compiled": self.compiled,
            "spliced": self.spliced,
            "reused": self.reused,
            "functions": self.functions,
            "seconds": self.time.as_secs_f64(),
            "causes": self.declarations.iter().map(cause).collect::<Vec<_>>(),
        })
    }

    pub fn describe(&self, out: &mut Output) {
        out.line(format!(
            "{}: its last change cost {} in {}, in the build of {}",
            self.header,
            wording::time(self.time),
            count(self.units(), "unit"),
            wording::local_time(self.when)
        ));
        out.line(format!(
            "  {} compiled whole, {} by function ({}), {} reused",
            self.compiled,
            self.spliced,
            count(self.functions, "function"),
            self.reused
        ));
        for (text, (units, time)) in self.declarations.iter().take(MOST_DECLARATIONS) {
            out.line(format!(
                "{:>7.1} s {:>10}  {text}",
                time.as_secs_f64(),
                count(*units, "unit")
            ));
        }
    }
}

/// The list of a request's changed files is cut short after a large pull, but this one is known.
fn declaring_file(decision: &Decision) -> Option<&BString> {
    match &decision.cause {
        Cause::UsedDeclaration { file, .. } => file.as_ref(),
        _ => None,
    }
}
