//! The worker that reshards the full-text indexes which are due. One process at a time does it.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use admin_api::{Accounts, JobSpec, Reshards, Totals, Work};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use store::{AccountName, Quota, ReshardNeed};
use tokio::time::{Instant, sleep, timeout_at};

use crate::record::{self, Scope};
use crate::work::Task;
use crate::{Board, Error, Runner};

const LOOK_INTERVAL: Duration = Duration::from_secs(30);
const MAX_URGENT_AT_ONCE: usize = 4;
const PAGE: usize = 1000;
const MAX_PAGES: usize = 100;
/// Also the owner of the account locks that it takes.
const WORKER: &str = "fts_due";
/// How many are running, and until when that counts.
const RUNNING_KEY: &str = "fts/running";
const DUE_ONLY: Work = Work::FtsLayout { due_only: true };

impl Board {
    pub async fn reshards(&self) -> Result<Reshards, Error> {
        let running: Option<(u32, i64)> = record::read(&self.records, RUNNING_KEY).await?;
        let running = running.filter(|(_, until)| *until > self.store.now().as_second()).map_or(0, |(count, _)| count);
        let mut reshards = Reshards { running, ..Reshards::default() };
        let count = |_, need: ReshardNeed| {
            reshards.due += u32::from(need.is_due);
            reshards.urgent += u32::from(need.is_urgent);
            reshards.capped += u32::from(need.is_capped);
        };
        self.visit_needs(count).await?;
        Ok(reshards)
    }

    async fn visit_needs(&self, mut visit: impl FnMut(AccountName, ReshardNeed)) -> Result<(), Error> {
        let mut after = String::new();
        for _ in 0..MAX_PAGES {
            let page = self.store.reshard_needs(&after, PAGE).await?;
            let next = page.last().filter(|_| page.len() == PAGE).map(|(name, _)| name.to_string());
            page.into_iter().for_each(|(name, need)| visit(name, need));
            let Some(next) = next else { break };
            after = next;
        }
        Ok(())
    }
}

#[derive(Default)]
struct Waiting {
    urgent: VecDeque<AccountName>,
    ordinary: VecDeque<AccountName>,
}

impl Runner {
    pub(crate) async fn keep_resharding(&self) {
        loop {
            sleep(LOOK_INTERVAL).await;
            let look = async {
                let Waiting { urgent, ordinary } = self.waiting(&BTreeSet::new()).await?;
                if urgent.is_empty() && ordinary.is_empty() {
                    return Ok(());
                }
                self.board.store.exclusively(WORKER, self.reshard_what_is_due()).await?.unwrap_or(Ok(()))
            };
            if let Err(error) = look.await {
                tracing::warn!(event = "due_work_failed", %error, "reshards are put off");
            }
        }
    }

    /// Those that may start now.
    async fn waiting(&self, tried: &BTreeSet<AccountName>) -> Result<Waiting, Error> {
        let mut waiting = Waiting::default();
        let add = |name, need: ReshardNeed| {
            let queue = if need.is_urgent { &mut waiting.urgent } else { &mut waiting.ordinary };
            if need.is_due && queue.len() < PAGE && !tried.contains(&name) {
                queue.push_back(name);
            }
        };
        self.board.visit_needs(add).await?;
        let as_a_batch = JobSpec {
            work: DUE_ONLY,
            accounts: Accounts::All,
            window: self.settings.reshard_window.clone(),
            parallel: None,
        };
        if !waiting.ordinary.is_empty() && self.gate(&as_a_batch).await?.is_some() {
            waiting.ordinary.clear();
        }
        if !waiting.urgent.is_empty() && self.board.store.is_cluster_full().await {
            waiting.urgent.clear();
        }
        Ok(waiting)
    }

    /// Each account is tried once, so that one which fails does not hold up the others.
    async fn reshard_what_is_due(&self) -> Result<(), Error> {
        let (mut running, mut tried) = (FuturesUnordered::new(), BTreeSet::new());
        // Of those that are not urgent, and of those that are.
        let mut counts = [0, 0];
        let (mut waiting, mut next_look) = (Waiting::default(), Instant::now());
        loop {
            if Instant::now() >= next_look && tried.len() < PAGE * MAX_PAGES {
                (waiting, next_look) = (self.waiting(&tried).await?, Instant::now() + LOOK_INTERVAL);
            }
            let queues =
                [(&mut waiting.ordinary, self.settings.max_reshards), (&mut waiting.urgent, MAX_URGENT_AT_ONCE)];
            for (kind, (queue, most)) in queues.into_iter().enumerate() {
                while counts[kind] < most
                    && let Some(name) = queue.pop_front()
                {
                    counts[kind] += 1;
                    tried.insert(name.clone());
                    running.push(self.reshard(name, kind));
                }
            }
            let until = self.board.store.now().as_second() + 3 * LOOK_INTERVAL.as_secs().cast_signed();
            let count = running.len() as u32;
            record::update(&self.board.records, RUNNING_KEY, |_| Some((count, until))).await?;
            match timeout_at(next_look.max(Instant::now() + Duration::from_secs(1)), running.next()).await {
                Ok(Some(kind)) => counts[kind] -= 1,
                Ok(None) => return Ok(()),
                Err(_) => {}
            }
        }
    }

    /// Returns `kind`.
    async fn reshard(&self, name: AccountName, kind: usize) -> usize {
        let (store, scope) =
            (&self.board.store, &Scope { as_of: self.board.store.now(), mailboxes: Default::default() });
        let task = Task { store, job_id: WORKER, work: &DUE_ONLY, is_batch: true, scope };
        let mut totals = Totals::default();
        match task.run(&store.account(&name, Quota::default()), &mut totals).await {
            Ok(()) if totals.skipped > 0 => {}
            Ok(()) => {
                tracing::info!(event = "fts_resharded", account = %name, "the full-text index has a new generation")
            }
            Err(error) => {
                tracing::warn!(event = "fts_reshard_failed", account = %name, %error, "it is tried again later")
            }
        }
        kind
    }
}
