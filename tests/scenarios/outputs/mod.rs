//! Builds whose compiles have more inputs or outputs than usual.

mod cmake;
mod coverage;
mod modules;
mod precompiled_headers;
