use crate::Error;

/// Limits on an account; `None` is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Quota {
    pub bytes: Option<u64>,
    pub messages: Option<u64>,
}

/// Every entry counts, so a copy counts again although it shares its bytes.
#[derive(Clone, Copy, PartialEq, Eq, prost::Message)]
pub struct Usage {
    #[prost(uint64, tag = "1")]
    pub bytes: u64,
    #[prost(uint64, tag = "2")]
    pub messages: u64,
}

impl Usage {
    /// With further messages of these sizes.
    pub(crate) fn plus(self, sizes: impl IntoIterator<Item = u64>) -> Self {
        sizes.into_iter().fold(self, |sum, size| Self { bytes: sum.bytes + size, messages: sum.messages + 1 })
    }
}

impl Quota {
    pub(crate) fn check(self, usage: Usage) -> Result<(), Error> {
        let over = |limit: Option<u64>, used: u64| limit.is_some_and(|limit| used > limit);
        if over(self.bytes, usage.bytes) || over(self.messages, usage.messages) {
            Err(Error::OverQuota)
        } else {
            Ok(())
        }
    }
}
