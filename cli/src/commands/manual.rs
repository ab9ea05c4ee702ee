//! `recut man`: one page for the launcher, every command and the settings.

use clap::{Arg, Command, CommandFactory};
use clap_mangen::Man;
use clap_mangen::roff::{Inline, Roff, bold, italic, line_break, roman};

use super::arguments::{Arguments, EXAMPLES};

const DESCRIPTION: [&str; 3] = [
    "Put recut in front of GCC, Clang or nvcc. It compares what each file uses, down to single member \
     functions, and reuses the objects of files that use nothing that changed. The exit status, \
     messages and depfile are always the plain compiler's.",
    "A daemon, recutd, starts on first use and has to be in the same folder as recut. It learns \
     the commands of each build, and after a save or a pull it compiles the affected files ahead, \
     at idle priority and into the cache only.",
    "A link to recut under a compiler's name stands for the next program of that name on PATH.",
];

const SETTINGS_SOURCES: &str = "Each setting comes from the variable RECUT_<KEY>, or else from \
    the variable of ccache or sccache that means the same, or else from the settings file. \
    Sizes take k, M, G, T or Ki, Mi, Gi, Ti, and times take ms, s, m, h, d.";

const SETTINGS: &[(&str, &str)] = &[
    (
        "dir",
        "The cache folder. Default: recut under $XDG_CACHE_HOME or ~/.cache.",
    ),
    (
        "umask",
        "The umask for the cache folder, such as 002. Default: none, and the cache is private unless its folder is shared.",
    ),
    (
        "mode",
        "exact: only objects compiled from these very inputs. code (the default): also objects for which only unused code differed, and unoptimised objects with some functions replaced. splice: also optimised objects merged from separately compiled functions.",
    ),
    (
        "max_size",
        "The limit on stored files, or 0 for none. Default: 20Gi.",
    ),
    (
        "verify",
        "On a hit, compile as well and report any difference. Default: false.",
    ),
    (
        "idle_timeout",
        "When an unused daemon exits, or 0 for never. Default: 3h.",
    ),
    (
        "max_files",
        "The limit on the number of stored files. Default: 0, which is none.",
    ),
    (
        "stats",
        "If false, leave the call out of the statistics. Default: true.",
    ),
    (
        "remote_storage",
        "Servers or shared folders to ask after the local cache, and to upload to: URLs with the schemes file, http, https, redis or s3, each with attributes such as |read-only. Default: none.",
    ),
    (
        "base_dir",
        "Absolute folders, separated by colons. Paths under them are made relative, so that checkouts share results.",
    ),
    (
        "hash_dir",
        "If false, debug info may name another checkout's folder. Default: true.",
    ),
    (
        "read_only",
        "Use stored results, and store none. Default: false.",
    ),
    ("recache", "Store results, and use none. Default: false."),
    (
        "direct",
        "If false, preprocess even when no input has changed. Default: true.",
    ),
    (
        "namespace",
        "Text that keeps results apart from those of other namespaces.",
    ),
    (
        "extra_files",
        "Files, separated by colons, whose contents are part of the key.",
    ),
    (
        "prefix_command",
        "Words to put before a compile that no stored result answers, such as distcc or icecc.",
    ),
    ("disable", "Run the compiler plainly. Default: false."),
    (
        "watch",
        "If false, check every input with stat on every request. Default: true.",
    ),
    (
        "functions_above",
        "Unoptimised files that compile faster are not compiled by function. Default: 500ms.",
    ),
    (
        "prepare",
        "Make precompiled includes and parts for files that are being edited. Default: true.",
    ),
    (
        "prepare_above",
        "Files that compile faster are not prepared. Default: 100ms.",
    ),
    (
        "prepare_size",
        "The limit on precompiled headers. Default: 4Gi.",
    ),
    (
        "memory_limit",
        "What the compiles that run at one time may take together: a size, off, or auto (the default) for what the machine and the control group have left.",
    ),
    (
        "ahead",
        "Compile ahead of the build: true, false, or auto (the default), which is on except in CI, on a host with a batch scheduler and on battery.",
    ),
    (
        "ahead_jobs",
        "The most compiles that run ahead at one time. Default: 0, which is half of the processors.",
    ),
    (
        "ahead_memory",
        "The memory for compiles that run ahead. Default: 0, which is half of what is available.",
    ),
    (
        "generate",
        "In the file only: a table from a tree's folder to the shell command that runs its generator after a pull.",
    ),
];

const FILES: [(&str, &str); 3] = [
    (
        "~/.config/recut/config.toml",
        "The settings file, in TOML. $XDG_CONFIG_HOME moves it, and $RECUT_CONFIG names another.",
    ),
    ("~/.cache/recut", "The cache."),
    (
        "/tmp/recut-UID",
        "The daemon's socket, temporary files and log.",
    ),
];

const EXIT_STATUS: &str = "As a launcher, that of the compiler, or 127 if it cannot be found. A \
    command exits with 0 on success, 1 on failure and 2 for a wrong argument.";

pub fn page() -> anyhow::Result<String> {
    let mut recut = Arguments::command().disable_help_subcommand(true);
    recut.build();
    let man = Man::new(recut.clone())
        .title("RECUT")
        // An empty field would be left out, and move the next one into its place.
        .date("\"\"")
        .manual("User Commands");
    let mut page = Vec::new();
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    introduction().to_writer(&mut page)?;
    man.render_options_section(&mut page)?;
    // clap_mangen would refer to a separate man page for each command.
    commands(&recut).to_writer(&mut page)?;
    appendices().to_writer(&mut page)?;
    Ok(String::from_utf8(page)?)
}

fn introduction() -> Roff {
    let mut roff = Roff::new();
    roff.control("SH", ["SYNOPSIS"]);
    roff.text([
        bold("recut "),
        italic("COMPILER"),
        roman(" ["),
        italic("ARGS"),
        roman("]..."),
    ]);
    roff.text([
        line_break(),
        bold("recut "),
        italic("COMMAND"),
        roman(" ["),
        italic("OPTIONS"),
        roman("]"),
    ]);
    roff.control("SH", ["DESCRIPTION"]);
    for paragraph in DESCRIPTION {
        roff.text([roman(paragraph)]).control("PP", []);
    }
    roff
}

fn commands(recut: &Command) -> Roff {
    let mut roff = Roff::new();
    roff.control("SH", ["COMMANDS"]);
    for command in recut.get_subcommands() {
        let usage = command.clone().render_usage().to_string();
        let about = command.get_about().unwrap_or_default();
        define(
            &mut roff,
            bold(usage.trim_start_matches("Usage: ")),
            &format!("{about}."),
        );
        roff.control("RS", []);
        for argument in command.get_arguments().filter(|it| it.get_id() != "help") {
            let short = argument.get_short().map(|letter| format!("-{letter}, "));
            let term = format!("{}{argument}", short.unwrap_or_default());
            define(&mut roff, bold(term), &meaning(argument));
        }
        roff.control("RE", []);
    }
    roff
}

fn meaning(argument: &Arg) -> String {
    let mut text = format!("{}.", argument.get_help().unwrap_or_default());
    if argument.get_action().takes_values() {
        let choices = argument.get_possible_values();
        let choices: Vec<_> = choices.iter().map(|choice| choice.get_name()).collect();
        if !choices.is_empty() {
            text += &format!(" One of {}.", choices.join(", "));
        }
        for default in argument.get_default_values() {
            text += &format!(" Default: {}", default.display());
        }
    }
    text
}

fn appendices() -> Roff {
    let mut roff = Roff::new();
    roff.control("SH", ["SETTINGS"])
        .text([roman(SETTINGS_SOURCES)]);
    for &(key, meaning) in SETTINGS {
        define(&mut roff, bold(key), meaning);
    }
    roff.control("SH", ["FILES"]);
    for (path, meaning) in FILES {
        define(&mut roff, italic(path), meaning);
    }
    roff.control("SH", ["EXIT STATUS"])
        .text([roman(EXIT_STATUS)]);
    roff.control("SH", ["EXAMPLES"]).control("nf", []);
    for example in EXAMPLES {
        roff.text([roman(example)]);
    }
    roff.control("fi", []);
    roff
}

fn define(roff: &mut Roff, term: Inline, meaning: &str) {
    roff.control("TP", []).text([term]).text([roman(meaning)]);
}
