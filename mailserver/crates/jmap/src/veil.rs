//! The numbers of threads, as a guest gets them.
//!
//! A thread has the number of its first message, which may be hidden. A guest who adds a message could so test for
//! one with a given Message-ID and subject. So guests get a secret permutation of the numbers.

use push::Vapid;
use store::{AccountName, StoreId, ThreadId};

const ROUNDS: [u8; 8] = [0, 1, 2, 3, 4, 5, 6, 7];

/// The default hides nothing.
#[derive(Clone, Copy, Default)]
pub struct Veil(Option<[u8; 32]>);

impl Veil {
    /// `/status` shows the store's id, so the VAPID key is mixed in. A server with JMAP has it before it listens.
    pub fn new(store: StoreId, vapid: Option<&Vapid>, owner: &AccountName) -> Self {
        let secret = vapid.map(Vapid::derived_secret).unwrap_or_default();
        let material = [&secret, format!("{store} {owner}").as_bytes()].concat();
        Self(Some(blake3::derive_key("ShardPost: threads of guests", &material)))
    }

    pub fn cover(self, thread: ThreadId) -> ThreadId {
        self.permute(thread, ROUNDS.into_iter())
    }

    pub fn lift(self, thread: ThreadId) -> ThreadId {
        self.permute(thread, ROUNDS.into_iter().rev())
    }

    /// A Feistel network, which is its own inverse with the rounds reversed.
    fn permute(self, thread: ThreadId, rounds: impl Iterator<Item = u8>) -> ThreadId {
        let Some(key) = self.0 else { return thread };
        let (left, right) = rounds.fold(((thread.0 >> 32) as u32, thread.0 as u32), |(left, right), round| {
            let hash = blake3::keyed_hash(&key, &(u64::from(round) << 32 | u64::from(right)).to_be_bytes());
            let [a, b, c, d, ..] = *hash.as_bytes();
            (right, left ^ u32::from_be_bytes([a, b, c, d]))
        });
        ThreadId(u64::from(right) << 32 | u64::from(left))
    }
}
