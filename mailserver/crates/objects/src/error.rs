use crate::Pool;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The object is missing from a pool that exists.
    #[error("the object does not exist")]
    NotFound,
    /// An exclusive create found the object.
    #[error("the object exists already")]
    Exists,
    /// The guard at this index of the write's steps did not hold: read again and decide again.
    #[error("the guard in step {step} does not hold")]
    GuardFailed { step: usize },
    #[error("the lock is held already")]
    LockBusy,
    /// The lock expired or was never ours: stop the work that it covered.
    #[error("the lock is not held")]
    LockLost,
    /// The pool is missing, or was deleted while in use. Never to be read as "no such object".
    #[error("pool {0} does not exist")]
    NoSuchPool(Pool),
    /// Nothing was written. Reads and removals still work.
    #[error("the storage is full")]
    Full,
    /// The request breaks a rule or limit of RADOS, or is not permitted; repeating it cannot help.
    #[error("the operation was refused: {0}")]
    Refused(String),
    #[error("the operation timed out")]
    TimedOut,
    #[error("the storage is unavailable: {0}")]
    Unavailable(String),
}

impl Error {
    /// Whether a write that failed in this way may have been applied, or may yet be.
    pub fn may_have_landed(&self) -> bool {
        matches!(self, Self::TimedOut | Self::Unavailable(_))
    }
}
