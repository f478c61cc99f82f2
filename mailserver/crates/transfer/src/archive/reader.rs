//! An archive as a source. It looks one frame ahead, so its end has been checked by the time that the
//! last folder has ended.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

use async_trait::async_trait;
use store::Uid;
use store::portable::{Item, Numbers, Outline};
use tokio::io::AsyncRead;

use super::frame::{Frame, FrameReader, Kind, damaged};
use super::{End, FolderStart};
use crate::{Content, Error, Remark, Source};

const MAX_ITEMS: usize = 1000;

pub struct Archive<R> {
    frames: FrameReader<R>,
    /// `None` at the end.
    ahead: Option<Frame>,
    outline: Outline,
    /// The places of the folders that are still to come.
    folders: VecDeque<usize>,
    /// What the open folder can still have.
    uids: Range<Uid>,
    /// Those of the last page whose contents are still to come, with their sizes.
    unread: VecDeque<(Uid, u64)>,
    remarks: Vec<Remark>,
}

impl<R: AsyncRead + Send + Unpin> Archive<R> {
    pub async fn open(input: R) -> Result<Self, Error> {
        let mut frames = FrameReader::start(input).await?;
        let first = frames.next().await?;
        let outline: Outline = if first.kind == Kind::Outline { first.json().await? } else { Err(first.misplaced())? };
        if BTreeSet::from_iter(outline.folders.iter().map(|folder| &folder.path)).len() < outline.folders.len() {
            return Err(damaged(0, "it has two folders of one name"));
        }
        let folders = outline.folders.iter().enumerate().filter(|(_, folder)| folder.is_selectable);
        let (folders, unread) = (folders.map(|(index, _)| index).collect(), VecDeque::new());
        let mut archive =
            Self { frames, ahead: None, outline, folders, uids: Uid(0)..Uid(0), unread, remarks: Vec::new() };
        archive.look_ahead().await?;
        Ok(archive)
    }

    async fn look_ahead(&mut self) -> Result<(), Error> {
        let frame = self.frames.next().await?;
        let is_in_place = match frame.kind {
            Kind::Message | Kind::Lost => !self.unread.is_empty(),
            Kind::Items => self.unread.is_empty(),
            Kind::Folder => self.unread.is_empty() && !self.folders.is_empty(),
            Kind::End => self.unread.is_empty() && self.folders.is_empty(),
            Kind::Outline | Kind::Failure => false,
        };
        match frame.kind {
            _ if !is_in_place => return Err(frame.misplaced()),
            Kind::End => self.remarks = frame.json::<End>().await?.problems.into_iter().map(Remark::Problem).collect(),
            _ => self.ahead = Some(frame),
        }
        Ok(())
    }

    /// The frame of the next message, with its UID and size.
    async fn next_message(&mut self) -> Result<Option<(Uid, u64, Frame)>, Error> {
        let Some((uid, size)) = self.unread.pop_front() else { return Ok(None) };
        let frame = self.ahead.take().ok_or_else(|| damaged(self.frames.offset, "a message is missing"))?;
        self.look_ahead().await?;
        Ok(Some((uid, size, frame)))
    }
}

#[async_trait]
impl<R: AsyncRead + Send + Unpin> Source for Archive<R> {
    async fn outline(&mut self) -> Result<Outline, Error> {
        Ok(self.outline.clone())
    }

    async fn open(&mut self, folder: usize) -> Result<Option<Numbers>, Error> {
        loop {
            while !self.items().await?.is_empty() {}
            let missing = damaged(self.frames.offset, "a folder is missing");
            let start: FolderStart = self.ahead.take().ok_or(missing.clone())?.json().await?;
            if self.folders.pop_front() != Some(start.folder) {
                return Err(missing);
            }
            self.uids = Uid(1)..start.numbers.map_or(Uid(u32::MAX), |numbers| numbers.uid_next);
            self.look_ahead().await?;
            if start.folder == folder {
                return start.lost.map_or(Ok(start.numbers), |why| Err(Error::Folder(why)));
            }
        }
    }

    async fn items(&mut self) -> Result<Vec<Item>, Error> {
        while self.next_message().await?.is_some() {}
        let Some(frame) = self.ahead.take_if(|frame| frame.kind == Kind::Items) else { return Ok(Vec::new()) };
        let items: Vec<Item> = frame.json().await?;
        let is_in_order =
            items.is_sorted_by(|a, b| a.uid < b.uid) && items.iter().all(|item| self.uids.contains(&item.uid));
        let last = items.last().filter(|_| is_in_order && items.len() <= MAX_ITEMS);
        self.uids.start.0 =
            last.ok_or_else(|| damaged(self.frames.offset, "a page of UIDs is out of order"))?.uid.0 + 1;
        self.unread = items.iter().map(|item| (item.uid, item.size)).collect();
        self.look_ahead().await?;
        Ok(items)
    }

    async fn contents(&mut self, uids: &[Uid]) -> Result<Vec<Content>, Error> {
        let mut contents = Vec::new();
        while let Some(wanted) = uids.get(contents.len()) {
            let next = self.next_message().await?;
            let (uid, size, frame) = next.ok_or_else(|| Error::Folder(format!("UID {wanted} is not on this page")))?;
            match frame.kind {
                _ if uid != *wanted => {}
                Kind::Lost => contents.push(Content::Unreadable(frame.text().await?)),
                // Batches are made by the sizes on the page.
                _ if frame.size as u64 > size => {
                    return Err(damaged(self.frames.offset, "a message is larger than listed"));
                }
                _ => contents.push(Content::Whole(frame.bytes().await?)),
            }
        }
        Ok(contents)
    }

    fn take_remarks(&mut self) -> Vec<Remark> {
        std::mem::take(&mut self.remarks)
    }
}
