//! Runs the crate on what GCC and Clang really produce.

mod compare;
mod damage;
mod emission;
mod lines;
mod merge;
mod paths;
mod project;
mod shift;
