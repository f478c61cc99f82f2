//! The store's checked types as JSON. Reading one checks it again, as an archive can come from anywhere.

use jiff::Timestamp;
use jiff::tz::Offset;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{
    AccountName, Flags, Grantee, Identifier, InternalDate, InvalidName, MailboxPath, Rights, ScriptName, SpecialUse,
    Uidl,
};

macro_rules! written_as {
    ($type:ty, $form:ty, $write:expr, $read:expr) => {
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let write: fn(&Self) -> $form = $write;
                write(self).serialize(serializer)
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let read: fn($form) -> Result<Self, InvalidName> = $read;
                read(<$form>::deserialize(deserializer)?).map_err(D::Error::custom)
            }
        }
    };
}

written_as!(AccountName, String, ToString::to_string, |name| Self::stored(&name));
written_as!(ScriptName, String, ToString::to_string, |name| Self::new(&name));
written_as!(Uidl, String, ToString::to_string, |text| Self::new(&text));
written_as!(MailboxPath, Vec<String>, |path| path.leaves().to_vec(), Self::new);
written_as!(Flags, Vec<String>, |flags| flags.names().map(String::from).collect(), |names| {
    names.iter().try_fold(Self::default(), |flags, name| {
        let flags = flags.with_named(name)?;
        flags.check_size().map(|()| flags).map_err(|_| InvalidName("a message has too many keywords"))
    })
});
written_as!(SpecialUse, String, |role| role.attribute().into(), |name| {
    Self::from_attribute(name.as_bytes()).ok_or(InvalidName("unknown special use"))
});
written_as!(Rights, String, |rights| rights.exact_letters(), |letters| {
    Self::from_letters(letters.as_bytes()).ok_or(InvalidName("unknown right"))
});
written_as!(
    Identifier,
    String,
    |line| format!("{}{}", if line.is_negative { "-" } else { "" }, line.grantee.key()),
    |text| {
        let key = text.strip_prefix('-').unwrap_or(&text);
        let grantee = Grantee::from_key(key).ok_or(InvalidName("not a user, a group or anyone"))?;
        Ok(Self { grantee, is_negative: key.len() < text.len() })
    }
);
// Seconds since 1970, and seconds east of UTC.
written_as!(InternalDate, (i64, i32), |date| (date.time.as_second(), date.offset.seconds()), |(time, offset)| {
    let date = Timestamp::from_second(time).ok().zip(Offset::from_seconds(offset).ok());
    date.map(|(time, offset)| Self { time, offset }).ok_or(InvalidName("a date is out of range"))
});

pub(super) mod in_base64 {
    use base64::Engine;
    use base64::engine::general_purpose::STANDARD;
    use bytes::Bytes;

    use super::{Deserialize, Deserializer, Error, Serializer};

    pub fn serialize<S: Serializer>(bytes: &Bytes, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Bytes, D::Error> {
        STANDARD.decode(String::deserialize(deserializer)?).map(Bytes::from).map_err(D::Error::custom)
    }
}
