//! Many entries as one value, because keys cost and bytes hardly do.
//!
//! After their count, each entry is a row of varints: its numbers, less those of the entry before it, in zigzag form. The
//! last number says whether its keywords and its POP3 facts follow, each as a delimited message.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use bytes::{Buf, BufMut, Bytes};
use prost::encoding::{self, DecodeContext, WireType, decode_varint, encode_varint};
use prost::{DecodeError, Message};

use crate::account::Pop3Facts;
use crate::flags::Keywords;
use crate::mailbox::entries::set_in_pack;
use crate::{Entry, Flags, Uid};

const NUMBERS: usize = 9;
/// Otherwise they are those of the entry before.
const HAS_OTHER_KEYWORDS: u64 = 1;
const HAS_POP3_FACTS: u64 = 2;
/// Half of what an entry takes in memory, as a record's other bytes are.
const WEIGHT: usize = 48;

#[derive(Clone, Default)]
pub(crate) struct Pack {
    entries: Arc<Vec<Entry>>,
    /// A record is measured and written several times.
    rows: OnceLock<Bytes>,
}

impl Pack {
    pub fn into_entries(self) -> Vec<Entry> {
        Arc::unwrap_or_clone(self.entries)
    }

    /// With these final values, for a pack in UID order.
    pub fn with<'a>(self, finals: impl IntoIterator<Item = (Uid, Option<&'a Entry>)>) -> Self {
        let mut entries = self.into_entries();
        set_in_pack(&mut entries, finals);
        entries.into()
    }

    /// What it counts against the bounds on records, which are there for memory's sake too.
    pub fn weight(&self) -> usize {
        self.iter().map(|entry| WEIGHT + entry.flags.keywords.bytes()).sum()
    }

    fn rows(&self) -> &Bytes {
        self.rows.get_or_init(|| write(&self.entries).into())
    }
}

impl From<Vec<Entry>> for Pack {
    fn from(entries: Vec<Entry>) -> Self {
        Self { entries: Arc::new(entries), rows: OnceLock::new() }
    }
}

impl Deref for Pack {
    type Target = [Entry];

    fn deref(&self) -> &[Entry] {
        &self.entries
    }
}

impl std::fmt::Debug for Pack {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.entries.fmt(out)
    }
}

/// One field of bytes, unless it is empty.
impl Message for Pack {
    fn encode_raw(&self, out: &mut impl BufMut) {
        if !self.is_empty() {
            encoding::bytes::encode(1, self.rows(), out);
        }
    }

    fn merge_field(
        &mut self,
        tag: u32,
        wire: WireType,
        from: &mut impl Buf,
        context: DecodeContext,
    ) -> Result<(), DecodeError> {
        if tag != 1 {
            return encoding::skip_field(wire, tag, from, context);
        }
        let mut rows = Bytes::new();
        encoding::bytes::merge(wire, &mut rows, from, context)?;
        *self = Self { entries: Arc::new(read(&rows)?), rows: rows.into() };
        Ok(())
    }

    fn encoded_len(&self) -> usize {
        if self.is_empty() { 0 } else { encoding::bytes::encoded_len(1, self.rows()) }
    }

    fn clear(&mut self) {
        *self = Self::default();
    }
}

fn write(entries: &[Entry]) -> Vec<u8> {
    let (mut rows, mut before, mut keywords) =
        (Vec::with_capacity(16 * entries.len()), [0; NUMBERS], &Keywords::default());
    encode_varint(entries.len() as u64, &mut rows);
    for entry in entries {
        let Entry { uid, message, thread, modseq, ref flags, size, received, received_offset, saved, pop3 } = *entry;
        let has_other_keywords = *std::mem::replace(&mut keywords, &flags.keywords) != flags.keywords;
        let follows = u64::from(has_other_keywords) * HAS_OTHER_KEYWORDS + u64::from(pop3.is_some()) * HAS_POP3_FACTS;
        let [received, offset, saved] = [received, received_offset.into(), saved].map(i64::cast_unsigned);
        let numbers = [
            uid.into(),
            message,
            thread,
            modseq,
            size,
            received,
            offset,
            saved,
            u64::from(flags.system) << 2 | follows,
        ];
        for (number, before) in numbers.into_iter().zip(&mut before) {
            let step = number.wrapping_sub(std::mem::replace(before, number)).cast_signed();
            match ((step << 1) ^ (step >> 63)).cast_unsigned() {
                small @ ..0x80 => rows.push(small as u8),
                large => encode_varint(large, &mut rows),
            }
        }
        if has_other_keywords {
            rows.extend(keywords.encode_length_delimited_to_vec());
        }
        if let Some(facts) = pop3 {
            rows.extend(facts.encode_length_delimited_to_vec());
        }
    }
    rows
}

fn read(mut rows: &[u8]) -> Result<Vec<Entry>, DecodeError> {
    let count = decode_varint(&mut rows)? as usize;
    let (mut entries, mut numbers, mut keywords) =
        (Vec::with_capacity(count.min(rows.len() / NUMBERS)), [0u64; NUMBERS], Keywords::default());
    for _ in 0..count {
        for number in &mut numbers {
            let step = decode_varint(&mut rows)?;
            *number = number.wrapping_add((step >> 1) ^ (step & 1).wrapping_neg());
        }
        let [uid, message, thread, modseq, size, received, offset, saved, last] = numbers;
        if last & HAS_OTHER_KEYWORDS != 0 {
            keywords = Keywords::decode_length_delimited(&mut rows)?;
        }
        let pop3 = (last & HAS_POP3_FACTS != 0).then(|| Pop3Facts::decode_length_delimited(&mut rows)).transpose()?;
        let flags = Flags { system: (last >> 2) as u32, keywords: keywords.clone() };
        let (uid, received, received_offset, saved) = (uid as u32, received as i64, offset as i32, saved as i64);
        entries.push(Entry { uid, message, thread, modseq, flags, size, received, received_offset, saved, pop3 });
    }
    Ok(entries)
}

#[cfg(test)]
mod tests {
    use objects::{Random, SeededRandom};

    use super::*;
    use crate::{Keyword, format};

    #[test]
    fn any_entries_come_back_as_they_were_and_a_cut_value_is_damage() {
        let random = SeededRandom::new(1);
        let any = || [0, u64::MAX, 1 << 63, random.next_u64(), random.next_u64() % 200][random.next_u64() as usize % 5];
        let entry = |_| {
            let flags = Flags { system: any() as u32, ..Flags::default() };
            let names = ["$Junk", "b"].into_iter().filter(|_| any() == 0).map(|name| Keyword::new(name).unwrap());
            Entry {
                uid: any() as u32,
                message: any(),
                thread: any(),
                modseq: any(),
                flags: names.fold(flags, Flags::with_keyword),
                size: any(),
                received: any() as i64,
                received_offset: any() as i32,
                saved: any() as i64,
                pop3: (any() == 0).then(|| Pop3Facts::decode(&[8, 7][..]).unwrap()),
            }
        };
        let entries = Vec::from_iter((0..500).map(entry));
        let stored = format::encode(&Pack::from(entries.clone()));
        assert_eq!(format::decode::<Pack>(&stored).unwrap().into_entries(), entries);
        assert!(format::decode::<Pack>(&stored.slice(..stored.len() - 1)).is_err());
        assert!(format::decode::<Pack>(&format::encode(&Pack::default())).unwrap().is_empty());
    }
}
