//! The two checks on one unit.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use recut_object::{Verdict, compare_without_debug_info};
use recut_slicer::{Language, Slicer, Sources, has_unstable_signature};

use super::edits::{Batch, Editor};
use super::mirror::Mirror;
use super::report::{Agreement, Answer, Record, Round};
use super::units::Unit;
use super::{Options, reproducer, same_code};
use crate::caches::{Recut, Rung};
use crate::files;
use crate::mutate::outcome::Outcome;
use crate::tokens::{self, Class};

/// A batch that does not compile is undone, and another is drawn.
const MOST_BATCHES: usize = 3;

pub fn check(unit: &Unit, recut: &Recut, options: &Options) -> Result<Record> {
    let mut record = Record::of(unit);
    let mut mirror = match Mirror::of(&unit.entry, unit.scratch.path())? {
        Ok(mirror) => mirror,
        Err(messages) => {
            record.rejection = Some(same_code::first_error(&messages));
            return Ok(record);
        }
    };
    let text = mirror.preprocess().or_else(|_| {
        mirror.search_originals_last();
        mirror.preprocess()
    })?;
    let cold = mirror.compile(&mirror.source, Some(recut))?;
    if !cold.succeeded() {
        let plain = mirror.compile(&mirror.source, None)?;
        ensure!(
            !plain.succeeded(),
            "only recut fails: {}",
            same_code::first_error(&cold.stderr)
        );
        record.rejection = Some(same_code::first_error(&plain.stderr));
        return Ok(record);
    }

    let campaign = Campaign {
        mirror: &mirror,
        recut,
    };
    files::write(&campaign.text("whole"), &text)?;
    let language = match files::is_cxx(&mirror.source) {
        true => Language::Cxx,
        false => Language::C,
    };
    let slicer_options = recut_slicer::Options {
        clang: mirror.is_clang,
        ..Default::default()
    };
    let slicer = Slicer::default();
    let sliced = slicer
        .outline(&text, language, &mirror)
        .and_then(|outline| {
            Ok((
                recut_slicer::used_text(&slicer, &outline, slicer_options)?,
                outline,
            ))
        });
    let (slice, outline) = match sliced {
        Ok(sliced) => sliced,
        Err(error) => {
            record.refusal = Some(error.to_string());
            return Ok(record);
        }
    };
    let save = |batches: &[Batch], name: &str, how: &str| -> Result<String> {
        let parent = options.reproducers.as_deref();
        let folder =
            reproducer::save(parent, &format!("{}-{name}", unit.number), &mirror, batches)?;
        Ok(format!("{}: {how}. See {}", unit.label, folder.display()))
    };

    let whole = cold.object.as_deref().context("no object")?;
    let agreement = campaign.check_slice(&slice, whole)?;
    if let Agreement::Wrong(how) = &agreement {
        record.wrong.push(save(&[], "slice", how)?);
    }
    record.slice = Some(agreement);

    campaign.prepare_twin()?;
    let mut editor = Editor {
        mirror: &mirror,
        declarations: &recut_slicer::inventory(&slicer, &outline, slicer_options)?,
        messages: &String::from_utf8_lossy(&cold.stderr),
        random: Rng::with_seed(unit.seed),
    };
    let mut is_risky = editor.random.u64(..100) < options.risky_share;
    let mut batches = Vec::new();
    while batches.len() < MOST_BATCHES {
        let mut batch = editor.draw(options.edits.get(), std::mem::take(&mut is_risky))?;
        if batch.edits.is_empty() {
            break;
        }
        let (answer, agreement) = campaign.check_edits(&batch)?;
        let edits = std::mem::take(&mut batch.edits);
        batches.push(batch);
        if let Agreement::Wrong(how) = &agreement {
            record
                .wrong
                .push(save(&batches, &format!("edits-{}", batches.len()), how)?);
        }
        let has_failed = matches!(answer, Answer::Failed(_));
        record.rounds.push(Round {
            edits,
            answer,
            agreement,
        });
        if !has_failed {
            break;
        }
    }
    Ok(record)
}

struct Campaign<'a> {
    mirror: &'a Mirror,
    recut: &'a Recut,
}

impl Campaign<'_> {
    /// Where to keep a preprocessed text.
    fn text(&self, name: &str) -> PathBuf {
        let is_cxx = files::is_cxx(&self.mirror.source);
        (self.mirror.scratch.join(name)).with_extension(if is_cxx { "ii" } else { "i" })
    }

    fn check_slice(&self, slice: &[u8], whole: &[u8]) -> Result<Agreement> {
        let path = self.text("slice");
        files::write(&path, slice)?;
        let object = match same_code::compile(self.mirror.compiler(), &path)? {
            Ok(object) => object,
            Err(error) => return Ok(Agreement::Wrong(format!("the slice is invalid: {error}"))),
        };
        let agreement = match compare_without_debug_info(whole, &object) {
            Verdict::Different(how) => self.compare_with_whole_text(&path, how)?,
            _ => Agreement::Same,
        };
        let is_wrong = matches!(agreement, Agreement::Wrong(_));
        if is_wrong && has_unstable_signature(whole) && self.is_same_without_signatures()? {
            return Ok(Agreement::SameButForSpelling);
        }
        Ok(agreement)
    }

    /// Only for the slice by itself: a hit must have the plain compiler's spelling.
    fn is_same_without_signatures(&self) -> Result<bool> {
        let [whole, slice] = ["whole", "slice"].map(|name| -> Result<PathBuf> {
            let text = files::read_text(&self.text(name))?;
            let path = self.text(&format!("{name}-without-signatures"));
            files::write(&path, text.replace("__PRETTY_FUNCTION__", "__func__"))?;
            Ok(path)
        });
        let verdict =
            same_code::compare_in_any_order(|| self.mirror.compiler(), [&whole?, &slice?])?;
        Ok(!matches!(verdict, Verdict::Different(_)))
    }

    fn compare_with_whole_text(&self, text: &Path, difference: String) -> Result<Agreement> {
        if self.mirror.is_clang {
            return Ok(Agreement::Wrong(difference));
        }
        let gcc = || self.mirror.compiler();
        Ok(
            match same_code::compare_in_any_order(gcc, [&self.text("whole"), text])? {
                Verdict::Different(how) => {
                    Agreement::Wrong(format!("{difference}; in any order, {how}"))
                }
                _ => Agreement::SameButForOrder,
            },
        )
    }

    /// The source's directives are quicker to compile than all of it, if they are valid alone.
    fn prepare_twin(&self) -> Result<()> {
        let Mirror { source, twin, .. } = self.mirror;
        let text = String::from_utf8_lossy(&files::read(source)?).into_owned();
        let mut directives = tokens::lex(&text);
        directives.retain(|token| token.class == Class::Directive);
        let directives: String = directives
            .iter()
            .map(|it| format!("{}\n", it.text))
            .collect();
        for text in [directives, text] {
            files::write(twin, text)?;
            if self.mirror.compile(twin, Some(self.recut))?.succeeded() {
                break;
            }
        }
        Ok(())
    }

    /// Leaves the headers as they were.
    fn check_edits(&self, batch: &Batch) -> Result<(Answer, Agreement)> {
        let mirror = self.mirror;
        for (path, header) in &batch.headers {
            files::write(path, header.edited())?;
        }
        mirror.compile(&mirror.twin, Some(self.recut))?;
        let actual = mirror.compile(&mirror.source, Some(self.recut))?;
        let plain = mirror.compile(&mirror.source, None)?;
        let answer = if actual.succeeded() {
            let decision = self.recut.why(&mirror.source)?;
            match decision.rung {
                Rung::Slice => Answer::SliceHit,
                _ => Answer::Compiled(decision.reason),
            }
        } else {
            Answer::Failed(same_code::first_error(&actual.stderr))
        };
        let agreement = match actual.compare_with(&plain) {
            Verdict::Different(how) if answer == Answer::SliceHit => {
                self.explain_hit(&actual, &plain, how)?
            }
            Verdict::Different(how) => Agreement::Wrong(how),
            _ => Agreement::Same,
        };
        for (path, header) in &batch.headers {
            files::write(path, &header.original)?;
        }
        Ok((answer, agreement))
    }

    /// A hit may have other instructions than the plain object if they are those of the old text,
    /// and the two texts are the same code. Nothing else may differ.
    fn explain_hit(&self, actual: &Outcome, plain: &Outcome, how: String) -> Result<Agreement> {
        let is_same = |one, other| {
            !matches!(
                compare_without_debug_info(one, other),
                Verdict::Different(_)
            )
        };
        let (Some(object), Some(expected)) = (&actual.object, &plain.object) else {
            return Ok(Agreement::Wrong(how));
        };
        let mut rest = actual.clone();
        rest.object.clone_from(&plain.object);
        if rest != *plain || is_same(expected, object) {
            return Ok(Agreement::Wrong(how));
        }
        let old = same_code::compile(self.mirror.compiler(), &self.text("whole"))?;
        if !old.as_ref().is_ok_and(|old| is_same(old, object)) {
            return Ok(Agreement::Wrong(how));
        }
        let edited = self.text("edited");
        files::write(&edited, self.mirror.preprocess()?)?;
        self.compare_with_whole_text(&edited, how)
    }
}

impl Sources for Mirror {
    fn digest(&self, path: &[u8]) -> Option<[u8; 32]> {
        Some(blake3::hash(&self.read(path)?).into())
    }

    fn read(&self, path: &[u8]) -> Option<Vec<u8>> {
        fs::read(self.folder.join(OsStr::from_bytes(path))).ok()
    }
}
