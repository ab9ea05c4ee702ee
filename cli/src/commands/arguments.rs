//! The commands and their options. Help, completions and the man page are made from these.

use std::ffi::OsStr;
use std::path::PathBuf;

use clap::{CommandFactory, Parser, Subcommand, ValueHint};
use clap_complete::Shell;

use super::output::{self, printable};
use crate::os;

/// Kept beside [`Action`] so that launching a compiler need not build a parser.
const NAMES: [&str; 17] = [
    "stats",
    "why",
    "wait",
    "watch",
    "unwatch",
    "top",
    "report",
    "doctor",
    "start",
    "stop",
    "status",
    "clear",
    "config",
    "shims",
    "completions",
    "man",
    "help",
];

pub const EXAMPLES: [&str; 3] = [
    "cmake -B build -DCMAKE_C_COMPILER_LAUNCHER=recut -DCMAKE_CXX_COMPILER_LAUNCHER=recut",
    "make CC='recut gcc' CXX='recut g++' AR='recut ar'",
    "recut gcc -c main.c -o main.o",
];

const MODES: &str = "\
Choose a mode with RECUT_MODE, or for good with `recut -o mode=MODE`:
  exact   Reuses an object only if no input has changed. Use it for releases.
  code    Also if only unused code has; debug builds compile changed functions only. The default.
  splice  Optimised builds compile changed functions only, too. The code may be inlined differently.
Then `recut stats` shows the gain, and `recut doctor` what holds a build back.";

const SETTINGS: &str = "\
The daemon starts on first use. Settings come from RECUT_<KEY> variables, then from a TOML file;
`recut config` lists them. The flags and variables of ccache and sccache work too.";

/// A build cache for C, C++ and CUDA that recompiles only what uses a change.
#[derive(Parser)]
#[command(
    name = "recut",
    version,
    override_usage = "recut COMPILER [ARGS]...\n       recut <COMMAND>",
    help_template = "{about}\n\n{usage-heading} {usage}\n\n{before-help}{all-args}{after-help}",
    before_help = format!("Put recut in front of your compiler:\n  {}\n\n{MODES}", EXAMPLES.join("\n  ")),
    after_help = SETTINGS
)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
pub enum Action {
    /// Show hits and misses, and the time that was saved and spent
    Stats {
        /// Print one JSON object
        #[arg(long)]
        json: bool,
        /// Reset the counters after showing them
        #[arg(long)]
        zero: bool,
    },
    /// Say why a file or the last build was compiled, or what a header's last change cost
    Why {
        /// A source file, a header, or the output of a link
        file: Option<PathBuf>,
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Wait until all earlier changes have been seen and background work is done
    Wait,
    /// Compile ahead from a compilation database, and follow it as it changes
    Watch {
        /// A source tree, a build folder or a compile_commands.json
        #[arg(default_value = ".")]
        dir: PathBuf,
    },
    /// Stop compiling ahead in a folder, and forget its commands
    Unwatch {
        /// A source tree, a build folder or a compile_commands.json; it need not exist any more
        dir: PathBuf,
    },
    /// Show live what the daemon is doing; q quits
    Top,
    /// Write one self-contained HTML page on the last build
    Report {
        /// Where the page goes; - is standard output
        #[arg(short, long, value_name = "FILE", default_value = "recut-report.html")]
        output: PathBuf,
    },
    /// Check the set-up and recent builds, and give remedies; exits with 1 if there is a problem
    Doctor {
        /// A build folder, or a folder that holds some
        #[arg(default_value = ".", value_hint = ValueHint::DirPath)]
        dir: PathBuf,
    },
    /// Start the daemon
    Start,
    /// Stop the daemon; running compiles finish without it
    Stop,
    /// Show the daemon and its work ahead of the build; exits with 1 if it is not running
    Status {
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Remove every cached result
    Clear,
    /// Show each setting and where it came from
    Config,
    /// Make links named ccache and sccache, through which scripts for those tools use recut
    Shims(super::shims::Arguments),
    /// Print a completion script
    Completions {
        /// The shell that will read it
        shell: Shell,
    },
    /// Print the man page, in roff
    Man,
}

pub fn is_command(word: &OsStr) -> bool {
    os::bytes(word).starts_with(b"-") || NAMES.iter().any(|name| word == *name)
}

/// Exits after help or a wrong argument.
pub fn parse() -> Action {
    let error = match Arguments::try_parse() {
        Ok(arguments) => return arguments.action,
        Err(error) => error,
    };
    // clap quotes a wrong argument as it is, between colour codes of its own.
    let is_plain = |word: &str| printable(word) == word;
    if !error.use_stderr() || std::env::args_os().all(|word| is_plain(&word.to_string_lossy())) {
        error.exit();
    }
    error.to_string().lines().for_each(output::to_stderr);
    std::process::exit(error.exit_code())
}

pub fn completions(shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "recut", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_command_is_mistaken_for_a_compiler() {
        for action in Arguments::command().get_subcommands() {
            let name = action.get_name();
            assert!(is_command(name.as_ref()), "{name}");
        }
        assert!(!is_command("gcc".as_ref()));
    }
}
