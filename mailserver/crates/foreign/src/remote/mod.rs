//! An account on a live server. No command that is sent changes mail, flags or scripts.

mod folder;
mod outline;
mod pop3;
mod session;
mod sieve;
mod uidls;
mod values;
mod wire;

use admin_api::ImapServer;
use async_trait::async_trait;
use jiff::Timestamp;
use jiff::tz::Offset;
use store::portable::{Item, Numbers, Outline};
use store::{Flags, InternalDate, MailboxPath, ModSeq, Uid};
use transfer::{Content, Error, MAX_MESSAGE_BYTES, Remark, Source};

use self::folder::{Fetched, Link, OpenFolder};
use self::uidls::Pop3Facts;
use self::values::Value;
use self::wire::Login;
pub use self::wire::check_security;
use crate::allowance::Allowance;
use crate::remarks::{Remarks, shown};
use crate::{PAGE, no_such_folder};

pub struct ImapSource {
    link: Link,
    /// Of each folder of the outline, with its name at the server.
    folders: Vec<(MailboxPath, Vec<u8>)>,
    open: Option<OpenFolder>,
    listed: usize,
    pop3: Pop3Facts,
    remarks: Remarks,
}

impl ImapSource {
    /// `user` is the account's name there. With a master user, the password is the master's.
    pub async fn connect(server: &ImapServer, user: &str, password: &str) -> Result<Self, Error> {
        let mut link = Link::new(Login::new(server, user, password).await?);
        let session = link.take().await?;
        link.give_back(session, &Ok(()));
        Ok(Self {
            link,
            folders: Vec::new(),
            open: None,
            listed: 0,
            pop3: Pop3Facts::new(),
            remarks: Remarks::default(),
        })
    }

    async fn describe(&mut self, uids: &[u32]) -> Result<Vec<Item>, Error> {
        let open = self.open.as_mut().ok_or_else(no_such_folder)?;
        let modseq = if open.numbers.highest_modseq.is_some() { " MODSEQ" } else { "" };
        let saved = if open.has_save_dates { " SAVEDATE" } else { "" };
        let all = format!("UID FLAGS INTERNALDATE RFC822.SIZE{modseq}{saved}");
        let fetched = open.fetch(&mut self.link, uids, &all, |it| it.get("INTERNALDATE").and(described(it))).await?;
        let mut items = Vec::new();
        for (uid, mut fetched) in uids.iter().zip(fetched) {
            // Size and date may need the message itself. It is listed, so that its content names the cause.
            if matches!(fetched, Fetched::Failed(_)) {
                let again = open.fetch(&mut self.link, &[*uid], &format!("UID FLAGS{modseq}"), described).await?;
                fetched = again.into_iter().next().unwrap_or(Fetched::Gone);
            }
            match fetched {
                Fetched::Found((item, names)) => {
                    let flags = self.remarks.flags(&open.title, Flags::default(), names.iter().map(Vec::as_slice));
                    let (uidl, pop3_order) = self.pop3.remove(uid).unwrap_or_default();
                    items.push(Item { uid: Uid(*uid), flags, uidl, pop3_order, ..item });
                }
                Fetched::Gone => {}
                // To leave it out would say that it was expunged.
                Fetched::Failed(why) => return Err(Error::Folder(format!("{}: UID {uid}: {why}", open.title))),
            }
        }
        Ok(items)
    }
}

/// With the names of its flags.
fn described(attributes: &Value) -> Option<(Item, Vec<Vec<u8>>)> {
    let flags = attributes.get("FLAGS")?.list().iter().filter(|flag| !flag.is(r"\Recent"));
    let item = Item {
        modseq: attributes.get("MODSEQ").and_then(|it| it.list().first()?.number()).map(ModSeq),
        received: attributes.get("INTERNALDATE").and_then(date),
        saved: attributes.get("SAVEDATE").and_then(date).map(|date| date.time),
        size: attributes.get("RFC822.SIZE").and_then(Value::number).unwrap_or(0),
        ..Item::default()
    };
    Some((item, flags.map(|flag| flag.bytes().to_vec()).collect()))
}

fn date(value: &Value) -> Option<InternalDate> {
    let (time, offset) = message::parse_date(value.text()?)?;
    Some(InternalDate { time: Timestamp::from_second(time).ok()?, offset: Offset::from_seconds(offset).ok()? })
}

#[async_trait]
impl Source for ImapSource {
    async fn outline(&mut self) -> Result<Outline, Error> {
        let mut session = self.link.take().await?;
        let read = outline::read(&mut session, &self.link.login, &mut self.remarks).await;
        self.link.give_back(session, &read);
        let (mut outline, names) = read.map_err(|fault| self.link.failed(fault))?;
        self.folders = outline.folders.iter().map(|folder| folder.path.clone()).zip(names).collect();
        match self.link.login.server.sieve {
            Some(endpoint) => outline.scripts = sieve::read(&self.link.login, endpoint, &mut self.remarks).await?,
            None => self.remarks.note("Sieve scripts were not read, as no ManageSieve port was given"),
        }
        if self.link.login.server.pop3.is_none() {
            self.remarks.note("POP3's UIDLs were not read, as no POP3 port was given");
        }
        Ok(outline)
    }

    async fn open(&mut self, folder: usize) -> Result<Option<Numbers>, Error> {
        (self.open, self.listed, self.pop3) = (None, 0, Pop3Facts::new());
        let (path, name) = self.folders.get(folder).ok_or_else(no_such_folder)?;
        let mut open = OpenFolder::open(&mut self.link, &shown(path), name).await?;
        if let Some(endpoint) = self.link.login.server.pop3.filter(|_| path.is_inbox() && !open.uids.is_empty()) {
            self.pop3 = uidls::read(&mut self.link, &mut open, endpoint, &mut self.remarks).await?;
        }
        Ok(Some(self.open.insert(open).numbers))
    }

    async fn items(&mut self) -> Result<Vec<Item>, Error> {
        loop {
            let all = &self.open.as_ref().ok_or_else(no_such_folder)?.uids;
            let uids: Vec<_> = all[self.listed..].iter().take(PAGE).copied().collect();
            let items = self.describe(&uids).await?;
            self.listed += uids.len();
            if uids.is_empty() || !items.is_empty() {
                return Ok(items);
            }
        }
    }

    async fn contents(&mut self, uids: &[Uid]) -> Result<Vec<Content>, Error> {
        let open = self.open.as_mut().ok_or_else(no_such_folder)?;
        let uids: Vec<_> = uids.iter().map(|uid| uid.0).collect();
        let allowance = Allowance::default();
        let body = |attributes: &Value| {
            let bytes = attributes.get("BODY[]")?.text()?;
            Some(allowance.refusal().unwrap_or_else(|| allowance.count(Content::Whole(bytes.clone()))))
        };
        let fetched = open.fetch(&mut self.link, &uids, "UID BODY.PEEK[]", body).await?;
        // Some servers give an empty string for a message that has been expunged (RFC 2180 §4.1.3).
        let is_empty = |it: &Fetched<Content>| matches!(it, Fetched::Found(Content::Whole(bytes)) if bytes.is_empty());
        let empty: Vec<_> = uids.iter().zip(&fetched).filter(|(_, it)| is_empty(it)).map(|(uid, _)| *uid).collect();
        let present = open.present(&mut self.link, &empty).await?;
        let content = |(uid, fetched): (&u32, Fetched<Content>)| match fetched {
            Fetched::Found(Content::Whole(bytes)) if bytes.is_empty() && !present.contains(uid) => Content::Gone,
            Fetched::Found(Content::Whole(bytes)) if bytes.len() as u64 > MAX_MESSAGE_BYTES => {
                Content::Unreadable("it is too large".into())
            }
            Fetched::Found(content) => content,
            Fetched::Gone => Content::Gone,
            Fetched::Failed(why) => Content::Unreadable(why),
        };
        Ok(uids.iter().zip(fetched).map(content).collect())
    }

    fn take_remarks(&mut self) -> Vec<Remark> {
        self.remarks.take()
    }
}
