//! Single faults, each at the moment that matters. `recut-bench faults` mixes them at random.

mod crowd;
mod recovery;
mod users;
