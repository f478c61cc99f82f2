//! The parts of CATENATE that are stored already (RFC 4469 §3).

use message::{Description, TransferDecoder};
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use store::{Account, AccountName, Body, Error, MessageNumber, Rights, Uid};

use super::Draft;
use crate::completion::{Failure, NO_RIGHT};
use crate::limits::MAX_URL_HEADER_BYTES;
use crate::reach::Reach;
use crate::section::{self, Pieces};
use crate::selection::Selection;
use crate::syntax::Url;

const NOT_IN_A_CODE: &AsciiSet = &CONTROLS.add(b']').add(b' ');
const MAX_ECHO: usize = 1024;

/// What the URLs of one command have read.
#[derive(Default)]
pub struct Sources {
    /// Clients take the parts of one message in turn.
    last: Option<Source>,
    header_bytes: u64,
}

struct Source {
    name: (AccountName, MessageNumber),
    description: Description,
    body: Body,
}

impl Sources {
    /// A URL that the user may not read is as bad as one that names nothing.
    pub async fn append(
        &mut self,
        reach: &Reach<'_>,
        selection: Option<&Selection>,
        text: &[u8],
        draft: &mut Draft,
    ) -> Result<(), Failure> {
        let echo = if text.is_empty() { b"/" } else { &text[..text.len().min(MAX_ECHO)] };
        let bad = || {
            Failure::no(format!("BADURL {}", percent_encode(echo, NOT_IN_A_CODE)), "the URL names no message of yours")
        };
        let url = Url::parse(text).ok_or_else(bad)?;
        let (account, message) = find(reach, selection, &url).await?.ok_or_else(bad)?;
        let mut source = match self.last.take().filter(|last| last.name == (account.name().clone(), message)) {
            Some(source) => source,
            None => Source::open(&account, message).await?.ok_or_else(bad)?,
        };
        let range = section::locate(&source.description.root, &url.section).ok_or_else(bad)?;
        let mut pieces = Pieces::new(range.clone(), &url.section, TransferDecoder::default(), url.partial);
        match pieces.known_len() {
            Some(len) => draft.check_room(len)?,
            None => self.count_header(range.end - range.start)?,
        }
        while let Some(piece) = pieces.next(&mut source.body).await? {
            draft.write(&piece).await?;
        }
        self.last = Some(source);
        Ok(())
    }

    fn count_header(&mut self, len: u64) -> Result<(), Failure> {
        self.header_bytes += len;
        if self.header_bytes > MAX_URL_HEADER_BYTES {
            return Err(Failure::no(
                "LIMIT",
                format!("URLs can choose fields from {MAX_URL_HEADER_BYTES} bytes in all"),
            ));
        }
        Ok(())
    }
}

impl Source {
    async fn open(account: &Account, message: MessageNumber) -> Result<Option<Self>, Error> {
        let (name, message) = ((account.name().clone(), message), [message]);
        let (mut descriptions, mut bodies) =
            futures::try_join!(account.descriptions(&message), account.bodies(&message))?;
        let found = descriptions.pop().flatten().zip(bodies.pop().flatten());
        Ok(found.map(|(description, body)| Self { name, description, body }))
    }
}

/// Asked for each URL, as a command can take long and a right may go meanwhile.
async fn find(
    reach: &Reach<'_>,
    selection: Option<&Selection>,
    url: &Url,
) -> Result<Option<(Account, MessageNumber)>, Failure> {
    let (account, mailbox) = match (&url.mailbox, selection) {
        (None, None) => return Ok(None),
        (None, Some(selection)) => (selection.account.clone(), selection.mailbox.clone()),
        (Some(name), _) => {
            let Ok(path) = reach.dialect.separator.split(name) else { return Ok(None) };
            let Some(place) = reach.locate(path).await? else { return Ok(None) };
            // Before the mailbox is read, so that a stranger does not hear of its faults.
            let Ok(found) = reach.admit(&place, place.tree.find(&place.path), Rights::READ, NO_RIGHT) else {
                return Ok(None);
            };
            (found.account, place.account.open(found.mailbox.id))
        }
    };
    let view = match mailbox.view().await {
        Err(Error::NoSuchMailbox) => return Ok(None),
        view => view?,
    };
    let may_read = account.name() == reach.user() || view.mailbox.rights_of(&reach.login.guest).has(Rights::READ);
    let is_valid = url.uid_validity.is_none_or(|given| given == view.mailbox.uid_validity.0);
    Ok(view.entries.get(Uid(url.uid)).filter(|_| may_read && is_valid).map(|entry| (account, entry.message())))
}
