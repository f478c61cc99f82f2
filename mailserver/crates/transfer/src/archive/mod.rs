//! One moment of an account as a stream of frames. `docs/formats.md` has the format.
//!
//! ```text
//!  Outline ( Folder ( Items ( Message | Lost )* )* )* End
//! ```

mod frame;
mod reader;
mod writer;

use serde::{Deserialize, Serialize};
use store::portable::Numbers;
use tokio::io::AsyncRead;

pub use reader::Archive;
pub use writer::write_archive;

use crate::Error;

/// What an archive holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    pub account: String,
    /// Of the moment.
    pub time: String,
    pub folders: u64,
    pub messages: u64,
    pub bytes: u64,
    /// What the store could not read. The first 100 are named.
    pub lost_count: u64,
    pub lost: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct FolderStart {
    /// Its place in the outline.
    folder: usize,
    numbers: Option<Numbers>,
    /// Why none of it is here.
    lost: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct End {
    /// What was lost, other than folders and messages.
    problems: Vec<String>,
}

/// Reads all of it.
pub async fn verify_archive(input: impl AsyncRead + Send + Unpin) -> Result<Summary, Error> {
    writer::copy(&mut Archive::open(input).await?, None).await
}
