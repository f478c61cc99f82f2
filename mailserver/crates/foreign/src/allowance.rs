//! A batch is cut by the sizes that a source states, and its contents can be far larger.

use std::sync::atomic::{AtomicUsize, Ordering};

use transfer::Content;

const MAX_BYTES: usize = 128 << 20;

/// For one batch. It ends with the message that exceeds it, so one of any size gets through.
#[derive(Default)]
pub struct Allowance(AtomicUsize);

impl Allowance {
    /// What stands for any further message, once it is used up.
    pub fn refusal(&self) -> Option<Content> {
        let why = "the messages before it are far larger than their stated sizes: run it again with --quick";
        (self.0.load(Ordering::Relaxed) > MAX_BYTES).then(|| Content::Unreadable(why.into()))
    }

    pub fn count(&self, content: Content) -> Content {
        if let Content::Whole(bytes) = &content {
            self.0.fetch_add(bytes.len(), Ordering::Relaxed);
        }
        content
    }
}
