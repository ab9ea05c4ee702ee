//! What a compiler's name stands for: the driver's own account of what it runs, and the contents
//! of all those programs and their libraries.

mod files;
mod forwarder;
mod nvcc;
mod plugin;
mod program;

use std::sync::Arc;

use blake3::Hash;
use bstr::BString;
use files::ToolchainFiles;
pub use nvcc::Nvcc;
use parking_lot::Mutex;
use program::Programs;
use recut_cmdline::{Bypass, Call, Digests, EXTRA_FILES, Probe};
use recut_files::{Input, Seen, Snapshot, View};
use recut_store::codec;
use recut_system::{self as os, Stamp};
use rustc_hash::{FxHashMap, FxHashSet};

const MOST_TOOLCHAINS: usize = 1024;

/// A toolchain under one set of flags.
pub struct Toolchain {
    pub digests: Digests,
    /// For nvcc, that of its host compiler.
    pub probe: Probe,
    pub nvcc: Option<Nvcc>,
    /// It depends on more than recut follows, as with `-march=native`.
    pub is_volatile: bool,
    inputs: Vec<Input>,
    snapshot: Snapshot,
    /// Folders whose listings the driver reads.
    listings: Vec<(BString, Option<Stamp>)>,
}

impl Toolchain {
    pub fn is_unchanged(&self, view: &View) -> bool {
        (view.still_holds(&self.snapshot) || view.snapshot(&self.inputs).is_ok())
            && self.has_same_listings()
    }

    /// Whether its objects hold the mtimes of their sources, which `ptxas` puts in line tables.
    pub fn records_source_times(&self) -> bool {
        match &self.nvcc {
            Some(nvcc) => nvcc.has_line_info,
            None => !self.probe.architectures.is_empty() && self.probe.slice_traits.debug_info,
        }
    }

    fn has_same_listings(&self) -> bool {
        self.listings
            .iter()
            .all(|(folder, stamp)| Stamp::at(os::path(folder)) == *stamp)
    }
}

#[derive(Default)]
pub struct Toolchains {
    /// By probe key. A volatile toolchain is never here.
    cached: Mutex<FxHashMap<Hash, Arc<Toolchain>>>,
    /// Binaries that a `-###` run has shown to be wrappers, by probe key and contents.
    wrappers: Mutex<FxHashSet<(Hash, Hash)>>,
    programs: Programs,
}

impl Toolchains {
    /// The call's toolchain, unless the driver has to be asked.
    pub fn cached(&self, view: &View, call: &Call) -> Option<Arc<Toolchain>> {
        let key = call.probe_key();
        let toolchain = self.cached.lock().get(&key).cloned()?;
        (view.still_holds(&toolchain.snapshot) && toolchain.has_same_listings())
            .then_some(toolchain)
    }

    /// Fails if the call's program is known to be a wrapper without running it.
    pub fn refuse_wrapper(&self, view: &View, call: &Call) -> Result<(), Bypass> {
        let is_wrapper = ToolchainFiles::driver(view, &self.programs, call).is_some_and(|driver| {
            let key = (call.probe_key(), driver.contents[0]);
            !driver.is_elf || self.wrappers.lock().contains(&key)
        });
        (!is_wrapper).then_some(()).ok_or(Bypass::Wrapper)
    }

    fn note_wrapper(&self, view: &View, call: &Call) {
        let driver = ToolchainFiles::driver(view, &self.programs, call);
        let mut wrappers = self.wrappers.lock();
        if wrappers.len() >= MOST_TOOLCHAINS {
            wrappers.clear();
        }
        wrappers.extend(driver.map(|driver| (call.probe_key(), driver.contents[0])));
    }

    pub fn learn(
        &self,
        view: &View,
        call: &Call,
        probe_output: &[u8],
    ) -> Result<Arc<Toolchain>, Bypass> {
        let probe = Probe::parse(call, probe_output)?;
        let is_file = |path| matches!(view.look(path).seen, Seen::File(_));
        if !call.environment.folders(EXTRA_FILES).all(is_file) {
            return Err(Bypass::ExtraFile);
        }
        let files = ToolchainFiles::collect(view, &self.programs, call, &probe)
            .ok_or(Bypass::UnknownCompiler)?;
        if files.is_wrapper {
            self.note_wrapper(view, call);
            return Err(Bypass::Wrapper);
        } else if files.has_script {
            return Err(Bypass::WrappedTool);
        } else if files.has_unbounded_plugin {
            return Err(Bypass::Plugin);
        }
        let toolchain = Toolchain {
            digests: (probe.digests).map(|it| codec::digest(&(it, &files.contents))),
            snapshot: view
                .snapshot(&files.inputs)
                .map_err(|_| Bypass::InputChanged)?,
            inputs: files.inputs,
            listings: files.listings,
            probe,
            nvcc: None,
            is_volatile: files.is_volatile,
        };
        Ok(self.keep(call, toolchain))
    }

    fn keep(&self, call: &Call, toolchain: Toolchain) -> Arc<Toolchain> {
        let toolchain = Arc::new(toolchain);
        if !toolchain.is_volatile {
            let mut cached = self.cached.lock();
            if cached.len() >= MOST_TOOLCHAINS {
                cached.clear();
            }
            cached.insert(call.probe_key(), Arc::clone(&toolchain));
        }
        toolchain
    }
}
