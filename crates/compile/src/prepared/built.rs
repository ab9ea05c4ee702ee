//! The objects of a unit's parts: compiling those that are missing, and merging all.

use std::borrow::Cow;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use recut_cmdline::{Call, Probe};
use recut_object::{FileMove, Line, Merge};
use recut_splice::{Contents, Part, Refusal, Split, Unit, Warning};

use super::copies::{CopyCompiler, processors, replace_checksum};
use super::includes::Includes;
use super::refusal::refuse;
use crate::slices;

pub struct Built {
    pub key: u128,
    number: usize,
    pub object: Vec<u8>,
    pub contents: Contents,
    pub warnings: Vec<Warning>,
    line_count: u32,
    checksum: [u8; 16],
    /// The program has the source's line numbers in strings that the compiler made.
    spells_positions: bool,
    cost: Duration,
}

pub fn reusable<'b>(built: &'b [Arc<Built>], part: &Part) -> Option<&'b Arc<Built>> {
    let fits = |it: &&Arc<Built>| {
        it.key == part.key && (!it.spells_positions || it.contents == part.contents)
    };
    built.iter().find(fits)
}

pub fn expected_cost(built: &[Arc<Built>], part: &Part) -> Duration {
    let before = built.iter().find(|built| built.number == part.number);
    before.map_or(Duration::ZERO, |built| built.cost)
}

/// An object for each part, in order.
pub fn build(
    compiler: &CopyCompiler,
    includes: &Includes,
    unit: &Unit,
    split: &Split,
    known: &[Arc<Built>],
) -> Result<Vec<Arc<Built>>, Refusal> {
    let stale: Vec<_> = split
        .parts
        .iter()
        .filter(|part| reusable(known, part).is_none())
        .collect();
    let text = |part: &&Part| part.text(unit, &|name| compiler.redirect(name));
    let texts: Vec<_> = stale.iter().map(text).collect();
    let mut fresh = compiler.compile(&texts, includes)?.into_iter().zip(&texts);
    let (name, checksum) = (compiler.source_name(), compiler.checksum());
    let object_of = |part: &Part| {
        if let Some(built) = reusable(known, part) {
            return Ok(Arc::clone(built));
        }
        let (made, text) = fresh.next().expect("each stale part was compiled");
        part.check_exports(unit, &recut_object::exports(&made.bytes).or_else(refuse)?)?;
        Ok(Arc::new(Built {
            key: part.key,
            number: part.number,
            contents: part.contents.clone(),
            warnings: Warning::parse_all(unit, &part.contents, name, &made.stderr),
            line_count: memchr::memchr_iter(b'\n', text).count() as u32 + 1,
            checksum,
            spells_positions: compiler.stand_in.is_clang()
                && recut_splice::spells_positions(&made.bytes),
            cost: made.cost.unwrap_or_else(|| expected_cost(known, part)),
            object: made.bytes,
        }))
    };
    split.parts.iter().map(object_of).collect()
}

pub fn merge(
    compiler: &CopyCompiler,
    unit: &Unit,
    split: &Split,
    built: &[Arc<Built>],
) -> Result<Merge, Refusal> {
    let (call, probe) = (compiler.stand_in.call, compiler.stand_in.probe);
    let checksum = Some(compiler.checksum()).filter(|_| compiler.has_checksums());
    let pairs: Vec<_> = built.iter().zip(&split.parts).collect();
    let renew_all = |share: &[(&'_ Arc<Built>, &Part)]| -> Vec<_> {
        let renewed = share
            .iter()
            .map(|(built, part)| built.renewed(call, probe, part, checksum));
        renewed
            .map(|object| object.map(|it| matches!(it, Cow::Owned(_)).then(|| it.into_owned())))
            .collect()
    };
    let renewed: Result<Vec<Option<Vec<u8>>>, Refusal> = thread::scope(|scope| {
        let shares = pairs.chunks(pairs.len().div_ceil(processors()).max(1));
        let workers: Vec<_> = shares
            .map(|share| scope.spawn(|| renew_all(share)))
            .collect();
        let panicked = || vec![refuse("its debug info cannot be moved")];
        workers
            .into_iter()
            .flat_map(|it| it.join().unwrap_or_else(|_| panicked()))
            .collect()
    });
    let renewed = renewed?;
    let objects = renewed
        .iter()
        .zip(built)
        .map(|(new, old)| &new.as_ref().unwrap_or(&old.object)[..]);
    recut_object::merge(&objects.collect::<Vec<_>>(), &|name| {
        unit.is_owned_static(name)
    })
    .or_else(|error| refuse(format!("its parts cannot be merged: {error}")))
}

impl Built {
    /// The object with the lines and the checksum of the source as it is now.
    fn renewed(
        &self,
        call: &Call,
        probe: &Probe,
        part: &Part,
        checksum: Option<[u8; 16]>,
    ) -> Result<Cow<'_, [u8]>, Refusal> {
        let mut object = Cow::from(&self.object);
        if probe.slice_traits.debug_info && self.contents != part.contents {
            let lines = self.contents.line_map(&part.contents, self.line_count);
            let moved = FileMove {
                path: call.invocation.source.to_vec(),
                lines: lines.into_iter().map(Line::Kept).collect(),
                md5: checksum.unwrap_or_default(),
            };
            object = slices::move_debug_lines(call, probe, &object, &[moved])
                .map_err(Refusal)?
                .into();
        } else if let Some(new) = checksum.filter(|&new| new != self.checksum) {
            replace_checksum(object.to_mut(), self.checksum, new);
        }
        Ok(object)
    }
}
