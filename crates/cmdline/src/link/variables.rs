//! The environment variables that drivers, linkers and archivers read during a link.

use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::environment::{EPOCH, Effect};
use crate::{Bypass, EXTRA_FILES, Environment, NAMESPACE};

#[rustfmt::skip]
const OUTPUT: &[&str] = &[
    "PATH", "MAKE", "LIBRARY_PATH", "LPATH", "LD_LIBRARY_PATH", "LD_RUN_PATH", "LDEMULATION", "GNUTARGET",
    "COLLECT_NO_DEMANGLE", "COLLECT_GCC", "COLLECT_GCC_OPTIONS", "COLLECT_AS_OPTIONS",
    "COLLECT_LTO_WRAPPER", "COMPILER_PATH", "GCC_EXEC_PREFIX", "GCC_ROOT", "BINUTILS_ROOT",
    "CCC_OVERRIDE_OPTIONS", "CCC_ADD_ARGS", "CLANG_NO_DEFAULT_CONFIG", "SDKROOT", "LLD_VERSION",
    "LLD_IN_TEST", "MOLD_DEBUG", "ZERO_AR_DATE", "OBJECT_MODE", "POSIXLY_CORRECT",
    "ELF_PACKAGE_METADATA", "OFFLOAD_TARGET_NAMES", "LLVM_OVERRIDE_PRODUCER", "ROCM_PATH",
    "HIP_PATH", "HIP_DEVICE_LIB_PATH", "SCE_ORBIS_SDK_DIR", "SCE_PROSPERO_SDK_DIR",
    "MACOSX_DEPLOYMENT_TARGET", "IPHONEOS_DEPLOYMENT_TARGET", "TVOS_DEPLOYMENT_TARGET",
    "WATCHOS_DEPLOYMENT_TARGET", "DRIVERKIT_DEPLOYMENT_TARGET", "XROS_DEPLOYMENT_TARGET",
    EPOCH, NAMESPACE, EXTRA_FILES,
    // The headings of a map are translated.
    "LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "LC_MESSAGES",
];
/// A preloaded library may read any variable, and talk to anything.
const REFUSED: [&str; 4] = ["LD_PRELOAD", "LD_STATS", "LLD_REPRODUCE", "MOLD_REPRO"];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LinkVariables {
    /// Those that may change a file.
    pub output: Vec<(String, BString)>,
    /// Those that change only how messages look.
    pub messages: Vec<(String, BString)>,
}

impl LinkVariables {
    pub fn capture(get: impl Fn(&str) -> Option<BString>) -> Result<Self, Bypass> {
        if REFUSED
            .iter()
            .any(|name| get(name).is_some_and(|it| !it.is_empty()))
        {
            return Err(Bypass::UnsupportedEnvironment);
        }
        let of_compilers = Environment::capture(&get)?;
        let pair = |name: &str| Some((name.to_owned(), get(name)?));
        Ok(Self {
            output: OUTPUT.iter().copied().filter_map(pair).collect(),
            messages: of_compilers
                .names_with(Effect::Presentation)
                .filter_map(pair)
                .collect(),
        })
    }

    pub fn get(&self, name: &str) -> Option<&BString> {
        self.all().find(|it| it.0 == name).map(|it| &it.1)
    }

    pub fn all(&self) -> impl Iterator<Item = &(String, BString)> {
        self.output.iter().chain(&self.messages)
    }

    /// Names and values, alternating.
    pub(super) fn words(variables: &[(String, BString)]) -> impl Iterator<Item = &[u8]> {
        variables
            .iter()
            .flat_map(|(name, value)| [name.as_bytes(), value])
    }
}
