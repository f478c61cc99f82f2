//! Blobs (RFC 8620 §6): uploads, messages, and the parts of either.
//!
//! An id is that of an upload, or `B` and that of an Email, and then `_` and a part's id for each
//! message that is looked into. An upload is kept in its uploader's own account, whichever account
//! it is for, so that nobody else can read it or crowd it out.

use std::collections::BTreeSet;
use std::ops::Range;

use bytes::Bytes;
use message::{Description, Part, Scanner, TransferDecoder};
use serde_json::json;
use store::{Body, Error, Incoming, MessageNumber, ObjectIds};

use crate::api::{Answer, Arguments, Context, MethodError, Object, SetError, or_null};
use crate::caller::{Caller, Target};
use crate::email::Outline;
use crate::limits::MAX_OBJECTS_IN_SET;
use crate::server::Shared;
use crate::work::Work;

const PIECE: u64 = 256 << 10;
/// Each is a pass over the message.
const MAX_DEPTH: usize = 8;

pub fn of_email(ids: ObjectIds, message: MessageNumber) -> String {
    format!("B{}", ids.email(message))
}

pub enum Octets {
    Stored(Body, Work),
    Spooled(Incoming),
}

impl Octets {
    pub fn size(&self) -> u64 {
        match self {
            Self::Stored(body, _) => body.size(),
            Self::Spooled(message) => message.size(),
        }
    }

    /// Takes the next piece off the front of `range`.
    pub async fn next_piece(&mut self, range: &mut Range<u64>) -> Result<Option<Bytes>, Error> {
        match self {
            Self::Stored(body, work) => {
                work.spend(0)?;
                let piece = body.next_piece(range).await?;
                work.spend(piece.as_ref().map_or(0, Bytes::len)).map(|()| piece)
            }
            Self::Spooled(_) if range.is_empty() => Ok(None),
            Self::Spooled(message) => {
                let piece = range.start..range.end.min(range.start + PIECE);
                range.start = piece.end;
                Ok(Some(message.read(piece).await?.into()))
            }
        }
    }
}

/// One pass over a part's content.
pub struct Content {
    unread: Range<u64>,
    decoder: TransferDecoder,
}

impl Content {
    /// An unknown encoding counts as none (RFC 8621 §4.1.4).
    pub fn of(part: &Part) -> Self {
        Self { unread: part.body(), decoder: TransferDecoder::of(part).unwrap_or_default() }
    }

    /// `None` if it takes decoding to tell.
    pub fn size(&self) -> Option<u64> {
        self.decoder.changes_nothing().then(|| self.unread.end - self.unread.start)
    }

    pub async fn next(&mut self, octets: &mut Octets) -> Result<Option<Bytes>, Error> {
        let piece = octets.next_piece(&mut self.unread).await?;
        if self.decoder.changes_nothing() {
            return Ok(piece);
        }
        Ok(piece.map(|piece| self.decoder.decode(&piece, self.unread.is_empty()).into()))
    }
}

pub struct Blob {
    octets: Octets,
    content: Content,
}

impl Blob {
    pub fn whole(octets: Octets) -> Self {
        Self { content: Content { unread: 0..octets.size(), decoder: TransferDecoder::default() }, octets }
    }

    /// `None` unless the caller may read it.
    pub async fn open(
        server: &Shared,
        caller: &Caller,
        target: &Target,
        id: &str,
        work: &Work,
    ) -> Result<Option<Self>, Error> {
        let mut steps = id.split('_');
        let root = steps.next().unwrap_or_default();
        let Some(steps) = steps.map(|step| step.parse().ok()).take(MAX_DEPTH + 1).collect::<Option<Vec<usize>>>()
        else {
            return Ok(None);
        };
        let (body, mut description) = if let Some(email) = root.strip_prefix('B') {
            let Some(number) = target.account.object_ids().await?.parse_email(email) else { return Ok(None) };
            if target.account.emails(&target.viewer, &[number]).await?.1.is_empty() {
                return Ok(None);
            }
            let description =
                if steps.is_empty() { None } else { target.account.descriptions(&[number]).await?.pop().flatten() };
            (target.account.bodies(&[number]).await?.pop().flatten(), description)
        } else {
            let Some(number) = caller.account.object_ids().await?.parse_upload(root) else { return Ok(None) };
            (caller.account.uploaded(number).await?, None)
        };
        let Some(body) = body.filter(|_| steps.len() <= MAX_DEPTH) else { return Ok(None) };
        let mut blob = Self::whole(Octets::Stored(body, work.clone()));
        for part_id in steps {
            let (description, octets) = match description.take() {
                Some(description) => (description, blob.octets),
                None => blob.parse(server, work).await?,
            };
            let Some(content) = Outline::of(&description.root).leaf(part_id).map(Content::of) else { return Ok(None) };
            blob = Self { octets, content };
        }
        Ok(Some(blob))
    }

    /// `None` if it takes decoding to tell.
    pub fn size(&self) -> Option<u64> {
        self.content.size()
    }

    pub async fn next(&mut self) -> Result<Option<Bytes>, Error> {
        self.content.next(&mut self.octets).await
    }

    /// Reads it as a message. Only a part of another is spooled, as it may have to be decoded.
    pub async fn parse(mut self, server: &Shared, work: &Work) -> Result<(Description, Octets), Error> {
        if self.size() != Some(self.octets.size()) {
            let message = self.spool_past(server, u64::MAX).await?;
            work.spend(message.size() as usize)?;
            return Ok((message.description().clone(), Octets::Spooled(message)));
        }
        let mut scanner = Scanner::new();
        while let Some(piece) = self.next().await? {
            scanner.feed(&piece);
            tokio::task::coop::consume_budget().await;
        }
        Ok((scanner.finish(), self.octets))
    }

    /// `None` if it has more than `most` bytes, which is found out as early as can be.
    pub async fn spool_within(mut self, server: &Shared, most: u64) -> Result<Option<Incoming>, Error> {
        if self.size().is_some_and(|size| size > most) {
            return Ok(None);
        }
        Ok(Some(self.spool_past(server, most).await?).filter(|message| message.size() <= most))
    }

    /// Stops after the piece that takes it past `most` bytes.
    async fn spool_past(&mut self, server: &Shared, most: u64) -> Result<Incoming, Error> {
        let mut message = server.store.incoming();
        while message.size() <= most
            && let Some(piece) = self.next().await?
        {
            message.write(&piece).await?;
        }
        Ok(message.finish())
    }
}

/// Keeps the content as an upload, and returns its id.
pub async fn keep(server: &Shared, caller: &Caller, content: &Incoming) -> Result<String, Error> {
    let number = caller.account.upload(content, server.settings.uploads).await?;
    Ok(caller.account.object_ids().await?.upload(number))
}

/// `Blob/copy` (RFC 8620 §6.3).
pub async fn copy(context: &mut Context, mut arguments: Arguments) -> Answer {
    let (from, to) = context.source_and_target(&mut arguments).await?;
    let ids: Vec<String> = arguments.take("blobIds")?;
    MethodError::check_count(ids.len(), MAX_OBJECTS_IN_SET)?;
    let Context { server, caller, work, .. } = &*context;
    let (mut copied, mut not_copied) = (Object::new(), Object::new());
    for id in BTreeSet::from_iter(ids) {
        let Some(blob) = Blob::open(server, caller, &from, &id, work).await? else {
            not_copied.insert(id, SetError::new("notFound").into());
            continue;
        };
        // An upload serves in all of its uploader's accounts as it is.
        if !id.starts_with('B') {
            copied.insert(id.clone(), id.into());
            continue;
        }
        match blob.spool_within(server, server.settings.max_upload_size).await? {
            Some(content) => copied.insert(id, keep(server, caller, &content).await?.into()),
            None => not_copied.insert(id, SetError::new("tooLarge").into()),
        };
    }
    Ok(
        json!({ "fromAccountId": from.id, "accountId": to.id, "copied": or_null(copied), "notCopied": or_null(not_copied) }),
    )
}
