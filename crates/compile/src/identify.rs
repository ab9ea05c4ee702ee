//! Finding out which toolchain a call stands for.

use std::sync::Arc;

use bstr::BString;
use recut_cmdline::{Bypass, Call, NOWHERE, PROBE_HIDDEN_VARIABLES};
use recut_cuda::Plan;
use recut_engine::{Runner, Stop};
use recut_files::View;
use recut_inputs::{Toolchain, Toolchains};
use recut_protocol::Scripts;

use crate::compile::{Compile, Findings};
use crate::compilers::Compilers;
use crate::cuda;
use crate::unit::TranslationUnit;

pub fn identify<'a>(
    compilers: &'a Compilers,
    runner: &'a Runner,
    call: &'a Call,
    view: &View,
) -> Result<Compile<'a>, Stop> {
    let toolchain = toolchain(&compilers.toolchains, runner, call, view)?;
    let (cache, request) = (&runner.records().cache, &runner.request);
    let unit = TranslationUnit::new((cache, view), call, toolchain, request.options.prefix)?;
    let can_be_redirected = || {
        unit.side_files.outputs.is_empty()
            && call.invocation.output != NOWHERE
            && !call.names_output(unit.probe())
    };
    if request.background().is_some() && !can_be_redirected() {
        // A background job must write only in its scratch folder, but this command has side outputs
        // or puts its output's name in the object.
        return Err(Bypass::SpecialOutput.into());
    }
    Ok(Compile {
        compilers,
        runner,
        unit,
        changed_files: Vec::new(),
        findings: Findings::default(),
    })
}

/// The standard error of the call's program for these arguments.
pub fn probe(runner: &Runner, args: Vec<BString>) -> Result<BString, Stop> {
    Ok(runner.probe(args)?.ok_or(Bypass::UnknownCompiler)?)
}

fn toolchain(
    toolchains: &Toolchains,
    runner: &Runner,
    call: &Call,
    view: &View,
) -> Result<Arc<Toolchain>, Stop> {
    if let Some(cached) = toolchains.cached(view, call) {
        return Ok(cached);
    }
    toolchains.refuse_wrapper(view, call)?;
    if call.is_nvcc() {
        return nvcc_toolchain(toolchains, runner, call, view);
    }
    let object = runner.scratch_file("probe.o")?;
    let output = probe(runner, call.invocation.probe_args(&object))?;
    Ok(toolchains.learn(view, call, &output)?)
}

fn nvcc_toolchain(
    toolchains: &Toolchains,
    runner: &Runner,
    call: &Call,
    view: &View,
) -> Result<Arc<Toolchain>, Stop> {
    call.environment.check_for_nvcc()?;
    let dryrun = probe(runner, call.invocation.nvcc_probe_args())?;
    let plan = Plan::parse(&dryrun, b"/scratch").ok_or(Bypass::Offloading)?;
    let mut host_call = cuda::host_call(view, call, &plan, plan.host(), &[])?;
    if call.invocation.is_c_for_nvcc() {
        host_call.invocation.compile_as_c();
    }
    host_call.invocation.source = "/dev/null".into();
    let host = match toolchains.cached(view, &host_call) {
        Some(host) => host,
        None => {
            let args = host_call
                .invocation
                .probe_args(&runner.scratch_file("probe.o")?);
            let ran = runner.run_scripts(Scripts {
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
    Ok(toolchains.learn_nvcc(view, call, &plan, &host_call, host)?)
}
