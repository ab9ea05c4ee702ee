//! More than one machine: a cache folder that hosts share, and compiles that are sent away.

mod hosts;
