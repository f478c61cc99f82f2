//! The keys that one commit sets or removes.

use std::hash::BuildHasher;
use std::ops::Deref;

use bytes::{Buf, BufMut, Bytes};
use prost::DecodeError;
use prost::encoding::{self, DecodeContext, WireType};

use crate::layout::Key;

/// The final value of one key; none if it is removed.
#[derive(Clone, prost::Message)]
pub(crate) struct Put {
    #[prost(message, required, tag = "1")]
    pub key: Key,
    #[prost(bytes = "bytes", optional, tag = "2")]
    pub value: Option<Bytes>,
}

/// Two of 256 bits, chosen by a key's name. Each read asks all recent records for its keys, and nearly
/// always in vain.
#[derive(Clone, Copy)]
pub(crate) struct Probe<'a> {
    key: &'a Key,
    bits: [u8; 2],
}

impl<'a> Probe<'a> {
    pub fn of(key: &'a Key) -> Self {
        let [first, second, ..] = foldhash::quality::FixedState::default().hash_one(&key.name).to_le_bytes();
        Self { key, bits: [first, second] }
    }
}

/// Sorted by key.
#[derive(Clone, Debug, Default)]
pub(crate) struct Puts {
    all: Vec<Put>,
    /// Of all their probes. It is not stored.
    bits: [u64; 4],
}

impl Puts {
    pub fn get(&self, probe: Probe<'_>) -> Option<&Put> {
        let may_have = probe.bits.iter().all(|bit| self.bits[usize::from(bit / 64)] & (1 << (bit % 64)) != 0);
        self.all.get(may_have.then(|| self.all.binary_search_by(|put| put.key.cmp(probe.key)))?.ok()?)
    }

    fn push(&mut self, put: Put) {
        Probe::of(&put.key).bits.iter().for_each(|bit| self.bits[usize::from(bit / 64)] |= 1 << (bit % 64));
        self.all.push(put);
    }
}

impl FromIterator<Put> for Puts {
    fn from_iter<I: IntoIterator<Item = Put>>(sorted: I) -> Self {
        let sorted = sorted.into_iter();
        let mut puts = Self { all: Vec::with_capacity(sorted.size_hint().0), ..Self::default() };
        sorted.for_each(|put| puts.push(put));
        puts
    }
}

impl Deref for Puts {
    type Target = [Put];

    fn deref(&self) -> &[Put] {
        &self.all
    }
}

/// One repeated field.
impl prost::Message for Puts {
    fn encode_raw(&self, out: &mut impl BufMut) {
        encoding::message::encode_repeated(1, self, out);
    }

    fn merge_field(
        &mut self,
        tag: u32,
        wire: WireType,
        from: &mut impl Buf,
        context: DecodeContext,
    ) -> Result<(), DecodeError> {
        let mut put = Put::default();
        match tag {
            1 => encoding::message::merge(wire, &mut put, from, context).map(|()| self.push(put)),
            _ => encoding::skip_field(wire, tag, from, context),
        }
    }

    fn encoded_len(&self) -> usize {
        encoding::message::encoded_len_repeated(1, self)
    }

    fn clear(&mut self) {
        *self = Self::default();
    }
}
