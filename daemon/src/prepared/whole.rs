//! Compiling a whole unit on precompiled includes, once a trial has shown that this is the same.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use blake3::Hash;
use bstr::BString;
use parking_lot::Mutex;
use recut_object::Verdict;
use recut_protocol::Outputs;
use recut_splice::{Doubts, Refusal, Source};

use super::includes::{Includes, confirm};
use super::workshop::Made;
use super::{Job, Workshop, refuse};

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

fn compile(workshop: &Workshop, includes: &Includes) -> Result<Made, Refusal> {
    let vouch = includes.check(workshop)?;
    let text = workshop
        .source
        .without_preamble(includes.count, &|name| workshop.redirect(name));
    let made = workshop.compile(&[text], includes)?.remove(0);
    confirm(workshop, &[vouch]).map(|()| made)
}

fn preamble_digest(workshop: &Workshop, includes: &Includes) -> Hash {
    blake3::hash(workshop.source.preamble_text(includes.count))
}

fn doubts(
    workshop: &Workshop,
    includes: &Includes,
    printed: &[u8],
    stderr: &[u8],
) -> Result<Doubts, Refusal> {
    Doubts::of_whole(
        workshop.source,
        includes.count,
        &includes.headers,
        (printed, stderr),
        workshop.options(),
    )
}

impl Proof {
    pub fn make(workshop: &Workshop, includes: Arc<Includes>, job: &Job) -> Result<Self, Refusal> {
        let trial = compile(workshop, &includes)?;
        if let Verdict::Different(how) = recut_object::compare(&job.object, &trial.bytes) {
            return refuse(format!("a trial on them gave another object: {how}"));
        }
        let named_lines = |stderr: &[u8]| -> BTreeSet<u32> {
            let first = workshop.source.first_line_after(includes.count);
            let all = recut_splice::named_lines(stderr, workshop.source_name());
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
            preamble: preamble_digest(workshop, &includes),
            presentation: job.presentation,
            doubts: doubts(workshop, &includes, &job.printed, &job.preprocessor_stderr)?,
            tokens: workshop.source.token_digest().into(),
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
    pub fn covers(&self, workshop: &Workshop, job: &Job) -> bool {
        self.includes.check(workshop).is_ok()
            && self.plain_stderr == job.stderr
            && self
                .check_doubts(workshop, &job.printed, &job.preprocessor_stderr)
                .is_ok()
            && self.shows_same(workshop, job.presentation)
    }

    /// Some warnings need more of the headers than their precompiled form keeps.
    pub fn check_doubts(
        &self,
        workshop: &Workshop,
        printed: &[u8],
        stderr: &[u8],
    ) -> Result<(), Refusal> {
        let now = doubts(workshop, &self.includes, printed, stderr)?;
        match now.are_settled_by(&self.doubts, self.plain_stderr.is_empty()) {
            true => Ok(()),
            false => refuse("its warnings may have changed"),
        }
    }

    fn shows_same(&self, workshop: &Workshop, presentation: Hash) -> bool {
        self.plain_stderr.is_empty()
            || presentation == self.presentation
                && workshop.source.preambles().contains(&self.includes.count)
                && preamble_digest(workshop, &self.includes) == self.preamble
    }

    /// The outputs but for the depfile.
    pub fn compile(&self, workshop: &Workshop, presentation: Hash) -> Result<Outputs, Refusal> {
        if !self.shows_same(workshop, presentation) {
            return refuse("its warnings may now read differently");
        }
        let made = compile(workshop, &self.includes)?;
        if made.stderr != self.trial_stderr {
            return refuse("its warnings changed");
        }
        self.note(workshop.source);
        Ok(Outputs {
            object: made.bytes.into(),
            stderr: self.plain_stderr.clone(),
            ..Outputs::default()
        })
    }
}
