//! When the faults have ended: all is there, and after a scrub and the passing of time nothing else is.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use objects::{Namespace, Objects, Pool};
use store::{Account, Entry, Error, MessageNumber, ScrubOptions, Store, Usage, testing};
use tokio::time::sleep;

use super::Checked;
use super::maintenance::only_intents;
use super::model::{Tag, content, tag_of};
use super::user::User;
use super::world::{ACCOUNTS, CHUNK_SIZE, MAX_SKEW, World};

const THOROUGH: ScrubOptions =
    ScrubOptions { skip_idle: false, verify: true, listing: true, allow_orphans: 0, one_of_many: false };

/// With no faults left, any error is a broken promise.
async fn surely<T>(
    world: &World,
    name: &str,
    work: impl AsyncFnOnce(&Store, Account) -> Result<T, Error>,
) -> Checked<T> {
    world.attempt(name, work).await?.map_err(|error| format!("without any fault: {error}"))
}

pub async fn check(world: &World, users: &mut [User]) -> Checked<()> {
    world.heal();
    sleep(2 * MAX_SKEW + world.settings.intent_grace).await;
    for name in ACCOUNTS {
        surely(world, name, async |_, account| only_intents(account.scrub(THOROUGH).await?)).await?;
    }
    for user in users.iter_mut() {
        user.verify_unchanged(world).await?;
        check_trash(world, user).await?;
    }

    // Long enough for the undelete period, and then for the tombstones that its end leaves.
    for _ in 0..2 {
        sleep(world.settings.undelete_period.max(world.settings.tombstone_period) + Duration::from_hours(48)).await;
        while surely(world, ACCOUNTS[0], async |store, _| store.do_due_work().await).await? > 0 {}
    }
    sleep(Duration::from_secs(1)).await;
    for name in ACCOUNTS {
        check_nothing_else_is_left(world, name, users).await?;
    }
    Ok(())
}

async fn check_trash(world: &World, user: &User) -> Checked<()> {
    let mut found: BTreeMap<Tag, usize> = BTreeMap::new();
    let trash = surely(world, user.account, async |_, account| account.removed(0, usize::MAX).await).await?;
    for entry in trash.iter().filter_map(|removed| removed.entry.as_ref()).filter(|entry| user.owns(entry)) {
        *found.entry(tag_of(entry)).or_default() += 1;
    }
    for tag in found.keys().chain(user.held.keys()) {
        let (found, removed) = (found.get(tag).unwrap_or(&0), user.held.get(tag).unwrap_or(&0));
        require!(
            found == removed || found < removed && !world.trash_keeps_all,
            "{tag} was removed {removed} times and is held {found} times"
        );
    }
    Ok(())
}

async fn check_nothing_else_is_left(world: &World, name: &str, users: &[User]) -> Checked<()> {
    let read_all = async |_: &Store, account: Account| {
        let (overview, mut entries) = (account.overview().await?, Vec::<Entry>::new());
        for (_, mailbox) in overview.mailboxes.iter() {
            entries.extend(account.open(mailbox.id).view().await?.entries.iter().cloned());
        }
        let mut members = BTreeSet::new();
        for entry in &entries {
            if testing::read(&account, entry.message()).await? != content(tag_of(entry)) {
                return Err(Error::Damaged(format!("{entry:?} has another's content")));
            }
        }
        for thread in entries.iter().map(Entry::thread).collect::<BTreeSet<_>>() {
            members.extend(account.thread_members(thread).await?);
        }
        Ok((overview, entries, members, testing::intents(&account).await?))
    };
    let (overview, entries, members, intents) = surely(world, name, read_all).await?;

    let theirs = users.iter().filter(|user| user.account == name).flat_map(|user| &user.mail.0);
    let (mut used, mut chunks) = (Usage::default(), 0);
    for (tag, places) in theirs {
        let size = content(*tag).len();
        used =
            Usage { bytes: used.bytes + (size * places.len()) as u64, messages: used.messages + places.len() as u64 };
        chunks += size.div_ceil(CHUNK_SIZE as usize);
    }
    require!(overview.used == used, "the quota counts {:?}, and the model {used:?}", overview.used);
    require!(overview.held == Usage::default() && intents.is_empty(), "{:?} and {intents:?} are left", overview.held);
    require!(
        members == entries.iter().map(Entry::message).collect::<BTreeSet<MessageNumber>>(),
        "threads have {members:?}"
    );

    let data = names(world, &world.cluster.pools.data, name).await;
    require!(data.len() == chunks, "the data pool has {} objects for {chunks} chunks", data.len());
    let index = names(world, &world.cluster.pools.index, name).await;
    let dead: Vec<_> = index.iter().filter(|object| !overview.objects.contains(object)).collect();
    require!(dead.is_empty(), "the index pool still has {dead:?}");
    Ok(())
}

async fn names(world: &World, pool: &Pool, account: &str) -> Vec<String> {
    let page = world.cluster.simulated.list(pool, Some(&Namespace::new(account)), None, 1000).await.unwrap();
    page.objects.into_iter().map(|object| object.name).collect()
}
