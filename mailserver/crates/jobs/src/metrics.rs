use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Labels = [(&'static str, &'static str); 2];

pub(crate) struct Metrics {
    pub accounts: Family<Labels, Counter>,
    pub ended: Family<Labels, Counter>,
    pub running: Gauge,
    pub takeovers: Counter,
    pub claim_wait: Histogram,
}

impl Metrics {
    pub fn new(registry: &mut Registry) -> Self {
        let (accounts, ended, running, takeovers) = Default::default();
        let metrics =
            Self { accounts, ended, running, takeovers, claim_wait: Histogram::new(exponential_buckets(1.0, 2.0, 12)) };
        registry.register("imapceph_batch_accounts", "Accounts that jobs have dealt with", metrics.accounts.clone());
        registry.register("imapceph_jobs_ended", "Jobs that ended on this runner", metrics.ended.clone());
        registry.register("imapceph_jobs_running", "Jobs on this runner", metrics.running.clone());
        registry.register("imapceph_job_takeovers", "Jobs taken over from a lost runner", metrics.takeovers.clone());
        let help = "From when a job could be claimed until it was";
        registry.register("imapceph_job_claim_wait_seconds", help, metrics.claim_wait.clone());
        metrics
    }
}
