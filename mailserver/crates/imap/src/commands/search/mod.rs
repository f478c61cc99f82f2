//! SEARCH, SORT and THREAD, and their answers (RFC 9051 §6.4.4, RFC 5256, RFC 5267 §3, RFC 9394).

mod matching;

use store::{Entry, ModSeq, Uid};

use super::Selected;
use crate::completion::{DONE, Failure, Outcome};
use crate::order;
use crate::syntax::{Numbering, Order, Returns, SearchRequest, SequenceSet, runs};

const PIECE: usize = 32 * 1024;

impl Selected<'_> {
    pub(super) async fn search(&mut self, tag: &str, request: SearchRequest) -> Outcome {
        let (numbering, saves) = (request.numbering, request.returns.is_some_and(|returns| returns.save));
        let result = self.answer(tag, request).await;
        // RFC 5182 §2.1
        if saves && matches!(result, Err(Failure::No { .. })) {
            self.selection.saved.clear();
        }
        result?;
        self.selection.conclude(self.wire, numbering).await.and(DONE)
    }

    /// Text is always taken as UTF-8, as clients send it so without saying.
    async fn answer(&mut self, tag: &str, request: SearchRequest) -> Result<(), Failure> {
        let SearchRequest { numbering, mut returns, order, charset, key } = request;
        if charset.is_some_and(|name| !name.eq_ignore_ascii_case(b"UTF-8") && !name.eq_ignore_ascii_case(b"US-ASCII")) {
            return Err(Failure::no("BADCHARSET (UTF-8 US-ASCII)", "the charset is not supported"));
        }
        let names_modseq = key.names_modseq();
        let matching = self.matching_now(key, numbering).await?;
        let account = &self.selection.account;
        let (name, uids) = match order {
            Order::Mailbox => {
                returns = returns.or(self.wire.out.dialect.rev2.then(|| Returns { all: true, ..Returns::default() }));
                ("SEARCH", matching)
            }
            Order::Sorted(keys) => ("SORT", order::sort(account, &self.many_entries(&matching).await, &keys).await?),
            Order::Threads(threading) => {
                let number = |entry: &Entry| self.selection.number(entry.uid(), numbering);
                let threads = order::thread(account, &self.many_entries(&matching).await, threading, number).await?;
                self.wire.out.text(if threads.is_empty() { "* THREAD" } else { "* THREAD " });
                for piece in threads.as_bytes().chunks(PIECE) {
                    self.wire.out.content(piece);
                    self.wire.pace().await?;
                }
                self.wire.out.line("");
                return Ok(());
            }
        };
        match returns {
            Some(returns) => self.write_extended(tag, &uids, returns, numbering, names_modseq).await,
            None => self.write_plain(name, &uids, numbering, names_modseq).await,
        }
    }

    async fn many_entries(&self, uids: &[Uid]) -> Vec<Entry> {
        let mut entries = Vec::with_capacity(uids.len());
        for some in uids.chunks(order::AT_ONCE) {
            if !entries.is_empty() {
                tokio::task::yield_now().await;
            }
            entries.extend(self.entries(some));
        }
        entries
    }

    async fn write_plain(
        &mut self,
        name: &str,
        uids: &[Uid],
        numbering: Numbering,
        with_modseq: bool,
    ) -> Result<(), Failure> {
        self.wire.out.text("* ").text(name);
        for uid in uids {
            self.wire.out.text(' ').text(self.selection.number(*uid, numbering));
            self.wire.pace().await?;
        }
        if let Some(modseq) = with_modseq.then(|| self.highest_modseq(uids)).flatten() {
            self.wire.out.text(format_args!(" (MODSEQ {modseq})"));
        }
        self.wire.out.line("");
        Ok(())
    }

    async fn write_extended(
        &mut self,
        tag: &str,
        uids: &[Uid],
        returns: Returns,
        numbering: Numbering,
        with_modseq: bool,
    ) -> Result<(), Failure> {
        let (min, max) = (uids.first().filter(|_| returns.min), uids.last().filter(|_| returns.max));
        let page = returns.page.map(|page| page.of(uids));
        let only_saves = returns == Returns { save: true, ..Returns::default() };
        // Those that the answer is about (RFC 9394 §3.2).
        let mut meant: Vec<Uid> = match returns.all || returns.count || only_saves {
            true => uids.into(),
            false => page.into_iter().flatten().chain(min).chain(max).copied().collect(),
        };
        if returns.save {
            meant.sort_unstable();
            meant.dedup();
            self.selection.saved = runs(meant.iter().map(|uid| uid.0));
        }
        if only_saves {
            return Ok(());
        }
        let out = self.wire.out.text("* ESEARCH (TAG ").string(tag).text(if numbering == Numbering::Uid {
            ") UID"
        } else {
            ")"
        });
        for (name, uid) in [("MIN", min), ("MAX", max)] {
            uid.into_iter()
                .for_each(|uid| _ = out.text(format_args!(" {name} {}", self.selection.number(*uid, numbering))));
        }
        if returns.count {
            out.text(" COUNT ").text(uids.len());
        }
        if returns.all && !uids.is_empty() {
            out.text(" ALL ");
            self.write_set(uids, numbering).await?;
        }
        if let Some((asked, page)) = returns.page.zip(page) {
            self.wire.out.text(format_args!(" PARTIAL ({asked} {}", if page.is_empty() { "NIL" } else { "" }));
            self.write_set(page, numbering).await?;
            self.wire.out.text(')');
        }
        if let Some(modseq) = with_modseq.then(|| self.highest_modseq(&meant)).flatten() {
            self.wire.out.text(" MODSEQ ").text(modseq);
        }
        self.wire.out.line("");
        Ok(())
    }

    async fn write_set(&mut self, uids: &[Uid], numbering: Numbering) -> Result<(), Failure> {
        let ranges = runs(uids.iter().map(|uid| self.selection.number(*uid, numbering)));
        for (index, some) in ranges.chunks(1024).enumerate() {
            self.wire.out.text(if index == 0 { "" } else { "," }).text(SequenceSet::of_ranges(some));
            self.wire.pace().await?;
        }
        Ok(())
    }

    fn highest_modseq(&self, uids: &[Uid]) -> Option<ModSeq> {
        uids.iter().filter_map(|uid| self.selection.entry(*uid)).map(Entry::modseq).max()
    }
}
