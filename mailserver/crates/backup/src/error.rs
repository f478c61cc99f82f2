/// No text holds a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Nothing can go on until it answers. Try again later.
    #[error("the backup repository cannot be used: {0}")]
    Repository(String),
    /// Try this account again: it is locked, or the store did not answer.
    #[error("{0}")]
    Busy(String),
    /// An object of the repository is gone or wrong. Use another backup.
    #[error("the backup is damaged: {0}")]
    Damaged(String),
    #[error("{0}")]
    NotFound(String),
    /// Trying again cannot help.
    #[error("{0}")]
    Refused(String),
    #[error("it was told to stop")]
    Stopped,
}

impl From<transfer::Error> for Error {
    fn from(error: transfer::Error) -> Self {
        match error {
            transfer::Error::Unavailable(why) => Self::Busy(why),
            transfer::Error::Refused(why) | transfer::Error::Folder(why) => Self::Refused(why),
            transfer::Error::Stopped => Self::Stopped,
        }
    }
}

impl From<store::Error> for Error {
    fn from(error: store::Error) -> Self {
        transfer::Error::from(error).into()
    }
}

impl From<object_store::Error> for Error {
    fn from(error: object_store::Error) -> Self {
        use object_store::Error::{PermissionDenied, Unauthenticated};
        if matches!(error, PermissionDenied { .. } | Unauthenticated { .. }) {
            return Self::Repository("it refuses the credentials, or they lack a right".into());
        }
        // S3's answers can quote the request with its access key, so only their code is kept.
        let text = error.to_string();
        let code = text.split_once("<Code>").and_then(|(_, rest)| rest.split('<').next());
        let mut why: String = text.chars().take_while(|letter| *letter != '<').take(400).collect();
        why.extend(code.unwrap_or_default().chars().take(64));
        Self::Repository(why)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_code_of_an_answer_is_shown() {
        let answer = "400: <Error><Code>InvalidToken</Code><AWSAccessKeyId>key</AWSAccessKeyId></Error>";
        let error = Error::from(object_store::Error::Generic { store: "S3", source: answer.into() });
        assert_eq!(error, Error::Repository("Generic S3 error: 400: InvalidToken".into()));
    }
}
