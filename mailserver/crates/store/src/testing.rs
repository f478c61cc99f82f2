//! Stores on the simulated back end, and a check of an account against itself, for the tests of
//! this crate and of those above it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use jiff::Timestamp;
use objects::{Metered, Pool, SeededRandom, Simulated, SimulatedClock};
use prometheus_client::registry::Registry;

use crate::account::{Link, MessageRecord};
use crate::layout::{self, DELETED_MAILBOX_PREFIX, INTENT_PREFIX, REGISTRY, RELEASE_PREFIX};
use crate::{
    Account, Backend, Body, Entry, Error, Incoming, MessageNumber, OpenError, Pools, Settings, Store, SystemFlag, Usage,
};

/// A simulated Ceph with an index pool, an erasure-coded data pool and a system pool.
pub struct Cluster {
    pub simulated: Simulated,
    pub pools: Pools,
    next_seed: AtomicU64,
    clock: Arc<SimulatedClock>,
}

/// One process's store on a [`Cluster`].
pub struct Process {
    pub store: Store,
    /// Its own connection, for faults.
    pub client: Simulated,
    /// Counts its operations.
    pub meter: Arc<Metered>,
    pub metrics: Registry,
}

impl Cluster {
    pub fn new(seed: u64) -> Self {
        let simulated = Simulated::new(seed);
        let (index, data, system) = (Pool::new("index"), Pool::new("data"), Pool::new("system"));
        simulated.add_pool(&index);
        simulated.add_erasure_coded_pool(&data);
        simulated.add_pool(&system);
        let clock = Arc::new(SimulatedClock::starting_at(Timestamp::constant(1_800_000_000, 0)));
        Self { simulated, pools: Pools { index, data, system: Some(system) }, next_seed: (seed << 16).into(), clock }
    }

    pub async fn start(&self, settings: Settings) -> Result<Process, OpenError> {
        self.start_on(self.pools.clone(), self.simulated.client(), settings).await
    }

    pub async fn start_on(&self, pools: Pools, client: Simulated, settings: Settings) -> Result<Process, OpenError> {
        let mut metrics = Registry::default();
        let meter = Arc::new(Metered::new(Arc::new(client.clone()), &mut metrics));
        let random = Arc::new(SeededRandom::new(self.next_seed.fetch_add(1, Ordering::Relaxed)));
        let backend = Backend { objects: meter.clone(), pools, clock: self.clock.clone(), random };
        let store = Store::open(backend, settings, &mut metrics).await?;
        Ok(Process { store, client, meter, metrics })
    }
}

pub async fn incoming(store: &Store, bytes: &[u8]) -> Result<Incoming, Error> {
    let mut builder = store.incoming();
    for piece in bytes.chunks(64 << 10) {
        builder.write(piece).await?;
    }
    Ok(builder.finish())
}

/// The whole of a stored message.
pub async fn read(account: &Account, message: MessageNumber) -> Result<Vec<u8>, Error> {
    read_body(account.bodies(&[message]).await?.pop().flatten().ok_or(Error::Expunged)?).await
}

async fn read_body(mut body: Body) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    while (bytes.len() as u64) < body.size() {
        bytes.extend_from_slice(&body.read(bytes.len() as u64..body.size()).await?);
    }
    Ok(bytes)
}

pub fn empty_caches(store: &Store) {
    store.context.cache.clear();
}

/// Writes the whole journal into the other objects.
pub async fn checkpoint(account: &Account) -> Result<(), Error> {
    account.journal.checkpoint_now(account.journal.refresh(&[]).await?.snapshot).await
}

/// The keys of the intents that are in the registry.
pub async fn intents(account: &Account) -> Result<Vec<String>, Error> {
    let (keys, _) =
        account.journal.read_all(REGISTRY, &[INTENT_PREFIX, RELEASE_PREFIX, DELETED_MAILBOX_PREFIX]).await?;
    Ok(keys.into_iter().map(|(key, _)| key).collect())
}

fn require(holds: bool, what: impl FnOnce() -> String) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::Damaged(what())) }
}

/// Fails with `Damaged` unless counts, quota, links, trash and blobs of a quiet account all agree.
pub async fn check(account: &Account) -> Result<(), Error> {
    let mut links: BTreeMap<MessageNumber, BTreeSet<Link>> = BTreeMap::new();
    let mut used = Usage::default();
    let tree = account.mailboxes().await?;
    for (path, header) in tree.iter().filter(|(_, header)| header.selectable) {
        let entries = account.open(header.id).view().await?.entries;
        let with = |flag| entries.iter().filter(|entry| entry.flags().has(flag)).count() as u32;
        let counted = (
            header.messages - with(SystemFlag::Seen),
            with(SystemFlag::Deleted),
            entries.iter().map(Entry::size).sum(),
        );
        require(counted == (header.unseen, header.deleted, header.bytes), || format!("the counts of {path:?}"))?;
        for entry in entries.iter() {
            let in_range = entry.uid() < header.uid_next && entry.modseq() <= header.highest_modseq;
            require(in_range, || format!("{entry:?} is ahead of the header of {path:?}"))?;
            links.entry(entry.message()).or_default().insert(Link { mailbox: header.id, uid: entry.uid() });
        }
        used = used.plus(entries.iter().map(Entry::size));
    }

    let trash = account.removed(0, usize::MAX).await?;
    let mut in_trash: BTreeMap<MessageNumber, u32> = BTreeMap::new();
    trash.iter().for_each(|removed| *in_trash.entry(removed.entry.message()).or_default() += 1);
    let reader = account.journal.refresh(&[]).await?;
    let head = reader.snapshot.head.clone();
    require(head.used == used, || format!("the head says {:?}, the entries {used:?}", head.used))?;
    require(head.held == Usage::default().plus(trash.iter().map(|removed| removed.entry.size())), || {
        "the trash".into()
    })?;
    require(head.mailboxes as usize == tree.iter().count(), || "the number of mailboxes".into())?;
    require(head.subscriptions as usize == tree.subscriptions().len(), || "the number of subscriptions".into())?;

    let numbers: Vec<MessageNumber> = (1..=head.last_message).map(MessageNumber).collect();
    let keys: &Vec<_> = &numbers.iter().copied().map(layout::message).collect();
    let records = reader.consistently(|mut reader| async move { reader.get_many::<MessageRecord>(keys).await }).await?;
    let descriptions = account.descriptions(&numbers).await?;
    for ((number, record), description) in numbers.into_iter().zip(records).zip(descriptions) {
        let record = record.filter(|_| description.is_some());
        let record = record.ok_or_else(|| Error::Damaged(format!("message {number} is missing")))?;
        let linked = record.links.iter().copied().collect::<BTreeSet<_>>() == links.remove(&number).unwrap_or_default();
        require(linked && record.in_trash == in_trash.remove(&number).unwrap_or(0), || {
            format!("the links of {number}")
        })?;
        read_body(Body::new(&account.journal, record.blob)).await?;
    }
    require(links.is_empty(), || "entries of messages that were never stored".into())
}
