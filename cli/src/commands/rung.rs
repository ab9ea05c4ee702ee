//! How a request was answered, as finely as the views tell it apart.

use recut_protocol::{Decision, Outcome};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rung {
    Direct,
    /// A direct hit on work that was done ahead.
    Ahead,
    Slice,
    Spliced,
    Precompiled,
    Compiled,
    Bypassed,
}

impl Rung {
    pub fn of(decision: &Decision) -> Self {
        match decision.outcome {
            Outcome::Direct => Self::Direct,
            Outcome::Slice => Self::Slice,
            Outcome::Spliced => Self::Spliced,
            Outcome::Precompiled => Self::Precompiled,
            Outcome::Compiled | Outcome::Checking => Self::Compiled,
            Outcome::Bypassed(_) => Self::Bypassed,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Direct => "direct",
            Self::Ahead => "ahead",
            Self::Slice => "slice",
            Self::Spliced => "spliced",
            Self::Precompiled => "precompiled",
            Self::Compiled => "compiled",
            Self::Bypassed => "bypassed",
        }
    }

    pub fn is_hit(self) -> bool {
        matches!(self, Self::Direct | Self::Ahead | Self::Slice)
    }
}
