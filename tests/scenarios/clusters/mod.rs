//! More than one machine: a cache folder that hosts share, and compiles that are sent away.

mod distcc;
mod distccd;
mod hosts;
mod prefix;
