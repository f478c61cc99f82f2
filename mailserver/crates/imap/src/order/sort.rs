//! The keys of SORT (RFC 5256 §3, RFC 5957).

use std::cmp::Ordering;

use message::{Address, AddressKind, Description, Envelope, decode_header, fold};
use store::{Account, Entry, Error, Uid};

use super::{AT_ONCE, aside, describe_each, sent_at};
use crate::syntax::SortKey;

/// Texts that agree so far count as equal.
const MAX_TEXT_BYTES: usize = 256;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Value {
    Number(i64),
    Text(Box<str>),
}

/// `entries` must ascend, and equal ones stay so.
pub async fn sort(account: &Account, entries: &[Entry], keys: &[(SortKey, bool)]) -> Result<Vec<Uid>, Error> {
    let mut rows: Vec<(Uid, Vec<Value>)> = Vec::with_capacity(entries.len());
    let mut add = |entry: &Entry, description: &Description| {
        rows.push((entry.uid(), keys.iter().map(|(key, _)| value(*key, entry, description)).collect()));
    };
    if keys.iter().all(|(key, _)| matches!(key, SortKey::Arrival | SortKey::Size)) {
        let unneeded = Description::default();
        for some in entries.chunks(AT_ONCE) {
            some.iter().for_each(|entry| add(entry, &unneeded));
            tokio::task::yield_now().await;
        }
    } else {
        describe_each(account, entries, add).await?;
    }
    let keys = keys.to_vec();
    aside(entries.len(), move || in_order(rows, &keys)).await
}

fn in_order(mut rows: Vec<(Uid, Vec<Value>)>, keys: &[(SortKey, bool)]) -> Vec<Uid> {
    rows.sort_by(|(_, one), (_, other)| {
        let mut by_key =
            one.iter().zip(other).zip(keys).map(|((a, b), (_, reverse))| if *reverse { b.cmp(a) } else { a.cmp(b) });
        by_key.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    });
    rows.into_iter().map(|(uid, _)| uid).collect()
}

fn value(key: SortKey, entry: &Entry, description: &Description) -> Value {
    let first = |list: fn(&Envelope) -> &[Address], spell: fn(&Address) -> String| {
        description.envelope().and_then(|envelope| list(envelope).first()).map(spell).unwrap_or_default()
    };
    let text = match key {
        SortKey::Arrival => return Value::Number(entry.received().time.as_second()),
        SortKey::Size => return Value::Number(entry.size().cast_signed()),
        SortKey::Date => return Value::Number(sent_at(entry, description)),
        SortKey::Subject => description.base_subject().text,
        SortKey::From => first(|envelope| &envelope.from, local_part),
        SortKey::To => first(|envelope| &envelope.to, local_part),
        SortKey::Cc => first(|envelope| &envelope.cc, local_part),
        SortKey::DisplayFrom => first(|envelope| &envelope.from, shown),
        SortKey::DisplayTo => first(|envelope| &envelope.to, shown),
    };
    // The collation compares capitals, which puts `_` and `[` after the letters (RFC 5051 §2).
    let text = fold(&text).to_uppercase();
    Value::Text(text[..text.floor_char_boundary(MAX_TEXT_BYTES)].into())
}

/// In an envelope, a group has its name there.
fn local_part(address: &Address) -> String {
    let is_group = address.kind() == AddressKind::GroupStart;
    String::from_utf8_lossy(if is_group { address.name() } else { &address.local_part }).into()
}

fn shown(address: &Address) -> String {
    match decode_header(address.name()) {
        name if !name.is_empty() => name,
        _ if address.domain.is_empty() => local_part(address),
        _ => format!("{}@{}", local_part(address), String::from_utf8_lossy(&address.domain)),
    }
}
