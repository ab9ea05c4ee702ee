//! Builds whose compiles have more inputs or outputs than usual.
