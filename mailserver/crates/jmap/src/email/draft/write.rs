//! Writing the tree out, a piece at a time.

use base64::prelude::{BASE64_STANDARD, Engine};
use store::{Incoming, IncomingBuilder};

use super::max_attachment_bytes;
use super::parts::{Content, Node};
use crate::api::{Context, Failure, SetError};
use crate::blob::Blob;
use crate::caller::Target;

/// RFC 2045 §6.7, §6.8.
const LINE: usize = 76;
const BYTES_PER_BASE64_LINE: usize = LINE / 4 * 3;

struct Writer<'a> {
    context: &'a Context,
    target: &'a Target,
    message: IncomingBuilder,
    attached: u64,
    missing: Vec<String>,
}

pub async fn message(context: &Context, target: &Target, root: &Node<'_>) -> Result<Incoming, Failure> {
    let mut writer =
        Writer { context, target, message: context.server.store.incoming(), attached: 0, missing: Vec::new() };
    writer.node(root).await?;
    if writer.missing.is_empty() {
        Ok(writer.message.finish())
    } else {
        Err(SetError::new("blobNotFound").with("notFound", writer.missing).into())
    }
}

impl Writer<'_> {
    async fn write(&mut self, bytes: impl AsRef<[u8]>) -> Result<(), Failure> {
        let (server, bytes) = (&self.context.server, bytes.as_ref());
        if self.message.size() + bytes.len() as u64 > server.settings.max_message_size
            || self.attached > max_attachment_bytes(server)
        {
            return Err(SetError::new("tooLarge").with("maxSize", server.settings.max_message_size).into());
        }
        tokio::task::coop::consume_budget().await;
        Ok(self.message.write(bytes).await?)
    }

    async fn node(&mut self, node: &Node<'_>) -> Result<(), Failure> {
        self.write(&node.fields.text).await?;
        match &node.content {
            Content::Text(text) => {
                let lines = || text.split('\n').map(|line| line.strip_suffix('\r').unwrap_or(line));
                let is_plain = lines()
                    .all(|line| line.len() <= LINE && line.bytes().all(|byte| matches!(byte, b'\t' | b' '..=b'~')));
                self.write(if is_plain { "\r\n" } else { "Content-Transfer-Encoding: quoted-printable\r\n\r\n" })
                    .await?;
                for (at, line) in lines().enumerate() {
                    let line = if is_plain { line.into() } else { quoted_printable(line) };
                    self.write(if at == 0 { line } else { format!("\r\n{line}") }).await?;
                }
            }
            Content::Blob { id, is_message } => {
                let Context { server, caller, work, .. } = self.context;
                match Blob::open(server, caller, self.target, self.context.resolve(id), work).await? {
                    Some(blob) => self.blob(blob, *is_message).await?,
                    None => self.missing.push(id.clone()),
                }
            }
            Content::Parts { boundary, children } => {
                for child in children {
                    self.write(format!("\r\n--{boundary}\r\n")).await?;
                    Box::pin(self.node(child)).await?;
                }
                self.write(format!("\r\n--{boundary}--\r\n")).await?;
            }
        }
        Ok(())
    }

    async fn blob(&mut self, mut blob: Blob, is_message: bool) -> Result<(), Failure> {
        self.write(format!("Content-Transfer-Encoding: {}\r\n\r\n", if is_message { "8bit" } else { "base64" }))
            .await?;
        let mut waiting = Vec::new();
        while let Some(piece) = blob.next().await? {
            self.attached += piece.len() as u64;
            if is_message {
                self.write(piece).await?;
                continue;
            }
            waiting.extend_from_slice(&piece);
            let whole_lines: Vec<u8> = waiting.drain(..waiting.len() - waiting.len() % BYTES_PER_BASE64_LINE).collect();
            self.write(base64_lines(&whole_lines)).await?;
        }
        self.write(base64_lines(&waiting)).await
    }
}

fn base64_lines(bytes: &[u8]) -> String {
    bytes.chunks(BYTES_PER_BASE64_LINE).map(|line| BASE64_STANDARD.encode(line) + "\r\n").collect()
}

/// Of one line, without its end.
fn quoted_printable(line: &str) -> String {
    let (mut encoded, mut width) = (String::with_capacity(line.len()), 0);
    for (at, byte) in line.bytes().enumerate() {
        let is_literal = (byte.is_ascii_graphic() && byte != b'=') || (byte == b' ' && at + 1 < line.len());
        let needed = if is_literal { 1 } else { 3 };
        if width + needed >= LINE {
            (encoded, width) = (encoded + "=\r\n", 0);
        }
        if is_literal {
            encoded.push(byte.into())
        } else {
            encoded += &format!("={byte:02X}")
        };
        width += needed;
    }
    encoded
}
