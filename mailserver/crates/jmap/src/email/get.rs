//! `Email/get` and `Email/parse` (RFC 8621 §4.2, §4.9).

use futures::{StreamExt, stream};
use serde_json::{Value, json};
use store::{Email, Error, MessageNumber, ObjectIds, Topic};

use crate::api::{Answer, Arguments, Budget, Context, GetRequest, MethodError, Object, or_null};
use crate::blob::{self, Blob, Octets};
use crate::caller::Target;
use crate::dates::UtcDate;
use crate::email::render::{Fault, Rendering};
use crate::email::wanted::{Property, Wanted};
use crate::email::{BODIES_AT_ONCE, DESCRIPTIONS_AT_ONCE, Header, keywords};
use crate::limits::MAX_OBJECTS_IN_GET;
use crate::work::Work;

fn stored(target: &Target, ids: ObjectIds, email: &Email, property: &str) -> Value {
    match property {
        "id" => ids.email(email.number).into(),
        "blobId" => blob::of_email(ids, email.number).into(),
        "threadId" => ids.thread(target.veil.cover(email.thread)).into(),
        "mailboxIds" => email.mailboxes().map(|mailbox| (ids.mailbox(mailbox), true)).collect(),
        "keywords" => keywords::spell(&email.flags()),
        "size" => email.size.into(),
        _ => UtcDate::spell(email.received).into(),
    }
}

fn with_stored(mut record: Object, wanted: &Wanted, value: impl Fn(&str) -> Value) -> Value {
    let names = wanted.properties.iter().filter(|(_, property)| matches!(property, Property::Stored));
    record.extend(names.map(|(name, _)| (name.clone(), value(name))));
    record.into()
}

/// What each has in its message. `None` for one that has gone meanwhile.
async fn contents(
    target: &Target,
    ids: ObjectIds,
    numbers: &[MessageNumber],
    wanted: &Wanted,
    budget: &Budget,
    work: &Work,
) -> Result<Vec<Option<Object>>, MethodError> {
    if !wanted.needs_description() {
        return Ok(vec![Some(Object::new()); numbers.len()]);
    }
    let descriptions = target.account.descriptions(numbers).await?;
    let needs_bodies = descriptions.iter().flatten().any(|description| wanted.may_need_body(description));
    let bodies = if needs_bodies { target.account.bodies(numbers).await? } else { vec![None; numbers.len()] };
    let renderings = numbers.iter().zip(descriptions).zip(bodies).map(|((number, description), body)| {
        let octets = body.map(|body| Octets::Stored(body, work.clone()));
        let rendering = Rendering { wanted, budget, blob_id: blob::of_email(ids, *number), octets };
        async move { rendering.render(&description.ok_or(Fault::Gone)?).await }
    });
    let (mut rendered, mut all) = (stream::iter(Vec::from_iter(renderings)).buffered(BODIES_AT_ONCE), Vec::new());
    while let Some(outcome) = rendered.next().await {
        all.push(match outcome {
            Ok(record) => Some(record),
            Err(Fault::Gone) => None,
            Err(Fault::Call(error)) => return Err(error),
        });
    }
    // A client deletes its copy of what is not found.
    let gone =
        Vec::from_iter(numbers.iter().zip(&all).filter(|(_, content)| content.is_none()).map(|(number, _)| *number));
    if !gone.is_empty()
        && let Some(number) = target.account.emails(&target.viewer, &gone).await?.1.into_keys().next()
    {
        return Err(Error::Damaged(format!("message {number} of {} has no description", target.account.name())).into());
    }
    Ok(all)
}

pub async fn get(context: &mut Context, mut arguments: Arguments) -> Answer {
    let target = context.target(&mut arguments).await?;
    let (request, wanted) = (GetRequest::ids(context, &mut arguments)?, Wanted::for_get(&mut arguments)?);
    let ids = target.account.object_ids().await?;
    let numbers: Vec<MessageNumber> = match &request.ids {
        Some(asked) => asked.iter().filter_map(|id| ids.parse_email(id)).collect(),
        None => {
            let (_, catalog) = target.account.catalog(&target.viewer).await?;
            MethodError::check_count(catalog.counts(None).emails as usize, MAX_OBJECTS_IN_GET)?;
            catalog.by_date(None).map(|listed| listed.number).collect()
        }
    };
    let (scope, emails) = target.account.emails(&target.viewer, &numbers).await?;
    let (emails, budget, mut records) = (Vec::from_iter(emails.into_values()), context.budget.trial(), Vec::new());
    for some in emails.chunks(DESCRIPTIONS_AT_ONCE) {
        let numbers: Vec<MessageNumber> = some.iter().map(|email| email.number).collect();
        let found = some.iter().zip(contents(&target, ids, &numbers, &wanted, &budget, &context.work).await?);
        records.extend(found.filter_map(|(email, content)| {
            Some((
                ids.email(email.number),
                with_stored(content?, &wanted, |name| stored(&target, scope.ids, email, name)),
            ))
        }));
    }
    Ok(request.respond(&target, scope.state(Topic::Emails), records.into_iter().collect()))
}

pub async fn parse(context: &mut Context, mut arguments: Arguments) -> Answer {
    let target = context.target(&mut arguments).await?;
    let blob_ids = GetRequest::distinct(context, &arguments.take::<Vec<String>>("blobIds")?)?;
    let (wanted, budget) = (&Wanted::for_parse(&mut arguments)?, &context.budget.trial());
    let (mut parsed, mut not_parsable, mut not_found) = (Object::new(), Vec::new(), Vec::new());
    for id in blob_ids {
        let parsing = async {
            let blob =
                Blob::open(&context.server, &context.caller, &target, &id, &context.work).await?.ok_or(Fault::Gone)?;
            let (description, mut octets) = blob.parse(&context.server, &context.work).await?;
            if !Header::read(&mut octets, &description.root).await?.is_of_a_message() {
                return Ok(None);
            }
            let content =
                Rendering { wanted, budget, blob_id: id.clone(), octets: Some(octets) }.render(&description).await?;
            Ok(Some(with_stored(content, wanted, |name| match name {
                "blobId" => id.as_str().into(),
                "size" => description.size().into(),
                _ => Value::Null,
            })))
        };
        match parsing.await {
            Ok(Some(record)) => drop(parsed.insert(id, record)),
            Ok(None) => not_parsable.push(id),
            Err(Fault::Gone) => not_found.push(id),
            Err(Fault::Call(error)) => return Err(error),
        }
    }
    let [not_parsable, not_found] = [not_parsable, not_found].map(|ids| Some(ids).filter(|ids| !ids.is_empty()));
    let mut response = json!({ "accountId": target.id, "notParsable": not_parsable, "notFound": not_found });
    response["parsed"] = or_null(parsed);
    Ok(response)
}
