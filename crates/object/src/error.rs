//! Why an object cannot be read or edited.

use std::borrow::Cow;

/// Why an object could not be read or edited. The remedy is always to compile.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("malformed object: {0}")]
    Malformed(String),
    #[error("not supported: {0}")]
    Unsupported(String),
    #[error("the object has code from {path}:{line}, which was changed or removed")]
    CodeOnGoneLine { path: String, line: u64 },
    #[error("cannot tell which file of the debug info is {0}")]
    AmbiguousFile(String),
}

impl Error {
    pub(crate) fn malformed(what: impl Into<String>) -> Self {
        Self::Malformed(what.into())
    }

    pub(crate) fn unsupported(what: impl Into<String>) -> Self {
        Self::Unsupported(what.into())
    }
}

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Self::Malformed(error.to_string())
    }
}

impl From<gimli::Error> for Error {
    fn from(error: gimli::Error) -> Self {
        Self::Malformed(format!("debug info: {error}"))
    }
}

/// A name from an object, for a message.
pub(crate) fn text(name: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(name)
}
