//! What can go wrong, in recut's own words. A library's message may quote a URL or a server's
//! answer, and either may hold credentials.

use std::error::Error;
use std::io;
use std::time::Duration;

use opendal::ErrorKind;

/// Each reads well after "because".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error("it did not answer within {0:?}")]
    Silent(Duration),
    #[error("it answers too slowly")]
    Slow,
    #[error("it cannot be reached ({0})")]
    Unreachable(io::ErrorKind),
    #[error("no secure connection could be made; check its certificate")]
    Insecure,
    #[error("it denies access")]
    Denied,
    #[error("no credentials were found for it")]
    NoCredentials,
    #[error("it answered with HTTP status {0}")]
    Status(u16),
    #[error("it answered with an error")]
    Other,
    #[error("{0}")]
    Unusable(&'static str),
    #[error("an entry is damaged or too large")]
    Damaged,
    #[error("it is set aside")]
    Suspended,
}

impl Failure {
    pub fn is_timeout(&self) -> bool {
        matches!(self, Self::Silent(_) | Self::Slow)
    }

    /// For passing through OpenDAL.
    pub(crate) fn wrapped(self) -> opendal::Error {
        opendal::Error::new(ErrorKind::Unexpected, "").set_source(self)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::PermissionDenied => Self::Denied,
            kind => Self::Unreachable(kind),
        }
    }
}

impl From<opendal::Error> for Failure {
    fn from(error: opendal::Error) -> Self {
        let explain = |cause: &(dyn Error + 'static)| {
            if let Some(signing) = cause.downcast_ref::<reqsign_core::Error>() {
                let is_missing = signing.kind() == reqsign_core::ErrorKind::CredentialInvalid;
                return is_missing.then_some(Self::NoCredentials);
            }
            let Some(mut error) = cause.downcast_ref::<io::Error>() else {
                return cause.downcast_ref::<Self>().cloned();
            };
            while let Some(inner) = error.get_ref().and_then(|it| it.downcast_ref()) {
                error = inner;
            }
            Some(match error.get_ref() {
                Some(inner) if inner.is::<rustls::Error>() => Self::Insecure,
                _ if error.kind() == io::ErrorKind::PermissionDenied => Self::Denied,
                _ => Self::Unreachable(error.kind()),
            })
        };
        let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
        causes.find_map(explain).unwrap_or(match error.kind() {
            ErrorKind::PermissionDenied => Self::Denied,
            ErrorKind::ConfigInvalid => Self::Unusable("its bucket, endpoint or account is wrong"),
            _ => Self::Other,
        })
    }
}
