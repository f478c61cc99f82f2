/// Why the work on an account, or on one of its folders, stopped. No text holds a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Run it again: it goes on where it stopped.
    #[error("{0}")]
    Unavailable(String),
    /// Running it again cannot help, as after a wrong password, a bad certificate or a damaged archive.
    #[error("{0}")]
    Refused(String),
    /// This folder cannot be done. The others can.
    #[error("{0}")]
    Folder(String),
    #[error("it was told to stop")]
    Stopped,
}

impl From<store::Error> for Error {
    fn from(error: store::Error) -> Self {
        use store::Error::{Locked, OutcomeUnknown, Outdated, Unavailable};
        match error {
            Unavailable(_) | OutcomeUnknown | Locked | Outdated => Self::Unavailable(error.to_string()),
            _ => Self::Folder(error.to_string()),
        }
    }
}
