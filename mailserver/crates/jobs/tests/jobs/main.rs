//! Jobs on the simulated store, with runners that die, stall and stop.

#![expect(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod backups;
mod full_cluster;
mod import;
mod schema;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use admin_api::{Accounts, Job, JobSpec, JobState, Window, Work};
use jobs::{Board, Error, Runner};
use objects::{Fault, Faults, Health, SeededRandom};
use parking_lot::Mutex;
use store::testing::{self, Cluster, Process};
use store::{Account, AccountName, Grantee, Identifier, MailboxId, MailboxPath, Quota, Rights, RightsUpdate};
use tokio::task::JoinHandle;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

const ALICE: &str = "alice@example.org";
const SCRUB: Work = Work::Scrub { verify: false, listing: false, skip_idle: false, allow_orphans: 0 };
const MINUTE: Duration = Duration::from_secs(60);

struct Site {
    cluster: Cluster,
    settings: store::Settings,
    admin: Process,
    board: Board,
    backup: Option<backup::Settings>,
    seeds: AtomicU64,
}

struct Running {
    process: Process,
    shutdown: CancellationToken,
    task: JoinHandle<()>,
}

impl Running {
    fn kill(self) {
        self.task.abort();
        self.process.client.set_hook(|_| Some(Fault::Fail(objects::Error::TimedOut)));
    }
}

impl Site {
    async fn with(settings: store::Settings) -> Self {
        Self::on(Cluster::new(1), settings).await
    }

    async fn on(cluster: Cluster, settings: store::Settings) -> Self {
        let admin = cluster.start(settings.clone()).await.unwrap();
        let board = Board::open(admin.store.clone(), Arc::new(SeededRandom::new(0))).await.unwrap();
        Self { cluster, settings, admin, board, backup: None, seeds: 1.into() }
    }

    async fn with_accounts(count: usize) -> Self {
        let site = Self::with(store::Settings::default()).await;
        for n in 0..count {
            site.account(&format!("user{n}")).usage().await.unwrap();
        }
        site
    }

    /// Slow enough for things to happen while it works.
    async fn runner(&self) -> Running {
        self.runner_with(jobs::Settings::default()).await
    }

    async fn runner_with(&self, settings: jobs::Settings) -> Running {
        let mut process = self.cluster.start(self.settings.clone()).await.unwrap();
        let seed = self.seeds.fetch_add(1, Ordering::Relaxed);
        let board = Board::open(process.store.clone(), Arc::new(SeededRandom::new(seed))).await.unwrap();
        let board = board.with_backups(self.backup.clone().map(|it| backup::Backups::new(process.store.clone(), it)));
        process
            .client
            .set_faults(Faults { latency: Duration::from_millis(20)..Duration::from_millis(80), ..Faults::default() });
        let settings = jobs::Settings { host: format!("runner{seed}"), ..settings };
        let shutdown = CancellationToken::new();
        let task = tokio::spawn(Runner::new(board, settings, &mut process.metrics).run(shutdown.clone()));
        Running { process, shutdown, task }
    }

    fn account(&self, name: &str) -> Account {
        self.admin.store.account(&AccountName::new(name).unwrap(), Quota::default())
    }

    async fn deliver(&self, mailbox: MailboxId, count: usize) -> Result<(), store::Error> {
        let content = testing::incoming(&self.admin.store, b"Subject: x\r\n\r\n").await.unwrap();
        self.account(ALICE).append(mailbox, vec![content.into(); count]).await.map(drop)
    }

    async fn until(&self, job: &Job, condition: impl Fn(&Job) -> bool) -> Job {
        for _ in 0..2000 {
            let now = self.board.job(&job.id).await.unwrap();
            if condition(&now) {
                return now;
            }
            sleep(Duration::from_millis(500)).await;
        }
        panic!("still {:?}", self.board.job(&job.id).await);
    }

    async fn ended(&self, job: &Job) -> Job {
        self.until(job, |job| job.state.has_ended()).await
    }

    async fn plan_and_run(&self, work: Work) -> Job {
        let plan = self.board.plan(for_alice(work)).await.unwrap();
        self.ended(&self.board.apply(&plan.id, None).await.unwrap()).await
    }
}

fn for_all(work: Work) -> JobSpec {
    JobSpec { work, accounts: Accounts::All, window: None, parallel: None }
}

fn for_alice(work: Work) -> JobSpec {
    JobSpec { accounts: Accounts::Named(vec![ALICE.into()]), ..for_all(work) }
}

fn path(text: &str) -> MailboxPath {
    MailboxPath::new(text.split('/')).unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_batch_outlives_its_runners_and_counts_each_account_once() {
    let site = Site::with_accounts(300).await;
    let job = site.board.submit(for_all(SCRUB), None).await.unwrap();
    for passed in [20, 150] {
        let runner = site.runner().await;
        site.until(&job, |job| job.totals.accounts >= passed).await;
        runner.kill();
    }
    let _rivals = (site.runner().await, site.runner().await);
    let job = site.ended(&job).await;
    assert_eq!((job.state, job.totals.accounts, job.takeovers, job.per_mille), (JobState::Done, 300, 2, 1000));
    for n in 0..300 {
        assert!(site.account(&format!("user{n}")).overview().await.unwrap().last_scrub.unwrap().clean);
    }
}

#[tokio::test(start_paused = true)]
async fn a_small_batch_shows_its_progress_account_by_account() {
    let site = Site::with_accounts(100).await;
    let (job, _runner) = (site.board.submit(for_all(SCRUB), None).await.unwrap(), site.runner().await);
    for passed in [20, 60] {
        let now = site.until(&job, |job| job.totals.accounts >= passed).await;
        assert_eq!((now.state, u64::from(now.per_mille)), (JobState::Running, 10 * now.totals.accounts));
    }
}

#[tokio::test(start_paused = true)]
async fn a_stalled_runner_cannot_write_into_a_job_that_was_taken_over() {
    let site = Site::with_accounts(200).await;
    let (job, stalled) = (site.board.submit(for_all(SCRUB), None).await.unwrap(), site.runner().await);
    site.until(&job, |job| job.totals.accounts > 0).await;
    stalled.process.client.set_hook(|_| Some(Fault::Delay(Duration::from_secs(45))));
    let _next = site.runner().await;
    site.until(&job, |job| job.takeovers == 1).await;
    stalled.process.client.clear_hook();
    let job = site.ended(&job).await;
    assert_eq!((job.totals.accounts, job.takeovers, job.runner.as_deref()), (200, 1, Some("runner2")));
}

#[tokio::test(start_paused = true)]
async fn a_runner_whose_clock_is_ahead_takes_a_job_only_from_the_dead() {
    let site = Site::with_accounts(600).await;
    let (job, first) = (site.board.submit(for_all(SCRUB), None).await.unwrap(), site.runner().await);
    site.until(&job, |job| job.totals.accounts > 0).await;

    let clock = Arc::new(objects::SimulatedClock::starting_at(site.admin.store.now() + 120 * MINUTE));
    let backend = store::Backend { clock, ..site.cluster.backend(Arc::new(site.cluster.simulated.client())) };
    let store = store::Store::open(backend, site.settings.clone(), &mut Default::default()).await.unwrap();
    let board = Board::open(store, Arc::new(SeededRandom::new(99))).await.unwrap();
    tokio::spawn(Runner::new(board, jobs::Settings::default(), &mut Default::default()).run(CancellationToken::new()));
    sleep(Duration::from_secs(20)).await;
    let seen = site.board.job(&job.id).await.unwrap();
    assert_eq!((seen.state, seen.takeovers), (JobState::Running, 0));

    first.kill();
    let job = site.ended(&job).await;
    assert_eq!((job.state, job.totals.accounts, job.takeovers), (JobState::Done, 600, 1));
}

#[tokio::test(start_paused = true)]
async fn a_runner_that_stops_hands_its_job_back_and_a_cancelled_job_stops() {
    let site = Site::with_accounts(300).await;
    let (job, runner) = (site.board.submit(for_all(SCRUB), None).await.unwrap(), site.runner().await);
    site.until(&job, |job| job.totals.accounts > 0).await;
    runner.shutdown.cancel();
    runner.task.await.unwrap();
    assert_eq!(site.board.job(&job.id).await.unwrap().state, JobState::Queued);

    let _next = site.runner().await;
    site.until(&job, |job| job.state == JobState::Running).await;
    site.board.cancel(&job.id).await.unwrap();
    let job = site.ended(&job).await;
    assert!(job.state == JobState::Cancelled && job.takeovers == 0 && job.totals.accounts < 300, "{job:?}");
}

#[tokio::test(start_paused = true)]
async fn a_batch_costs_the_same_for_each_account_and_lists_nothing() {
    let mut costs = Vec::new();
    for count in [150, 1500] {
        let site = Site::with_accounts(count).await;
        let (runner, job) = (site.runner().await, site.board.submit(for_all(SCRUB), None).await.unwrap());
        runner.process.client.set_faults(Faults::default());
        assert_eq!(site.ended(&job).await.totals.accounts, count as u64);
        assert_eq!(runner.process.meter.counts().listings, 0);
        costs.push(runner.process.meter.counts().total());
    }
    assert!(costs[1] <= 10 * costs[0], "{costs:?}");
}

#[tokio::test(start_paused = true)]
async fn one_batch_of_a_kind_runs_at_a_time_and_a_key_starts_one_job_for_ever() {
    let site = Site::with_accounts(1).await;
    site.deliver(MailboxId::INBOX, 1).await.unwrap();
    let (first, second) =
        futures::join!(site.board.submit(for_all(SCRUB), None), site.board.submit(for_all(SCRUB), None));
    assert_eq!(first.clone().unwrap().id, second.unwrap().id);
    let other = JobSpec { parallel: Some(2), ..for_all(SCRUB) };
    assert!(matches!(site.board.submit(other, None).await, Err(Error::Conflict(_))));

    let keyed = site.board.submit(for_alice(SCRUB), Some("key")).await.unwrap();
    let runner = site.runner().await;
    let (first, keyed) = (site.ended(&first.unwrap()).await, site.ended(&keyed).await);
    assert!(matches!(site.board.cancel(&first.id).await, Err(Error::Conflict(_))));
    assert_eq!(site.board.jobs(Some(JobState::Done), "", 10).await.unwrap().items.len(), 2);
    sleep(MINUTE).await;
    runner.kill();

    sleep(31 * 24 * 60 * MINUTE).await;
    let _runner = site.runner().await;
    sleep(MINUTE).await;
    assert_eq!(site.board.jobs(None, "", 10).await.unwrap().items, []);
    assert!(matches!(site.board.job(&first.id).await, Err(Error::NotFound(_))));
    assert_eq!(site.board.submit(for_alice(SCRUB), Some("key")).await, Ok(keyed));
    site.board.submit(for_all(SCRUB), Some("another night")).await.unwrap();
    assert!(matches!(site.board.submit(for_alice(Work::QuotaRecount {}), Some("key")).await, Err(Error::Conflict(_))));
}

#[tokio::test(start_paused = true)]
async fn a_batch_keeps_to_its_window() {
    let site = Site::with_accounts(600).await;
    // The simulated day starts at 08:00 UTC.
    let window = Some(Window { hours: "09:10-09:11".into(), time_zone: "Europe/Berlin".into() });
    let (job, _runner) =
        (site.board.submit(JobSpec { window, ..for_all(SCRUB) }, None).await.unwrap(), site.runner().await);
    sleep(9 * MINUTE).await;
    let early = site.board.job(&job.id).await.unwrap();
    assert_eq!((early.state, early.started), (JobState::Waiting, None));
    sleep(3 * MINUTE).await;
    let paused = site.board.job(&job.id).await.unwrap();
    assert!((1..600).contains(&paused.totals.accounts) && paused.reason.unwrap().ends_with("2027-01-16T08:10:00Z"));
}

#[tokio::test(start_paused = true)]
async fn a_hold_pauses_a_running_batch_until_it_runs_out() {
    let site = Site::with_accounts(200).await;
    let (job, _runner) = (site.board.submit(for_all(SCRUB), None).await.unwrap(), site.runner().await);
    site.until(&job, |job| job.totals.accounts > 0).await;
    site.board.hold_batches(&admin_api::Hold { reason: "a rollout runs".into(), seconds: 300 }).await.unwrap();
    sleep(4 * MINUTE).await;
    let held = site.board.job(&job.id).await.unwrap();
    assert_eq!((held.state, held.reason.as_deref()), (JobState::Waiting, Some("a rollout runs")));
    assert_eq!(site.ended(&job).await.totals.accounts, 200);
}

#[tokio::test(start_paused = true)]
async fn ill_health_pauses_batches_but_not_what_frees_space() {
    let site = Site::with_accounts(200).await;
    site.deliver(MailboxId::INBOX, 1).await.unwrap();
    let report =
        |is_error, check: &str| site.cluster.simulated.set_health(Health { is_error, checks: vec![check.into()] });
    report(false, "POOL_APP_NOT_ENABLED");
    let (job, _runner) = (site.board.submit(for_all(SCRUB), None).await.unwrap(), site.runner().await);
    site.until(&job, |job| job.totals.accounts > 0).await;

    for (is_error, check) in [(false, "OSD_DOWN"), (true, "ANYTHING")] {
        report(is_error, check);
        site.until(&job, |job| {
            job.state == JobState::Waiting && job.reason.as_ref().is_some_and(|why| why.contains(check))
        })
        .await;
    }
    let release = site.board.plan(for_all(Work::Release { until: None })).await.unwrap();
    assert!(release.is_sample && release.is_final);
    assert_eq!(site.ended(&site.board.apply(&release.id, None).await.unwrap()).await.state, JobState::Done);
    assert_eq!(site.board.job(&job.id).await.unwrap().state, JobState::Waiting);
    site.cluster.simulated.set_health(Health::default());
    assert_eq!(site.ended(&job).await.totals.accounts, 201);
}

#[tokio::test(start_paused = true)]
async fn a_running_batch_touches_no_account_while_ceph_is_unhealthy_and_then_goes_on_where_it_was() {
    let site = Site::with_accounts(200).await;
    let (job, runner) = (site.board.submit(for_all(SCRUB), None).await.unwrap(), site.runner().await);
    site.until(&job, |job| job.state == JobState::Running && job.totals.accounts >= 20).await;
    site.cluster.simulated.set_health(Health { is_error: false, checks: vec!["PG_DEGRADED".into()] });
    let paused = site.until(&job, |job| job.state == JobState::Waiting).await;
    assert_eq!(paused.reason.as_deref(), Some("Ceph is unhealthy: PG_DEGRADED"));
    assert!(paused.totals.accounts < 100, "{paused:?}");

    let touched = Arc::new(Mutex::new(BTreeSet::new()));
    let noted = Arc::clone(&touched);
    runner.process.client.set_hook(move |call| {
        let namespace = call.object.map(|object| object.namespace.to_string());
        noted.lock().extend(namespace.filter(|namespace| namespace.starts_with("user")));
        None
    });
    sleep(10 * MINUTE).await;
    let later = site.board.job(&job.id).await.unwrap();
    assert_eq!((later.state, &later.totals, touched.lock().len()), (JobState::Waiting, &paused.totals, 0));

    site.cluster.simulated.set_health(Health::default());
    let job = site.ended(&job).await;
    assert_eq!((job.state, job.totals.accounts, job.takeovers, job.reason), (JobState::Done, 200, 0, None));
    assert_eq!(touched.lock().len() as u64, 200 - paused.totals.accounts);
}

#[tokio::test(start_paused = true)]
async fn a_plan_changes_nothing_is_applied_once_and_spares_what_came_after_it() {
    let site = Site::with_accounts(0).await;
    let (account, _runner) = (site.account(ALICE), site.runner().await);
    let old = account.create_mailbox(&path("old")).await.unwrap();
    site.deliver(MailboxId::INBOX, 3).await.unwrap();
    let expunge = for_alice(Work::Expunge { mailbox: Some("inbox".into()), saved_before: None, only_deleted: false });
    assert!(matches!(site.board.submit(expunge.clone(), None).await, Err(Error::Invalid(_))));
    let plans = [expunge, for_alice(Work::MailboxDelete { mailbox: "old".into() }), for_alice(Work::Purge {})];
    let [expunge, delete, purge] =
        futures::future::try_join_all(plans.map(|spec| site.board.plan(spec))).await.unwrap().try_into().unwrap();
    assert_eq!((expunge.effects[0].messages, expunge.is_final, purge.is_final), (3, false, true));
    assert!(purge.notes[0].contains("final"));

    site.deliver(MailboxId::INBOX, 2).await.unwrap();
    account.delete_tree(old).await.unwrap();
    account.create_mailbox(&path("old")).await.unwrap();
    for (plan, removed) in [(&expunge, 3), (&delete, 0)] {
        let job = site.ended(&site.board.apply(&plan.id, None).await.unwrap()).await;
        assert_eq!((job.state, job.totals.messages), (JobState::Done, removed));
        assert_eq!(site.board.apply(&plan.id, Some("another key")).await, Ok(job));
    }
    assert_eq!(account.usage().await.unwrap().messages, 2);
    assert!(account.mailboxes().await.unwrap().find(&path("old")).is_some());
    sleep(61 * MINUTE).await;
    assert!(matches!(site.board.apply(&purge.id, None).await, Err(Error::Conflict(_))));
}

#[tokio::test(start_paused = true)]
async fn without_their_marks_a_deletion_and_a_recount_lock_the_account() {
    for marks in [store::Mark::ALL.into(), [].into()] {
        let site = Site::with(store::Settings { initial_marks: marks, ..Default::default() }).await;
        let (account, _runner, start) = (site.account(ALICE), site.runner().await, site.admin.store.now());
        site.deliver(account.create_mailbox(&path("a/b")).await.unwrap(), 600).await.unwrap();
        for work in [Work::MailboxDelete { mailbox: "a".into() }, Work::QuotaRecount {}] {
            let mut notices = site.admin.store.broadcasts().await.unwrap();
            assert_eq!(site.plan_and_run(work).await.state, JobState::Done);
            let was_locked = tokio::time::timeout(MINUTE, notices.next()).await.is_ok();
            assert_eq!(was_locked, site.settings.initial_marks.is_empty());
            assert_eq!(account.usage().await.unwrap().messages, 0);
        }
        let back = site.plan_and_run(Work::Undelete { since: start, until: None, mailbox: Some("a/b".into()) }).await;
        assert_eq!((back.totals.mailboxes, back.totals.messages), (1, 600));
        testing::check(&account).await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn the_next_user_of_a_purged_name_inherits_no_rights() {
    let site = Site::with_accounts(0).await;
    let (owner, _runner) = (site.account("bob@example.org"), site.runner().await);
    site.deliver(MailboxId::INBOX, 1).await.unwrap();
    let [alice, carol] = [ALICE, "carol@example.org"].map(|name| Grantee::User(AccountName::new(name).unwrap()));
    let read = Rights::from_letters(b"lr").unwrap();
    for mailbox in [owner.create_mailbox(&path("team")).await.unwrap(), MailboxId::INBOX] {
        for grantee in [alice.clone(), carol.clone()] {
            let line = Identifier { grantee, is_negative: false };
            owner.update_rights(mailbox, line, RightsUpdate::Set(read)).await.unwrap();
        }
    }

    assert_eq!(site.plan_and_run(Work::Purge {}).await.state, JobState::Done);
    let tree = owner.mailboxes().await.unwrap();
    let lines = Vec::from_iter(tree.iter().flat_map(|(_, mailbox)| mailbox.acl()));
    assert_eq!(lines, vec![(Identifier { grantee: carol, is_negative: false }, read); 2]);
    assert!(site.admin.store.shared_with(&[alice]).await.unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_purge_whose_runner_dies_is_finished_by_the_next() {
    let site = Site::with_accounts(0).await;
    site.deliver(MailboxId::INBOX, 600).await.unwrap();
    let (plan, runner) = (site.board.plan(for_alice(Work::Purge {})).await.unwrap(), site.runner().await);
    let job = site.board.apply(&plan.id, None).await.unwrap();
    while site.account(ALICE).usage().await.is_ok() {
        sleep(Duration::from_millis(10)).await;
    }
    runner.kill();
    assert_eq!(site.deliver(MailboxId::INBOX, 1).await, Err(store::Error::Locked));

    let _next = site.runner().await;
    assert_eq!(site.ended(&job).await.state, JobState::Done);
    let overview = site.account(ALICE).overview().await.unwrap();
    assert_eq!((overview.used.messages, overview.held.messages, overview.lock), (0, 0, None));
}

#[tokio::test(start_paused = true)]
async fn one_account_that_fails_is_named_and_does_not_stop_the_others() {
    let site = Site::with_accounts(10).await;
    let runner = site.runner().await;
    runner.process.client.set_hook(|call| {
        call.object
            .is_some_and(|object| object.namespace.as_str() == "user3")
            .then_some(Fault::Fail(objects::Error::TimedOut))
    });
    let job = site.ended(&site.board.submit(for_all(SCRUB), None).await.unwrap()).await;
    assert_eq!((job.state, job.totals.accounts, job.totals.failed), (JobState::Failed, 10, 1));
    assert!(job.totals.problems[0].starts_with("user3: "));

    runner.process.client.clear_hook();
    for work in [Work::Sweep {}, Work::Backfill {}] {
        let job = site.ended(&site.board.submit(for_all(work), None).await.unwrap()).await;
        assert_eq!((job.state, job.totals.accounts), (JobState::Done, 10));
    }
    assert!(matches!(site.board.submit(for_alice(SCRUB), None).await, Err(Error::NotFound(_))));
}

#[tokio::test(start_paused = true)]
async fn a_plan_says_when_it_passes_the_cap_and_does_not_follow_a_name_to_other_mail() {
    let site =
        Site::with(store::Settings { undelete_cap: Quota { bytes: None, messages: Some(5) }, ..Default::default() })
            .await;
    let (account, _runner) = (site.account(ALICE), site.runner().await);
    for name in ["old", "taxes"] {
        site.deliver(account.create_mailbox(&path(name)).await.unwrap(), 6).await.unwrap();
    }
    let expunge = Work::Expunge { mailbox: Some("old".into()), saved_before: None, only_deleted: false };
    let expunge = site.board.plan(for_alice(expunge)).await.unwrap();
    let delete = site.board.plan(for_alice(Work::MailboxDelete { mailbox: "old".into() })).await.unwrap();
    assert!(expunge.is_final && delete.effects[0].over_cap);

    account.rename_mailbox(&path("old"), &path("keep")).await.unwrap();
    account.rename_mailbox(&path("taxes"), &path("old")).await.unwrap();
    for (plan, state) in [(expunge, JobState::Done), (delete, JobState::Failed)] {
        assert_eq!(site.ended(&site.board.apply(&plan.id, None).await.unwrap()).await.state, state);
    }
    assert_eq!(account.usage().await.unwrap().messages, 12);
}

#[tokio::test(start_paused = true)]
async fn a_reshard_waits_for_its_window_and_for_ceph_unless_it_is_urgent() {
    let mut settings = store::Settings::default();
    (settings.bounds.search_block, settings.search.posting_target_keys) = (8, 20.try_into().unwrap());
    let site = Site::with(settings).await;
    for (name, count) in [("due", 24), ("urgent", 40)] {
        let content = testing::incoming(&site.admin.store, b"Subject: x\r\n\r\n").await.unwrap();
        site.account(name).append(MailboxId::INBOX, vec![content.into(); count]).await.unwrap();
    }
    site.admin.store.settle().await;
    let due_after = async |minutes| {
        sleep(MINUTE * minutes).await;
        let reshards = site.board.reshards().await.unwrap();
        (reshards.due, reshards.urgent)
    };
    assert_eq!(due_after(0).await, (2, 1));

    // The clock starts at 08:00.
    let reshard_window = Some(Window { hours: "08:10-09:00".into(), time_zone: "UTC".into() });
    site.cluster.simulated.set_health(Health { is_error: true, checks: vec!["OSD_FULL".into()] });
    let _runner = site.runner_with(jobs::Settings { reshard_window, ..Default::default() }).await;
    assert_eq!(due_after(2).await, (2, 1));
    site.cluster.simulated.set_health(Health::default());
    assert_eq!(due_after(3).await, (1, 0));
    site.cluster.simulated.set_health(Health { is_error: false, checks: vec!["OSD_DOWN".into()] });
    assert_eq!(due_after(10).await, (1, 0));
    site.cluster.simulated.set_health(Health::default());
    assert_eq!(due_after(2).await, (0, 0));
}

#[tokio::test(start_paused = true)]
async fn a_rebuild_locks_the_account_only_without_its_mark() {
    for (marks, locks) in [(&[store::Mark::FtsLayout3][..], true), (&store::Mark::ALL, false)] {
        let site =
            Site::with(store::Settings { initial_marks: marks.iter().copied().collect(), ..Default::default() }).await;
        site.deliver(MailboxId::INBOX, 300).await.unwrap();
        let spec = JobSpec {
            work: Work::FtsRebuild {},
            accounts: Accounts::Named(vec![ALICE.into()]),
            window: None,
            parallel: None,
        };
        let (mut job, _runner) = (site.board.submit(spec, None).await.unwrap(), site.runner().await);
        let mut was_locked = false;
        while !job.state.has_ended() {
            sleep(Duration::from_millis(200)).await;
            was_locked |= site.deliver(MailboxId::INBOX, 1).await == Err(store::Error::Locked);
            job = site.board.job(&job.id).await.unwrap();
        }
        assert_eq!((job.state, was_locked), (JobState::Done, locks));
    }
}
