//! `recut COMPILER ARGS…`: does what the daemon says, and whenever in doubt becomes the compiler.
//!
//! This runs thousands of times in a build. On a direct hit it starts no thread or process.

use std::ffi::{OsStr, OsString};
use std::process::ExitCode;
use std::time::{Duration, Instant, SystemTime};

use recut_cmdline::{Bypass, LinkProgram};
use recut_protocol::spill::{self, Note};
use recut_protocol::{Dialect, Outcome, Report, Request, RuntimeDir, Step};
use recut_settings::{Caller, Error, Settings, Tool};

use crate::client::{Client, IfAbsent};
use crate::compat::{self, ccache, sccache};
use crate::launcher::link::{self, Link};
use crate::launcher::{
    Compiler, Ended, Ending, Job, bypassed, call, follow_steps, is_nested, wrapper,
};
use crate::os;

pub fn run(caller: &Caller, name: &OsStr, args: &[OsString]) -> ExitCode {
    if let Some(status) = sccache::rust::hand_over(caller, name, args) {
        return status;
    }
    let loaded = (!is_nested()).then(|| Settings::load_for(caller));
    let chosen = |key| loaded.as_ref()?.as_ref().ok()?.ccache.non_empty(key);
    let name = chosen("compiler").unwrap_or(name);
    let Some(mut compiler) = Compiler::find(name, args, chosen("path")) else {
        os::complain(format_args!(
            "{}: no such compiler or command (see `{} --help`)",
            name.display(),
            caller.tool.name()
        ));
        return compat::missing_compiler_status(caller.tool);
    };
    match loaded {
        None => compiler.exec_uncached(),
        Some(Ok(settings)) => {
            compiler.prefix.clone_from(&settings.prefix_command);
            run_cached(caller, &compiler, settings)
        }
        // ccache also fails here, since `CCACHE_DISABLE=0` could be meant as either on or off.
        Some(Err(error @ Error::DeniedSwitch { .. })) => {
            os::complain(error);
            ExitCode::FAILURE
        }
        Some(Err(error)) => {
            os::complain(format_args!("{error}; compiling without the cache"));
            compiler.exec_uncached()
        }
    }
}

/// The launcher that has taken the place of a wrapper's compiler (see [`wrapper`]). It has the
/// settings of the first launcher, whatever the wrapper has done to the environment.
pub fn run_wrapped(words: &[OsString]) -> ExitCode {
    let end = words.iter().position(|word| word == "--");
    let ([id, tool, assignments @ ..], [_, program, name, args @ ..]) =
        words.split_at(end.unwrap_or(0))
    else {
        os::complain("only a launcher starts another behind a wrapper");
        return ExitCode::FAILURE;
    };
    let mut compiler = Compiler::at(program.into(), name.clone(), args);
    compiler.first_launcher = id.to_str().and_then(|id| id.parse().ok());
    let variables = compiler.first_launcher.and_then(os::variables_of);
    let (Some(tool), Some(variables)) = (Tool::named(tool), variables) else {
        return compiler.exec_uncached();
    };
    let mut caller = compat::with_server_variables(Caller::new(tool, variables));
    caller.assignments = assignments.to_vec();
    let Ok(settings) = Settings::load_for(&caller) else {
        return compiler.exec_uncached();
    };
    compiler.prefix.clone_from(&settings.prefix_command);
    run_cached(&caller, &compiler, settings)
}

fn run_cached(caller: &Caller, compiler: &Compiler, mut settings: Settings) -> ExitCode {
    let Ok(runtime) = RuntimeDir::for_cache(&settings.dir) else {
        return compiler.exec_uncached();
    };
    if caller.tool == Tool::Ccache {
        // The compiler that was found may itself be a link to a real ccache, which must not answer
        // from its own cache.
        os::set_variable("CCACHE_DISABLE", "1");
    }
    let mut is_link = false;
    let ended = ccache::compile::check_compiler(&mut settings, compiler).and_then(|()| {
        let is_rewritten = settings.ccache.is_on("absolute_paths_in_stderr");
        let _rewriter = is_rewritten.then(ccache::absolute_paths::Rewriter::start);
        ask_daemon(compiler, &settings, &runtime, &mut is_link)
    });
    let began = Instant::now();
    let is_wrapper = matches!(ended, Err(Bypass::Wrapper));
    let traced = is_wrapper.then(|| wrapper::run(caller, compiler)).flatten();
    if let Some(traced) = traced.as_ref().filter(|it| it.has_compiled) {
        return os::exit_like(traced.status);
    }
    let outcome = ended
        .as_ref()
        .map_or_else(|&reason| Outcome::Bypassed(reason), |it| it.outcome);
    let (ended, is_link) = (
        ended.map(|it| it.ending),
        is_link && !matches!(outcome, Outcome::Bypassed(_)),
    );
    let refinement =
        ccache::compile::finer_counter(&ended, &settings, compiler).filter(|_| !is_link);
    if settings.stats && !is_link {
        let _ = spill::append(&runtime, &notes(&ended, refinement, compiler));
    }
    if let Err(reason) = ended {
        report_bypass(compiler, &settings, &runtime, reason, began.elapsed());
    }
    let finer = refinement
        .map(|(_, finer)| finer)
        .or(is_link.then_some(ccache::LINK));
    ccache::log::record(outcome, finer, compiler, &settings, &runtime);
    if let Some(traced) = traced {
        return os::exit_like(traced.status);
    }
    match ended {
        Ok(Ending::Delivered) => ExitCode::SUCCESS,
        Ok(Ending::Compiled(status)) => os::exit_like(status),
        Err(Bypass::DaemonUnavailable) => {
            let log = runtime.log();
            let text = format!(
                "recut: compiling without the daemon; see {}\n",
                log.display()
            );
            sccache::log_error(caller, &text);
            compiler.exec_uncached()
        }
        Ok(Ending::LeftToCompiler | Ending::Wrapper) | Err(_) => compiler.exec_uncached(),
    }
}

/// The statistics of this call that the daemon does not know of, and that the launcher has to
/// record.
fn notes(
    ended: &Result<Ending, Bypass>,
    refinement: Option<(&str, &str)>,
    compiler: &Compiler,
) -> Vec<Note> {
    let note = match ended {
        Err(reason) => Some(Note::from(*reason)),
        Ok(Ending::Compiled(status)) if !status.success() => {
            let source = compiler
                .invocation()
                .map(|it| it.source)
                .unwrap_or_default();
            Some(Note::Failure(Dialect::of(
                os::bytes(&compiler.name),
                &source,
            )))
        }
        Ok(_) => None,
    };
    let refinement = refinement.map(|(own, finer)| Note::Refinement(own.into(), finer.into()));
    note.into_iter().chain(refinement).collect()
}

/// Tells the daemon of a call that it would not hear of, for `recut why` and `recut doctor`.
fn report_bypass(
    compiler: &Compiler,
    settings: &Settings,
    runtime: &RuntimeDir,
    reason: Bypass,
    elapsed: Duration,
) {
    if !matches!(reason, Bypass::Disabled | Bypass::DaemonUnavailable)
        && let Some(call) = bypassed::describe(compiler, reason, elapsed)
    {
        let request = Request::Bypassed(Box::new(call));
        let _ = Client::ask::<Step>(runtime, settings, &request, IfAbsent::Start);
    }
}

/// Sends the call to the daemon and carries out its steps. An error is the reason why the call is
/// not cached, which the caller has to count.
fn ask_daemon(
    compiler: &Compiler,
    settings: &Settings,
    runtime: &RuntimeDir,
    is_link: &mut bool,
) -> Result<Ended, Bypass> {
    if settings.disable {
        return Err(Bypass::Disabled);
    }
    let follow = |request, job: Job, early| {
        let (client, first) = Client::ask_on(early, runtime, settings, &request, IfAbsent::Start)
            .map_err(|_| Bypass::DaemonUnavailable)?;
        let exchange = |client: &mut Client, report: &Report| {
            client.send(report).and_then(|()| client.receive()).ok()
        };
        match follow_steps(first, compiler, job, client, exchange) {
            Some(ended) if matches!(ended.ending, Ending::Wrapper) => Err(Bypass::Wrapper),
            ended => ended.ok_or(Bypass::DaemonUnavailable),
        }
    };
    // Connecting early lets the daemon pick a thread and read pending file events while this
    // process parses the command.
    let is_likely_compile = compiler.args.iter().any(|arg| arg == "-c");
    let early = is_likely_compile.then(|| Client::open(runtime, settings, IfAbsent::Fail));
    let early = early.and_then(Result::ok);
    let compile = match LinkProgram::named(os::bytes(&compiler.name)) {
        Some(LinkProgram::Linker | LinkProgram::Ar | LinkProgram::Ranlib) => {
            Err(Bypass::NotCompiling)
        }
        _ => call::describe(compiler, Some(settings)),
    };
    *is_link = matches!(compile, Err(Bypass::NotCompiling));
    if *is_link {
        let described = SystemTime::now();
        let call = &link::describe(compiler, settings)?;
        let request = Request::Link {
            call: Box::new(call.clone()),
            may_be_stored: call::may_be_stored(settings, |it| call.may_hold_secret(it)),
        };
        let overlay = None;
        return follow(
            request,
            Job::Link(&Link {
                call,
                overlay,
                described,
            }),
            early,
        );
    }
    let call = compile?;
    ccache::compile::check_source(settings, &call)?;
    let request = Request::Compile {
        call: Box::new(call.clone()),
        may_be_stored: call::may_be_stored(settings, |it| call.invocation.may_hold_secret(it)),
    };
    follow(request, Job::Compile(&call), early)
}
