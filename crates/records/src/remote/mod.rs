//! Remote storage.
//!
//! Settings hold credentials, so they stay in memory. All that is read from a server is checked
//! before anything in the local cache leads to it.

mod batches;
mod counts;
mod parallel;
mod prefetch;
mod prefetched;
mod record;
mod remotes;
mod storage;
mod units;
mod upload_queue;
mod uploads;

pub use batches::Batch;
pub use counts::{Counts, REMOTE_COUNTS};
pub use remotes::{Chain, DISTRUSTED, Remotes, Retry};
pub use storage::Remote;
pub use units::UnitRecord;
pub use upload_queue::{UnitUpload, Upload};
