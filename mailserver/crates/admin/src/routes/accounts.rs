use admin_api::{Account, AccountRef, LastScrub, Lock, Mailbox, ObjectKey, ObjectRef, Page, Paging, Quota, Usage};
use axum::Json;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use jobs::existing_account;
use store::AccountName;

use super::{Services, time};
use crate::failure::{Answer, Failure};

/// The names of the accounts, in order.
#[utoipa::path(get, path = "/v1/accounts", params(Paging), responses((status = OK, body = Page<String>)))]
pub async fn accounts(State(services): State<Services>, Query(paging): Query<Paging>) -> Answer<Page<String>> {
    let after = paging.after.as_deref().map(AccountName::new).transpose().map_err(Failure::invalid)?;
    let items: Vec<String> =
        services.store.accounts(after.as_ref(), paging.limit()).await?.iter().map(ToString::to_string).collect();
    Ok(Json(Page { next: items.last().filter(|_| items.len() == paging.limit()).cloned(), items }))
}

/// An account's usage, mailboxes, lock and objects.
#[utoipa::path(get, path = "/v1/account", params(AccountRef), responses((status = OK, body = Account)))]
pub async fn account(State(services): State<Services>, Query(name): Query<AccountRef>) -> Answer<Account> {
    describe(&existing_account(&services.store, &name.account).await?).await
}

/// The keys of one index object, with the journal laid over it.
#[utoipa::path(get, path = "/v1/account/object", params(AccountRef, ObjectRef, Paging), responses((status = OK, body = Page<ObjectKey>)))]
pub async fn object(
    State(services): State<Services>,
    Query(name): Query<AccountRef>,
    Query(ObjectRef { object }): Query<ObjectRef>,
    Query(paging): Query<Paging>,
) -> Answer<Page<ObjectKey>> {
    let account = existing_account(&services.store, &name.account).await?;
    if !account.overview().await?.objects.contains(&object) {
        return Err(Failure(StatusCode::NOT_FOUND, format!("{} has no object {object:?}", account.name())));
    }
    let (keys, next) = account.dump(&object, paging.after.as_deref().unwrap_or_default(), paging.limit()).await?;
    Ok(Json(Page { items: keys.into_iter().map(|(key, value)| ObjectKey { key, value }).collect(), next }))
}

/// Sets a quota that counts in place of the one that comes with the user.
#[utoipa::path(put, path = "/v1/account/quota", params(AccountRef), request_body = Quota, responses((status = OK, body = Account)))]
pub async fn set_quota(
    State(services): State<Services>,
    Query(name): Query<AccountRef>,
    Json(quota): Json<Quota>,
) -> Answer<Account> {
    store_quota(&services, &name, Some(store::Quota { bytes: quota.bytes, messages: quota.messages })).await
}

/// Goes back to the quota that comes with the user.
#[utoipa::path(delete, path = "/v1/account/quota", params(AccountRef), responses((status = OK, body = Account)))]
pub async fn remove_quota(State(services): State<Services>, Query(name): Query<AccountRef>) -> Answer<Account> {
    store_quota(&services, &name, None).await
}

async fn store_quota(services: &Services, name: &AccountRef, quota: Option<store::Quota>) -> Answer<Account> {
    let account = existing_account(&services.store, &name.account).await?;
    account.set_quota(quota).await?;
    describe(&account).await
}

async fn describe(account: &store::Account) -> Answer<Account> {
    let overview = account.overview().await?;
    let usage = |usage: store::Usage| Usage { messages: usage.messages, bytes: usage.bytes };
    let mailboxes = overview.mailboxes.iter().map(|(path, header)| Mailbox {
        id: header.id.0,
        name: path.leaves().join("/"),
        selectable: header.selectable,
        messages: header.messages,
        unseen: header.unseen,
        bytes: header.bytes,
        uid_validity: header.uid_validity.0,
        uid_next: header.uid_next.0,
        highest_modseq: header.highest_modseq.0,
    });
    Ok(Json(Account {
        name: account.name().to_string(),
        used: usage(overview.used),
        held: usage(overview.held),
        quota: overview.quota.map(|quota| Quota { messages: quota.messages, bytes: quota.bytes }),
        lock: overview.lock.map(|lock| Lock {
            until: (!lock.purging).then(|| time(lock.until)),
            owner: lock.owner,
            reason: lock.reason,
        }),
        last_commit: overview.last_commit,
        journal_records: overview.journal_records,
        last_scrub: overview.last_scrub.map(|scrub| LastScrub { time: time(scrub.time), clean: scrub.clean }),
        mailboxes: mailboxes.collect(),
        objects: overview.objects,
    }))
}
