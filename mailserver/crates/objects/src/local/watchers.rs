//! Who watches which object, within one process.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use parking_lot::Mutex;

use crate::doorbell::Doorbell;
use crate::{ObjectId, Watch};

#[derive(Clone, Default)]
pub(crate) struct Watchers(Arc<Mutex<Table>>);

/// Ordered, so that a simulation wakes watchers in the same order on every run.
#[derive(Default)]
struct Table {
    last_ticket: u64,
    by_object: BTreeMap<ObjectId, BTreeMap<u64, Doorbell>>,
}

struct RemoveOnDrop {
    table: Weak<Mutex<Table>>,
    object: ObjectId,
    ticket: u64,
}

impl Watchers {
    pub(crate) fn add(&self, object: &ObjectId) -> Watch {
        let mut table = self.0.lock();
        table.last_ticket += 1;
        let ticket = table.last_ticket;
        let guard = RemoveOnDrop { table: Arc::downgrade(&self.0), object: object.clone(), ticket };
        let (doorbell, watch) = Doorbell::new(guard);
        table.by_object.entry(object.clone()).or_default().insert(ticket, doorbell);
        watch
    }

    pub(crate) fn notify(&self, object: &ObjectId, payload: &Bytes) {
        let table = self.0.lock();
        for doorbell in table.by_object.get(object).into_iter().flat_map(BTreeMap::values) {
            doorbell.ring(payload.clone());
        }
    }

    pub(crate) fn end(&self, object: &ObjectId) {
        self.0.lock().by_object.remove(object);
    }

    pub(crate) fn end_where(&self, ends: impl Fn(&ObjectId) -> bool) {
        self.0.lock().by_object.retain(|object, _| !ends(object));
    }
}

impl Drop for RemoveOnDrop {
    fn drop(&mut self) {
        let Some(table) = self.table.upgrade() else { return };
        let mut table = table.lock();
        let Some(doorbells) = table.by_object.get_mut(&self.object) else { return };
        doorbells.remove(&self.ticket);
        if doorbells.is_empty() {
            table.by_object.remove(&self.object);
        }
    }
}
