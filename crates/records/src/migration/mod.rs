//! Reading what earlier releases have stored. No other module knows their layouts.
//!
//! Old files are left as they are, for any older recut that shares them, until they are evicted.

mod decisions;
mod manifests;
mod results;

pub use decisions::{OLD_BUILD, OLD_DECISIONS, OLD_SPANS, OldDecision, OldSpan};
pub(crate) use decisions::{last_build, last_decision};
pub(crate) use manifests::withdraw;
pub use manifests::{
    OLD_MANIFESTS, OLD_PORTABLE_MANIFESTS, OldManifest, OldUnitRecord, is_confirmed,
};
pub(crate) use results::result;
pub use results::{OLD_BUNDLES, OLD_RESULTS, OldBundle, OldResult};
