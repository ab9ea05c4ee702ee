//! Command lines, and what drivers print about them.
//!
//! The parts of an input are the command, one word a line, and the compiler's standard error.

use bstr::BString;
use recut_cmdline::{
    Call, CopyCommands, Environment, Invocation, PreprocessPlan, Probe, Purpose, SearchPath,
    SideFiles,
};

pub fn check(input: &[u8]) {
    let [command, printed] = crate::parts(input);
    SearchPath::split_from(printed);
    if let Some(plan) = recut_cuda::Plan::parse(printed, b"/scratch") {
        for step in &plan.steps {
            step.records_folder();
            step.particularise(&step.generalise(command));
        }
        plan.writing_to(b"/scratch/unit.o");
    }
    let Some(call) = call(command) else { return };
    use_call(&call);
    if let Ok(probe) = Probe::parse(&call, printed) {
        use_probe(&call, &probe);
    }
}

pub(crate) fn call(command: &[u8]) -> Option<Call> {
    let words = crate::words(command);
    let (program, args) = words.split_first()?;
    let invocation = Invocation::read(program, args, &|_| None).ok()?;
    assert!(!invocation.output.is_empty());
    let variable = |name: &str| {
        let value =
            |word: &BString| Some(word.strip_prefix(format!("-D{name}=").as_bytes())?.into());
        args.iter().find_map(value)
    };
    Some(Call {
        program: program.clone(),
        program_name: program.clone(),
        typed_args: args.to_vec(),
        environment: Environment::capture_for(&invocation, variable).ok()?,
        invocation,
        folder: "/src/build".into(),
        logical_folder: "/link/build".into(),
        terminal: None,
        day: String::new(),
    })
}

/// All that needs no probe.
pub(crate) fn use_call(call: &Call) {
    let (invocation, toolchain) = (&call.invocation, blake3::hash(b""));
    call.probe_key();
    call.flags_key(&toolchain);
    call.relative_args(&call.typed_args, &[b"/src"], &|one, other| one == other);
    invocation.may_hold_secret([]);
    invocation.probe_args(b"probe.o");
    if call.is_nvcc() {
        invocation.nvcc_probe_args();
        invocation.nvcc_depfile_args(b"unit.d");
        invocation.nvcc_threads();
    }
}

fn use_probe(call: &Call, probe: &Probe) {
    let (invocation, toolchain) = (&call.invocation, blake3::hash(b""));
    call.unit_key(&toolchain, probe);
    call.presentation_key(probe);
    call.slice_key(&toolchain, probe);
    call.portable(&probe.digests, probe);
    call.coloured_presentation_keys(probe);
    drop(SideFiles::of(call, probe, |name| Some(name.to_vec())));
    PreprocessPlan::new(call, probe, "unit.i".into()).args(invocation);
    invocation.trial_args(probe, b"trial.i", b"trial.o");
    for purpose in [Purpose::Whole, Purpose::Parts] {
        if let Ok(copy_commands) = CopyCommands::new(call, probe, purpose) {
            copy_commands.key(&toolchain);
            copy_commands.precompile_args(b"includes.h");
            copy_commands.expand_args(b"copy.c", None, b"copy.i");
            copy_commands.compile_args(b"copy.c", b"includes.h", b"copy.o");
        }
    }
    // A command that recut writes for other outputs reads as the same compile.
    let redirected = invocation.redirected_args(probe.family, b"other.o", b"other.d");
    let is_gcc_style = !call.is_nvcc() && !invocation.is_msvc_style;
    if let Some(other) = Invocation::parse(&redirected).ok().filter(|_| is_gcc_style) {
        assert_eq!(other.source, invocation.source);
        assert_eq!(other.output, "other.o");
        let flags = |it: &Invocation| -> Vec<_> {
            it.flags
                .iter()
                .filter(|it| it.word != "-c")
                .cloned()
                .collect()
        };
        assert_eq!(flags(&other), flags(invocation));
        assert_eq!(
            other.depfile_targets(probe.family),
            invocation.depfile_targets(probe.family)
        );
    }
}
