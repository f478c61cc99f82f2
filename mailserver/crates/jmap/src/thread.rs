//! `Thread` (RFC 8621 §3).

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;
use store::{ThreadId, Topic};

use crate::api::{Answer, Arguments, ChangesRequest, Context, GetRequest, MethodError, weight};
use crate::limits::MAX_OBJECTS_IN_GET;

pub async fn get(context: &mut Context, mut arguments: Arguments) -> Answer {
    let target = context.target(&mut arguments).await?;
    let request = GetRequest::new(context, &mut arguments, &["emailIds"])?;
    let (scope, catalog) = target.account.catalog(&target.viewer).await?;
    let threads: BTreeSet<ThreadId> = match &request.ids {
        Some(ids) => ids.iter().filter_map(|id| Some(target.veil.lift(scope.ids.parse_thread(id)?))).collect(),
        None => {
            MethodError::check_count(catalog.counts(None).threads as usize, MAX_OBJECTS_IN_GET)?;
            catalog.by_date(None).map(|listed| listed.thread).collect()
        }
    };
    let (mut records, budget) = (BTreeMap::new(), context.budget.trial());
    for thread in threads {
        let emails: Vec<String> = catalog.thread(thread).map(|number| scope.ids.email(number)).collect();
        if !emails.is_empty() {
            let record = json!({ "emailIds": emails });
            budget.spend(weight(&record))?;
            records.insert(scope.ids.thread(target.veil.cover(thread)), record);
        }
    }
    Ok(request.respond(&target, scope.state(Topic::Threads), records))
}

pub async fn changes(context: &mut Context, mut arguments: Arguments) -> Answer {
    let target = context.target(&mut arguments).await?;
    ChangesRequest::new(&mut arguments)?.answer_from_log(&target, Topic::Threads).await
}
