//! The files on which a probe's answer and the compiler's behaviour depend.

use std::fs;
use std::sync::Arc;

use blake3::Hash;
use bstr::{BString, ByteSlice};
use recut_cmdline::{Call, EXTRA_FILES, Family, Flag, Probe, Role};
use recut_files::{Input, Seen, View, join, parent};
use recut_system::{self as os, Stamp};

use super::forwarder::is_cache;
use super::plugin;
use super::program::{Program, Programs};

/// Forwarding scripts and links to a cache, in front of one program.
const MOST_FORWARDERS: usize = 8;

#[derive(Default)]
pub struct ToolchainFiles {
    pub inputs: Vec<Input>,
    /// The digests of all that runs.
    pub contents: Vec<Hash>,
    pub listings: Vec<(BString, Option<Stamp>)>,
    /// The probe's answer may change although none of the above does.
    pub is_volatile: bool,
    /// The call's program is not the driver that answered, and may do anything around it.
    pub is_wrapper: bool,
    /// The same goes for a script in the place of a tool that the driver runs.
    pub has_script: bool,
    /// A plugin may use files of its own.
    pub has_unbounded_plugin: bool,
}

impl ToolchainFiles {
    /// `None` if a part of the toolchain cannot be found or read.
    pub fn collect(view: &View, programs: &Programs, call: &Call, probe: &Probe) -> Option<Self> {
        // Clang's driver chooses its search path by which folders the system root has.
        let names_root = |flag: &Flag| {
            flag.word.starts_with(b"--sysroot") || flag.word.starts_with(b"-isysroot")
        };
        let has_root =
            probe.family == Family::Clang && call.invocation.flags.iter().any(names_root);
        // It also looks for a CUDA installation in many places.
        let has_cuda = !probe.architectures.is_empty();
        let mut collector = Collector::new(view, programs, call, Some(probe));
        collector.files.is_volatile = call.is_volatile() || has_root || has_cuda;
        for path in probe.configuration_files() {
            collector.add_configuration(path);
        }
        let driver = collector.follow(&call.program)?;
        let is_forwarded = collector.is_forwarded;
        let tools = probe
            .programs
            .iter()
            .map(|name| collector.find_tool(name))
            .collect::<Option<Vec<_>>>()?;
        let is_driver = match probe.family {
            Family::Gcc => {
                collector.add_gcc();
                let true_name = probe.notes("COLLECT_GCC=").next()?;
                driver.is_gcc_driver && (is_forwarded || true_name == call.program_name)
            }
            Family::Clang => {
                collector.add_clang(&tools[0])?;
                driver.is_elf && driver.file.real == tools[0].file.real
            }
        };
        collector.files.is_wrapper = !is_driver;
        collector.files.has_script = tools.iter().any(|tool| !tool.is_elf);
        collector.files.is_volatile |= is_forwarded;
        for path in probe.backend_values(Role::Plugin) {
            let contents = view.read(&collector.add_program(path)?.file)?;
            collector.files.has_unbounded_plugin |= !plugin::is_self_contained(&contents);
        }
        for path in call.environment.folders(EXTRA_FILES) {
            collector.add_program(path)?;
        }
        Some(collector.files)
    }

    /// The call's program, or the one that it forwards to.
    pub fn driver(view: &View, programs: &Programs, call: &Call) -> Option<Arc<Program>> {
        Collector::new(view, programs, call, None).follow(&call.program)
    }

    /// Collects only these programs and files, as `call` would find them.
    pub fn of_tools(
        view: &View,
        programs: &Programs,
        call: &Call,
        probe: &Probe,
        names: &[BString],
    ) -> Option<Self> {
        let mut collector = Collector::new(view, programs, call, Some(probe));
        for name in names {
            let tool = collector.find_tool(name)?;
            collector.files.has_script |= tool.is_script;
            if !tool.is_elf {
                collector.add_same_named_programs(name)?;
            }
        }
        Some(collector.files)
    }
}

struct Collector<'a> {
    view: &'a View<'a>,
    programs: &'a Programs,
    call: &'a Call,
    probe: Option<&'a Probe>,
    files: ToolchainFiles,
    is_forwarded: bool,
}

impl<'a> Collector<'a> {
    fn new(
        view: &'a View<'a>,
        programs: &'a Programs,
        call: &'a Call,
        probe: Option<&'a Probe>,
    ) -> Self {
        Self {
            view,
            programs,
            call,
            probe,
            files: ToolchainFiles::default(),
            is_forwarded: false,
        }
    }

    fn add_gcc(&mut self) {
        for folder in self
            .noted_folders("LIBRARY_PATH=")
            .chain(self.noted_folders("COMPILER_PATH="))
        {
            self.add_presence(&join(folder, b"specs"));
        }
    }

    fn add_clang(&mut self, backend: &Program) -> Option<()> {
        let probe = self.probe?;
        let target = probe.notes("Target: ").next()?;
        let own_name = self.call.program.rsplit_str("/").next()?;
        let folders = [
            "InstalledDir: ",
            "System configuration file directory: ",
            "User configuration file directory: ",
        ];
        for folder in folders.into_iter().flat_map(|label| probe.notes(label)) {
            let modes = [b"clang", &b"clang++"[..], b"clang-cl", own_name];
            let for_target = modes.map(|mode| [target, b"-", mode].concat());
            for name in modes
                .into_iter()
                .chain([target])
                .chain(for_target.iter().map(Vec::as_slice))
            {
                self.add_presence(&join(folder, &[name, b".cfg"].concat()));
            }
        }
        for path in probe.backend_values(Role::ToolchainFile) {
            self.add_program(path)?;
        }

        // Clang takes the C++ library of the newest GCC that it finds.
        let beside = join(parent(parent(&backend.file.real)), b"lib/gcc");
        let in_use = probe.backend_flags.iter().filter_map(|flag| {
            let end = flag
                .word
                .find("/gcc/")
                .filter(|_| flag.word.starts_with(b"/"))?;
            Some(&flag.word[..end + "/gcc".len()])
        });
        let usual = [
            "/usr/lib/gcc",
            "/usr/lib64/gcc",
            "/usr/lib/gcc-cross",
            "/opt/rh",
        ]
        .map(str::as_bytes);
        // A configuration file may name a system root, whose folders decide the search path.
        let roots = probe
            .backend_flags
            .iter()
            .filter(|it| it.name() == b"-isysroot");
        let mut in_roots = Vec::new();
        for root in roots.map(|it| join(&self.call.folder, it.value())) {
            let prefix = parent(parent(&backend.file.real));
            for base in [&root[..], &join(&root, b"usr"), prefix] {
                self.add_listing(base.into());
                self.add_listing(join(base, b"include"));
                self.add_listing(join(base, b"include/c++"));
                in_roots.extend([join(base, b"lib/gcc"), join(base, b"lib64/gcc")]);
            }
        }
        let others = in_roots.iter().chain([&beside]).map(|it| it.as_slice());
        for folder in usual.into_iter().chain(others).chain(in_use) {
            self.add_listing(folder.into());
            for target in fs::read_dir(os::path(folder))
                .into_iter()
                .flatten()
                .flatten()
            {
                self.add_listing(os::bytes(&target.path()).into());
            }
        }
        Some(())
    }

    /// Adds a program that the driver names, and the places where it would have found it earlier.
    fn find_tool(&mut self, name: &[u8]) -> Option<Arc<Program>> {
        let base_name = name.rsplit_str("/").next()?;
        for folder in self.noted_folders("COMPILER_PATH=") {
            self.add_presence(&join(folder, base_name));
        }
        let path = self.locate(name, |_| true)?;
        self.follow(&path)
    }

    /// Adds each executable of the same name on the search path. Conda's `nvcc.profile` is one, and
    /// the keys of stored results count it.
    fn add_same_named_programs(&mut self, path: &[u8]) -> Option<()> {
        let name = path.rsplit_str("/").next()?;
        for folder in self.call.environment.folders("PATH") {
            let path = join(folder, name);
            if matches!(self.add_presence(&path), Seen::File(file) if file.stamp.is_executable()) {
                self.add_program(&path)?;
            }
        }
        Some(())
    }

    /// Adds the program at `path` and each that it forwards to. Returns the last.
    fn follow(&mut self, path: &[u8]) -> Option<Arc<Program>> {
        let mut path = BString::from(path);
        let mut passed: Vec<BString> = Vec::new();
        loop {
            let program = self.add_program(&path)?;
            let name = match &program.forwards_to {
                Some(name) => Some(name.as_slice()),
                None => (path.rsplit_str("/").next())
                    .filter(|name| is_cache(&program.file.real) && !is_cache(name)),
            };
            let Some(name) = name.filter(|_| passed.len() < MOST_FORWARDERS) else {
                return Some(program);
            };
            // A compiler cache skips itself on the `PATH`, and the scripts that led to it.
            passed.push(program.file.real.clone());
            let Some(next) = self.locate(name, |real| !passed.contains(real)) else {
                return Some(program);
            };
            (path, self.is_forwarded) = (next, true);
        }
    }

    /// Finds a program as a shell would, but only among files whose real path `is_wanted`.
    fn locate(&mut self, name: &[u8], is_wanted: impl Fn(&BString) -> bool) -> Option<BString> {
        if name.contains(&b'/') {
            return Some(name.into());
        }
        let default = self
            .call
            .environment
            .get("PATH")
            .is_none()
            .then_some([&b"/bin"[..], b"/usr/bin"]);
        for folder in self
            .call
            .environment
            .folders("PATH")
            .chain(default.into_iter().flatten())
        {
            let path = join(folder, name);
            if let Seen::File(file) = self.add_presence(&path)
                && file.stamp.is_executable()
                && is_wanted(&file.real)
            {
                return Some(path);
            }
        }
        None
    }

    fn add_program(&mut self, path: &[u8]) -> Option<Arc<Program>> {
        let program = self
            .programs
            .at(self.view, self.call, &join(&self.call.folder, path))?;
        self.files.inputs.extend_from_slice(&program.inputs);
        self.files.contents.extend_from_slice(&program.contents);
        Some(program)
    }

    fn add_presence(&mut self, path: &[u8]) -> Seen {
        let path = join(&self.call.folder, path);
        let seen = self.view.look(&path).seen;
        self.files.inputs.extend(Input::presence(&path, &seen));
        seen
    }

    /// A specs or configuration file. Its effect shows in the probe, which is repeated on every call
    /// if the file may consult anything else.
    fn add_configuration(&mut self, path: &[u8]) {
        const CONSULTING: [&str; 3] = ["%:getenv", "%:if-exists", "%:find-file"];
        const CONSULTING_UNDER_CLANG: [&str; 5] = ["@", "--config", "native", "--gcc-", "-B"];
        let path = join(&self.call.folder, path);
        let read = match self.view.look(&path).seen {
            Seen::File(file) => (self.view.digest(&file))
                .zip(self.view.read(&file))
                .map(|(digest, text)| (Input::contents(&path, &file, digest), text)),
            _ => None,
        };
        let Some(((input, text), probe)) = read.zip(self.probe) else {
            self.files.is_volatile = true;
            return;
        };
        self.files.inputs.push(input);
        let has_any = |words: &[&str]| words.iter().any(|it| text.contains_str(it));
        self.files.is_volatile |= match probe.family {
            // Every specs file knows `-march=native`, which these parameters come from.
            Family::Gcc => {
                let mut words = probe.backend_flags.iter().flat_map(Flag::words);
                has_any(&CONSULTING) || words.any(|it| it.contains_str("l1-cache-size"))
            }
            Family::Clang => has_any(&CONSULTING_UNDER_CLANG),
        };
        let included = text.lines().filter_map(|line| {
            let (_, name) = line.strip_prefix(b"%include")?.split_once_str("<")?;
            name.strip_suffix(b">")
        });
        for name in included {
            for folder in self.noted_folders("LIBRARY_PATH=") {
                self.add_presence(&join(folder, name));
            }
        }
    }

    fn add_listing(&mut self, folder: BString) {
        if self
            .files
            .listings
            .iter()
            .all(|(cached, _)| *cached != folder)
        {
            let stamp = Stamp::at(os::path(&folder));
            self.files.listings.push((folder, stamp));
        }
    }

    fn noted_folders(&self, label: &'a str) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.probe
            .into_iter()
            .flat_map(move |probe| probe.notes(label))
            .flat_map(|list| list.split_str(":"))
            .filter(|folder| !folder.is_empty())
    }
}
