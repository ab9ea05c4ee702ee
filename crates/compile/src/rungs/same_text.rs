//! A hit on a result that was compiled from the same preprocessed text, where slices have not
//! answered.

use recut_engine::{Reply, Stop};
use recut_files::View;
use recut_protocol::{Cause, Outcome};
use recut_settings::Mode;

use crate::compile::Compile;
use crate::current_unit::CurrentUnit;
use crate::outputs::{CompileOutputs, stored_object};
use crate::preprocess;
use crate::same_text::{self, Text};
use crate::slices::history;
use crate::storing::{self, Production};
use recut_records::Manifest;

pub fn compare<'a>(compile: &'a Compile, _: &'a View) -> Result<Reply<'a>, Stop> {
    let unit = &compile.unit;
    let applies = compile.options().mode != Mode::Exact && same_text::applies_to(unit);
    let manifest = applies.then(|| same_text::load(unit)).flatten();
    let Some(manifest) = manifest.filter(|it| !it.states.is_empty()) else {
        return Ok(Reply::PASS);
    };
    let (current, evidence) = match compile.findings.used_change.take() {
        Some(known) => known,
        None => {
            let plan = preprocess::plan_with_depfile(compile)?;
            let run = preprocess::run(compile, &plan)?;
            match preprocess::current_unit(compile, &compile.runner.view(), &plan, run) {
                Ok(current) => (current, None),
                Err(_) => return Ok(Reply::PASS),
            }
        }
    };
    let Some(outputs) = find(compile, &current, &manifest) else {
        compile
            .findings
            .used_change
            .replace(Some((current, evidence)));
        return Ok(Reply::PASS);
    };
    let derived = storing::derived(
        compile,
        current,
        outputs,
        Production::here(compile, Mode::Code),
    );
    let withdraw = || history::withdraw(unit);
    Ok(storing::answer(
        Outcome::Slice,
        Cause::SamePreprocessedText.into(),
        derived,
        withdraw,
    )
    .into())
}

fn find(compile: &Compile, current: &CurrentUnit, manifest: &Manifest) -> Option<CompileOutputs> {
    let (
        unit,
        CurrentUnit {
            output, recorded, ..
        },
    ) = (&compile.unit, current);
    (!current.is_predicted() && recorded.precompiled_files.reads.is_empty()).then_some(())?;
    let _reservation = compile.reserve_for_slicing(&output.text, &recorded.entered)?;
    let other_inputs = same_text::other_inputs(unit, &recorded.entered, &recorded.inputs);
    let text = Text::new(
        unit,
        (&output.text, &output.run.diagnostics),
        &recorded.entered,
        other_inputs,
    );
    stored_object(unit.cache, &text.find(&compile.runner.view(), manifest)?)
}
