//! The kinds of compiler.

use serde::{Deserialize, Serialize};

/// The compiler whose rules a driver follows, whatever the driver is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Family {
    Gcc,
    Clang,
}
