//! From a source to frames.

use store::Separator;
use tokio::io::AsyncWrite;

use super::frame::{FrameWriter, Kind};
use super::{End, FolderStart, Summary};
use crate::{Content, Error, Remark, Source, batches};

const MAX_NAMED: usize = 100;

/// What the source cannot read is named in the archive, and stops nothing else. If this fails, the
/// output ends with the reason and does not pass for an archive.
pub async fn write_archive(
    source: &mut dyn Source,
    output: &mut (dyn AsyncWrite + Send + Unpin),
) -> Result<Summary, Error> {
    let mut frames = FrameWriter::start(output).await?;
    let result = copy(source, Some(&mut frames)).await;
    if let Err(error) = &result {
        // It may be the output that has failed.
        drop(frames.bytes(Kind::Failure, error.to_string().into()).await);
    }
    result
}

impl Summary {
    fn lose(&mut self, what: String) {
        self.lost_count += 1;
        if self.lost.len() < MAX_NAMED {
            self.lost.push(what);
        }
    }
}

/// Without an output, it only reads.
pub(super) async fn copy(source: &mut dyn Source, mut output: Option<&mut FrameWriter<'_>>) -> Result<Summary, Error> {
    let (outline, mut summary) = (source.outline().await?, Summary::default());
    if let Some(own) = &outline.own {
        (summary.account, summary.time) = (own.account.to_string(), format!("{:.0}", own.time));
    }
    if let Some(frames) = &mut output {
        frames.json(Kind::Outline, &outline).await?;
    }
    for (index, folder) in outline.folders.iter().enumerate().filter(|(_, folder)| folder.is_selectable) {
        let (numbers, lost) = match source.open(index).await {
            Err(Error::Folder(why)) => (None, Some(why)),
            numbers => (numbers?, None),
        };
        let (start, name) = (FolderStart { folder: index, numbers, lost }, Separator::Slash.join(&folder.path));
        if let Some(frames) = &mut output {
            frames.json(Kind::Folder, &start).await?;
        }
        match start.lost {
            Some(why) => summary.lose(format!("{name}: {why}")),
            None => copy_folder(source, output.as_deref_mut(), &name, &mut summary).await?,
        }
    }
    let is_problem = |remark| if let Remark::Problem(text) = remark { Some(text) } else { None };
    let problems = Vec::from_iter(source.take_remarks().into_iter().filter_map(is_problem));
    problems.iter().for_each(|problem| summary.lose(problem.clone()));
    if let Some(frames) = &mut output {
        frames.json(Kind::End, &End { problems }).await?;
    }
    Ok(summary)
}

async fn copy_folder(
    source: &mut dyn Source,
    mut output: Option<&mut FrameWriter<'_>>,
    name: &str,
    summary: &mut Summary,
) -> Result<(), Error> {
    summary.folders += 1;
    loop {
        let items = source.items().await?;
        if items.is_empty() {
            return Ok(());
        }
        if let Some(frames) = &mut output {
            frames.json(Kind::Items, &items).await?;
        }
        for batch in Vec::from_iter(batches(&items)) {
            let uids = Vec::from_iter(batch.iter().map(|item| item.uid));
            for (uid, content) in uids.iter().zip(source.contents(&uids).await?) {
                let (kind, bytes) = match content {
                    Content::Whole(bytes) => {
                        summary.messages += 1;
                        summary.bytes += bytes.len() as u64;
                        (Kind::Message, bytes)
                    }
                    Content::Unreadable(why) => {
                        summary.lose(format!("{name}: UID {uid}: {why}"));
                        (Kind::Lost, why.into())
                    }
                    Content::Gone => {
                        return Err(Error::Unavailable("mail was expunged and released meanwhile; try again".into()));
                    }
                };
                if let Some(frames) = &mut output {
                    frames.bytes(kind, bytes).await?;
                }
            }
        }
    }
}
