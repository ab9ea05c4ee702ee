//! One program that nvcc runs.

use bstr::{BString, ByteSlice};

const CICC_FOLDER: &str = "$CICC_PATH";
/// Their values are only written into the output.
const NAMING_FLAGS: [&str; 2] = ["--orig_src_file_name", "--orig_src_path_name"];
/// Parts of the names of flags that read or write files of their own.
const FILE_HINTS: [&str; 9] = [
    "optf",
    "options-file",
    "keep",
    "dump",
    "trace",
    "timing",
    "show-src",
    "list",
    "pch",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    /// The host compiler with `-E`: once for the host and once for each architecture.
    Preprocessor,
    /// `cudafe++`, which takes the device code out of the host's text.
    Splitter,
    /// `cicc`, from text to PTX.
    Device,
    /// `ptxas`.
    Assembler,
    /// `fatbinary`.
    Bundler,
    Host,
}

impl Tool {
    /// Whether its results are stored. The others are always run.
    pub fn is_cached(self) -> bool {
        matches!(self, Self::Splitter | Self::Device | Self::Assembler)
    }
}

pub struct Step {
    pub tool: Tool,
    /// For `sh -c`, as nvcc runs it.
    pub line: BString,
    pub words: Vec<BString>,
    /// Temporary files. Those of the bundler and the host are not all listed.
    pub inputs: Vec<BString>,
    pub outputs: Vec<BString>,
    /// It needs only steps of lower levels.
    pub level: usize,
    /// Each word that holds a temporary name, the longest first.
    temporaries: Vec<(usize, BString)>,
}

/// The command as a line for `sh -c`.
pub fn shell_line<'a>(words: impl IntoIterator<Item = &'a BString>) -> BString {
    let quoted = |word: &BString| [b"'", &word.replace("'", r"'\''")[..], b"'"].concat();
    bstr::join(" ", words.into_iter().map(quoted)).into()
}

/// Whether a shell would do nothing with it but split it into words.
fn is_plain_command(line: &[u8]) -> bool {
    let (mut bytes, mut is_quoted) = (line.iter(), false);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => is_quoted = !is_quoted,
            b'\'' if !is_quoted && bytes.any(|&it| it == b'\'') => {}
            b'$' | b'`' => return false,
            _ if !is_quoted && b"';&|<>()*?[#~{".contains(byte) => return false,
            _ => {}
        }
    }
    true
}

fn may_name_file(word: &[u8]) -> bool {
    let has_extension = |pair: &[u8]| pair[0] == b'.' && pair[1].is_ascii_alphabetic();
    word.contains(&b'/')
        || word.windows(2).any(has_extension)
        || word != b"--keep-device-functions"
            && FILE_HINTS.iter().any(|hint| word.contains_str(hint))
}

impl Step {
    /// The paths of temporary files start with `prefix`.
    pub(crate) fn parse(
        line: &[u8],
        prefix: &[u8],
        cicc_folder: Option<&[u8]>,
        earlier: &[Self],
    ) -> Option<Self> {
        let spelled = line.replacen(
            CICC_FOLDER,
            cicc_folder.unwrap_or(CICC_FOLDER.as_bytes()),
            1,
        );
        let words = shlex::bytes::split(&spelled).filter(|_| is_plain_command(&spelled))?;
        let words: Vec<BString> = words.into_iter().map(Into::into).collect();
        let has = |flag: &str| words.iter().any(|word| word == flag);
        let tool = match words.first()?.rsplit_str("/").next()? {
            b"cudafe++" => Tool::Splitter,
            b"cicc" => Tool::Device,
            b"ptxas" => Tool::Assembler,
            b"fatbinary" => Tool::Bundler,
            _ if has("-E") => Tool::Preprocessor,
            _ if has("-c") => Tool::Host,
            _ => return None,
        };
        let stem = prefix.rsplit_str("/").next()?;
        let is_temporary = |word: &BString| word.starts_with(prefix) || word.starts_with(stem);
        let is_known = |pair: &[BString]| {
            is_temporary(&pair[1])
                || NAMING_FLAGS.iter().any(|it| pair[0] == *it)
                || !may_name_file(&pair[1])
        };
        if tool.is_cached() && !words.windows(2).all(is_known) {
            return None;
        }

        let maker = |path: &BString| earlier.iter().find(|step| step.outputs.contains(path));
        let paths = words
            .iter()
            .filter(|word| word.starts_with(prefix))
            .cloned();
        let (inputs, outputs): (Vec<_>, Vec<_>) = paths.partition(|path| maker(path).is_some());
        let needed: Vec<_> = match tool {
            Tool::Bundler | Tool::Host => earlier.iter().collect(),
            _ => inputs.iter().filter_map(maker).collect(),
        };
        let temporaries = words.iter().filter(|word| is_temporary(word)).cloned();
        let mut temporaries: Vec<_> = temporaries.enumerate().collect();
        temporaries.sort_by_key(|(_, word)| std::cmp::Reverse(word.len()));
        Some(Self {
            tool,
            line: line.into(),
            level: needed.iter().map(|step| step.level + 1).max().unwrap_or(0),
            words,
            inputs,
            outputs,
            temporaries,
        })
    }

    /// Whether its output names sources by their paths from the working folder.
    pub fn records_folder(&self) -> bool {
        let asks_for_lines = |word: &BString| word == "-g" || word.ends_with(b"line-info");
        self.tool == Tool::Device && self.words.iter().any(asks_for_lines)
    }

    /// The word after `flag`.
    pub fn value(&self, flag: &str) -> Option<&BString> {
        let at = self.words.iter().position(|word| word == flag)?;
        self.words.get(at + 1)
    }

    /// `text` with this step's temporary files named by their place in its command. Their names
    /// change with the folder, and with the other architectures of the call.
    pub fn generalise(&self, text: &[u8]) -> BString {
        let replace =
            |text: Vec<u8>, (at, name): &(usize, BString)| text.replace(name, placeholder(*at));
        self.temporaries.iter().fold(text.to_vec(), replace).into()
    }

    /// The reverse of [`Self::generalise`].
    pub fn particularise(&self, text: &[u8]) -> BString {
        let replace =
            |text: Vec<u8>, (at, name): &(usize, BString)| text.replace(placeholder(*at), name);
        self.temporaries.iter().fold(text.to_vec(), replace).into()
    }
}

fn placeholder(position: usize) -> String {
    format!("\0recut:temporary:{position}\0")
}
