#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The request must be changed.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    /// The request is fine, but not as things stand.
    #[error("{0}")]
    Conflict(String),
    /// Try again later. It is not the store that is away, or not only.
    #[error("{0}")]
    Unavailable(String),
    #[error(transparent)]
    Store(#[from] store::Error),
}

impl From<admin_api::InvalidWindow> for Error {
    fn from(error: admin_api::InvalidWindow) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl From<transfer::Error> for Error {
    fn from(error: transfer::Error) -> Self {
        match error {
            transfer::Error::Unavailable(_) | transfer::Error::Stopped => Self::Unavailable(error.to_string()),
            transfer::Error::Refused(why) | transfer::Error::Folder(why) => Self::Conflict(why),
        }
    }
}
