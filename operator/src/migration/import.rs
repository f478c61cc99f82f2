//! What is particular to an import. It is a series of jobs, and the status says which is the present one.

use admin_api::{
    Accounts, Client, ClientError, ImapServer, ImportPass, JobSpec, Paging, Passwords, Security, StartImport, Work,
};
use crds::{
    IMPORT_SECRET_TYPE, Import, ImportFailure, ImportPhase, ImportStatus, JobRun, MigrationSpec, MigrationStatus,
};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Secret;

use crate::conditions::Verdict;
use crate::time;

const USUAL_REPEAT_MINUTES: i32 = 360;
const MINUTES_AFTER_FAILURE: i32 = 10;
const MAX_MESSAGE_BYTES: usize = 256;

/// Whether the present job is one that others follow.
pub fn is_pre_copy(status: &MigrationStatus) -> bool {
    status.import.as_ref().is_some_and(|import| import.phase == ImportPhase::PreCopy)
}

/// The cutover has one key however many passes came before, so a resource that is made again finds it.
pub fn key_suffix(status: Option<&ImportStatus>) -> String {
    match status.map_or((ImportPhase::PreCopy, 0), |status| (status.phase, status.earlier_passes)) {
        (ImportPhase::PreCopy, earlier) => format!("/{earlier}"),
        (ImportPhase::Cutover, _) => "/cutover".into(),
    }
}

/// While no pass of the pre-copy is under way: turns to the next if that is due, or says how the last has ended.
/// `None` if the present one has yet to start.
pub fn between_passes(spec: &MigrationSpec, status: &mut MigrationStatus, now: Timestamp) -> Option<Verdict> {
    let (import, state) = (spec.import.as_ref()?, status.import.as_mut()?);
    let waiting = status.run.as_ref().and_then(|run| while_waiting(import, run, now));
    match (spec.cutover, &status.run, waiting) {
        (true, ..) => state.phase = ImportPhase::Cutover,
        (false, None, _) => return None,
        (false, Some(_), Some(verdict)) => return Some(verdict),
        (false, Some(_), None) => {}
    }
    state.earlier_passes += i32::from(status.run.take().is_some());
    Some(Verdict::reconciling("Starting", "the next pass is due"))
}

fn while_waiting(import: &Import, run: &JobRun, now: Timestamp) -> Option<Verdict> {
    let minutes = import.repeat_minutes.unwrap_or(USUAL_REPEAT_MINUTES);
    let minutes = if run.failed > 0 { minutes.min(MINUTES_AFTER_FAILURE) } else { minutes };
    let next = time::from_kube(run.ended.as_ref()?).checked_add(SignedDuration::from_mins(minutes.into())).ok()?;
    let (id, accounts) = (&run.id, run.counts.accounts);
    (now < next).then(|| match run.is_clean() {
        true => Verdict::ready(
            "PreCopied",
            format!(
                "job {id} left {accounts} accounts equal to their source; set cutover, or the next pass is at {next:.0}"
            ),
        ),
        false if run.failed > 0 => Verdict::stalled(
            "PreCopyFailed",
            format!(
                "job {id} failed for {} accounts, which status.import lists; the next pass is at {next:.0}",
                run.failed
            ),
        ),
        false => {
            Verdict::stalled("Cancelled", format!("job {id} was cancelled in the store; the next pass is at {next:.0}"))
        }
    })
}

/// Without what the Secret adds.
pub fn work(spec: &MigrationSpec, state: &ImportStatus) -> Option<(Work, Accounts, Option<u32>)> {
    let (import, is_final) = (spec.import.as_ref()?, state.phase == ImportPhase::Cutover);
    let (source, port) = (&import.source, |port: Option<i32>| port.and_then(|port| port.try_into().ok()));
    let security = if source.start_tls { Security::Starttls } else { Security::Tls };
    let server = ImapServer::new(source.host.clone(), security);
    let server = server.on_ports(port(source.port), port(source.pop3_port), port(source.sieve_port));
    let pass = ImportPass {
        server: ImapServer { master_user: source.master_user.clone(), ..server },
        source_users: import.source_users.clone(),
        is_final,
        quick: state.earlier_passes > 0,
        messages_per_second: spec.messages_per_second.filter(|_| !is_final).map(i32::unsigned_abs),
        bytes_per_second: None,
    };
    let accounts = Accounts::Named(import.accounts.clone());
    Some((Work::Import { pass: Box::new(pass) }, accounts, import.parallel.map(i32::unsigned_abs)))
}

/// The error names what is wrong with the Secret, and nothing that is in it.
pub fn with_secret(mut spec: JobSpec, name: &str, secret: Option<&Secret>) -> Result<StartImport, String> {
    let secret = secret.ok_or(format!("there is no Secret {name}"))?;
    if secret.type_.as_deref() != Some(IMPORT_SECRET_TYPE) {
        return Err(format!("the Secret {name} is not of the type {IMPORT_SECRET_TYPE}"));
    }
    let text = |key: &str| {
        let value = secret.data.as_ref().and_then(|data| data.get(key));
        value
            .map(|value| str::from_utf8(&value.0))
            .transpose()
            .map_err(|_| format!("{key} in the Secret {name} is not UTF-8"))
    };
    let passwords = match (text("password")?, text("passwords")?) {
        (Some(one), None) => Passwords::one(one).map_err(|why| format!("password in the Secret {name}: {why}"))?,
        (None, Some(each)) => Passwords::each(each).map_err(|why| format!("passwords in the Secret {name}: {why}"))?,
        _ => return Err(format!("the Secret {name} must have either password or passwords")),
    };
    if let Work::Import { pass } = &mut spec.work {
        pass.server.ca = text("ca.crt")?.map(String::from);
    }
    Ok(StartImport { spec, passwords })
}

pub async fn failures(admin: &Client, job: &admin_api::Job) -> Result<Vec<ImportFailure>, ClientError> {
    let (mut failures, mut paging) = (Vec::new(), Paging { after: None, limit: None });
    while (failures.len() as u64) < job.totals.failed {
        let page = admin.import_outcomes(&job.id, &paging).await?;
        failures.extend(page.items.into_iter().filter_map(|outcome| {
            let mut message = outcome.failure()?;
            message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
            Some(ImportFailure { account: outcome.account, message })
        }));
        paging.after = page.next;
        if paging.after.is_none() {
            break;
        }
    }
    Ok(failures)
}
