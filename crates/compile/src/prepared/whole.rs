//! Compiling a whole unit on precompiled includes, once a trial has shown that this is the same.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use blake3::Hash;
use bstr::BString;
use parking_lot::Mutex;
use recut_object::Verdict;
use recut_splice::{Refusal, Source, WarningInputs};

use super::copies::{CopyCompiler, CopyOutput};
use super::includes::{Includes, confirm};
use super::queue::Job;
use super::refusal::refuse;
use crate::outputs::CompileOutputs;

/// A compile that takes more than this share of the plain one's time is not worth the risk of
/// having to be repeated.
const LEAST_GAIN: f64 = 0.9;

/// Precompiled includes on which this unit has compiled to the same object and warnings as without.
pub struct VerifiedIncludes {
    pub includes: Arc<Includes>,
    pub plain_time: Duration,
    /// What the trial printed. While a compile prints the same, so would the plain one.
    trial_stderr: BString,
    plain_stderr: BString,
    /// Warnings in the headers are only in `plain_stderr`, with the lines that include them.
    preamble: Hash,
    presentation: Hash,
    warning_inputs: WarningInputs,
    /// A digest of the source's tokens at the last compile.
    tokens: Mutex<u128>,
}

fn compile(compiler: &CopyCompiler, includes: &Includes) -> Result<CopyOutput, Refusal> {
    let snapshot = includes.check(compiler)?;
    let text = compiler
        .source
        .without_preamble(includes.count, &|name| compiler.redirect(name));
    let output = compiler.compile(&[text], includes)?.remove(0);
    confirm(compiler, &[snapshot]).map(|()| output)
}

fn preamble_digest(compiler: &CopyCompiler, includes: &Includes) -> Hash {
    blake3::hash(compiler.source.preamble_text(includes.count))
}

fn warning_inputs(
    compiler: &CopyCompiler,
    includes: &Includes,
    printed: &[u8],
    stderr: &[u8],
) -> Result<WarningInputs, Refusal> {
    WarningInputs::of_whole(
        compiler.source,
        includes.count,
        &includes.headers,
        (printed, stderr),
        compiler.options(),
    )
}

impl VerifiedIncludes {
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
            warning_inputs: warning_inputs(
                compiler,
                &includes,
                &job.printed,
                &job.preprocessor_stderr,
            )?,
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
                .check_warning_inputs(compiler, &job.printed, &job.preprocessor_stderr)
                .is_ok()
            && self.shows_same(compiler, job.presentation)
    }

    /// Fails if the plain compiler's warnings may have changed. Some of them need more of the
    /// headers than their precompiled form keeps.
    pub fn check_warning_inputs(
        &self,
        compiler: &CopyCompiler,
        printed: &[u8],
        stderr: &[u8],
    ) -> Result<(), Refusal> {
        let now = warning_inputs(compiler, &self.includes, printed, stderr)?;
        match now.are_covered_by(&self.warning_inputs, self.plain_stderr.is_empty()) {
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

    /// Compiles the source on the includes. The outputs lack the depfile.
    pub fn compile(
        &self,
        compiler: &CopyCompiler,
        presentation: Hash,
    ) -> Result<CompileOutputs, Refusal> {
        if !self.shows_same(compiler, presentation) {
            return refuse("its warnings may now read differently");
        }
        let output = compile(compiler, &self.includes)?;
        if output.stderr != self.trial_stderr {
            return refuse("its warnings changed");
        }
        self.note(compiler.source);
        Ok(CompileOutputs {
            object: output.bytes.into(),
            stderr: self.plain_stderr.clone(),
            ..CompileOutputs::default()
        })
    }
}
