//! Compiling a whole unit on precompiled includes, once a trial has shown that this is the same.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use blake3::Hash;
use bstr::BString;
use parking_lot::Mutex;
use recut_object::Verdict;
use recut_splice::{Doubts, Refusal, Source};

use super::copies::{CopyCompiler, Made};
use super::includes::{Includes, confirm};
use super::queue::Job;
use super::refusal::refuse;
use crate::outputs::CompileOutputs;

/// A compile that takes more than this share of the plain one's time is not worth the risk of
/// having to be repeated.
const LEAST_GAIN: f64 = 0.9;

pub struct Proof {
    pub includes: Arc<Includes>,
    pub plain_time: Duration,
    /// What the trial printed. While a compile prints the same, so would the plain one.
    trial_stderr: BString,
    plain_stderr: BString,
    /// Warnings in the headers are only in `plain_stderr`, with the lines that include them.
    preamble: Hash,
    presentation: Hash,
    doubts: Doubts,
    /// Of the source at the last compile.
    tokens: Mutex<u128>,
}

fn compile(compiler: &CopyCompiler, includes: &Includes) -> Result<Made, Refusal> {
    let snapshot = includes.check(compiler)?;
    let text = compiler
        .source
        .without_preamble(includes.count, &|name| compiler.redirect(name));
    let made = compiler.compile(&[text], includes)?.remove(0);
    confirm(compiler, &[snapshot]).map(|()| made)
}

fn preamble_digest(compiler: &CopyCompiler, includes: &Includes) -> Hash {
    blake3::hash(compiler.source.preamble_text(includes.count))
}

fn doubts(
    compiler: &CopyCompiler,
    includes: &Includes,
    printed: &[u8],
    stderr: &[u8],
) -> Result<Doubts, Refusal> {
    Doubts::of_whole(
        compiler.source,
        includes.count,
        &includes.headers,
        (printed, stderr),
        compiler.options(),
    )
}

impl Proof {
    pub fn make(
        compiler: &CopyCompiler,
        includes: Arc<Includes>,
        job: &Job,
    ) -> Result<Self, Refusal> {
        let trial = compile(compiler, &includes)?;
        if let Verdict::Different(how) = recut_object::compare(&job.object, &trial.bytes) {
            return refuse(format!("a trial on them gave another object: {how}"));
        }
        let named_lines = |stderr: &[u8]| -> BTreeSet<u32> {
            let first = compiler.source.first_line_after(includes.count);
            let all = recut_splice::named_lines(stderr, compiler.source_name());
            all.filter(|&line| line >= first).collect()
        };
        let warns = includes.has_warnings || !trial.stderr.is_empty();
        if warns == job.stderr.is_empty() || named_lines(&trial.stderr) != named_lines(&job.stderr)
        {
            return refuse("a trial on them gave other warnings");
        }
        let is_slow = |cost: Duration| cost > job.plain_time.mul_f64(LEAST_GAIN);
        if !job.options.prepare_above.is_zero() && trial.cost.is_some_and(is_slow) {
            return refuse("a trial on them was hardly faster");
        }
        Ok(Self {
            plain_time: job.plain_time,
            trial_stderr: trial.stderr,
            plain_stderr: job.stderr.clone(),
            preamble: preamble_digest(compiler, &includes),
            presentation: job.presentation,
            doubts: doubts(compiler, &includes, &job.printed, &job.preprocessor_stderr)?,
            tokens: compiler.source.token_digest().into(),
            includes,
        })
    }

    pub fn note(&self, source: &Source) {
        *self.tokens.lock() = source.token_digest();
    }

    pub fn was_last_for(&self, source: &Source) -> bool {
        *self.tokens.lock() == source.token_digest()
    }

    /// Whether a new trial would show nothing new.
    pub fn covers(&self, compiler: &CopyCompiler, job: &Job) -> bool {
        self.includes.check(compiler).is_ok()
            && self.plain_stderr == job.stderr
            && self
                .check_doubts(compiler, &job.printed, &job.preprocessor_stderr)
                .is_ok()
            && self.shows_same(compiler, job.presentation)
    }

    /// Some warnings need more of the headers than their precompiled form keeps.
    pub fn check_doubts(
        &self,
        compiler: &CopyCompiler,
        printed: &[u8],
        stderr: &[u8],
    ) -> Result<(), Refusal> {
        let now = doubts(compiler, &self.includes, printed, stderr)?;
        match now.are_settled_by(&self.doubts, self.plain_stderr.is_empty()) {
            true => Ok(()),
            false => refuse("its warnings may have changed"),
        }
    }

    fn shows_same(&self, compiler: &CopyCompiler, presentation: Hash) -> bool {
        self.plain_stderr.is_empty()
            || presentation == self.presentation
                && compiler.source.preambles().contains(&self.includes.count)
                && preamble_digest(compiler, &self.includes) == self.preamble
    }

    /// The outputs but for the depfile.
    pub fn compile(
        &self,
        compiler: &CopyCompiler,
        presentation: Hash,
    ) -> Result<CompileOutputs, Refusal> {
        if !self.shows_same(compiler, presentation) {
            return refuse("its warnings may now read differently");
        }
        let made = compile(compiler, &self.includes)?;
        if made.stderr != self.trial_stderr {
            return refuse("its warnings changed");
        }
        self.note(compiler.source);
        Ok(CompileOutputs {
            object: made.bytes.into(),
            stderr: self.plain_stderr.clone(),
            ..CompileOutputs::default()
        })
    }
}
