//! Creating a submission: who may send what to whom, and the copy that is sent (RFC 8621 §7.5).

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use message::Description;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use store::{EnqueueError, EnvelopeAddress, Error, Incoming, NewSubmission, SubmissionKind, SubmissionLimits, Viewer};

use crate::api::{Context, Failure, Object, Properties, SetError};
use crate::blob::Octets;
use crate::dates::{Date, UtcDate};
use crate::email::Header;
use crate::identity;
use crate::shelf::Shelf;
use crate::submission::status::queued_status;

/// Each is a question to the source of users.
const MAX_AUTHORS: usize = 16;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    mail_from: Address,
    rcpt_to: Vec<Address>,
}

#[derive(Serialize, Deserialize)]
struct Address {
    email: String,
    parameters: Option<BTreeMap<String, Option<String>>>,
}

impl From<String> for Address {
    fn from(email: String) -> Self {
        Self { email, parameters: None }
    }
}

impl Envelope {
    /// From FUTURERELEASE (RFC 4865), which is the one extension.
    fn release_time(&self, now: Timestamp, limits: &SubmissionLimits) -> Result<Timestamp, SetError> {
        let invalid = |why: &str| SetError::invalid("envelope", why);
        if self.rcpt_to.iter().any(|address| address.parameters.as_ref().is_some_and(|all| !all.is_empty())) {
            return Err(invalid("a recipient can have no parameters"));
        }
        let parameters: Vec<_> = self.mail_from.parameters.iter().flatten().collect();
        let time = match &parameters[..] {
            [] => Some(now.as_second()),
            [(name, Some(value))] if name.eq_ignore_ascii_case("HOLDFOR") => {
                value.parse::<u32>().ok().map(|hold| now.as_second() + i64::from(hold))
            }
            [(name, Some(value))] if name.eq_ignore_ascii_case("HOLDUNTIL") => {
                Date::parse(value).map(|date| date.time.as_second())
            }
            _ => None,
        };
        let time = time.ok_or_else(|| {
            invalid("the sender can have one parameter: HOLDFOR with seconds, or HOLDUNTIL with a time")
        })?;
        let time = Some(time.max(now.as_second()))
            .filter(|time| (time - now.as_second()).cast_unsigned() <= limits.max_delay.as_secs());
        time.and_then(|time| Timestamp::from_second(time).ok())
            .ok_or_else(|| invalid("that is beyond the account's maxDelayedSend"))
    }

    fn recipients(&self, limits: &SubmissionLimits) -> Result<Vec<EnvelopeAddress>, SetError> {
        if self.rcpt_to.is_empty() {
            return Err(SetError::new("noRecipients"));
        }
        if self.rcpt_to.len() > limits.max_recipients {
            return Err(SetError::new("tooManyRecipients").with("maxRecipients", limits.max_recipients));
        }
        let parse =
            |address: &Address| EnvelopeAddress::new(&address.email).ok().filter(|address| address.domain().is_some());
        self.rcpt_to.iter().map(parse).collect::<Option<_>>().ok_or_else(|| {
            let invalid =
                self.rcpt_to.iter().filter(|address| parse(address).is_none()).map(|address| address.email.as_str());
            SetError::new("invalidRecipients").with("invalidRecipients", Vec::from_iter(invalid))
        })
    }
}

/// Whoever the header names as author or sender must be the user.
async fn check_authors(context: &Context, header: &Header) -> Result<(), Failure> {
    let invalid = |property: &str, why| SetError::new("invalidEmail").with("properties", vec![property]).because(why);
    // Another program could read such a header differently, and find a From or a Bcc that is not seen here.
    let is_clear = |raw: &[u8]| {
        !raw.contains(&0) && raw.split(|byte| *byte == b'\r').skip(1).all(|after| after.starts_with(b"\n"))
    };
    if header.is_cut || !header.fields.iter().all(|field| !field.name.is_empty() && is_clear(&field.raw)) {
        return Err(invalid("headers", "the header is too long, or has a line that is no field").into());
    }
    let (from, sender) = (header.addresses("from"), header.addresses("sender"));
    // Nor must it find another address in what is taken for a name here.
    let at_signs = |name| header.values(name).map(message::count_at_signs).sum::<usize>();
    if header.values("from").count() != 1 || at_signs("from") != from.len() || !(1..=MAX_AUTHORS).contains(&from.len())
    {
        return Err(invalid("from", "there must be one From field, with an address").into());
    }
    if sender.len() > 1 || header.values("sender").count() != sender.len() || at_signs("sender") != sender.len() {
        return Err(invalid("sender", "there can be one Sender field, with one address").into());
    }
    let resent = [header.addresses("resent-from"), header.addresses("resent-sender")];
    if resent.each_ref().map(Vec::len) != ["resent-from", "resent-sender"].map(at_signs) {
        return Err(invalid("headers", "Resent-From or Resent-Sender has an address that is not clear").into());
    }
    let authors = [from, sender, resent.concat()].concat();
    for (at, address) in authors.iter().map(|address| &address.email).enumerate() {
        if at > 2 * MAX_AUTHORS || !identity::is_own(context, address).await? {
            return Err(SetError::new("forbiddenFrom")
                .because(format!("{address} is not an address of this user"))
                .into());
        }
    }
    Ok(())
}

async fn without_bcc(
    context: &Context,
    header: &Header,
    description: &Description,
    octets: &mut Octets,
) -> Result<Incoming, Error> {
    let mut copy = context.server.store.incoming();
    for field in header.fields.iter().filter(|field| !field.is("bcc") && !field.is("resent-bcc")) {
        copy.write(&field.raw).await?;
    }
    // From the empty line on.
    let mut unread = header.fields.iter().map(|field| field.raw.len() as u64).sum()..description.size();
    while let Some(piece) = octets.next_piece(&mut unread).await? {
        copy.write(&piece).await?;
    }
    Ok(copy.finish())
}

pub async fn create(context: &Context, shelf: &mut Shelf, given: Object) -> Result<Value, Failure> {
    let (mut given, account, queue) = (Properties(given), &context.caller.account, context.server.store.submissions());
    let limits = queue.limits().ok_or(SetError::new("forbiddenToSend"))?;
    let [identity_id, email_id] =
        ["identityId", "emailId"].map(|name| given.take::<String>(name).map(|id| context.resolve(&id).to_owned()));
    let (identity_id, email_id, envelope) = (identity_id?, email_id?, given.take::<Option<Envelope>>("envelope")?);
    given.finish()?;

    let identities = identity::all(context, &identity::read(context).await?);
    let identity = identities.get(&identity_id).and_then(|identity| identity["email"].as_str());
    let identity = identity.ok_or(SetError::invalid("identityId", "there is no such identity"))?;
    let (ids, no_email) = (account.object_ids().await?, || SetError::invalid("emailId", "there is no such Email"));
    let number = ids.parse_email(&email_id).ok_or_else(no_email)?;
    let email = account.emails(&Viewer::Owner, &[number]).await?.1.remove(&number).ok_or_else(no_email)?;
    let description = account.descriptions(&[number]).await?.pop().flatten().ok_or_else(no_email)?;
    let body = account.bodies(&[number]).await?.pop().flatten().ok_or_else(no_email)?;
    let mut octets = Octets::Stored(body, context.work.clone());
    let max_size = context.server.settings.max_message_size;
    if octets.size() > max_size {
        return Err(SetError::new("tooLarge").with("maxSize", max_size).into());
    }

    let header = Header::read(&mut octets, &description.root).await?;
    let envelope = envelope.unwrap_or_else(|| {
        let (listed, mut seen) = (["to", "cc", "bcc"].map(|name| header.addresses(name)).concat(), BTreeSet::new());
        let distinct = listed.into_iter().map(|address| address.email).filter(|address| seen.insert(address.clone()));
        let author =
            header.addresses("sender").into_iter().chain(header.addresses("from")).next().map(|address| address.email);
        let sender = author.filter(|author| author.eq_ignore_ascii_case(identity)).unwrap_or_else(|| identity.into());
        Envelope { mail_from: sender.into(), rcpt_to: distinct.map(Address::from).collect() }
    });
    let (recipients, send_at) =
        (envelope.recipients(&limits)?, envelope.release_time(context.server.store.now(), &limits)?);
    check_authors(context, &header).await?;
    if !identity::is_own(context, &envelope.mail_from.email).await? {
        return Err(SetError::new("forbiddenMailFrom").into());
    }

    let content = without_bcc(context, &header, &description, &mut octets).await?;
    let (queued, sender) = (queue.random_id(), EnvelopeAddress::new(&envelope.mail_from.email).ok());
    let (id, mut record) = (
        format!("S{queued}"),
        json!({
            "threadId": ids.thread(email.thread),
            "envelope": envelope,
            "sendAt": UtcDate::spell(send_at.as_second()),
            "undoStatus": "pending",
            "deliveryStatus": recipients.iter().map(|address| (address.to_string(), queued_status())).collect::<Value>(),
            "dsnBlobIds": [],
            "mdnBlobIds": [],
        }),
    );
    let mut stored = record.clone();
    (stored["identityId"], stored["emailId"], record["id"]) = (identity_id.into(), email_id.into(), id.as_str().into());
    shelf.put(&id, Some(stored)).await?;
    let (account, kind) = (account.name().clone(), SubmissionKind::Submission);
    let new = NewSubmission { id: queued, account, kind, sender, recipients, content, send_at: Some(send_at) };
    let failure = match context.server.settings.sending_rate.enqueue(&queue, new).await {
        Ok(_) => return Ok(record),
        // The record stays, and will tell.
        Err(EnqueueError::Store(Error::OutcomeUnknown)) => return Err(Error::OutcomeUnknown.into()),
        Err(EnqueueError::Store(error)) => error.into(),
        Err(error @ EnqueueError::Full) => SetError::new("rateLimit").because(error).into(),
        Err(EnqueueError::Refused(why)) => SetError::new("forbiddenToSend").because(why).into(),
    };
    // If this fails, a later call finds that the queue does not know it.
    drop(shelf.put(&id, None).await);
    Err(failure)
}
