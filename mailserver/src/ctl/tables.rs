//! How each answer looks to people.

use admin_api::{
    Account, Accounts, Connections, Found, FoundMessage, Job, Mark, Plan, Removed, Reshards, Server, SmokeTest, Usage,
};
use indicatif::HumanBytes;
use jiff::Timestamp;

use super::output::{harmless, table};

pub fn time(time: Timestamp) -> String {
    time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

pub fn size(bytes: u64) -> String {
    HumanBytes(bytes).to_string()
}

fn usage(usage: Usage) -> String {
    format!("{} messages, {}", usage.messages, size(usage.bytes))
}

fn facts<'a>(facts: impl IntoIterator<Item = (&'a str, Option<String>)>) -> String {
    table(["", ""], facts.into_iter().filter_map(|(name, value)| Some([format!("{name}:"), value?])))
}

/// Leaves out those that are empty.
pub fn paragraphs<const N: usize>(parts: [String; N]) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

pub fn listed(heading: &str, lines: &[String]) -> String {
    let lines: String = lines.iter().map(|line| format!("\n  {}", harmless(line))).collect();
    if lines.is_empty() { lines } else { format!("{heading}:{lines}") }
}

fn accounts(accounts: &Accounts) -> String {
    match accounts {
        Accounts::All => "all".into(),
        Accounts::Named(names) if names.len() <= 2 => names.join(", "),
        Accounts::Named(names) => format!("{} accounts", names.len()),
    }
}

pub fn smoke_test(SmokeTest { host, version, milliseconds }: &SmokeTest) -> String {
    harmless(&format!("{host} ({version}) delivered, fetched and removed a message in {milliseconds} ms"))
}

pub fn account(account: &Account) -> String {
    let limit = |value: Option<String>| value.unwrap_or_else(|| "unlimited".into());
    let quota = account.quota.map(|quota| {
        format!("{} messages, {} storage", limit(quota.messages.map(|n| n.to_string())), limit(quota.bytes.map(size)))
    });
    let lock = account.lock.as_ref().map(|lock| {
        format!("{} by job {}, until {}", lock.reason, lock.owner, lock.until.map_or_else(|| "it is done".into(), time))
    });
    let scrub = account
        .last_scrub
        .as_ref()
        .map(|scrub| format!("{}, {}", time(scrub.time), if scrub.clean { "clean" } else { "NOT clean" }));
    let summary = facts([
        ("Account", Some(account.name.clone())),
        ("Used", Some(usage(account.used))),
        ("Held", Some(usage(account.held))),
        ("Quota", quota.or(Some("as the user has it".into()))),
        ("Lock", lock.or(Some("none".into()))),
        ("Last scrub", scrub.or(Some("never".into()))),
        ("Commits", Some(format!("{}, of which {} are in the journal", account.last_commit, account.journal_records))),
        ("Objects", Some(account.objects.join(" "))),
    ]);
    let mailboxes = account.mailboxes.iter().map(|mailbox| {
        let name = if mailbox.selectable { mailbox.name.clone() } else { format!("{}/", mailbox.name) };
        let [messages, unseen, validity, next] =
            [mailbox.messages, mailbox.unseen, mailbox.uid_validity, mailbox.uid_next].map(|n| n.to_string());
        [mailbox.id.to_string(), name, messages, unseen, size(mailbox.bytes), validity, next]
    });
    paragraphs([summary, table(["ID", "MAILBOX", "MESSAGES", "UNSEEN", "SIZE", "UIDVALIDITY", "UIDNEXT"], mailboxes)])
}

pub fn trash(records: &[Removed], with_preview: bool) -> String {
    let row = |removed: &Removed| {
        let (when, mailbox) = (time(removed.removed), removed.mailbox.clone());
        let Some(message) = &removed.message else {
            return [when, mailbox, String::new(), String::new(), "(the mailbox itself)".into()];
        };
        let subject =
            if with_preview { format!("{} | {}", message.subject, message.preview) } else { message.subject.clone() };
        [
            when,
            mailbox,
            size(message.bytes),
            message.from.chars().take(60).collect(),
            subject.chars().take(300).collect(),
        ]
    };
    table(["REMOVED", "MAILBOX", "SIZE", "FROM", "SUBJECT"], records.iter().map(row))
}

pub fn found(found: &Found) -> String {
    let row = |FoundMessage { mailbox, message }: &FoundMessage| {
        let (from, subject) = (message.from.chars().take(60).collect(), message.subject.chars().take(300).collect());
        [time(message.received), mailbox.clone(), message.uid.to_string(), from, subject]
    };
    let messages = table(["RECEIVED", "MAILBOX", "UID", "FROM", "SUBJECT"], found.messages.iter().map(row));
    paragraphs([messages, format!("{} of {} messages", found.messages.len(), found.total)])
}

pub fn reshards(&Reshards { due, urgent, running, capped }: &Reshards) -> String {
    facts(
        [("Due", due), ("Urgent", urgent), ("Running", running), ("Capped", capped)]
            .map(|(name, count)| (name, Some(count.to_string()))),
    )
}

pub fn plan(plan: &Plan) -> String {
    let summary = facts([
        ("Plan", Some(plan.id.clone())),
        ("Kind", Some(plan.spec.work.kind().into())),
        ("Accounts", Some(accounts(&plan.spec.accounts))),
        ("Window", plan.spec.window.as_ref().map(|window| format!("{} {}", window.hours, window.time_zone))),
        ("Final", plan.is_final.then(|| "YES: this cannot be undone".into())),
    ]);
    let effects = plan.effects.iter().map(|effect| {
        [effect.account.clone(), effect.mailboxes.to_string(), effect.messages.to_string(), size(effect.bytes)]
    });
    let sample = if plan.is_sample { "These are only the first accounts. The job covers all." } else { "" };
    let next = format!(
        "Nothing has been changed. To do it, before {}:\n  shardpostctl apply --wait {}",
        time(plan.expires),
        plan.id
    );
    paragraphs([
        summary,
        table(["ACCOUNT", "MAILBOXES", "MESSAGES", "SIZE"], effects),
        sample.into(),
        plan.notes.join("\n"),
        next,
    ])
}

pub fn job(job: &Job) -> String {
    let totals = &job.totals;
    let cancelling = if job.cancel_requested && !job.state.has_ended() { ", being cancelled" } else { "" };
    let summary = facts([
        ("Job", Some(job.id.clone())),
        ("Kind", Some(job.spec.work.kind().into())),
        ("Accounts", Some(accounts(&job.spec.accounts))),
        ("State", Some(format!("{}{cancelling}", job.state.name()))),
        ("Reason", job.reason.clone()),
        ("Created", Some(time(job.created))),
        ("Ended", job.ended.map(time)),
        ("Runner", job.runner.clone()),
        ("Takeovers", (job.takeovers > 0).then(|| job.takeovers.to_string())),
        (
            "Done",
            job.started.map(|_| {
                format!(
                    "{} accounts, of which {} skipped and {} failed",
                    totals.accounts, totals.skipped, totals.failed
                )
            }),
        ),
        (
            "Mail",
            job.started.map(|_| {
                format!("{} mailboxes, {} messages, {}", totals.mailboxes, totals.messages, size(totals.bytes))
            }),
        ),
        ("Pass", (totals.passes > 0).then(|| (totals.passes + 1).to_string())),
        (
            "Rate",
            job.messages_per_hour().filter(|_| totals.messages > 0).map(|rate| format!("{rate} messages an hour")),
        ),
        ("Time left", job.seconds_left().map(|seconds| format!("about {} min", seconds.div_ceil(60)))),
        ("Findings", job.started.map(|_| format!("{} repaired, {} unrepaired", totals.repaired, totals.unrepaired))),
    ]);
    paragraphs([summary, listed("Repaired", &totals.repairs), listed("Problems", &totals.problems)])
}

pub fn jobs(jobs: &[Job]) -> String {
    let row = |job: &Job| {
        let (kind, progress) = (job.spec.work.kind().into(), format!("{}%", job.per_mille / 10));
        let problems = (job.totals.failed + job.totals.unrepaired).to_string();
        [
            job.id.clone(),
            kind,
            accounts(&job.spec.accounts),
            job.state.name().into(),
            progress,
            problems,
            time(job.created),
        ]
    };
    table(["ID", "KIND", "ACCOUNTS", "STATE", "DONE", "PROBLEMS", "CREATED"], jobs.iter().map(row))
}

pub fn schema(format: &admin_api::StoreFormat) -> String {
    let row = |step: &admin_api::SchemaStep| {
        let state = match format.marks.contains(&step.mark) {
            _ if step.version <= format.schema_version => "done",
            true => "ready",
            false => "needs its mark",
        };
        [step.version.to_string(), step.mark.clone(), state.into()]
    };
    let steps = table(["VERSION", "MARK", "STATE"], format.steps.iter().map(row));
    paragraphs([format!("The store has schema version {}.", format.schema_version), steps])
}

pub fn marks(marks: &[Mark]) -> String {
    let row = |mark: &Mark| {
        let capable = format!("{} of {}", mark.registered.saturating_sub(mark.lacking.len()), mark.registered);
        [mark.name.clone(), if mark.enabled { "yes" } else { "no" }.into(), capable, mark.lacking.join(", ")]
    };
    table(["MARK", "ENABLED", "CAPABLE", "LACKING"], marks.iter().map(row))
}

pub fn servers(servers: &[Server]) -> String {
    let row = |server: &Server| {
        let Server { id, host, role, version, capabilities, started, renewed } = server.clone();
        [id, host, role, version, time(started), time(renewed), capabilities.join(",")]
    };
    table(["ID", "HOST", "ROLE", "VERSION", "STARTED", "RENEWED", "CAPABILITIES"], servers.iter().map(row))
}

pub fn connections(all: &Connections) -> String {
    let rows = all.connections.iter().cloned().map(|one| {
        let protocol = if one.tls { format!("{}+tls", one.protocol) } else { one.protocol };
        [one.id, one.account, protocol, one.peer, one.host, time(one.since)]
    });
    let rows = table(["ID", "ACCOUNT", "PROTOCOL", "PEER", "HOST", "SINCE"], rows);
    paragraphs([rows, listed("No answer from", &all.silent), listed("More are open on", &all.cut_short)])
}
