//! Storing new messages: `Email/import` and `Email/copy` (RFC 8621 §4.7, §4.8), and what they share
//! with `Email/set`.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::tz::Offset;
use serde_json::{Value, json};
use store::{Account, EmailRefusal, Filing, Flags, Incoming, InternalDate, MailboxId, Scope, Topic};

use crate::api::{Answer, Arguments, Chain, Context, Failure, MethodError, Object, Outcomes, Properties, SetError};
use crate::blob::{self, Blob, Octets};
use crate::caller::Target;
use crate::dates::UtcDate;
use crate::email::{Header, keywords, set};
use crate::limits::MAX_OBJECTS_IN_SET;

/// Where a new message goes, and as of when.
pub struct Placement {
    targets: BTreeMap<MailboxId, Flags>,
    received: Option<Timestamp>,
}

impl Placement {
    /// `flags` count if no keywords are given.
    pub fn read(context: &Context, scope: &Scope, given: &mut Properties, flags: Flags) -> Result<Self, SetError> {
        let mailboxes =
            set::mailboxes(context, scope.ids, &keywords::members("mailboxIds", given.take("mailboxIds")?)?)?;
        let flags = given
            .take::<Option<_>>("keywords")?
            .map_or(Ok(flags), |set| keywords::collect(keywords::members("keywords", set)?))?;
        let targets = match mailboxes.len() {
            0 => Err(EmailRefusal::InvalidMailboxes),
            1..=Account::MAX_MAILBOXES_PER_EMAIL => {
                mailboxes.into_iter().map(|id| Ok((id, scope.admit(id, &flags)?))).collect()
            }
            _ => Err(EmailRefusal::TooManyMailboxes),
        };
        Ok(Self { targets: targets?, received: given.take::<Option<UtcDate>>("receivedAt")?.map(|date| date.0) })
    }
}

pub struct Filer<'a> {
    target: &'a Target,
    pub scope: Scope,
    pub chain: Chain<'a>,
}

impl<'a> Filer<'a> {
    pub async fn new(target: &'a Target, if_in_state: Option<&str>) -> Result<Self, MethodError> {
        let scope = target.account.scope(&target.viewer).await?;
        check_state(&scope, if_in_state)?;
        Ok(Self { target, chain: Chain::new(target, &scope, Topic::Emails, if_in_state.is_some()), scope })
    }

    /// Whoever spools `content` has held it to the size of a message.
    pub async fn file(&mut self, content: Incoming, placement: Placement) -> Result<Value, Failure> {
        let size = content.size();
        let received = placement.received.map(|time| InternalDate { time, offset: Offset::UTC });
        let filing = Filing { content, targets: placement.targets, received };
        let (filed, step) = self.target.account.file_guarded(self.chain.guard(), filing).await?;
        self.chain.advance(step);
        let (ids, number) = (self.scope.ids, filed.message);
        let thread = ids.thread(self.target.veil.cover(filed.thread));
        Ok(json!({ "id": ids.email(number), "blobId": blob::of_email(ids, number), "threadId": thread, "size": size }))
    }

    async fn import(&mut self, context: &Context, mut given: Properties) -> Result<Value, Failure> {
        let id: String = given.take("blobId")?;
        let mut placement = Placement::read(context, &self.scope, &mut given, Flags::default())?;
        given.finish()?;
        let blob =
            Blob::open(&context.server, &context.caller, self.target, context.resolve(&id), &context.work).await?;
        let content = spool(context, blob.ok_or(SetError::invalid("blobId", "there is no such blob"))?).await?;
        let header = Header::read(&mut Octets::Spooled(content.clone()), &content.description().root).await?;
        if !header.is_of_a_message() {
            return Err(SetError::new("invalidEmail").because("it does not start with a header").into());
        }
        let last_hop = header
            .values("received")
            .next()
            .and_then(|value| message::parse_date(value.rsplit(|byte| *byte == b';').next()?));
        placement.received = placement.received.or(last_hop.and_then(|(time, _)| Timestamp::from_second(time).ok()));
        self.file(content, placement).await
    }

    async fn copy(
        &mut self,
        context: &Context,
        from: &Target,
        id: &str,
        mut given: Properties,
    ) -> Result<Value, Failure> {
        let number = from.account.object_ids().await?.parse_email(id).ok_or(SetError::new("notFound"))?;
        let email =
            from.account.emails(&from.viewer, &[number]).await?.1.remove(&number).ok_or(SetError::new("notFound"))?;
        let mut placement = Placement::read(context, &self.scope, &mut given, email.flags())?;
        given.finish()?;
        placement.received = placement.received.or(Timestamp::from_second(email.received).ok());
        let body = from.account.bodies(&[number]).await?.pop().flatten().ok_or(SetError::new("notFound"))?;
        self.file(spool(context, Blob::whole(Octets::Stored(body, context.work.clone()))).await?, placement).await
    }
}

async fn spool(context: &Context, blob: Blob) -> Result<Incoming, Failure> {
    let max = context.server.settings.max_message_size;
    Ok(blob.spool_within(&context.server, max).await?.ok_or(SetError::new("tooLarge").with("maxSize", max))?)
}

fn check_state(scope: &Scope, expected: Option<&str>) -> Result<(), MethodError> {
    let is_expected = expected.is_none_or(|expected| expected == scope.state(Topic::Emails).to_string());
    if is_expected { Ok(()) } else { Err(MethodError::STATE_MISMATCH) }
}

fn creations(arguments: &mut Arguments, name: &str) -> Result<BTreeMap<String, Object>, MethodError> {
    let all: BTreeMap<String, Object> = arguments.take(name)?;
    MethodError::check_count(all.len(), MAX_OBJECTS_IN_SET).map(|()| all)
}

pub async fn import(context: &mut Context, mut arguments: Arguments) -> Answer {
    let target = context.target(&mut arguments).await?;
    let (all, if_in_state) = (creations(&mut arguments, "emails")?, arguments.take::<Option<String>>("ifInState")?);
    let (mut filer, mut outcomes) = (Filer::new(&target, if_in_state.as_deref()).await?, Outcomes::default());
    for (name, given) in all {
        let imported = filer.import(context, Properties(given)).await;
        outcomes.create(context, &name, imported)?;
    }
    Ok(outcomes.respond_with_creations(&target, filer.chain.states().await?))
}

pub async fn copy(context: &mut Context, mut arguments: Arguments) -> Answer {
    let (from, target) = context.source_and_target(&mut arguments).await?;
    let all = creations(&mut arguments, "create")?;
    let destroys: bool = arguments.or_default("onSuccessDestroyOriginal")?;
    let [if_from, if_to, if_destroying] =
        ["ifFromInState", "ifInState", "destroyFromIfInState"].map(|name| arguments.take::<Option<String>>(name));
    let if_destroying = if_destroying?;
    check_state(&from.account.scope(&from.viewer).await?, if_from?.as_deref())?;
    let (mut filer, mut outcomes) = (Filer::new(&target, if_to?.as_deref()).await?, Outcomes::default());
    let mut originals = Vec::new();
    for (name, given) in all {
        let copied = async {
            let mut given = Properties(given);
            let id = context.resolve(&given.take::<String>("id")?).to_owned();
            filer.copy(context, &from, &id, given).await.inspect(|_| originals.push(id))
        };
        let copied = copied.await;
        outcomes.create(context, &name, copied)?;
    }
    let mut response = outcomes.respond_with_creations(&target, filer.chain.states().await?);
    response["fromAccountId"] = from.id.as_str().into();
    if destroys && !originals.is_empty() {
        let call = json!({ "accountId": from.id, "ifInState": if_destroying, "destroy": originals });
        context.implied = call.as_object().cloned().map(|call| ("Email/set", call));
    }
    Ok(response)
}
