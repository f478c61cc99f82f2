//! `Email/set` (RFC 8621 §4.6). Each creation is a commit, and all the updates and removals are one more.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use store::{EmailEdit, EmailRefusal, FlagUpdate, MailboxId, MailboxPatch, ObjectIds};

use crate::api::{Answer, Arguments, Context, Failure, Object, Outcomes, Properties, SetError, SetRequest, pointers};
use crate::caller::Target;
use crate::email::store_new::{Filer, Placement};
use crate::email::{draft, keywords};

impl From<EmailRefusal> for SetError {
    fn from(refusal: EmailRefusal) -> Self {
        match refusal {
            EmailRefusal::NotFound => Self::new("notFound"),
            EmailRefusal::InvalidMailboxes => {
                Self::invalid("mailboxIds", "there must be one at least, and all must exist")
            }
            EmailRefusal::Forbidden => Self::new("forbidden"),
            EmailRefusal::TooManyKeywords => Self::new("tooManyKeywords"),
            EmailRefusal::TooManyMailboxes => Self::new("tooManyMailboxes"),
            EmailRefusal::OverQuota => Self::new("overQuota"),
        }
    }
}

pub fn mailboxes(context: &Context, ids: ObjectIds, given: &[String]) -> Result<BTreeSet<MailboxId>, SetError> {
    given.iter().map(|id| ids.parse_mailbox(context.resolve(id)).ok_or(EmailRefusal::InvalidMailboxes.into())).collect()
}

/// What a patch does to a property that is a set.
#[derive(Default)]
struct SetPatch {
    replaces: bool,
    add: Vec<String>,
    remove: Vec<String>,
}

impl SetPatch {
    fn read(&mut self, path: &[String], value: Value) -> Result<(), SetError> {
        match (path, value) {
            ([property], value) => {
                let set = Properties(Object::from_iter([(property.clone(), value)])).or_default(property)?;
                (self.replaces, self.add) = (true, keywords::members(property, set)?);
            }
            ([_, member], Value::Bool(true)) => self.add.push(member.clone()),
            // Some clients say false for null.
            ([_, member], Value::Null | Value::Bool(false)) => self.remove.push(member.clone()),
            ([property, _], _) => return Err(SetError::invalid(property, "a member is set to true or null")),
            _ => return Err(SetError::new("invalidPatch").because("a path leads into a boolean")),
        }
        Ok(())
    }
}

async fn read_patch(
    context: &mut Context,
    target: &Target,
    ids: ObjectIds,
    id: &str,
    patch: Object,
) -> Result<EmailEdit, Failure> {
    let (mut flags, mut places, mut fixed) = (SetPatch::default(), SetPatch::default(), Object::new());
    for (path, value) in pointers(patch)? {
        match &path[..] {
            [property, ..] if property == "keywords" => flags.read(&path, value)?,
            [property, ..] if property == "mailboxIds" => places.read(&path, value)?,
            [property] => drop(fixed.insert(property.clone(), value)),
            _ => return Err(SetError::invalid(&path[0], "it cannot be changed").into()),
        }
    }
    if !fixed.is_empty() {
        check_unchanged(context, target, id, fixed).await?;
    }
    let (add, remove) = (keywords::collect(flags.add)?, keywords::collect(flags.remove)?);
    Ok(EmailEdit::Update {
        flags: if flags.replaces {
            vec![FlagUpdate::Set(add)]
        } else {
            vec![FlagUpdate::Remove(remove), FlagUpdate::Add(add)]
        },
        mailboxes: MailboxPatch {
            replaces: places.replaces,
            add: mailboxes(context, ids, &places.add)?,
            remove: places.remove.iter().filter_map(|id| ids.parse_mailbox(context.resolve(id))).collect(),
        },
    })
}

/// A client may send the whole record back (RFC 8620 §5.3).
async fn check_unchanged(context: &mut Context, target: &Target, id: &str, mut given: Object) -> Result<(), Failure> {
    let request = json!({ "accountId": target.id, "ids": [id], "properties": Vec::from_iter(given.keys()) });
    match super::get(context, Arguments::new(request.as_object().cloned().unwrap_or_default())).await {
        Ok(response) => {
            let record = response["list"].get(0).ok_or(SetError::new("notFound"))?;
            given.retain(|name, value| record[name] != *value);
        }
        Err(error) if error.kind() == "invalidArguments" => {}
        Err(error) => return Err(error.into()),
    }
    Ok(Properties(given).finish()?)
}

pub async fn set(context: &mut Context, mut arguments: Arguments) -> Answer {
    let target = context.target(&mut arguments).await?;
    let mut request = SetRequest::new(&mut arguments)?;
    let mut filer = Filer::new(&target, request.if_in_state.as_deref()).await?;
    let (ids, mut outcomes) = (filer.scope.ids, Outcomes::default());
    for (name, given) in std::mem::take(&mut request.create) {
        let created = async {
            let mut given = Properties(given);
            let placement = Placement::read(context, &filer.scope, &mut given, Default::default())?;
            filer.file(draft::compose(context, &target, given).await?, placement).await
        };
        let created = created.await;
        outcomes.create(context, &name, created)?;
    }

    let (updates, destroy) = request.rest(context, &mut outcomes);
    let mut edits = BTreeMap::new();
    for (id, patch) in updates {
        let edit = async {
            let number = ids.parse_email(&id).ok_or(SetError::new("notFound"))?;
            Ok((number, read_patch(context, &target, ids, &id, patch).await?))
        };
        match edit.await {
            Ok((number, edit)) => drop(edits.insert(number, edit)),
            Err(failure) => outcomes.update(context, &id, Err(failure))?,
        }
    }
    for id in destroy {
        match ids.parse_email(&id) {
            Some(number) => drop(edits.insert(number, EmailEdit::Destroy)),
            None => outcomes.destroy(context, &id, Err(SetError::new("notFound").into()))?,
        }
    }
    if !edits.is_empty() {
        let (refused, step) = target.account.edit_emails(filer.chain.guard(), edits.clone()).await?;
        filer.chain.advance(step);
        for (number, edit) in edits {
            let outcome = refused.get(&number).map_or(Ok(()), |refusal| Err(SetError::from(*refusal).into()));
            match edit {
                EmailEdit::Update { .. } => {
                    outcomes.update(context, &ids.email(number), outcome.map(|()| Value::Null))?
                }
                EmailEdit::Destroy => outcomes.destroy(context, &ids.email(number), outcome)?,
            }
        }
    }
    Ok(outcomes.respond(&target, filer.chain.states().await?))
}
