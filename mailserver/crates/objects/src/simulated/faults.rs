//! The fault model.
//!
//! An operation travels to the cluster, takes effect there in one instant, and its reply travels
//! back. What can go wrong:
//!
//! - Each leg takes time, so operations overtake each other, also those of one client.
//! - The operation fails and has no effect.
//! - It takes effect and the reply is lost: the caller waits out the time-out.
//! - The caller times out first and the operation takes effect afterwards.
//! - The caller is dropped, as when its process dies, and an operation under way still takes effect.
//! - A notify is acknowledged and reaches nobody; watches end.
//! - The cluster is full; a pool is deleted, or deleted and made again.
//!
//! What cannot: an acknowledged write being lost, a write taking effect in part or twice, a read
//! of old or damaged state. RADOS promises as much, and nothing above it could make up for less.

use std::ops::Range;
use std::time::Duration;

use rand::RngExt;
use rand::rngs::StdRng;

use crate::{Error, ObjectId, OpKind, Pool, WriteOp};

/// Faults by chance. The numbers are probabilities for each operation.
#[derive(Clone, Debug, Default)]
pub struct Faults {
    /// Of the round trip.
    pub latency: Range<Duration>,
    /// `Unavailable`, with no effect.
    pub fail: f64,
    /// `TimedOut`, with the effect up to one more time-out later.
    pub land_late: f64,
    /// The effect, then `TimedOut`.
    pub lose_reply: f64,
    pub lose_notify: f64,
}

/// A fault by script: see [`Simulated::set_hook`](super::Simulated::set_hook).
#[derive(Clone, Debug)]
pub enum Fault {
    /// This error at once, with no effect.
    Fail(Error),
    /// The operation arrives this late; the caller times out if that is too late.
    Delay(Duration),
    /// The reply arrives this late; the caller times out if that is too late.
    DelayReply(Duration),
    /// `TimedOut`, with the effect this long after that.
    LandLate(Duration),
    /// The effect, then `TimedOut`.
    LoseReply,
    /// A notify succeeds and reaches nobody. Other operations are not affected.
    LoseNotify,
}

/// An operation that is about to start.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    pub kind: OpKind,
    pub pool: &'a Pool,
    /// `None` for a listing.
    pub object: Option<&'a ObjectId>,
    pub write: Option<&'a WriteOp>,
}

impl<'a> Call<'a> {
    pub(super) fn on(kind: OpKind, object: &'a ObjectId) -> Self {
        Self { kind, pool: &object.pool, object: Some(object), write: None }
    }
}

/// What happens to one operation.
#[derive(Default)]
pub(super) struct Journey {
    pub outbound: Duration,
    pub inbound: Duration,
    pub failure: Option<Error>,
    pub loses_notify: bool,
}

impl Faults {
    pub(super) fn journey(&self, scripted: Option<Fault>, timeout: Duration, random: &mut StdRng) -> Journey {
        let mut journey = Journey::default();
        let Range { start, end } = self.latency;
        let round_trip = if start < end { random.random_range(start..end) } else { start };
        journey.outbound = round_trip.mul_f64(random.random());
        journey.inbound = round_trip.saturating_sub(journey.outbound);
        // Timers count whole milliseconds, and a tie with the time-out must not be left to chance.
        let too_late = timeout.saturating_add(Duration::from_millis(2));
        match scripted.or_else(|| self.draw(timeout, random)) {
            None => {}
            Some(Fault::Fail(error)) => journey.failure = Some(error),
            Some(Fault::Delay(delay)) => journey.outbound = delay,
            Some(Fault::DelayReply(delay)) => journey.inbound = delay,
            Some(Fault::LandLate(delay)) => journey.outbound = too_late.saturating_add(delay),
            Some(Fault::LoseReply) => journey.inbound = too_late,
            Some(Fault::LoseNotify) => journey.loses_notify = true,
        }
        journey
    }

    fn draw(&self, timeout: Duration, random: &mut StdRng) -> Option<Fault> {
        let mut happens = |probability: f64| random.random::<f64>() < probability;
        if happens(self.fail) {
            Some(Fault::Fail(Error::Unavailable("a simulated fault".to_owned())))
        } else if happens(self.lose_reply) {
            Some(Fault::LoseReply)
        } else if happens(self.lose_notify) {
            Some(Fault::LoseNotify)
        } else if happens(self.land_late) {
            // Mostly soon after the time-out, where it races with the caller's next step.
            Some(Fault::LandLate(timeout.mul_f64(random.random::<f64>().powi(8))))
        } else {
            None
        }
    }
}
