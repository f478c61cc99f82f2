use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::conditions::Progress;

type Labels = Vec<(&'static str, String)>;

const STATES: [Progress; 3] = [Progress::Ready, Progress::Reconciling, Progress::Stalled];

#[derive(Clone, Default)]
pub struct Metrics {
    reconciles: Family<Labels, Counter>,
    writes: Counter,
    leader: Gauge,
    states: Family<Labels, Gauge>,
    last_successes: Family<Labels, Gauge>,
}

/// A resource, as metrics name it.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub kind: &'a str,
    pub namespace: &'a str,
    pub name: &'a str,
}

impl Subject<'_> {
    // A label called `namespace` would clash with that of the operator's pod.
    fn with(self, key: &'static str, value: impl Into<String>) -> Labels {
        vec![("resource_namespace", self.namespace.into()), ("name", self.name.into()), (key, value.into())]
    }

    fn in_state(self, state: Progress) -> Labels {
        [vec![("kind", self.kind.into())], self.with("state", format!("{state:?}"))].concat()
    }
}

impl Metrics {
    pub fn new(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        let registry = registry.sub_registry_with_prefix("shardpost_operator");
        registry.register("reconciles", "Reconciles, by kind and result", metrics.reconciles.clone());
        registry.register("writes", "Changes to resources, their children and the store", metrics.writes.clone());
        registry.register("leader", "Whether this operator holds the Lease", metrics.leader.clone());
        registry.register("resource_state", "1 for the state that a resource is in", metrics.states.clone());
        registry.register(
            "maintenance_last_success_timestamp_seconds",
            "When a scheduled scrub or sweep last ended clean, or the last good backup began",
            metrics.last_successes.clone(),
        );
        metrics
    }

    pub fn leads(&self) {
        self.leader.set(1);
    }

    pub fn reconciled(&self, kind: &str, succeeded: bool) {
        let result = if succeeded { "ok" } else { "error" };
        self.reconciles.get_or_create(&vec![("kind", kind.into()), ("result", result.into())]).inc();
    }

    pub fn wrote(&self) {
        self.writes.inc();
    }

    /// `None` for a resource that is gone.
    pub fn set_state(&self, subject: Subject<'_>, current: Option<Progress>) {
        for state in STATES {
            set_or_remove(&self.states, subject.in_state(state), (current == Some(state)).then_some(1));
        }
    }

    pub fn set_last_success(&self, cluster: Subject<'_>, work: &str, seconds: Option<i64>) {
        set_or_remove(&self.last_successes, cluster.with("work", work), seconds);
    }
}

fn set_or_remove(family: &Family<Labels, Gauge>, labels: Labels, value: Option<i64>) {
    match value {
        Some(value) => _ = family.get_or_create(&labels).set(value),
        None => _ = family.remove(&labels),
    }
}
