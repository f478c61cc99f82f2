//! Calls through the admin API.

use admin_api::{Client, ClientError};
use async_trait::async_trait;
use bytes::Bytes;
use store::AccountName;

use super::{Call, Target};
use crate::{Error, MAX_MESSAGE_BYTES};

pub struct Remote {
    pub client: Client,
    pub account: AccountName,
}

#[async_trait]
impl Target for Remote {
    fn account(&self) -> &AccountName {
        &self.account
    }

    async fn answer(&self, call: Call) -> Result<serde_json::Value, Error> {
        self.client.transfer(self.account.as_str(), call.encode()?).await.map_err(|error| match error {
            ClientError::Unavailable(why) => Error::Unavailable(why),
            ClientError::Refused(why) => Error::Folder(why),
            ClientError::NotFound(why) => Error::Refused(why),
        })
    }
}

pub(super) fn not_understood(error: impl std::fmt::Display) -> Error {
    Error::Refused(format!("shardpostctl and the server do not understand each other; use one release: {error}"))
}

impl Call {
    pub const MAX_BYTES: usize = MAX_MESSAGE_BYTES as usize + (64 << 20);

    /// A line of JSON with the contents' sizes, and then the contents.
    fn encode(self) -> Result<Vec<u8>, Error> {
        let sizes = Vec::from_iter(self.contents.iter().map(Bytes::len));
        let mut bytes = serde_json::to_vec(&(&self, &sizes)).map_err(not_understood)?;
        bytes.reserve_exact(1 + sizes.iter().sum::<usize>());
        bytes.push(b'\n');
        self.contents.iter().for_each(|content| bytes.extend_from_slice(content));
        Ok(bytes)
    }

    pub fn decode(mut bytes: Bytes) -> Result<Self, Error> {
        let line = bytes.split_to(bytes.iter().position(|byte| *byte == b'\n').map_or(0, |end| end + 1));
        let (mut call, sizes): (Self, Vec<usize>) = serde_json::from_slice(&line).map_err(not_understood)?;
        for size in sizes {
            if size > bytes.len() {
                return Err(not_understood("the request is cut short"));
            }
            call.contents.push(bytes.split_to(size));
        }
        Ok(call)
    }
}
