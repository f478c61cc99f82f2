//! Reading one folder, over as many connections as its broken messages cost.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;

use store::portable::Numbers;
use store::{ModSeq, Uid, UidValidity};
use transfer::Error;

use super::session::{Response, Session};
use super::values::Value;
use super::wire::{Fault, Login, quoted};
use crate::{MAX_MESSAGES, number};

const MAX_RECONNECTS: u32 = 200;
/// Keeps a command within 8,192 bytes (RFC 7162 §4).
const MAX_SET: usize = 500;

/// A session that is opened again when it has broken.
pub struct Link {
    pub login: Login,
    /// It is taken out for each command, so one that is given up midway leaves none.
    session: Option<Session>,
}

impl Link {
    pub fn new(login: Login) -> Self {
        Self { login, session: None }
    }

    pub fn failed(&self, fault: Fault) -> Error {
        fault.about(&self.login.place("IMAP", self.login.server.imap))
    }

    pub async fn take(&mut self) -> Result<Session, Error> {
        match self.session.take() {
            Some(session) => Ok(session),
            None => Session::open(&self.login).await.map_err(|fault| self.failed(fault)),
        }
    }

    pub fn give_back<T>(&mut self, session: Session, result: &Result<T, Fault>) {
        self.session = matches!(result, Ok(_) | Err(Fault::Declined(_))).then_some(session);
    }
}

pub enum Fetched<T> {
    Found(T),
    Gone,
    Failed(String),
}

pub struct OpenFolder {
    pub title: String,
    name: Vec<u8>,
    pub numbers: Numbers,
    /// Those that it had when it was opened.
    pub uids: Vec<u32>,
    pub has_save_dates: bool,
    reconnects: u32,
}

async fn examine(session: &mut Session, name: &[u8]) -> Result<Vec<Response>, Fault> {
    let parameters: &[u8] = if session.offers("CONDSTORE") { b" (CONDSTORE)" } else { b"" };
    session.ask(&[b"EXAMINE ", quoted(name)?.as_slice(), parameters].concat()).await
}

fn code<T: std::str::FromStr>(answer: &[Response], name: &str) -> Option<T> {
    answer.iter().find_map(|response| number(response.code(name)?))
}

fn set_of(uids: &[u32]) -> String {
    let run = |run: &[u32]| match run {
        [first, .., last] => format!("{first}:{last}"),
        _ => run.iter().map(u32::to_string).collect(),
    };
    uids.chunk_by(|a, b| a.checked_add(1) == Some(*b)).map(run).collect::<Vec<_>>().join(",")
}

impl OpenFolder {
    pub async fn open(link: &mut Link, title: &str, name: &[u8]) -> Result<Self, Error> {
        // The first connection may have been idle for too long.
        let mut retries = 0..1;
        loop {
            let mut session = link.take().await?;
            let opened = Self::read(&mut session, title, name).await;
            link.give_back(session, &opened);
            match opened {
                Ok(folder) => return Ok(folder),
                Err(Fault::Broken(_)) if retries.next().is_some() => {}
                Err(Fault::Declined(why)) if why.starts_with("[UNAVAILABLE]") || why.starts_with("[INUSE]") => {
                    return Err(Error::Unavailable(format!("{title}: {why}")));
                }
                Err(Fault::Broken(why) | Fault::Declined(why)) => return Err(Error::Folder(format!("{title}: {why}"))),
                Err(fault) => return Err(link.failed(fault)),
            }
        }
    }

    async fn read(session: &mut Session, title: &str, name: &[u8]) -> Result<Self, Fault> {
        let answer = examine(session, name).await?;
        let validity = code::<NonZeroU32>(&answer, "UIDVALIDITY");
        let validity = validity.ok_or_else(|| Fault::Declined("the server gives no UIDVALIDITY".into()))?;
        let stated_next = code::<NonZeroU32>(&answer, "UIDNEXT").map(NonZeroU32::get);
        let count = answer.iter().rev().find_map(|response| match response {
            Response::Data(values) if values.get(1).is_some_and(|it| it.is("EXISTS")) => values[0].number::<u32>(),
            _ => None,
        });
        let mut uids = Vec::new();
        if count != Some(0) {
            session.fetch("1:*", "UID", |uid, _| uids.push(uid)).await?;
        }
        uids.retain(|uid| (1..stated_next.unwrap_or(u32::MAX)).contains(uid));
        uids.sort_unstable();
        uids.dedup();
        if uids.len() > MAX_MESSAGES {
            return Err(Fault::Declined("it has too many messages".into()));
        }
        // What is not listed counts as expunged. If it just was, the second opening agrees.
        if let Some(count) = count.filter(|count| uids.len() < *count as usize) {
            return Err(Fault::Broken(format!("the server lists only {} of its {count} messages", uids.len())));
        }
        let numbers = Numbers {
            uid_validity: UidValidity(validity.get()),
            uid_next: Uid(stated_next.unwrap_or(uids.last().map_or(1, |last| last + 1))),
            highest_modseq: code(&answer, "HIGHESTMODSEQ")
                .filter(|it| *it > 0 && session.offers("CONDSTORE"))
                .map(ModSeq),
        };
        let has_save_dates = session.offers("SAVEDATE");
        Ok(Self { title: title.into(), name: name.into(), numbers, uids, has_save_dates, reconnects: 0 })
    }

    async fn session(&mut self, link: &mut Link) -> Result<Session, Error> {
        if let Some(session) = link.session.take() {
            return Ok(session);
        }
        self.reconnects += 1;
        if self.reconnects > MAX_RECONNECTS {
            return Err(Error::Folder(format!("{}: the server hung up {MAX_RECONNECTS} times", self.title)));
        }
        let mut session = link.take().await?;
        match examine(&mut session, &self.name).await {
            Ok(answer) if code(&answer, "UIDVALIDITY") == Some(self.numbers.uid_validity.0) => Ok(session),
            Ok(_) => Err(Error::Folder(format!("{}: its UIDVALIDITY changed while it was read", self.title))),
            Err(Fault::Declined(why)) => Err(Error::Folder(format!("{}: {why}", self.title))),
            Err(fault) => Err(link.failed(fault)),
        }
    }

    /// One command. The reason, if it failed.
    async fn attempt<T: Send>(
        &mut self,
        link: &mut Link,
        uids: &[u32],
        attributes: &str,
        read: &(impl Fn(&Value) -> Option<T> + Sync),
        found: &mut BTreeMap<u32, Fetched<T>>,
    ) -> Result<Option<String>, Error> {
        let mut session = self.session(link).await?;
        let keep = |uid, values: &Value| {
            if let Some(value) = uids.binary_search(&uid).ok().and_then(|_| read(values)) {
                found.insert(uid, Fetched::Found(value));
            }
        };
        let result = session.fetch(&set_of(uids), attributes, keep).await;
        link.give_back(session, &result);
        match result {
            Ok(()) => Ok(None),
            Err(Fault::Broken(why) | Fault::Declined(why)) => Ok(Some(why)),
            Err(fault) => Err(link.failed(fault)),
        }
    }

    /// One for each of these UIDs, which ascend. `read` gives `None` for a response that lacks what it needs.
    pub async fn fetch<T: Send>(
        &mut self,
        link: &mut Link,
        uids: &[u32],
        attributes: &str,
        read: impl Fn(&Value) -> Option<T> + Send + Sync,
    ) -> Result<Vec<Fetched<T>>, Error> {
        let mut found = BTreeMap::new();
        for chunk in uids.chunks(MAX_SET) {
            let mut left = chunk.to_vec();
            // After a failure, the first that is missing is asked for alone, to see whether it is the cause.
            let mut is_alone = false;
            while !left.is_empty() {
                let asked = &left[..if is_alone { 1 } else { left.len() }];
                let failure = self.attempt(link, asked, attributes, &read, &mut found).await?;
                if failure.is_none() || is_alone {
                    let why = failure.as_deref().unwrap_or("the server does not give it");
                    asked.iter().for_each(|uid| _ = found.entry(*uid).or_insert_with(|| Fetched::Failed(why.into())));
                }
                is_alone = failure.is_some() && !is_alone;
                left.retain(|uid| !found.contains_key(uid));
            }
        }
        let failed: Vec<_> = found.iter().filter(|(_, it)| matches!(it, Fetched::Failed(_))).map(|it| *it.0).collect();
        let present = self.present(link, &failed).await?;
        found.extend(failed.into_iter().filter(|uid| !present.contains(uid)).map(|uid| (uid, Fetched::Gone)));
        Ok(uids.iter().map(|uid| found.remove(uid).unwrap_or(Fetched::Gone)).collect())
    }

    /// Those that have not been expunged. A server goes on showing one until it may say so (RFC 2180 §4.1).
    pub async fn present(&mut self, link: &mut Link, uids: &[u32]) -> Result<BTreeSet<u32>, Error> {
        let mut present = BTreeSet::new();
        for chunk in uids.chunks(MAX_SET) {
            let mut session = self.session(link).await?;
            let keep = |uid, _: &Value| present.extend(chunk.contains(&uid).then_some(uid));
            let result = match session.ask(b"NOOP").await {
                Ok(_) => session.fetch(&set_of(chunk), "UID", keep).await,
                Err(fault) => Err(fault),
            };
            link.give_back(session, &result);
            match result {
                Err(Fault::Declined(why)) => return Err(Error::Folder(format!("{}: {why}", self.title))),
                result => result.map_err(|fault| link.failed(fault))?,
            }
        }
        Ok(present)
    }
}
