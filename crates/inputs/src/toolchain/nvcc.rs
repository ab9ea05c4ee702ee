//! nvcc as a toolchain: its own programs, and the host compiler that it calls.

use std::sync::Arc;

use blake3::Hash;
use bstr::BString;
use recut_cmdline::{Bypass, Call};
use recut_cuda::{Plan, Step, Tool};
use recut_files::{View, join};
use recut_store::codec;

use super::files::ToolchainFiles;
use super::{Toolchain, Toolchains};

/// Read by nvcc's tools, and not shown in its dry run.
const TOOL_VARIABLE: &str = "NV_NVVM_VERSION";

pub struct Nvcc {
    /// A digest of the programs alone, whatever the flags and the host compiler.
    pub tools: Hash,
    pub host: Arc<Toolchain>,
    pub has_line_info: bool,
}

impl Toolchains {
    /// Identifies nvcc's host compiler. A wrapper is refused, because a direct hit would skip it.
    pub fn learn_host(
        &self,
        view: &View,
        host_call: &Call,
        probe_output: &[u8],
    ) -> Result<Arc<Toolchain>, Bypass> {
        match self.learn(view, host_call, probe_output) {
            Err(Bypass::Wrapper) => Err(Bypass::WrappedTool),
            learned => learned,
        }
    }

    /// `plan` is the dry run of a probe, and `host` the toolchain of its last step, `host_call`.
    pub fn learn_nvcc(
        &self,
        view: &View,
        call: &Call,
        plan: &Plan,
        host_call: &Call,
        host: Arc<Toolchain>,
    ) -> Result<Arc<Toolchain>, Bypass> {
        if host_call.names_output(&host.probe) {
            return Err(Bypass::SideOutput);
        }
        let own_file = |variable, name: &str| Some(join(plan.variable(variable)?, name.as_bytes()));
        let files = [
            own_file("_HERE_", "nvcc"),
            own_file("_HERE_", "nvcc.profile"),
            own_file("NVVMIR_LIBRARY_DIR", "libdevice.10.bc"),
        ];
        let mut names: Vec<BString> = files
            .into_iter()
            .collect::<Option<_>>()
            .ok_or(Bypass::UnknownCompiler)?;
        let steps = plan
            .steps
            .iter()
            .filter(|it| !matches!(it.tool, Tool::Preprocessor | Tool::Host));
        names.extend(steps.map(|step| step.words[0].clone()));
        // Always count `ptxas`, so that the digest is the same for a call that makes only PTX.
        names.push("ptxas".into());
        names.sort();
        names.dedup();
        let files_of = |names: &[BString]| {
            ToolchainFiles::of_tools(view, &self.programs, host_call, &host.probe, names)
                .ok_or(Bypass::UnknownCompiler)
        };
        let tools = files_of(&names)?;
        let driver = files_of(std::slice::from_ref(&call.program))?;
        let host_search = files_of(std::slice::from_ref(&host_call.program_name))?;

        let real_driver = ToolchainFiles::driver(view, &self.programs, call);
        if !real_driver.is_some_and(|it| tools.contents.contains(&it.contents[0])) {
            self.note_wrapper(view, call);
            return Err(Bypass::Wrapper);
        } else if tools.has_script {
            return Err(Bypass::WrappedTool);
        }

        let tools_digest = codec::digest(&(&tools.contents, call.environment.get(TOOL_VARIABLE)));
        let commands: Vec<_> = plan.steps.iter().map(|step| &step.words).collect();
        let digest_with =
            |host: Hash| codec::digest(&(host, tools_digest, &driver.contents, &commands));
        let is_forwarded = !tools.contents.contains(&driver.contents[0]);
        let is_volatile =
            call.is_volatile() || is_forwarded || self.cached(view, host_call).is_none();
        let mut probe = host.probe.clone();
        probe.become_cuda();
        let inputs = [
            tools.inputs,
            driver.inputs,
            host_search.inputs,
            host.inputs.clone(),
        ]
        .concat();
        let toolchain = Toolchain {
            digests: host.digests.map(digest_with),
            probe,
            is_volatile,
            snapshot: view.snapshot(&inputs).or(Err(Bypass::InputChanged))?,
            inputs,
            listings: host.listings.clone(),
            nvcc: Some(Nvcc {
                tools: tools_digest,
                host,
                has_line_info: plan.steps.iter().any(Step::records_folder),
            }),
        };
        Ok(self.keep(call, toolchain))
    }
}
