//! The last rung for nvcc: its steps are run one by one, so that each can be reused.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::{Instant, SystemTime};
use std::{fs, thread};

use bstr::{BString, ByteSlice};
use recut_cmdline::{Bypass, Call, PROBE_HIDDEN_VARIABLES, PreprocessPlan, SearchPath};
use recut_cuda::{Plan, Step, TEMPORARY, shell_line};
use recut_protocol::{Outcome, Outputs, Preprocessed, Script, ScriptResult, Scripts};
use recut_settings::Mode;

use super::preprocess::Printed;
use super::{Halt, Request};
use crate::costs::Cost;
use crate::cuda::{self, Pipeline, StoredSteps, Tally};
use crate::files::{View, parent};
use crate::inputs::Recorded;
use crate::memory_limit::{self, Work};
use crate::os;
use crate::slices::Subject;
use crate::toolchain::{Nvcc, Toolchain};

/// A run of the preprocessor beside one of nvcc's, to learn what that reads.
struct Shadow {
    call: Call,
    plan: PreprocessPlan,
    stderr: Option<BString>,
}

impl Shadow {
    fn script(&self) -> Script {
        cuda::quiet_script(&self.call, &self.plan.args(&self.call.invocation), &[])
    }

    fn printed(&self, started: SystemTime) -> Result<Printed, Bypass> {
        let run = self
            .stderr
            .as_ref()
            .and_then(|it| SearchPath::split_from(it));
        let run = run.map(|(search_path, diagnostics)| Preprocessed {
            started,
            search_path,
            diagnostics,
        });
        Printed::read(&self.plan, run)
    }
}

impl Request<'_> {
    pub(super) fn nvcc_toolchain(&mut self, view: &View) -> Result<Arc<Toolchain>, Halt> {
        let toolchains = &self.daemon.toolchains;
        self.call.environment.check_for_nvcc()?;
        let dryrun = self.probe(self.call.invocation.nvcc_probe_args())?;
        let plan = Plan::parse(&dryrun, b"/scratch").ok_or(Bypass::Offloading)?;
        let mut host_call = cuda::host_call(view, self.call, &plan, plan.host(), &[])?;
        host_call.invocation.source = "/dev/null".into();
        let host = match toolchains.known(view, &host_call) {
            Some(host) => host,
            None => {
                let args = host_call
                    .invocation
                    .probe_args(&self.scratch_file("probe.o")?);
                let ran = self.link.run_scripts(Scripts {
                    variables: plan.variables.clone(),
                    scripts: vec![cuda::quiet_script(
                        &host_call,
                        &args,
                        &PROBE_HIDDEN_VARIABLES,
                    )],
                    at_once: 1,
                })?;
                let probed = ran.results.first().filter(|it| it.succeeded);
                toolchains.learn_host(
                    view,
                    &host_call,
                    &probed.ok_or(Bypass::UnknownCompiler)?.stderr,
                )?
            }
        };
        Ok(toolchains.learn_nvcc(view, self.call, &plan, &host_call, host)?)
    }

    pub(super) fn compile_in_steps(&mut self, subject: &Subject, nvcc: &Nvcc) -> Result<(), Halt> {
        let plan = self.plan_steps()?;
        let stored = StoredSteps {
            remotes: self.remote.chain.clone(),
            trusts_remotes: self.daemon.remotes.trusts(&subject.unit.key),
            cache: subject.cache,
            call: self.call,
            options: self.options,
            tools: nvcc.tools,
            presentation: subject.unit.presentation,
            used: Default::default(),
        };
        let threads = match self.call.invocation.nvcc_threads() {
            0 => thread::available_parallelism().map_or(1, NonZeroUsize::get),
            count => count,
        };
        let mut pipeline = Pipeline::new(self.link, &plan, &stored, threads);
        let admission = self.admit()?;
        let began = Instant::now();
        let ran = self.run_steps(&mut pipeline, &plan, nvcc)?;
        drop(admission);
        let (Some((outputs, shadows)), Some(started)) = (ran, pipeline.started) else {
            return self.leave_to_nvcc(subject);
        };
        self.peak_memory = pipeline.peak_memory;
        if pipeline.tally.reused == 0 {
            self.record_cost(Cost {
                time: began.elapsed(),
                peak_memory: pipeline.peak_memory
                    * threads.min(pipeline.tally.compiled).max(1) as u64,
            });
        }
        self.decision.detail = describe(pipeline.tally);

        let view = self.daemon.view(&self.options);
        let has_diagnostics = !outputs.stderr.is_empty();
        let recorded = self.record_shadows(&view, subject, nvcc, shadows, started, has_diagnostics);
        let outcome = recorded
            .as_ref()
            .map_or_else(|&it| Outcome::Bypassed(it), |_| Outcome::Compiled);
        if let Outcome::Bypassed(reason) = outcome {
            self.count_bypass(reason);
        }
        let mode = if pipeline.tally.is_sliced {
            Mode::Code
        } else {
            Mode::Exact
        };
        let store = |request: &Self| {
            let (printed, recorded) = recorded?;
            request.store(&view, subject, &printed, recorded, &outputs, mode)
        };
        self.reuse(&outputs, outcome, store, || stored.withdraw())
    }

    /// What the passes over the source read, without any of nvcc's steps.
    pub(super) fn record_nvcc_passes(
        &mut self,
        subject: &Subject,
        nvcc: &Nvcc,
        has_diagnostics: bool,
    ) -> Result<(Printed, Recorded), Halt> {
        let plan = self.plan_steps()?;
        let mut shadows = Vec::new();
        for step in plan.passes() {
            shadows.push(self.shadow(&plan, step, nvcc, shadows.len())?);
        }
        let ran = self.link.run_scripts(Scripts {
            variables: plan.variables.clone(),
            scripts: shadows.iter().map(Shadow::script).collect(),
            at_once: 1,
        })?;
        for (shadow, result) in shadows.iter_mut().zip(ran.results) {
            shadow.stderr = result.succeeded.then_some(result.stderr);
        }
        let view = self.daemon.view(&self.options);
        Ok(self.record_shadows(&view, subject, nvcc, shadows, ran.started, has_diagnostics)?)
    }

    /// The user's command as steps that write only in the scratch folder.
    fn plan_steps(&mut self) -> Result<Plan, Halt> {
        let invocation = &self.call.invocation;
        let object = self.scratch_file("unit.o")?;
        let args = ["--dryrun".into()]
            .into_iter()
            .chain(self.call.typed_args.clone());
        let dryrun = self.probe(args.collect())?;
        let is_as_parsed = |plan: &Plan| {
            plan.host().value("-o") == Some(&invocation.output)
                && plan.depfile.as_ref() == invocation.depfile.as_ref().map(|it| &it.path)
                && plan
                    .passes()
                    .all(|pass| pass.words.contains(&invocation.source))
        };
        let plan = Plan::parse(&dryrun, parent(&object)).filter(is_as_parsed);
        Ok(plan
            .and_then(|plan| plan.writing_to(&object))
            .ok_or(Bypass::Offloading)?)
    }

    /// `None` if a step has failed.
    fn run_steps(
        &mut self,
        pipeline: &mut Pipeline,
        plan: &Plan,
        nvcc: &Nvcc,
    ) -> Result<Option<(Outputs, Vec<Shadow>)>, Halt> {
        let (object, depfile) = (self.scratch_file("unit.o")?, self.scratch_file("unit.d")?);
        let depfile_args = self.call.invocation.nvcc_depfile_args(&depfile);
        let depfile_script = depfile_args.map(|args| Script {
            line: shell_line([&self.call.program].into_iter().chain(&args)),
            is_driver: true,
            may_use_terminal: false,
        });
        let mut shadows = Vec::new();
        for level in 0..=plan.host().level {
            let shadowed = plan
                .passes()
                .chain([plan.host()])
                .filter(|it| it.level == level);
            let known = shadows.len();
            for step in shadowed {
                shadows.push(self.shadow(plan, step, nvcc, shadows.len())?);
            }
            let others = shadows[known..].iter().map(Shadow::script);
            let others = others.chain(depfile_script.clone().filter(|_| level == 0));
            let Some(results) = pipeline.run_level(level, others.collect())? else {
                return Ok(None);
            };
            let mut results = results.into_iter();
            for (shadow, result) in shadows[known..].iter_mut().zip(&mut results) {
                shadow.stderr = result.succeeded.then_some(result.stderr);
            }
            if results.any(|depfile| !depfile.succeeded) {
                return Ok(None);
            }
        }
        // The host's compile has read generated files, which the unit's source stands for.
        if let Some(last) = shadows.last_mut() {
            let view = self.daemon.view(&self.options);
            last.call = cuda::host_call(
                &view,
                self.call,
                plan,
                plan.host(),
                &cuda::included_by_stub(plan),
            )?;
            last.call.invocation.source = self.call.invocation.source.clone();
        }
        let length = fs::metadata(os::path(&object)).map_or(0, |file| file.len());
        let _room = memory_limit::reserve(Work::Loading, length)?;
        let read = |path: &BString| fs::read(os::path(path)).ok().map(BString::from);
        let ScriptResult { stdout, stderr, .. } = pipeline.printed();
        let outputs = || {
            Some(Outputs {
                object: read(&object)?,
                depfile: depfile_script.map_or(Some(None), |_| read(&depfile).map(Some))?,
                stdout,
                stderr,
                ..Outputs::default()
            })
        };
        Ok(outputs().map(|outputs| (outputs, shadows)))
    }

    fn shadow(
        &mut self,
        plan: &Plan,
        step: &Step,
        nvcc: &Nvcc,
        number: usize,
    ) -> Result<Shadow, Bypass> {
        let call = cuda::host_call(&self.daemon.view(&self.options), self.call, plan, step, &[])?;
        let output = self.scratch_file(&format!("pass{number}.i"))?;
        Ok(Shadow {
            plan: PreprocessPlan::new(&call, &nvcc.host.probe, output).with_includes(),
            call,
            stderr: None,
        })
    }

    /// The inputs of all passes, with the text of the last.
    fn record_shadows(
        &self,
        view: &View,
        subject: &Subject,
        nvcc: &Nvcc,
        shadows: Vec<Shadow>,
        started: SystemTime,
        has_diagnostics: bool,
    ) -> Result<(Printed, Recorded), Bypass> {
        let mut all: Option<(Printed, Recorded)> = None;
        for shadow in shadows {
            self.link.keep_alive();
            let mut printed = shadow.printed(started)?;
            printed.text = without_generated_files(&printed.text);
            let recorded = self.record_call(
                view,
                subject,
                (&shadow.call, &nvcc.host),
                &printed,
                has_diagnostics,
            )?;
            let recorded = match all {
                Some((_, earlier)) => earlier.joined(recorded, view)?,
                None => recorded,
            };
            all = Some((printed, recorded));
        }
        all.filter(|_| subject.toolchain.is_unchanged(view))
            .ok_or(Bypass::InputChanged)
    }

    /// Only nvcc knows how it reports a failure.
    fn leave_to_nvcc(&mut self, subject: &Subject) -> Result<(), Halt> {
        if self.errand().is_some() {
            self.tally.set(Some(Outcome::Compiled));
            return self.finish();
        }
        let compiled = self.compile(Outcome::Compiled, None, Vec::new())?;
        self.store_and_finish(subject, Err(Bypass::Offloading), compiled)
    }
}

fn without_generated_files(text: &[u8]) -> Vec<u8> {
    let names_file = |line: &[u8]| line.starts_with(b"# ") || line.starts_with(b"#include");
    let is_generated = |line: &&[u8]| names_file(line) && line.contains_str(TEMPORARY);
    bstr::concat(
        text.lines_with_terminator()
            .filter(|line| !is_generated(line)),
    )
}

fn describe(
    Tally {
        reused, compiled, ..
    }: Tally,
) -> String {
    format!(
        "; device code was reused for {reused} of {} architectures",
        reused + compiled
    )
}
