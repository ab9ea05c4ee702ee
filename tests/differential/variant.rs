//! The settings under which a fixture runs.

use recut_tests::{CLANG, Sandbox, Toolchain};

use crate::fixture::Fixture;

const DEBUG: &str = "-O0 -g";
const OPTIMISED: &str = "-O2";
const OPTIMISED_DEBUG: &str = "-O2 -g";

#[derive(Clone, Copy, PartialEq)]
pub enum Variant {
    Watched,
    Unwatched,
    /// The daemon prepares includes.
    Prepared,
    /// Likewise, and each source is edited until they are used or have been refused.
    Edited,
    /// Even the quickest unit is compiled by function.
    Functions,
    /// Likewise in splice mode, with these flags.
    OptimisedFunctions(&'static str),
    /// In splice mode, with these flags.
    Spliced(&'static str),
}

impl Variant {
    pub fn all_for(name: &str, fixture: &Fixture, toolchain: Toolchain) -> Vec<Self> {
        let mut variants = match name.split('/').next() {
            Some("splice") => return [DEBUG, OPTIMISED].map(Self::Spliced).into(),
            Some("functions") => return vec![Self::Functions],
            Some("optimised") => {
                return [OPTIMISED, OPTIMISED_DEBUG]
                    .map(Self::OptimisedFunctions)
                    .into();
            }
            Some("includes") => return vec![Self::Prepared],
            // How a change is noticed makes no difference to what a slice makes of it.
            Some("slice") => vec![Self::Watched],
            _ if fixture.changes_files_between_compiles() => vec![Self::Watched, Self::Unwatched],
            _ => vec![Self::Watched],
        };
        if fixture.has_edited_step(toolchain) {
            variants.push(Self::Edited);
        }
        variants
    }

    /// Whether CI leaves it out. What a repeat adds is mostly the same for both compilers, so Clang
    /// runs a fixture once, unless the fixture has something to say about Clang.
    pub fn is_slow(self, fixture: &Fixture, toolchain: Toolchain) -> bool {
        let is_repeat = matches!(self, Self::Unwatched | Self::Edited | Self::Spliced(DEBUG));
        is_repeat && toolchain == CLANG && !fixture.singles_out(CLANG)
            || self
                == Self::OptimisedFunctions(if toolchain == CLANG {
                    OPTIMISED_DEBUG
                } else {
                    OPTIMISED
                })
    }

    pub fn suffix(self) -> String {
        match self {
            Self::Watched | Self::Prepared | Self::Functions => String::new(),
            Self::Unwatched => "-unwatched".into(),
            Self::Edited => "-edited".into(),
            Self::Spliced(flags) | Self::OptimisedFunctions(flags) => flags.replace(' ', ""),
        }
    }

    pub fn flags(self) -> &'static str {
        match self {
            Self::Spliced(flags) | Self::OptimisedFunctions(flags) => flags,
            Self::Functions => DEBUG,
            _ => "",
        }
    }

    pub fn prepares(self) -> bool {
        matches!(self, Self::Prepared | Self::Edited | Self::Spliced(_))
    }

    pub fn set_up(self, sandbox: &mut Sandbox) {
        if self.prepares() {
            sandbox.set("RECUT_PREPARE", "1");
            sandbox.set("RECUT_PREPARE_ABOVE", "0");
        }
        match self {
            Self::Unwatched => sandbox.set("RECUT_WATCH", "0"),
            Self::Functions => sandbox.set("RECUT_FUNCTIONS_ABOVE", "0"),
            Self::Spliced(_) => sandbox.set("RECUT_MODE", "splice"),
            Self::OptimisedFunctions(_) => {
                sandbox.set("RECUT_FUNCTIONS_ABOVE", "0");
                sandbox.set("RECUT_MODE", "splice");
            }
            _ => {}
        }
    }
}
