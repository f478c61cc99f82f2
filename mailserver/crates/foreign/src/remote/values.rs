//! The data in responses of IMAP (RFC 3501 §4) and ManageSieve (RFC 5804 §4).

use bytes::Bytes;

use super::wire::{Fault, Wire};
use crate::number;

const MAX_DEPTH: usize = 32;
const MAX_VALUES: usize = 100_000;

#[derive(Debug)]
pub enum Value {
    Atom(Bytes),
    Text(Bytes),
    List(Vec<Value>),
}

impl Value {
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Atom(bytes) | Self::Text(bytes) => bytes,
            Self::List(_) => &[],
        }
    }

    /// `None` for NIL.
    pub fn text(&self) -> Option<&Bytes> {
        if let Self::Text(bytes) = self { Some(bytes) } else { None }
    }

    pub fn list(&self) -> &[Self] {
        if let Self::List(values) = self { values } else { &[] }
    }

    pub fn is(&self, atom: &str) -> bool {
        matches!(self, Self::Atom(bytes) if bytes.eq_ignore_ascii_case(atom.as_bytes()))
    }

    /// In a list of names and values.
    pub fn get(&self, name: &str) -> Option<&Self> {
        self.list().as_chunks().0.iter().find(|[key, _]| key.is(name)).map(|[_, value]| value)
    }

    pub fn number<T: std::str::FromStr>(&self) -> Option<T> {
        number(self.bytes())
    }
}

/// Reads the rest of the response that begins with `line`. Its bytes are taken from `budget`.
pub async fn read(wire: &mut Wire, mut line: Vec<u8>, budget: &mut u64) -> Result<Vec<Value>, Fault> {
    let mut spend = |size: u64| {
        *budget = budget.checked_sub(size).ok_or_else(|| Fault::Broken("the answer is too large".into()))?;
        Ok::<_, Fault>(())
    };
    let mut parser = Parser::default();
    loop {
        spend(line.len() as u64 + 2)?;
        let malformed = || Fault::Broken("the answer is malformed".into());
        let Some(size) = parser.feed(&line).ok_or_else(malformed)? else {
            return if parser.outer.is_empty() { Ok(parser.values) } else { Err(malformed()) };
        };
        spend(size)?;
        parser.values.push(Value::Text(wire.literal(size).await?.into()));
        line = wire.line().await?;
    }
}

#[derive(Default)]
struct Parser {
    values: Vec<Value>,
    /// What came before each list that is open.
    outer: Vec<Vec<Value>>,
    count: usize,
}

impl Parser {
    /// The size of the literal that follows the line, if any. `None` if it is malformed.
    fn feed(&mut self, mut rest: &[u8]) -> Option<Option<u64>> {
        loop {
            rest = rest.trim_ascii_start();
            self.count += 1;
            if self.count > MAX_VALUES || self.outer.len() > MAX_DEPTH {
                return None;
            }
            rest = match rest {
                [] => return Some(None),
                [b'{', size @ .., b'}'] | [b'~', b'{', size @ .., b'}'] => {
                    return number(size.strip_suffix(b"+").unwrap_or(size)).map(Some);
                }
                [b'(', rest @ ..] => {
                    self.outer.push(std::mem::take(&mut self.values));
                    rest
                }
                [b')', rest @ ..] => {
                    let list = std::mem::replace(&mut self.values, self.outer.pop()?);
                    self.values.push(Value::List(list));
                    rest
                }
                [b'"', rest @ ..] => {
                    let (mut text, mut bytes) = (Vec::new(), rest.iter());
                    loop {
                        match bytes.next()? {
                            b'"' => break,
                            b'\\' => text.push(*bytes.next()?),
                            byte => text.push(*byte),
                        }
                    }
                    self.values.push(Value::Text(text.into()));
                    bytes.as_slice()
                }
                _ => {
                    let (atom, rest) = rest.split_at(rest.iter().take_while(|byte| !b" ()".contains(byte)).count());
                    self.values.push(Value::Atom(Bytes::copy_from_slice(atom)));
                    rest
                }
            };
        }
    }
}
