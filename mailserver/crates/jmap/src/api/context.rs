//! What the calls of one request share.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;
use store::Viewer;

use crate::api::{Arguments, MethodError, Object};
use crate::caller::{Caller, Target};
use crate::capability::Capability;
use crate::limits::MAX_RESPONSE_BYTES;
use crate::server::Shared;
use crate::work::Work;

/// The room that a map has beyond its members.
const MAP_BYTES: usize = 400;

pub struct Context {
    pub server: Arc<Shared>,
    pub caller: Arc<Caller>,
    using: Vec<Capability>,
    /// The ids of what has been created, by the client's names for them (RFC 8620 §5.3).
    pub created: BTreeMap<String, String>,
    pub budget: Budget,
    pub work: Work,
    /// A call that the present one asks for, and whose response follows its own.
    pub implied: Option<(&'static str, Object)>,
    /// The present call has changed something.
    pub has_written: bool,
}

impl Context {
    pub(super) fn new(
        server: &Arc<Shared>,
        caller: &Arc<Caller>,
        using: Vec<Capability>,
        created: BTreeMap<String, String>,
    ) -> Self {
        let (server, caller, budget) = (Arc::clone(server), Arc::clone(caller), Budget(AtomicUsize::new(0)));
        let work = Work::up_to(server.settings.max_request_reads);
        Self { server, caller, using, created, budget, work, implied: None, has_written: false }
    }

    pub fn uses(&self, capability: Capability) -> bool {
        self.using.contains(&capability)
    }

    /// What a `#` and a creation id stand for. Any other id is returned as it is.
    pub fn resolve<'a>(&'a self, id: &'a str) -> &'a str {
        id.strip_prefix('#').and_then(|name| self.created.get(name)).map_or(id, String::as_str)
    }

    /// The account in `accountId`.
    pub async fn target(&self, arguments: &mut Arguments) -> Result<Target, MethodError> {
        let id: String = arguments.take("accountId")?;
        self.caller.target(&self.server, &id).await?.ok_or(MethodError::new("accountNotFound"))
    }

    /// The same, for a type that is not shared.
    pub async fn own_target(&self, arguments: &mut Arguments) -> Result<Target, MethodError> {
        let target = self.target(arguments).await?;
        match target.viewer {
            Viewer::Owner => Ok(target),
            Viewer::Guest(_) => Err(MethodError::new("accountNotSupportedByMethod")),
        }
    }

    /// The two accounts of a `/copy` (RFC 8620 §5.4).
    pub async fn source_and_target(&self, arguments: &mut Arguments) -> Result<(Target, Target), MethodError> {
        let (from, to): (String, _) = (arguments.take("fromAccountId")?, self.target(arguments).await?);
        if from == to.id {
            return Err(MethodError::invalid("fromAccountId and accountId must differ"));
        }
        Ok((self.caller.target(&self.server, &from).await?.ok_or(MethodError::new("fromAccountNotFound"))?, to))
    }
}

/// The memory that a request's responses have taken.
pub struct Budget(AtomicUsize);

impl Budget {
    /// For a response that is checked while it grows, and charged when it is whole.
    pub fn trial(&self) -> Self {
        Self(AtomicUsize::new(self.0.load(Ordering::Relaxed)))
    }

    pub fn spend(&self, bytes: usize) -> Result<(), MethodError> {
        if self.0.fetch_add(bytes, Ordering::Relaxed) + bytes > MAX_RESPONSE_BYTES {
            let why = format!("the responses to one request can take {MAX_RESPONSE_BYTES} bytes; ask for less");
            return Err(MethodError::new("requestTooLarge").because(why));
        }
        Ok(())
    }
}

/// Roughly the memory that a value takes.
pub fn weight(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(weight).sum(),
            Value::Object(map) => {
                MAP_BYTES
                    + map.iter().map(|(name, value)| size_of::<String>() + name.len() + weight(value)).sum::<usize>()
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => 0,
        }
}
