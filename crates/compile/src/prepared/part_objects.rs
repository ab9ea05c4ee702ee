//! The objects of a unit's parts: compiling those that are missing, and merging all.

use std::borrow::Cow;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use recut_cmdline::{Call, Probe};
use recut_object::{FileMove, Line, Merge, Paths};
use recut_splice::{Contents, Part, Refusal, Split, Unit, Warning};

use super::copies::{CopyCompiler, processors, replace_checksum};
use super::includes::Includes;
use super::refusal::refuse;
use crate::slices;

/// The compiled object of one part, with what it takes to reuse it after an edit.
pub struct PartObject {
    pub key: u128,
    number: usize,
    pub object: Vec<u8>,
    pub contents: Contents,
    pub warnings: Vec<Warning>,
    line_count: u32,
    checksum: [u8; 16],
    /// Line numbers are baked into strings, such as the name of a lambda, so the object is wrong
    /// once its code moves.
    spells_positions: bool,
    cost: Duration,
}

pub fn reusable<'b>(
    part_objects: &'b [Arc<PartObject>],
    part: &Part,
) -> Option<&'b Arc<PartObject>> {
    let fits = |it: &&Arc<PartObject>| {
        it.key == part.key && (!it.spells_positions || it.contents == part.contents)
    };
    part_objects.iter().find(fits)
}

pub fn expected_cost(part_objects: &[Arc<PartObject>], part: &Part) -> Duration {
    let before = part_objects.iter().find(|it| it.number == part.number);
    before.map_or(Duration::ZERO, |it| it.cost)
}

/// An object for each part, in order.
pub fn build(
    compiler: &CopyCompiler,
    includes: &Includes,
    unit: &Unit,
    split: &Split,
    earlier: &[Arc<PartObject>],
) -> Result<Vec<Arc<PartObject>>, Refusal> {
    let stale: Vec<_> = split
        .parts
        .iter()
        .filter(|part| reusable(earlier, part).is_none())
        .collect();
    let text = |part: &&Part| part.text(unit, &|name| compiler.redirect(name));
    let texts: Vec<_> = stale.iter().map(text).collect();
    let mut fresh = compiler.compile(&texts, includes)?.into_iter().zip(&texts);
    let (name, checksum) = (compiler.source_name(), compiler.checksum());
    let object_of = |part: &Part| {
        if let Some(object) = reusable(earlier, part) {
            return Ok(Arc::clone(object));
        }
        let (output, text) = fresh.next().expect("each stale part was compiled");
        part.check_exports(unit, &recut_object::exports(&output.bytes).or_else(refuse)?)?;
        Ok(Arc::new(PartObject {
            key: part.key,
            number: part.number,
            contents: part.contents.clone(),
            warnings: Warning::parse_all(unit, &part.contents, name, &output.stderr),
            line_count: memchr::memchr_iter(b'\n', text).count() as u32 + 1,
            checksum,
            spells_positions: compiler.copy_commands.is_clang()
                && recut_splice::spells_positions(&output.bytes),
            cost: output.cost.unwrap_or_else(|| expected_cost(earlier, part)),
            object: output.bytes,
        }))
    };
    split.parts.iter().map(object_of).collect()
}

pub fn merge(
    compiler: &CopyCompiler,
    unit: &Unit,
    split: &Split,
    part_objects: &[Arc<PartObject>],
) -> Result<Merge, Refusal> {
    let (call, probe) = (compiler.copy_commands.call, compiler.copy_commands.probe);
    let checksum = Some(compiler.checksum()).filter(|_| compiler.has_checksums());
    let pairs: Vec<_> = part_objects.iter().zip(&split.parts).collect();
    let renew_all = |share: &[(&'_ Arc<PartObject>, &Part)]| -> Vec<_> {
        let renewed = share
            .iter()
            .map(|(object, part)| object.renewed(call, probe, part, checksum));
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
        .zip(part_objects)
        .map(|(new, old)| &new.as_ref().unwrap_or(&old.object)[..]);
    recut_object::merge(&objects.collect::<Vec<_>>(), &|name| {
        unit.is_owned_static(name)
    })
    .or_else(|error| refuse(format!("its parts cannot be merged: {error}")))
}

impl PartObject {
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
            let move_lines = |paths: &Paths| recut_object::move_lines(&object, paths, &[moved]);
            let moved = slices::with_debug_paths(call, probe, move_lines);
            object = moved.or_else(refuse)?.into();
        } else if let Some(new) = checksum.filter(|&new| new != self.checksum) {
            replace_checksum(object.to_mut(), self.checksum, new);
        }
        Ok(object)
    }
}
