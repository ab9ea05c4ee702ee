//! The settings under which a fixture runs.

use recut_tests::Sandbox;

use crate::fixture::Fixture;

#[derive(Clone, Copy, PartialEq)]
pub enum Variant {
    Watched,
    Unwatched,
    /// The daemon prepares includes.
    Prepared,
    /// Likewise, and each source is edited until they are used.
    Edited,
    /// In splice mode, with these flags.
    Spliced(&'static str),
}

impl Variant {
    pub fn all_for(name: &str, fixture: &Fixture) -> Vec<Self> {
        let mut variants = match name.split('/').next() {
            Some("splice") => return ["-O0 -g", "-O2"].map(Self::Spliced).into(),
            Some("includes") => return vec![Self::Prepared],
            // How a change is noticed makes no difference to what a slice makes of it.
            Some("slice") => vec![Self::Watched],
            _ if fixture.changes_files_between_compiles() => vec![Self::Watched, Self::Unwatched],
            _ => vec![Self::Watched],
        };
        let has = |wanted: &dyn Fn(&crate::fixture::Step) -> bool| fixture.steps.iter().any(wanted);
        // A step of shell may rely on what the compiles before it did.
        if has(&|step| step.verb == "compile")
            && has(&|step| step.body.contains("#include"))
            && !has(&|step| step.verb == "sh" && step.arguments.contains("recut "))
        {
            variants.push(Self::Edited);
        }
        variants
    }

    /// Edited runs cost as much as all others together, so a fixed sample of them is the default.
    pub fn runs_by_default(self, test: &str) -> bool {
        const ONE_IN: usize = 8;
        let checksum: usize = test.bytes().map(usize::from).sum();
        self != Self::Edited || checksum.is_multiple_of(ONE_IN)
    }

    pub fn suffix(self) -> String {
        match self {
            Self::Watched | Self::Prepared => String::new(),
            Self::Unwatched => "-unwatched".into(),
            Self::Edited => "-edited".into(),
            Self::Spliced(flags) => flags.replace(' ', ""),
        }
    }

    pub fn flags(self) -> &'static str {
        match self {
            Self::Spliced(flags) => flags,
            _ => "",
        }
    }

    pub fn prepares(self) -> bool {
        !matches!(self, Self::Watched | Self::Unwatched)
    }

    pub fn set_up(self, sandbox: &mut Sandbox) {
        if self.prepares() {
            sandbox.set("RECUT_PREPARE", "1");
            sandbox.set("RECUT_PREPARE_ABOVE", "0");
        }
        match self {
            Self::Unwatched => sandbox.set("RECUT_WATCH", "0"),
            Self::Spliced(_) => sandbox.set("RECUT_MODE", "splice"),
            _ => {}
        }
    }
}
