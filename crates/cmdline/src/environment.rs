//! The environment variables that compilers read. No other is ever looked at, sent or hashed.

use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::{Bypass, Invocation};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Effect {
    IncludePath,
    Code,
    /// Decides which programs and libraries run. Their contents are keyed, not the variable.
    Location,
    /// Names files whose contents may change while the variable stays the same.
    Volatile,
    Presentation,
    Refused(Bypass),
    /// Read only for an MSVC-style call, whose probe shows what it does.
    Microsoft,
}

/// Settings that change what a call means are carried as these variables.
pub const BASE_DIRS: &str = "RECUT_BASE_DIR";
pub const EXTRA_FILES: &str = "RECUT_EXTRA_FILES";
pub const NAMESPACE: &str = "RECUT_NAMESPACE";
pub const HASH_DIR_OFF: &str = "RECUT_HASH_DIR_OFF";

pub(crate) const EPOCH: &str = "SOURCE_DATE_EPOCH";
pub(crate) const MODULE_MAPPER: &str = "CXX_MODULE_MAPPER";

#[rustfmt::skip]
const VARIABLES: &[(Effect, &[&str])] = &[
    (Effect::IncludePath, &["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "OBJC_INCLUDE_PATH",
        "OBJCPLUS_INCLUDE_PATH"]),
    (Effect::Code, &[EPOCH, "SDKROOT", "MACOSX_DEPLOYMENT_TARGET",
        "IPHONEOS_DEPLOYMENT_TARGET", "RC_DEBUG_OPTIONS", "RC_DEBUG_PREFIX_MAP", NAMESPACE,
        HASH_DIR_OFF]),
    (Effect::Location, &["PATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "LIBRARY_PATH",
        "CLANG_NO_DEFAULT_CONFIG", BASE_DIRS, EXTRA_FILES,
        // What these do shows in nvcc's dry run.
        "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "CUDAFE_FLAGS", "NVVM_FLAGS",
        "PTXAS_FLAGS", "OCG_FLAGS", "INCLUDES", "SYSTEM_INCLUDES", "CICC_PATH", "NVVMIR_LIBRARY_DIR",
        "NV_NVVM_VERSION"]),
    (Effect::Volatile, &["COMPILER_PATH", "GCC_EXEC_PREFIX", "GCC_ROOT", "BINUTILS_ROOT",
        "CCC_OVERRIDE_OPTIONS", "CCC_ADD_ARGS", MODULE_MAPPER]),
    (Effect::Microsoft, &["INCLUDE", "EXTERNAL_INCLUDE", "VCToolsInstallDir", "VCINSTALLDIR"]),
    (Effect::Presentation, &["LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "LC_MESSAGES", "TERM",
        "COLORTERM", "COLUMNS", "NO_COLOR", "GCC_COLORS", "GCC_URLS", "TERM_URLS",
        "GCC_EXTRA_DIAGNOSTIC_OUTPUT"]),
    (Effect::Refused(Bypass::UnsupportedDepfile), &["DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES"]),
    (Effect::Refused(Bypass::UnsupportedEnvironment), &["GCC_COMPARE_DEBUG", "CC_PRINT_OPTIONS",
        "CC_PRINT_HEADERS", "CC_PRINT_HEADERS_FORMAT", "CC_PRINT_PROC_STAT",
        "CC_PRINT_INTERNAL_STAT", "CC_LOG_DIAGNOSTICS", "FORCE_CLANG_DIAGNOSTICS_CRASH",
        "EXPERIMENTAL_SARIF_SOCKET", "AS_SECURE_LOG_FILE", "LD_AUDIT", "LD_DEBUG"]),
];

/// They add arguments of any kind to an MSVC-style call.
const MICROSOFT_ARGUMENTS: [&str; 2] = ["CL", "_CL_"];

/// Variables to unset for a probe: Clang would turn them into flags, and they are keyed apart.
pub const PROBE_HIDDEN_VARIABLES: [&str; 6] = [
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "OBJC_INCLUDE_PATH",
    "OBJCPLUS_INCLUDE_PATH",
    "COLUMNS",
];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Environment {
    variables: Vec<(Effect, String, BString)>,
}

impl Environment {
    pub fn capture(get: impl Fn(&str) -> Option<BString>) -> Result<Self, Bypass> {
        let mut variables = Vec::new();
        for &(effect, names) in VARIABLES {
            for &name in names {
                match (effect, get(name)) {
                    (_, None) => {}
                    (Effect::Refused(reason), Some(_)) => return Err(reason),
                    (_, Some(value)) => variables.push((effect, name.to_owned(), value)),
                }
            }
        }
        Ok(Self { variables })
    }

    /// Only those that this call's driver reads.
    pub fn capture_for(
        invocation: &Invocation,
        get: impl Fn(&str) -> Option<BString>,
    ) -> Result<Self, Bypass> {
        let mut all = Self::capture(&get)?;
        let adds_arguments = |name: &&str| get(name).is_some_and(|value| !value.is_empty());
        if !invocation.is_msvc_style {
            all.variables.retain(|it| it.0 != Effect::Microsoft);
        } else if MICROSOFT_ARGUMENTS.iter().any(adds_arguments) {
            return Err(Bypass::UnsupportedEnvironment);
        }
        Ok(all)
    }

    pub fn get(&self, name: &str) -> Option<&[u8]> {
        let (_, _, value) = self.variables.iter().find(|variable| variable.1 == name)?;
        Some(value)
    }

    pub fn variables(&self) -> impl Iterator<Item = (&str, &[u8])> {
        let all = self.variables.iter();
        all.map(|(_, name, value)| (name.as_str(), value.as_slice()))
    }

    /// The folders in a `:`-separated variable. An empty one is the working folder.
    pub fn folders(&self, name: &str) -> impl Iterator<Item = &[u8]> + use<'_> {
        let list = self.get(name).filter(|list| !list.is_empty());
        list.into_iter()
            .flat_map(|list| list.split(|&byte| byte == b':'))
            .map(|folder| if folder.is_empty() { b"." } else { folder })
    }

    /// The folders that variables add to the include path.
    pub fn include_folders(&self) -> impl Iterator<Item = &[u8]> {
        let variables = self
            .variables
            .iter()
            .filter(|variable| variable.0 == Effect::IncludePath);
        variables.flat_map(|(_, name, _)| self.folders(name))
    }

    /// Without `SOURCE_DATE_EPOCH`, whose effect shows in preprocessed text. Clang rejects a value
    /// that is no date, so that one stays.
    pub(crate) fn without_epoch(&self) -> Self {
        const LAST_SECOND: u64 = 253_402_300_799;
        let is_date = |value: &[u8]| {
            let seconds = str::from_utf8(value).ok().and_then(|it| it.parse().ok());
            value.iter().all(u8::is_ascii_digit) && seconds.is_some_and(|it: u64| it <= LAST_SECOND)
        };
        let mut variables = self.variables.clone();
        variables.retain(|(_, name, value)| name != EPOCH || !is_date(value));
        Self { variables }
    }

    pub(crate) fn names_with(&self, effect: Effect) -> impl Iterator<Item = &str> {
        let variables = self.variables.iter().filter(move |it| it.0 == effect);
        variables.map(|(_, name, _)| name.as_str())
    }

    /// Names and values, alternating.
    pub(crate) fn with_effect(&self, effect: Effect) -> impl Iterator<Item = &[u8]> {
        let variables = self
            .variables
            .iter()
            .filter(move |variable| variable.0 == effect);
        variables.flat_map(|(_, name, value)| [name.as_bytes(), value])
    }
}
