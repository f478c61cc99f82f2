//! One cluster and all that belongs to it, as text.

use comfy_table::{Table, presets};
use crds::{ClusterMark, ClusterStatus, Job, JobRun, Migration, ReshardStatus, ScheduleStatus, ShardPostCluster};
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::ResourceExt;

use crate::pods;

const NONE: &str = "-";

pub struct Report {
    pub cluster: ShardPostCluster,
    pub pods: Vec<Pod>,
    /// Of the whole namespace, as are the jobs and migrations.
    pub marks: Vec<ClusterMark>,
    pub jobs: Vec<Job>,
    pub migrations: Vec<Migration>,
}

impl Report {
    pub fn text(&self) -> String {
        let (name, status) = (self.cluster.name_any(), self.cluster.status.clone().unwrap_or_default());
        let marks = self.marks.iter().filter(|mark| mark.spec.cluster == name);
        let jobs = self.jobs.iter().filter(|job| job.spec.cluster == name);
        let migrations = self.migrations.iter().filter(|migration| migration.spec.cluster == name);
        let mut schedules = vec![("scrub", &status.scrub), ("sweep", &status.sweep)];
        schedules.extend(status.backup.is_some().then_some(("backup", &status.backup)));
        let tables = [
            self.summary(&status),
            table(["CONDITION", "STATUS", "REASON", "SINCE", "MESSAGE"], status.conditions.iter().map(condition)),
            table(["POD", "ROLE", "STATE", "RESTARTS", "NODE", "IMAGE"], self.pods.iter().map(pod)),
            table(["CLUSTERMARK", "MARK", "STATE"], marks.map(mark)),
            table(["JOB", "WORK", "PROGRESS", "STATE"], jobs.map(job)),
            table(["MIGRATION", "DONE", "FAILED", "PER HOUR", "SECONDS LEFT", "STATE"], migrations.map(migration)),
            table(
                ["SCHEDULED", "LAST", "NOW", "NEXT"],
                schedules.into_iter().map(|(work, status)| schedule(work, status.as_ref())),
            ),
        ];
        tables.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
    }

    fn summary(&self, status: &ClusterStatus) -> Option<String> {
        let (cluster, wanted) = (&self.cluster, &self.cluster.spec.image);
        let is_outdated = cluster.metadata.generation != Some(status.observed_generation);
        let facts = [
            ("Cluster", Some(format!("{}/{}", cluster.namespace().unwrap_or_default(), cluster.name_any()))),
            ("Note", is_outdated.then(|| "the operator has not seen the current spec".into())),
            ("Image", status.image.clone()),
            ("Pinned", status.pinned_image.clone()),
            ("Image wanted", (status.image.as_ref() != Some(wanted)).then(|| wanted.clone())),
            ("Servers", Some(format!("{} of {} ready", status.ready_replicas, status.replicas))),
            ("Push", status.push.as_ref().map(|push| format!("{} ready; {}", push.ready_replicas, push.message))),
            ("Store", status.store_id.as_ref().map(ToString::to_string)),
            ("Marks", Some(if status.marks.is_empty() { NONE.into() } else { status.marks.join(", ") })),
            ("Reshards", status.reshards.as_ref().map(reshards)),
            ("Ceph", status.ceph_health.clone()),
        ];
        table(["", ""], facts.into_iter().filter_map(|(name, value)| Some([format!("{name}:"), value?])))
    }
}

fn reshards(ReshardStatus { due, running, capped }: &ReshardStatus) -> String {
    format!("{due} due, {running} running, {capped} capped")
}

fn condition(condition: &Condition) -> [String; 5] {
    let Condition { type_, status, reason, message, last_transition_time, .. } = condition.clone();
    [type_, status, reason, time(Some(&last_transition_time)), message]
}

fn pod(pod: &Pod) -> [String; 6] {
    let containers = pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten());
    let restarts: i64 = containers.map(|container| i64::from(container.restart_count)).sum();
    let node = pod.spec.as_ref().and_then(|spec| spec.node_name.clone());
    let image = pod.spec.as_ref().and_then(|spec| spec.containers.first()?.image.clone());
    let (role, state) = (pods::role(pod).into(), pods::state(pod).into());
    [pod.name_any(), role, state, restarts.to_string(), or_none(node), or_none(image)]
}

fn mark(mark: &ClusterMark) -> [String; 3] {
    [mark.name_any(), mark.spec.mark.clone(), readiness(&mark.status.clone().unwrap_or_default().conditions)]
}

fn job(job: &Job) -> [String; 4] {
    let status = job.status.clone().unwrap_or_default();
    let progress = status.run.map(|run| format!("{}%", run.percent));
    [job.name_any(), or_none(status.work), or_none(progress), readiness(&status.conditions)]
}

fn migration(migration: &Migration) -> [String; 6] {
    let status = migration.status.clone().unwrap_or_default();
    let [done, failed, rate, left] =
        [status.run.map(|run| run.counts.messages), status.failed, status.messages_per_hour, status.seconds_left]
            .map(|number| or_none(number.map(|number| number.to_string())));
    [migration.name_any(), done, failed, rate, left, readiness(&status.conditions)]
}

fn schedule(work: &str, status: Option<&ScheduleStatus>) -> [String; 4] {
    let Some(status) = status else { return [work, NONE, NONE, NONE].map(String::from) };
    let last = status.last.as_ref().map(|run| {
        let JobRun { state, failed, repaired, unrepaired, .. } = run;
        let (ended, accounts) = (time(run.ended.as_ref()), run.counts.accounts);
        format!("{state:?} {ended}: {accounts} accounts, {failed} failed, {repaired} repaired, {unrepaired} unrepaired")
    });
    let current = status.current.as_ref().map(|run| {
        let reason = run.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        format!("{:?} at {}%{reason}", run.state, run.percent)
    });
    let waiting = status.waiting_for.as_ref().map(|what| format!("Waiting: {what}"));
    [work.into(), or_none(last), or_none(current.or(waiting)), time(status.next_start.as_ref())]
}

fn readiness(conditions: &[Condition]) -> String {
    let ready = conditions.iter().find(|condition| condition.type_ == "Ready");
    or_none(ready.map(|ready| format!("{}: {}", ready.reason, ready.message)))
}

fn time(time: Option<&Time>) -> String {
    or_none(time.map(|time| time.0.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()))
}

fn or_none(text: Option<String>) -> String {
    text.unwrap_or_else(|| NONE.into())
}

/// `None` if there is no row. Messages can quote a pod's output, which must not steer the terminal.
fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Option<String> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table.add_rows(rows.into_iter().map(|row| row.map(|cell| cell.replace(char::is_control, " "))));
    if headings != [""; N] {
        table.set_header(headings);
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    (!table.is_empty()).then(|| table.trim_fmt())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;
    use crate::pods::tests::pod;

    const TIME: &str = "2030-01-02T03:04:05Z";

    fn ready(status: &str, reason: &str, message: &str) -> Value {
        json!([{"type": "Ready", "status": status, "reason": reason, "message": message, "lastTransitionTime": TIME}])
    }

    fn cluster(status: Value) -> ShardPostCluster {
        let spec = json!({"image": "mail:2", "storage": {"embedded": {}}, "auth": {"passwdSecretName": "users"}});
        let metadata = json!({"namespace": "post", "name": "mail", "generation": 2});
        from_value(json!({"metadata": metadata, "spec": spec, "status": status})).unwrap()
    }

    fn words(report: &Report) -> Vec<String> {
        let text = report.text();
        text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
    }

    #[test]
    fn it_shows_what_belongs_to_this_cluster() {
        let counts = json!({"accounts": 7, "mailboxes": 0, "messages": 0, "bytes": 0});
        let run = json!({
            "id": "1", "state": "Done", "percent": 100, "ended": TIME, "counts": counts,
            "skipped": 0, "failed": 0, "repaired": 2, "unrepaired": 1,
        });
        let status = json!({
            "observedGeneration": 2, "image": "mail:1", "replicas": 2, "readyReplicas": 1, "marks": ["mailbox/lock"],
            "conditions": ready("False", "CheckFailed", "bad\u{1b}key"),
            "reshards": {"due": 3, "running": 1, "capped": 0},
            "scrub": {"last": run, "nextStart": TIME, "waitingFor": "a rollout"},
        });
        let mark = |name: &str| {
            let (spec, conditions) =
                (json!({"cluster": name, "mark": "quota/online"}), ready("False", "Waiting", "pods"));
            from_value(json!({"metadata": {"name": name}, "spec": spec, "status": {"conditions": conditions}})).unwrap()
        };
        let job = |name: &str| {
            let spec = json!({"cluster": name, "work": {"scrub": {}}, "allAccounts": true});
            let status = json!({"work": "scrub", "run": run, "conditions": ready("True", "Done", "7 accounts")});
            from_value(json!({"metadata": {"name": name}, "spec": spec, "status": status})).unwrap()
        };
        let migration = |name: &str| {
            let status =
                json!({"run": run, "failed": 1, "messagesPerHour": 9, "conditions": ready("False", "Running", "on")});
            from_value(json!({"metadata": {"name": name}, "spec": {"cluster": name, "schema": 2}, "status": status}))
                .unwrap()
        };
        let report = Report {
            migrations: ["mail", "other"].map(migration).into(),
            cluster: cluster(status),
            pods: vec![pod("a", "server", "True"), pod("b", "server", "False")],
            marks: ["mail", "other"].map(mark).into(),
            jobs: ["mail", "other"].map(job).into(),
        };
        let expected = format!(
            "Cluster: post/mail
            Image: mail:1
            Image wanted: mail:2
            Servers: 1 of 2 ready
            Marks: mailbox/lock
            Reshards: 3 due, 1 running, 0 capped

            CONDITION STATUS REASON SINCE MESSAGE
            Ready False CheckFailed {TIME} bad key

            POD ROLE STATE RESTARTS NODE IMAGE
            a server Ready 0 node mail:1
            b server NotReady 0 node mail:1

            CLUSTERMARK MARK STATE
            mail quota/online Waiting: pods

            JOB WORK PROGRESS STATE
            mail scrub 100% Done: 7 accounts

            MIGRATION DONE FAILED PER HOUR SECONDS LEFT STATE
            mail 0 1 9 - Running: on

            SCHEDULED LAST NOW NEXT
            scrub Done {TIME}: 7 accounts, 0 failed, 2 repaired, 1 unrepaired Waiting: a rollout {TIME}
            sweep - - -"
        );
        assert_eq!(words(&report), expected.lines().map(str::trim).collect::<Vec<_>>());
    }

    #[test]
    fn it_says_when_the_operator_has_not_seen_the_spec() {
        let report = Report {
            cluster: cluster(json!({"observedGeneration": -1})),
            pods: vec![],
            marks: vec![],
            jobs: vec![],
            migrations: vec![],
        };
        assert_eq!(words(&report)[1], "Note: the operator has not seen the current spec");
    }
}
