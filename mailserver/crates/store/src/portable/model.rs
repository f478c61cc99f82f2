//! The JSON of these types is part of the archive's format and the backup's. Where a part is `None`,
//! the source does not show it, and an import leaves it as it is.

use std::collections::BTreeSet;
use std::num::NonZeroU32;

use bytes::Bytes;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::text::in_base64;
use crate::{
    AccountName, Collection, Flags, Identifier, InternalDate, MailboxPath, MessageNumber, ModSeq, Quota, Rights,
    ScriptName, SpecialUse, Uid, UidValidity, Uidl, Vacation,
};

/// All of an account but its messages.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outline {
    /// No path comes twice. A parent need not be listed.
    pub folders: Vec<Folder>,
    /// These are all of the account's folders, and not only some, as mbox files are.
    pub is_whole: bool,
    pub subscriptions: Option<BTreeSet<MailboxPath>>,
    pub scripts: Option<Vec<Script>>,
    pub annotations: Option<Vec<Annotation>>,
    pub own: Option<Own>,
}

/// What only a ShardPost store has to say.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Own {
    pub account: AccountName,
    /// Tells the account from one of the same name in another store, or before a disaster.
    pub registry: String,
    /// The last commit that is included.
    pub commit: u64,
    pub time: Timestamp,
    pub quota: Option<Quota>,
    pub vacation: Vacation,
    pub documents: Vec<Document>,
    /// Why some scripts are not among the outline's.
    pub lost_scripts: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Folder {
    pub path: MailboxPath,
    /// False for a name that only has others below it.
    pub is_selectable: bool,
    pub special_use: Option<SpecialUse>,
    pub sort_order: Option<u32>,
    /// Without the owner.
    pub acl: Option<Vec<Grant>>,
    pub annotations: Option<Vec<Annotation>>,
}

impl Folder {
    /// One that can hold messages, and of which nothing more is known.
    pub fn named(path: MailboxPath) -> Self {
        Self { path, is_selectable: true, special_use: None, sort_order: None, acl: None, annotations: None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub to: Identifier,
    pub rights: Rights,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Script {
    pub name: ScriptName,
    #[serde(with = "in_base64")]
    pub source: Bytes,
    pub is_active: bool,
}

/// RFC 5464.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Annotation {
    /// In lower case, below `/private/` or `/shared/`.
    pub name: String,
    /// Whose it is, if it is private and not the owner's.
    pub guest: Option<AccountName>,
    #[serde(with = "in_base64")]
    pub value: Bytes,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Document {
    pub collection: Collection,
    pub id: String,
    #[serde(with = "in_base64")]
    pub value: Bytes,
}

/// What clients remember of a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Numbers {
    pub uid_validity: UidValidity,
    pub uid_next: Uid,
    pub highest_modseq: Option<ModSeq>,
}

/// A message in a folder, less its bytes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Item {
    /// In a folder without [`Numbers`], its position from 1.
    pub uid: Uid,
    pub flags: Flags,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub modseq: Option<ModSeq>,
    /// In whole seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub received: Option<InternalDate>,
    /// RFC 8514.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saved: Option<Timestamp>,
    /// A source may estimate it.
    pub size: u64,
    /// `None` also stands for [`Uidl::usual`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uidl: Option<Uidl>,
    /// POP3 lists those that have one first, in this order, and then the others by UID.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pop3_order: Option<NonZeroU32>,
    /// From a ShardPost store. Within one [`Own::registry`], it always stands for the same bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<MessageNumber>,
    /// The earlier item of which this is a copy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub twin: Option<Twin>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Twin {
    /// Its place in [`Outline::folders`].
    pub folder: usize,
    pub uid: Uid,
}
