//! Every stored value is one byte of format version and a Protocol Buffers message.

use bytes::Bytes;

use crate::Error;

const VERSION: u8 = 1;

pub(crate) fn encode(value: &impl prost::Message) -> Bytes {
    let mut bytes = Vec::with_capacity(1 + value.encoded_len());
    bytes.push(VERSION);
    value.encode_raw(&mut bytes);
    bytes.into()
}

pub(crate) fn decode<T: prost::Message + Default>(bytes: &Bytes) -> Result<T, Error> {
    let damaged = |why: String| Error::Damaged(format!("{}: {why}", std::any::type_name::<T>()));
    match bytes.first() {
        Some(&VERSION) => T::decode(bytes.slice(1..)).map_err(|error| damaged(error.to_string())),
        Some(version) => Err(damaged(format!("format version {version} needs a newer release"))),
        None => Err(damaged("the value is empty".into())),
    }
}
