//! What the fuzz target asks of the repository's objects.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::format::{Begun, Draft, Ended, Entry, Plain, Root, unseal};
use crate::pack::Table;

/// Whether `bytes` are the JSON of some kind of object. They are also read as a whole one, where they lack a checksum.
pub fn object(bytes: &[u8]) -> bool {
    fn is<T: DeserializeOwned>(sealed: &[u8]) -> bool {
        unseal::<T>("the object", sealed, None).is_ok()
    }
    is::<Value>(bytes);
    let sealed = serde_json::from_slice::<Value>(bytes).ok().and_then(|value| Plain::of(&value).ok()?.seal().ok());
    let kinds = [is::<Begun>, is::<Draft>, is::<Ended>, is::<Entry>, is::<Root>, is::<Table>];
    sealed.is_some_and(|sealed| kinds.iter().any(|is| is(&sealed)))
}
