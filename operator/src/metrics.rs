use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;

pub struct Metrics {
    reconciles: Family<[(&'static str, &'static str); 1], Counter>,
    writes: Counter,
}

impl Metrics {
    pub fn new(registry: &mut Registry) -> Self {
        let metrics = Self { reconciles: Family::default(), writes: Counter::default() };
        let registry = registry.sub_registry_with_prefix("shardpost_operator");
        registry.register("reconciles", "Reconciles, by result", metrics.reconciles.clone());
        registry.register("writes", "Changes to resources and their children", metrics.writes.clone());
        metrics
    }

    pub fn reconciled(&self, succeeded: bool) {
        self.reconciles.get_or_create(&[("result", if succeeded { "ok" } else { "error" })]).inc();
    }

    pub fn wrote(&self) {
        self.writes.inc();
    }
}
