//! nvcc's command lines. What it passes on to other tools is judged later, from its dry run.

use bstr::{BString, ByteSlice};

use crate::Bypass::{self, *};
use crate::Role::{self, *};
use crate::path::{extension, file_name};
use crate::response::{split_quoted, within_limits};
use crate::tables::listed;
use crate::{Call, Environment, Flag, Invocation};

const DEEPEST_NESTING: usize = 8;
const OPTIONS_FILE: [&str; 2] = ["--options-file", "-optf"];
/// Variables from which nvcc takes more flags.
const FLAG_VARIABLES: [&str; 2] = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"];

/// A row is an option's spellings, of which the first stands for all. It ends in `=` if it takes a
/// value: after `=`, in the next word or, after a single letter, joined.
#[rustfmt::skip]
const OPTIONS: &[(Role, &[&str])] = &[
    (CompileOnly, &["-c --compile", "-dc --device-c", "-dw --device-w"]),
    (Output, &["-o --output-file ="]),
    (SourceLanguage, &["-x --x ="]),
    (Macro, &["-D --define-macro =", "-U --undefine-macro ="]),
    (IncludeDir, &["-I --include-path =", "-isystem --system-include ="]),
    (ForcedInclude, &["-include --pre-include ="]),
    (Dependencies, &["-MD --generate-dependencies-with-compile",
        "-MMD --generate-nonsystem-dependencies-with-compile", "-MP --generate-dependency-targets"]),
    (DepfilePath, &["-MF --dependency-output ="]),
    (DepfileTarget, &["-MT --dependency-target-name ="]),
    (Plain, &[
        "-ccbin --compiler-bindir =", "-allow-unsupported-compiler", "-target-dir --target-directory =",
        "-Xcompiler --compiler-options =", "-Xptxas --ptxas-options =", "-Xcudafe --cudafe-options =",
        "-Xcicc =", "-Xfatbin --fatbin-options =", "-Xlinker --linker-options =",
        "-Xnvlink --nvlink-options =", "-Xarchive --archive-options =",
        "-forward-unknown-to-host-compiler", "-forward-unknown-to-host-linker", "-forward-unknown-opts",
        "-l --library =", "-L --library-path =", "-cudart =", "-cudadevrt =", "-shared",
        "-g --debug", "-G --device-debug", "-lineinfo --generate-line-info", "-pg --profile",
        "-O --optimize =", "-Ofc --Ofast-compile =", "-dopt =", "-opt-info --optimization-info =",
        "-dlto --dlink-time-opt", "-lto", "-gen-opt-lto", "-std =", "-m --machine =", "-m64",
        "-ftemplate-backtrace-limit =", "-ftemplate-depth =", "-frandom-seed =", "-noeh --no-exceptions",
        "-nohdinitlist --no-host-device-initializer-list", "-nohdmoveforward --no-host-device-move-forward",
        "-expt-relaxed-constexpr", "-extended-lambda", "-expt-extended-lambda",
        "-static-global-template-stub =", "-device-entity-has-hidden-visibility =",
        "-t --threads =", "-split-compile =", "-split-compile-extended =",
        "-arch --gpu-architecture =", "-code --gpu-code =", "-gencode --generate-code =",
        "-rdc --relocatable-device-code =", "-e --entries =", "-maxrregcount =", "-use_fast_math",
        "-ftz =", "-prec-div =", "-prec-sqrt =", "-fmad =", "-extra-device-vectorization",
        "-default-stream =", "-keep-device-functions", "-restrict", "-ewp --extensible-whole-program",
        "-no-compress", "-compress-mode =", "-jtd --jump-table-density =", "-device-stack-protector =",
        "-w --disable-warnings", "-Werror =", "-Wreorder", "-Wdefault-stream-launch",
        "-Wmissing-launch-bounds", "-Wext-lambda-captures-this", "-Wno-deprecated-declarations",
        "-Wno-deprecated-gpu-targets", "-res-usage --resource-usage", "-err-no --display-error-number",
        "-no-err-no --no-display-error-number", "-diag-error =", "-diag-suppress =", "-diag-warn =",
        "-brief-diag --brief-diagnostics =", "-fdevice-sanitize =", "-jobserver",
        "-reloc-ptx --relocatable-ptx", "-skip-ptx-semantics-check", "-no-align-double",
        "-astoolspatch --compile-as-tools-patch", "-arbin --archiver-binary =",
        "-nodlink --no-device-link", "-hls --host-linker-script =",
        "-aug-hls --augment-host-linker-script", "-use-local-env"]),
    (Refused(NotCompiling), &["-cuda", "-cubin", "-fatbin", "-ptx", "-optix-ir", "-ltoir",
        "-E --preprocess", "-M --generate-dependencies", "-MM --generate-nonsystem-dependencies",
        "-dlink --device-link", "-link", "-lib", "-run", "-dryrun", "-v --verbose", "-V --version",
        "-h --help", "-fdevice-syntax-only", "-clean --clean-targets"]),
    (Refused(SideOutput), &["-keep", "-keep-dir =", "-save-temps", "-time =", "-fdevice-time-trace =",
        "-objtemp --objdir-as-tempdir"]),
    (Refused(UnsupportedFlag), &["-odir --output-directory =", "-ldir --libdevice-directory =",
        "-optf --options-file =", "-src-in-ptx --source-in-ptx", "-noprof --dont-use-profile"]),
];

/// What nvcc hands to the host compiler if it is told to forward unknown flags.
const HOST_FLAGS: &[&str] = &["-W*", "-f*", "-g*", "-pthread", "-pedantic*", "-pipe"];

struct Known {
    role: Role,
    name: &'static str,
    takes_value: bool,
}

/// A long name that the table lacks is the short one with another dash.
fn option(spelling: &[u8]) -> Option<Known> {
    let undoubled = spelling
        .strip_prefix(b"-")
        .filter(|it| it.len() > 2 && it[0] == b'-');
    OPTIONS.iter().find_map(|&(role, rows)| {
        let is_it = |name: &str| name.as_bytes() == spelling || Some(name.as_bytes()) == undoubled;
        let row = rows.iter().find(|row| row.split(' ').any(is_it))?;
        Some(Known {
            role,
            name: row.split(' ').next()?,
            takes_value: row.ends_with('='),
        })
    })
}

/// Each option under its first spelling, with its value in a word of its own.
fn classify(args: &[BString]) -> Result<Vec<Flag>, Bypass> {
    let mut args = args.iter();
    let mut flags = Vec::new();
    while let Some(word) = args.next() {
        let with_value = |(name, value)| Some((option(name).filter(|it| it.takes_value)?, value));
        let joined = || word.split_once_str("=").and_then(with_value);
        let is_host_flag = listed(HOST_FLAGS, word) || word.starts_with(b"-m");
        let after_letter = || {
            word.split_at_checked(2)
                .filter(|_| listed(&["-D*", "-U*", "-I*", "-L*", "-l*", "-O*", "-t*"], word))
        };
        flags.push(if !word.starts_with(b"-") || word == "-" {
            Flag::new(Operand, word, None)
        } else if let Some(known) = option(word) {
            let value = known
                .takes_value
                .then(|| args.next().ok_or(UnsupportedFlag));
            Flag::new(
                known.role,
                known.name.as_bytes(),
                value.transpose()?.map(|it| it.as_slice()),
            )
        } else if let Some((known, value)) =
            joined().or_else(|| after_letter().and_then(with_value))
        {
            // Under its own spelling, as `-Os` is the host's flag and `-O s` is nobody's.
            match known.role {
                Plain => Flag::new(Plain, word, None),
                role => Flag::new(role, known.name.as_bytes(), Some(value)),
            }
        } else {
            Flag::new(
                if is_host_flag {
                    Plain
                } else {
                    Refused(UnsupportedFlag)
                },
                word,
                None,
            )
        });
    }
    Ok(flags)
}

pub(crate) fn is_nvcc(program: &[u8]) -> bool {
    file_name(program) == b"nvcc"
}

/// Puts the contents of each options file in its place. Only plain quoting is understood.
pub(crate) fn expand_options_files(
    args: &[BString],
    read: &impl Fn(&[u8]) -> Option<Vec<u8>>,
) -> Result<Vec<BString>, Bypass> {
    within_limits(read, |read| expand(args, &read, 0))
}

fn expand(
    args: &[BString],
    read: &impl Fn(&[u8]) -> Option<Vec<u8>>,
    depth: usize,
) -> Option<Vec<BString>> {
    let mut expanded = Vec::new();
    let mut args = args.iter();
    while let Some(word) = args.next() {
        let (name, joined) = word
            .split_once_str("=")
            .map_or((&word[..], None), |(name, value)| (name, Some(value)));
        if !listed(&OPTIONS_FILE, name) {
            expanded.push(word.clone());
            // A value may be another tool's flag of that name.
            if option(word).is_some_and(|it| it.takes_value) {
                expanded.extend(args.next().cloned());
            }
            continue;
        }
        for path in joined.or_else(|| Some(args.next()?))?.split_str(",") {
            let text = read(path).filter(|_| depth < DEEPEST_NESTING)?;
            let has_quoted_comma = text
                .split_str("\"")
                .skip(1)
                .step_by(2)
                .any(|it| it.contains(&b','));
            if has_quoted_comma || text.find_byteset(b"\\'#\0\xef").is_some() {
                return None;
            }
            expanded.extend(expand(&split_quoted(&text)?, read, depth + 1)?);
        }
    }
    Some(expanded)
}

impl Invocation {
    /// Reads nvcc's arguments, with options files expanded.
    pub(crate) fn parse_nvcc(args: &[BString]) -> Result<Self, Bypass> {
        let mut flags = classify(args)?;
        if !flags.iter().any(|flag| flag.role == CompileOnly) {
            return Err(NotCompiling);
        }
        for flag in &mut flags {
            // nvcc passes its arguments through a shell.
            if flag
                .words()
                .any(|word| word.find_byteset(b"$`\n").is_some())
            {
                return Err(UnsupportedFlag);
            }
            match (flag.role, flag.word.as_slice()) {
                (Refused(reason), _) => return Err(reason),
                (CompileOnly, b"-dc") => *flag = Flag::new(Plain, b"-rdc=true", None),
                (CompileOnly, b"-dw") => *flag = Flag::new(Plain, b"-rdc=false", None),
                (Plain, _) if flag.words().any(|word| word.ends_with(b"native")) => {
                    flag.role = Volatile
                }
                _ => {}
            }
        }
        let mut operands = flags.iter().filter(|flag| flag.role == Operand);
        let source = operands.next().ok_or(NoSource)?.word.clone();
        let language = flags.iter().rfind(|flag| flag.role == SourceLanguage);
        if operands.next().is_some() {
            Err(SeveralSources)
        } else if source == "-" {
            Err(StandardInput)
        } else if language.map_or(
            listed(&[".cu", ".c", ".cc", ".cpp", ".cxx"], extension(&source)),
            |flag| listed(&["cu", "c", "c++"], flag.value()),
        ) {
            Self::assemble(flags, source)
        } else {
            Err(UnsupportedLanguage)
        }
    }

    /// Whether nvcc hands the source to the host's C compiler.
    pub fn is_c_for_nvcc(&self) -> bool {
        let language = self.values(SourceLanguage).last();
        language.map_or(self.source.ends_with(b".c"), |it| it == b"c")
    }

    /// Makes a call of the host compiler, which has `-x c++`, one for C.
    pub fn compile_as_c(&mut self) {
        let languages = self.flags.iter_mut().filter(|it| it.role == SourceLanguage);
        languages.for_each(|it| *it = Flag::new(SourceLanguage, b"-x", Some(b"c")));
    }

    /// A dry run that is the same for every source with these flags.
    pub fn nvcc_probe_args(&self) -> Vec<BString> {
        let flags = self
            .probed_flags()
            .filter(|flag| flag.role != SourceLanguage);
        let rest = ["--dryrun", "-x", "cu", "-c", "/dev/null", "-o", "probe.o"];
        flags
            .flat_map(Flag::words)
            .cloned()
            .chain(rest.map(Into::into))
            .collect()
    }

    /// Arguments that write this call's depfile to `path`, and compile nothing.
    pub fn nvcc_depfile_args(&self, path: &[u8]) -> Option<Vec<BString>> {
        let request = self.depfile.as_ref()?;
        let mut args: Vec<BString> = self.flags.iter().flat_map(Flag::words).cloned().collect();
        args.push(if request.system_headers { "-M" } else { "-MM" }.into());
        args.extend(request.phony_targets.then(|| "-MP".into()));
        for target in self.depfile_targets(crate::Family::Gcc) {
            args.extend(["-MT".into(), target.name]);
        }
        args.extend([self.source.clone(), "-o".into(), path.into()]);
        Some(args)
    }

    /// How many of nvcc's steps may run at once. Zero is one for each processor.
    pub fn nvcc_threads(&self) -> usize {
        let count = |flag: &Flag| {
            let words = bstr::concat(flag.words());
            let value = words
                .strip_prefix(b"--threads")
                .or(words.strip_prefix(b"-t"))?;
            value
                .strip_prefix(b"=")
                .unwrap_or(value)
                .to_str()
                .ok()?
                .parse()
                .ok()
        };
        self.flags.iter().rev().find_map(count).unwrap_or(1)
    }
}

impl Call {
    pub fn is_nvcc(&self) -> bool {
        is_nvcc(&self.program)
    }
}

impl Environment {
    /// Flags from variables show in the dry run, unless they concern nvcc's own files.
    pub fn check_for_nvcc(&self) -> Result<(), Bypass> {
        let is_shown =
            |flag: &Flag| matches!(flag.role, Plain | Macro | IncludeDir | ForcedInclude);
        let is_plain = |text: &[u8]| {
            let flags = split_quoted(text).and_then(|words| classify(&words).ok());
            !text.contains_str("native") && flags.is_some_and(|flags| flags.iter().all(is_shown))
        };
        let mut values = FLAG_VARIABLES.into_iter().filter_map(|name| self.get(name));
        values
            .all(is_plain)
            .then_some(())
            .ok_or(UnsupportedEnvironment)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::words;

    fn parse(line: &str) -> Result<Invocation, Bypass> {
        let read = |path: &[u8]| match path {
            b"outer" => Some(b"-I\"a b\"\r\n-optf=inner".to_vec()),
            b"inner" => Some(b"-DA".to_vec()),
            b"loop" => Some(b"-optf loop".to_vec()),
            _ => Some(b"-DA=\\\"x\\\"".to_vec()),
        };
        Invocation::parse_nvcc(&expand_options_files(&words(line), &read)?)
    }

    #[test]
    fn every_spelling_gives_the_same_call() {
        let call = parse(
            "--options-file outer --system-include=s -t4 --device-c k.cu --output-file=o -MD",
        )
        .unwrap();
        assert_eq!(
            call,
            parse("-optf=outer -isystem s -t4 -dc k.cu -o o -MD").unwrap()
        );
        let flags: Vec<_> = call.flags.iter().flat_map(Flag::words).collect();
        assert_eq!(
            flags,
            ["-I", "a b", "-D", "A", "-isystem", "s", "-t4", "-rdc=true"]
        );
        assert_eq!(call.nvcc_threads(), 4);
        assert_eq!(call.depfile.unwrap().path, "o.d");
    }

    #[test]
    fn each_refusal_has_its_reason() {
        for (line, reason) in [
            ("k.cu", NotCompiling),
            ("-c k.cu --ptx", NotCompiling),
            ("-c k.ptx", UnsupportedLanguage),
            ("-c k.cu --time=t.csv", SideOutput),
            ("-c k.cu --keep", SideOutput),
            ("-c k.cu --never-heard-of", UnsupportedFlag),
            ("-c k.cu -DA=$HOME", UnsupportedFlag),
            ("-c k.cu -optf loop", ResponseFile),
            ("-c k.cu -optf escapes", ResponseFile),
        ] {
            assert_eq!(parse(line), Err(reason), "{line}");
        }
    }
}
