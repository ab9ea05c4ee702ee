//! What `nvcc --dryrun` prints: variables, and lines of shell that pass temporary files along.

use bstr::{BString, ByteSlice};

use crate::step::{Step, Tool, shell_line};

const LABEL: &[u8] = b"#$ ";
/// The names of nvcc's temporary files start with this.
pub const TEMPORARY: &str = "tmpxft_";
/// nvcc puts its process id here. The same length keeps the object's layout.
const FIXED_STEM: &str = "tmpxft_00000000_00000000";
const DEPENDENCIES: &[u8] = b"-- Filter Dependencies -- > ";

pub struct Plan {
    /// In the order in which nvcc sets them.
    pub variables: Vec<(BString, BString)>,
    /// Warnings and other messages of nvcc itself.
    pub messages: BString,
    /// In nvcc's order. The last is the host's compile, which may be the only one.
    pub steps: Vec<Step>,
    pub depfile: Option<BString>,
    /// Where nvcc would have kept its files.
    temporary_folder: BString,
    /// With `--threads`, no step writes to a terminal.
    pub is_threaded: bool,
}

impl Plan {
    /// Moves all temporary files to `scratch`, a path that needs no quoting. `None` unless every
    /// line is understood.
    pub fn parse(dryrun: &[u8], scratch: &[u8]) -> Option<Self> {
        let (_, first_output) = dryrun.split_once_str(" -o \"")?;
        let (folder, stem) = match first_output.find([b"/", TEMPORARY.as_bytes()].concat()) {
            Some(at) => (
                &first_output[..at],
                first_output.get(at + 1..at + 1 + FIXED_STEM.len())?,
            ),
            // A host source needs no temporary file.
            None => (scratch, FIXED_STEM.as_bytes()),
        };
        let text = dryrun
            .replace(
                [folder, b"/", stem].concat(),
                [scratch, b"/", stem].concat(),
            )
            .replace(stem, FIXED_STEM);
        let mut plan = Self {
            variables: Vec::new(),
            messages: BString::default(),
            steps: Vec::new(),
            depfile: None,
            temporary_folder: folder.into(),
            is_threaded: false,
        };
        let prefix = [scratch, b"/", FIXED_STEM.as_bytes()].concat();
        for line in text.lines_with_terminator() {
            match line.strip_prefix(LABEL) {
                Some(line) => plan.read(line.strip_suffix(b"\n")?, &prefix)?,
                // An argument with a line break in it.
                None if !plan.steps.is_empty() && !line.starts_with(b"nvcc ") => return None,
                None => plan.messages.extend_from_slice(line),
            }
        }
        let (last, earlier) = plan.steps.split_last()?;
        let is_whole = earlier
            .first()
            .is_none_or(|it| it.tool == Tool::Preprocessor)
            && last.tool == Tool::Host
            && earlier.iter().all(|step| step.tool != Tool::Host);
        is_whole.then_some(plan)
    }

    fn read(&mut self, line: &[u8], prefix: &[u8]) -> Option<()> {
        let is_name = |name: &[u8]| {
            name.iter()
                .all(|&it| it.is_ascii_alphanumeric() || it == b'_')
        };
        if let Some((name, value)) = line.split_once_str("=").filter(|(name, _)| is_name(name)) {
            self.variables.push((name.into(), value.into()));
            return self.steps.is_empty().then_some(());
        }
        if let Some(path) = line.strip_prefix(DEPENDENCIES) {
            self.depfile = Some(path.into());
        } else if !line.starts_with(&[b"rm ", prefix].concat()) {
            let redirected = line.rsplit_once_str(&[b" > ", prefix].concat());
            self.is_threaded |= redirected.is_some();
            let line = redirected.map_or(line, |(command, _)| command);
            let step = Step::parse(line, prefix, self.variable("CICC_PATH"), &self.steps)?;
            self.steps.push(step);
        }
        Some(())
    }

    /// Sends the object to `object`, beside the temporary files. Debug info names those as if they
    /// were where nvcc puts them.
    pub fn writing_to(mut self, object: &[u8]) -> Option<Self> {
        let host = self.steps.last_mut()?;
        let (command, _) = host.line.rsplit_once_str(" -o \"")?;
        let (scratch, _) = object.rsplit_once_str("/")?;
        let map = [
            b"-fdebug-prefix-map=",
            scratch,
            b"=",
            &self.temporary_folder,
        ]
        .concat();
        let ending = shell_line(&[map.into(), "-o".into(), object.into()]);
        host.line = [command, b" ", &ending].concat().into();
        Some(self)
    }

    pub fn variable(&self, name: &str) -> Option<&[u8]> {
        let (_, value) = self.variables.iter().rfind(|(own, _)| own == name)?;
        Some(value)
    }

    pub fn host(&self) -> &Step {
        &self.steps[self.steps.len() - 1]
    }

    /// Whether the source has device code, rather than going straight to the host compiler.
    pub fn has_device_code(&self) -> bool {
        self.steps.iter().any(|step| step.tool == Tool::Splitter)
    }

    pub fn passes(&self) -> impl Iterator<Item = &Step> {
        self.steps
            .iter()
            .filter(|step| step.tool == Tool::Preprocessor)
    }

    /// Whether this release is known to give a faithful [`crate::device_slice`].
    pub fn has_device_slices(&self) -> bool {
        const RELEASES: [[&str; 2]; 1] = [["12", "9"]];
        let defines = |part: &str, value: &str| {
            let word = format!("-D__CUDACC_VER_{part}__={value}");
            self.steps[0].words.contains(&word.into())
        };
        let is_running =
            |[major, minor]: [&str; 2]| defines("MAJOR", major) && defines("MINOR", minor);
        RELEASES.into_iter().any(is_running)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dryrun(assembler: &str) -> String {
        let text = format!(
            "nvcc warning : old\n#$ CICC_PATH=/cuda/nvvm\n\
             #$ gcc -E -D \"A=\\\"x y\\\"\" \"k.cu\" -o \"/my tmp/@-7_k.ii\" \n\
             #$ -- Filter Dependencies -- > k d\n\
             #$ \"$CICC_PATH/cicc\" --orig_src_path_name \"/src/k.cu\" --include_file_name \"@-3_k.c\" \
             \"/my tmp/@-7_k.ii\" -o \"/my tmp/@-6_k.ptx\"\n\
             #$ {assembler} \"/my tmp/@-6_k.ptx\" -o \"/my tmp/@-8_k.cubin\" > /my tmp/@-9_stdout 2>/my tmp/@-9_stderr\n\
             #$ rm /my tmp/@-3_k.fatbin\n#$ gcc -c \"/my tmp/@-6_k.cpp\" -o \"k.o\" \n"
        );
        text.replace('@', "tmpxft_0000abcd_00000000")
    }

    #[test]
    fn steps_are_linked_by_their_files() {
        let plan = Plan::parse(dryrun("ptxas '-v'").as_bytes(), b"/s").unwrap();
        let shape: Vec<_> = plan
            .steps
            .iter()
            .map(|step| (step.tool, step.level))
            .collect();
        use Tool::*;
        assert_eq!(
            shape,
            [(Preprocessor, 0), (Device, 1), (Assembler, 2), (Host, 3)]
        );
        assert_eq!(plan.steps[0].words[3], "A=\"x y\"");
        assert_eq!(plan.steps[1].words[0], "/cuda/nvvm/cicc");
        assert_eq!(plan.steps[2].inputs, [format!("/s/{FIXED_STEM}-6_k.ptx")]);
        assert_eq!(
            plan.steps[2].outputs,
            [format!("/s/{FIXED_STEM}-8_k.cubin")]
        );
        assert_eq!(
            [plan.messages, plan.temporary_folder],
            ["nvcc warning : old\n", "/my tmp"]
        );
        assert_eq!(plan.depfile.unwrap(), "k d");
        assert!(plan.is_threaded);
    }

    #[test]
    fn what_may_read_or_write_more_is_not_understood() {
        for assembler in [
            "nvlink",
            "ptxas -optf=f",
            "ptxas --log out.txt",
            "ptxas -O$LEVEL",
            "ptxas; ls",
            "ptxas '-v'; ls",
            "ptxas '-v",
            "ptxas \"'\" $LEVEL \"'\"",
            "ptxas -a\nb",
        ] {
            assert!(
                Plan::parse(dryrun(assembler).as_bytes(), b"/s").is_none(),
                "{assembler}"
            );
        }
    }
}
