//! The commands that show what happens.
