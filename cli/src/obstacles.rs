//! What keeps a request from being quicker, and that its user can change.

use bstr::{BString, ByteSlice};
use recut_cmdline::Bypass;
use recut_protocol::{Cause, Decision, Note, Outcome};

use crate::bypasses;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Bypass(Bypass, Option<BString>),
    SlicesOff(BString),
    ExactMode,
    Recache,
    Optimised,
    /// The name of a flag whose value has changed.
    VaryingFlag(BString),
    Evicted,
}

impl Obstacle {
    pub fn of(decision: &Decision) -> Option<Self> {
        let has = |note: Note| decision.notes.contains(&note);
        Some(match (decision.outcome, &decision.cause) {
            (Outcome::Bypassed(reason), Cause::RefusedFlag(flag)) => {
                Self::Bypass(reason, Some(flag.clone()))
            }
            (Outcome::Bypassed(reason), _) => {
                bypasses::remedy(reason).map(|_| Self::Bypass(reason, None))?
            }
            (_, Cause::Recache) => Self::Recache,
            (_, Cause::FlagsChanged { removed, added })
                if varying_flag(removed, added).is_some() =>
            {
                Self::VaryingFlag(varying_flag(removed, added)?)
            }
            (Outcome::Compiled, Cause::BaselineEvicted) => Self::Evicted,
            _ if has(Note::SlicesOffInExactMode) => Self::ExactMode,
            _ if decision.slices_off.is_some() => Self::SlicesOff(decision.slices_off.clone()?),
            _ if has(Note::Optimised) => Self::Optimised,
            _ => return None,
        })
    }

    /// Completes "Calls …".
    pub fn effect(&self) -> String {
        const ANY_CHANGE: &str =
            "are compiled after any change to a header's code, used or not, as slices are off";
        match self {
            Self::Bypass(reason, None) => {
                format!("are not cached, each because {}", bypasses::cause(*reason))
            }
            Self::Bypass(_, Some(flag)) => format!("are not cached with {flag}"),
            Self::SlicesOff(flag) => format!("{ANY_CHANGE} with {flag}"),
            Self::ExactMode => format!("{ANY_CHANGE} in exact mode"),
            Self::Recache => "use no stored result, as `recache` is on".into(),
            Self::Optimised => {
                "are optimised, and so compiled whole after a function has changed".into()
            }
            Self::VaryingFlag(flag) => format!("get another value of {flag} from build to build"),
            Self::Evicted => "have lost their earlier objects to the cache's size limit".into(),
        }
    }

    pub fn remedy(&self) -> String {
        match self {
            Self::Bypass(_, Some(flag)) | Self::SlicesOff(flag) => {
                format!(
                    "build without {flag} from day to day, or give it only to the files that need it"
                )
            }
            Self::Bypass(reason, None) => bypasses::remedy(*reason).unwrap_or_default().into(),
            Self::ExactMode => {
                "keep RECUT_MODE=exact for releases, and otherwise use RECUT_MODE=code".into()
            }
            Self::Recache => {
                "unset RECUT_RECACHE or CCACHE_RECACHE, or remove `recache` from the settings"
                    .into()
            }
            Self::Optimised => {
                "with RECUT_MODE=splice, only the changed functions are compiled".into()
            }
            Self::VaryingFlag(flag) => format!("give {flag} the same value in every build"),
            Self::Evicted => "raise the limit, as with `recut -M 50Gi`".into(),
        }
    }
}

/// As `-frandom-seed=` in a change from `-frandom-seed=1` to `-frandom-seed=2`.
fn varying_flag(removed: &[BString], added: &[BString]) -> Option<BString> {
    let name = |flag: &BString| Some(BString::from(&flag[..=flag.find_byte(b'=')?]));
    added
        .iter()
        .filter_map(name)
        .find(|new| removed.iter().any(|old| old.starts_with(new)))
}
