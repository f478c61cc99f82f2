use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Weak};
use std::time::Duration;

use objects::{Namespace, ObjectId, ReadOp};
use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;

use crate::cache::Cache;
use crate::context::Context;
use crate::journal::Journal;
use crate::metrics::Metrics;
use crate::system::{Placement, StoreWide, require_schema};
use crate::{Account, AccountName, Backend, IncomingBuilder, Mark, OpenError, Quota, Settings, StoreId};

const LARGE_CHUNKS_AT_ONCE: usize = 16;
const NOTIFIES_AT_ONCE: usize = 256;
const PROBES: usize = 5;
const PROBE_TIME: Duration = Duration::from_secs(3);

/// An open store. Clones share it.
#[derive(Clone)]
pub struct Store {
    pub(crate) context: Arc<Context>,
    journals: Arc<Mutex<HashMap<AccountName, Weak<Journal>>>>,
}

impl Store {
    /// Checks that the pools are those of one store, each in its role. Initialises a store only if
    /// every pool is empty and none is expected.
    pub async fn open(backend: Backend, settings: Settings, registry: &mut Registry) -> Result<Self, OpenError> {
        let metrics = Metrics::new(registry);
        let Backend { objects, pools, clock, random } = backend;
        let placement = Placement { objects: &*objects, pools: &pools, settings: &settings };
        let id = placement.open(&*random, &metrics).await?;
        let context = Context {
            id,
            process: random.next_u64(),
            cache: Cache::new(settings.cache_bytes)?,
            opened: clock.now().as_second(),
            wide: StoreWide::open(&objects, &pools).await?,
            objects,
            pools,
            clock,
            random,
            settings,
            metrics,
            body_key: Default::default(),
            conversions: Default::default(),
            tasks: TaskTracker::new(),
            folds: Semaphore::new(2),
            large_chunks: Semaphore::new(LARGE_CHUNKS_AT_ONCE),
            is_full: false.into(),
            notifies: Arc::new(Semaphore::new(NOTIFIES_AT_ONCE)),
        };
        // A closed tracker still takes tasks, and can be waited for.
        context.tasks.close();
        let context = Arc::new(context);
        // Without it, large mail is stored in its account.
        drop(context.body_key().await);
        Ok(Self { context, journals: Arc::default() })
    }

    /// Fails where [`Self::open`] would, but only reads. `None` for empty pools, which that would initialise.
    pub async fn check(backend: &Backend, settings: &Settings) -> Result<Option<StoreId>, OpenError> {
        let placement = Placement { objects: &*backend.objects, pools: &backend.pools, settings };
        placement.check(&Metrics::default()).await
    }

    /// Fails unless this release can open a store of that schema version.
    pub fn check_schema(version: u32, settings: &Settings) -> Result<(), OpenError> {
        require_schema(version, &settings.capabilities)
    }

    /// The marks whose behaviour this process has.
    pub fn capabilities(&self) -> &BTreeSet<Mark> {
        &self.context.settings.capabilities
    }

    pub fn id(&self) -> StoreId {
        self.context.id
    }

    /// Costs no operation. The account is created when it is first used. The quota is the limit
    /// for what is added through this handle.
    pub fn account(&self, name: &AccountName, quota: Quota) -> Account {
        let mut journals = self.journals.lock();
        let journal = journals.get(name).and_then(Weak::upgrade).unwrap_or_else(|| {
            if journals.len() == journals.capacity() {
                journals.retain(|_, journal| journal.strong_count() > 0);
                // Room for as many again keeps the cost of these sweeps constant for each account.
                let in_use = journals.len();
                journals.reserve(in_use);
            }
            let journal = Arc::new(Journal::new(Arc::clone(&self.context), name.clone()));
            journals.insert(name.clone(), Arc::downgrade(&journal));
            journal
        });
        Account::new(journal, quota)
    }

    /// Starts receiving a message, which can then be appended to any number of accounts.
    pub fn incoming(&self) -> IncomingBuilder {
        IncomingBuilder::new(Arc::clone(&self.context))
    }

    pub fn undelete_period(&self) -> Duration {
        self.context.settings.undelete_period
    }

    /// Whether held mail would be pushed out if an account held this much.
    pub fn is_over_undelete_cap(&self, held: crate::Usage) -> bool {
        self.context.settings.undelete_cap.check(held).is_err()
    }

    pub async fn cluster_health(&self) -> Result<objects::Health, crate::Error> {
        Ok(self.context.objects.health().await?)
    }

    /// The clock that the store was opened with.
    pub fn now(&self) -> jiff::Timestamp {
        self.context.clock.now()
    }

    /// Checks again what `open` checked. After any error but `Unavailable`, the process must stop.
    pub async fn check_placement(&self) -> Result<(), OpenError> {
        Placement::of(&self.context).verify(self.context.id).await?;
        // So a process that stores no large mail comes to know the mark too.
        drop(self.context.body_key().await);
        Ok(())
    }

    /// Whether the index pool answers. It asks for several objects in turn, so that one placement
    /// group that is down does not count as the whole cluster.
    pub async fn is_reachable(&self) -> bool {
        for number in 0..PROBES {
            let probe = ObjectId::new(&self.context.pools.index, &Namespace::new("~admin"), format!("probe/{number}"));
            let read = self.context.objects.read(&probe, ReadOp::default().size());
            if matches!(tokio::time::timeout(PROBE_TIME, read).await, Ok(Ok(_) | Err(objects::Error::NotFound))) {
                return true;
            }
        }
        false
    }

    /// Returns when no commit, checkpoint or clean-up is running in the background.
    pub async fn settle(&self) {
        self.context.tasks.wait().await;
    }
}
