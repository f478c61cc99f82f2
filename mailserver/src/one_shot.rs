//! Commands that open the store themselves, do one thing and end. They print their result as JSON.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use admin_api::{Accounts, JobSpec, JobState, Window, Work};
use anyhow::{Context, ensure};
use jobs::Board;
use objects::SystemRandom;
use serde_json::json;
use store::{Settings, Store};

use crate::{Config, backend, logging};

pub enum OneShot {
    /// Initialises a store if the pools are empty.
    SystemInit,
    /// Submits the scrub of all accounts, for the runners to do.
    ScrubBatch {
        verify: bool,
        window: Option<Window>,
        wait: bool,
    },
    Sweep,
    Backfill,
}

impl OneShot {
    pub async fn run(self, config: Config) -> anyhow::Result<()> {
        config.validate()?;
        logging::start(&config.log);
        let settings = Settings { may_initialise: matches!(self, Self::SystemInit), ..config.store_settings()? };
        let store = backend::open_store(&config, &settings).await.context("cannot open the store")?.store;
        let result = match self {
            Self::SystemInit => system_init(&store).await,
            Self::ScrubBatch { verify, window, wait } => scrub_batch(&store, verify, window, wait).await,
            Self::Sweep => sweep(&store).await,
            Self::Backfill => backfill(&store).await,
        };
        store.settle().await;
        result
    }
}

async fn system_init(store: &Store) -> anyhow::Result<()> {
    let marks: Vec<_> = store.marks().await?.into_iter().map(store::Mark::name).collect();
    println!("{:#}", json!({ "store_id": store.id().to_string(), "marks": marks }));
    Ok(())
}

async fn scrub_batch(store: &Store, verify: bool, window: Option<Window>, wait: bool) -> anyhow::Result<()> {
    let board = Board::open(store.clone(), Arc::new(SystemRandom)).await?;
    let work = Work::Scrub { verify, listing: false, skip_idle: !verify, allow_orphans: 0 };
    let mut job = board.submit(JobSpec { work, accounts: Accounts::All, window, parallel: None }, None).await?;
    while wait && !job.state.has_ended() {
        tokio::time::sleep(Duration::from_millis(500)).await;
        job = board.job(&job.id).await?;
    }
    println!("{}", serde_json::to_string_pretty(&job)?);
    ensure!(!wait || job.state == JobState::Done && job.totals.unrepaired == 0, "the scrub did not end clean");
    Ok(())
}

async fn sweep(store: &Store) -> anyhow::Result<()> {
    let report = store.sweep(|_| ControlFlow::Continue(())).await?;
    let report = report.context("another process is sweeping, or died less than 30 seconds ago")?;
    let store::SweepReport { objects, accounts, repaired, unrepaired, problems, .. } = report;
    println!(
        "{:#}",
        json!({ "objects": objects, "accounts": accounts, "repaired": repaired, "unrepaired": unrepaired, "problems": problems })
    );
    ensure!(unrepaired == 0, "the sweep left {unrepaired} findings unrepaired");
    Ok(())
}

async fn backfill(store: &Store) -> anyhow::Result<()> {
    let (accounts, board) =
        (store.backfill_accounts().await?, Board::open(store.clone(), Arc::new(SystemRandom)).await?);
    println!("{:#}", json!({ "accounts": accounts, "jobs": board.backfill().await? }));
    Ok(())
}
