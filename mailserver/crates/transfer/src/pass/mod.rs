//! One pass over an account: its settings, then its folders, then what the source no longer has.

mod batch;
mod course;
mod folder;
mod pool;
mod tally;

use std::collections::{BTreeMap, BTreeSet};

use admin_api::{Comparison, FolderReport, TransferReport};
use futures::FutureExt;
use parking_lot::Mutex;
use store::portable::{Folder, Holding, Holdings, ImportMark, Manner, Outline, SourceId};
use store::{MailboxId, MailboxPath, Separator};

use self::course::{Lineage, Policy, Purpose};
use self::folder::FolderPass;
use self::tally::Tally;
use crate::target::Link;
use crate::{Error, Pace, Source, Target};

#[derive(Clone, Debug)]
pub struct Import {
    /// Tells this source from others. It is the same in every pass.
    pub source: String,
    /// Locks the account while it runs. Afterwards the account is its user's, and a pass only adds mail.
    pub is_final: bool,
    /// Does not read the mail of earlier passes again to compare it.
    pub quick: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Restore {
    /// Only this and those below it, and no settings.
    pub folder: Option<MailboxPath>,
    /// Also removes what the source lacks, and sets flags and settings back.
    pub replace: bool,
}

/// Until a final pass has ended, the folders that came from this source follow it, removals included.
pub async fn import(
    source: &mut dyn Source,
    target: &dyn Target,
    options: &Import,
    pace: &Pace,
) -> Result<TransferReport, Error> {
    let id = SourceId::of(&options.source);
    let link = Link::new(target);
    let outline = source.outline().await?;
    let work = async {
        let holdings = link.holdings().await?;
        let is_known = holdings.folders.iter().filter_map(|folder| folder.origin).any(|origin| origin.source == id);
        let first = ImportMark { source: id, leads: is_unused(&holdings), is_finished: is_known };
        let mark = holdings.imports.iter().copied().find(|mark| mark.source == id).unwrap_or(first);
        link.mark(mark).await?;
        let policy = Policy {
            source: id,
            purpose: if mark.is_finished { Purpose::LateImport } else { Purpose::Mirror },
            lineage: Lineage::Foreign,
            leads: mark.leads && !mark.is_finished,
            activates: !holdings.has_scripts && !mark.is_finished,
            is_last: options.is_final || mark.is_finished,
            quick: options.quick,
            only: None,
            paths: paths_of(&outline),
        };
        let pass = Pass::new(&link, pace, policy, holdings);
        if mark.is_finished {
            pass.tally
                .lock()
                .note("an earlier pass was the final one, so this one only adds and compares new mail".into());
        }
        let report = pass.run(source, outline).await?;
        if options.is_final {
            link.mark(ImportMark { is_finished: true, ..mark }).await?;
        }
        Ok(report)
    };
    link.in_pass(options.is_final.then(|| lock_for("import", id)), work).await
}

/// Adds what the account lacks, under the lock. The source is an archive or a backup.
pub async fn restore(
    source: &mut dyn Source,
    target: &dyn Target,
    options: &Restore,
    pace: &Pace,
) -> Result<TransferReport, Error> {
    let outline = source.outline().await?;
    let own = outline.own.clone().ok_or_else(|| Error::Refused("this is not of a ShardPost account".into()))?;
    if let Some(top) = options.folder.as_ref()
        && !outline.folders.iter().any(|folder| folder.path.starts_with(top))
    {
        return Err(Error::Refused(format!("there is no folder {:?} to restore", name_of(top))));
    }
    let id = SourceId::of(&format!("{} {}", own.registry, own.commit));
    let link = Link::new(target);
    let work = async {
        let (holdings, is_same_name) = (link.holdings().await?, own.account == *target.account());
        let lineage = if own.registry == holdings.registry && own.commit <= holdings.commit {
            Lineage::Same
        } else if is_same_name {
            Lineage::Lost { seconds: holdings.now.duration_since(own.time).as_secs().max(0).unsigned_abs() }
        } else {
            Lineage::Foreign
        };
        let is_empty =
            is_unused(&holdings) || holdings.imports.iter().any(|mark| mark.source == id && !mark.is_finished);
        // So that a restore which is cut short still knows that it began in an unused account.
        let mark = (is_empty && options.folder.is_none()).then_some(ImportMark {
            source: id,
            leads: true,
            is_finished: false,
        });
        if let Some(mark) = mark {
            link.mark(mark).await?;
        }
        let policy = Policy {
            source: id,
            purpose: if options.replace { Purpose::Replace } else { Purpose::Restore },
            lineage,
            leads: options.replace || mark.is_some(),
            // In the same account, its user has deleted it, and it may forward their mail.
            activates: matches!(lineage, Lineage::Lost { .. }) && !holdings.has_scripts,
            is_last: true,
            quick: false,
            only: options.folder.clone(),
            paths: paths_of(&outline),
        };
        let report = Pass::new(&link, pace, policy, holdings).run(source, outline).await?;
        if let Some(mark) = mark {
            link.mark(ImportMark { is_finished: true, ..mark }).await?;
        }
        Ok(report)
    };
    link.in_pass(Some(lock_for("restore", id)), work).await
}

/// The owner is the source's and not the pass's, so that the next attempt need not wait for it.
fn lock_for(reason: &str, source: SourceId) -> (String, String) {
    (format!("{reason}/{:016x}", source.0), reason.into())
}

fn paths_of(outline: &Outline) -> BTreeSet<MailboxPath> {
    outline.folders.iter().map(|folder| folder.path.clone()).collect()
}

fn is_unused(holdings: &Holdings) -> bool {
    !holdings.has_scripts && holdings.folders.iter().all(|folder| folder.is_unused)
}

fn name_of(path: &MailboxPath) -> String {
    Separator::Slash.join(path)
}

struct Pass<'a> {
    link: &'a Link<'a>,
    pace: &'a Pace,
    policy: Policy,
    /// As they were at the start.
    holdings: Holdings,
    /// What has become of the source's folders so far.
    mailboxes: Mutex<BTreeMap<usize, MailboxId>>,
    tally: Mutex<Tally>,
}

impl<'a> Pass<'a> {
    fn new(link: &'a Link<'a>, pace: &'a Pace, policy: Policy, holdings: Holdings) -> Self {
        Self { link, pace, policy, holdings, mailboxes: Mutex::default(), tally: Mutex::default() }
    }

    async fn run(self, source: &mut dyn Source, mut outline: Outline) -> Result<TransferReport, Error> {
        self.tally.lock().remarks(source.take_remarks());
        // A folder that the source could not name must not look deleted.
        let is_whole = outline.is_whole && self.tally.lock().is_clean();
        let folders = std::mem::take(&mut outline.folders);
        let before = BTreeMap::from_iter(self.holdings.folders.iter().map(|held| (&held.path, held)));
        self.furnish(outline, &before).await?;

        let chosen = Vec::from_iter(folders.iter().enumerate().filter(|(_, folder)| self.policy.covers(&folder.path)));
        let mut reports = Vec::new();
        for (index, folder) in chosen {
            self.pace.check()?;
            let mut report = FolderReport { name: name_of(&folder.path), ..FolderReport::default() };
            let manner = self.policy.manner_for(before.get(&folder.path).copied());
            let done = self.folder(source, index, folder, manner, &mut report).await;
            self.tally.lock().remarks(source.take_remarks());
            match done {
                Err(Error::Folder(why)) if why.starts_with(&format!("{}: ", report.name)) => {
                    self.tally.lock().problem(why)
                }
                Err(Error::Folder(why)) => self.tally.lock().problem(format!("{}: {why}", report.name)),
                done => done?,
            }
            reports.extend(folder.is_selectable.then_some((&folder.path, report)));
        }
        let removed = if is_whole { self.delete_the_rest(&folders).await? } else { 0 };

        let after = self.link.holdings().await?.folders;
        let counts = BTreeMap::from_iter(after.iter().map(|held| (&held.path, held.messages)));
        let reports = reports.into_iter().map(|(path, mut report)| {
            report.comparison.in_account = counts.get(path).copied().unwrap_or(0).into();
            report
        });
        let (account, total) = (self.link.target.account().to_string(), Comparison { removed, ..Default::default() });
        Ok(self.tally.into_inner().report(account, total, reports.collect()))
    }

    /// First, so that a pass which is cut short leaves no mail without its rights and filters.
    async fn furnish(&self, mut outline: Outline, before: &BTreeMap<&MailboxPath, &Holding>) -> Result<(), Error> {
        let policy = &self.policy;
        if policy.only.is_some() || policy.purpose == Purpose::LateImport {
            // The final pass may have failed to read them.
            let scripts = outline.scripts.filter(|_| policy.only.is_none() && !self.holdings.has_scripts);
            outline = Outline { subscriptions: outline.subscriptions, scripts, ..Outline::default() };
        }
        let is_equal = policy.leads && policy.only.is_none();
        if let Some(subscriptions) = outline.subscriptions.as_mut().filter(|_| !is_equal) {
            subscriptions.retain(|path| policy.covers(path) && !before.contains_key(path));
        }
        for script in outline.scripts.iter().flatten() {
            if let Err(error) = sieve::Script::compile(script.name.as_str(), &script.source) {
                let text = format!("the script {:?} does not compile here: {error}", script.name.as_str());
                match script.is_active && outline.own.is_none() {
                    true => self.tally.lock().problem(text),
                    false => self.tally.lock().note(text),
                }
            }
        }
        if !is_equal && outline.scripts.as_ref().is_some_and(|scripts| !scripts.is_empty()) && !policy.activates {
            self.tally.lock().note("the account's own scripts stay as they are; any others are added inactive".into());
        }
        let manner = if is_equal { Manner::Equal } else { Manner::Add { activates: policy.activates } };
        let refused = self.link.furnish(outline, manner).await?;
        refused.into_iter().for_each(|why| self.tally.lock().problem(why));
        Ok(())
    }

    async fn folder(
        &self,
        source: &mut dyn Source,
        index: usize,
        folder: &Folder,
        manner: Manner,
        report: &mut FolderReport,
    ) -> Result<(), Error> {
        let numbers = if folder.is_selectable { source.open(index).await? } else { None };
        let (holding, refused) = self.link.furnish_folder(folder, manner).await?;
        refused.into_iter().for_each(|why| self.tally.lock().problem(format!("{}: {why}", report.name)));
        if folder.is_selectable {
            self.mailboxes.lock().insert(index, holding.id);
            FolderPass::run(self, source, &holding, numbers, report).boxed().await?;
        }
        Ok(())
    }

    /// Returns how many messages were in them.
    async fn delete_the_rest(&self, folders: &[Folder]) -> Result<u64, Error> {
        let wanted = BTreeMap::from_iter(folders.iter().map(|folder| (&folder.path, folder)));
        let mut removed = 0;
        for held in self.link.holdings().await?.folders.iter().rev() {
            let listed = wanted.get(&held.path);
            // What lies below a name follows it directly.
            let next = wanted.range::<MailboxPath, _>(&held.path..).next();
            let is_named = next.is_some_and(|(path, _)| path.starts_with(&held.path));
            let stays = listed.is_some_and(|folder| folder.is_selectable) || is_named && !held.is_selectable;
            if !stays && self.policy.may_delete(held) && self.link.delete(held).await? {
                removed += u64::from(held.messages);
                if let Some(name) = listed {
                    self.link.furnish_folder(name, Manner::Equal).await?;
                }
            }
        }
        Ok(removed)
    }
}
