//! Errors of a request, of a call and of one record (RFC 8620 §3.6, §5.3).

use std::fmt::Display;

use hyper::StatusCode;
use serde_json::{Value, json};
use store::Error;

use crate::api::Object;
use crate::work::Work;

pub type Answer = Result<Value, MethodError>;

/// The details of a fault are for the log, and not for the client.
fn explain(error: &Error) -> String {
    match error {
        Error::Damaged(_) => {
            tracing::error!(event = "jmap_fault", %error, "a request failed");
            "stored data is damaged; ask the administrator".into()
        }
        Error::Unavailable(_) => {
            tracing::warn!(event = "jmap_fault", %error, "a request failed");
            "the storage is unavailable; try again later".into()
        }
        _ => error.to_string(),
    }
}

/// The refusal of a whole request (RFC 7807).
#[derive(Debug)]
pub struct Problem {
    pub status: StatusCode,
    kind: Option<&'static str>,
    limit: Option<&'static str>,
    detail: String,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Display) -> Self {
        Self { status, kind: None, limit: None, detail: format!("{:.500}", detail.to_string()) }
    }

    pub fn of_request(kind: &'static str, detail: impl Display) -> Self {
        Self { kind: Some(kind), ..Self::new(StatusCode::BAD_REQUEST, detail) }
    }

    pub fn limit(name: &'static str) -> Self {
        let status = match name {
            "maxSizeUpload" => StatusCode::PAYLOAD_TOO_LARGE,
            "maxConcurrentUpload" | "maxConcurrentRequests" => StatusCode::TOO_MANY_REQUESTS,
            _ => StatusCode::BAD_REQUEST,
        };
        Self { status, limit: Some(name), ..Self::of_request("limit", format!("this is beyond the session's {name}")) }
    }

    pub fn because(self, detail: String) -> Self {
        Self { detail, ..self }
    }

    pub fn to_json(&self) -> Value {
        let kind = self.kind.map_or("about:blank".into(), |kind| format!("urn:ietf:params:jmap:error:{kind}"));
        let mut problem = json!({ "type": kind, "status": self.status.as_u16(), "detail": self.detail });
        if let Some(limit) = self.limit {
            problem["limit"] = limit.into();
        }
        problem
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Expunged => StatusCode::NOT_FOUND,
            Error::Damaged(_) => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, explain(&error))
    }
}

#[derive(Clone, Debug)]
pub struct MethodError {
    kind: &'static str,
    description: Option<String>,
}

impl MethodError {
    pub const CANNOT_CALCULATE: Self = Self::new("cannotCalculateChanges");
    pub const STATE_MISMATCH: Self = Self::new("stateMismatch");

    pub const fn new(kind: &'static str) -> Self {
        Self { kind, description: None }
    }

    pub fn because(self, why: impl Display) -> Self {
        Self { description: Some(format!("{:.500}", why.to_string())), ..self }
    }

    pub fn invalid(why: impl Display) -> Self {
        Self::new("invalidArguments").because(why)
    }

    pub fn check_count(count: usize, limit: usize) -> Result<(), Self> {
        if count > limit {
            Err(Self::new("requestTooLarge").because(format!("one call can name {limit}")))
        } else {
            Ok(())
        }
    }

    pub fn kind(&self) -> &'static str {
        self.kind
    }

    /// Any other error says that nothing has changed (RFC 8620 §3.6.2).
    pub(super) fn after_writing(self) -> Self {
        Self { kind: "serverPartialFail", ..self }
    }
}

impl From<Error> for MethodError {
    fn from(error: Error) -> Self {
        let kind = match error {
            Error::Outdated => return Self::STATE_MISMATCH,
            Error::Unavailable(_) | Error::Locked | Error::Expunged => "serverUnavailable",
            Error::OutcomeUnknown => "serverPartialFail",
            _ if Work::is_cause_of(&error) => "requestTooLarge",
            _ => "serverFail",
        };
        Self::new(kind).because(explain(&error))
    }
}

impl From<MethodError> for Value {
    fn from(error: MethodError) -> Self {
        let plain = SetError::new(error.kind);
        error.description.into_iter().fold(plain, SetError::because).into()
    }
}

#[derive(Clone, Debug)]
pub struct SetError(Object);

impl SetError {
    pub fn new(kind: &'static str) -> Self {
        Self(Object::new()).with("type", kind)
    }

    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.0.insert(name.into(), value.into());
        self
    }

    pub fn because(self, why: impl Display) -> Self {
        self.with("description", format!("{:.500}", why.to_string()))
    }

    /// For an error in a part of that property.
    pub fn within(self, property: &str) -> Self {
        if self.0.contains_key("properties") { self.with("properties", vec![property]) } else { self }
    }

    pub fn invalid(property: &str, why: impl Display) -> Self {
        Self::new("invalidProperties").with("properties", vec![property]).because(format!("{property:.100}: {why}"))
    }
}

impl From<SetError> for Value {
    fn from(error: SetError) -> Self {
        error.0.into()
    }
}

/// Why one record was not created, updated or destroyed.
#[derive(Debug)]
pub enum Failure {
    Record(SetError),
    /// It ends the call.
    Call(MethodError),
}

impl From<SetError> for Failure {
    fn from(error: SetError) -> Self {
        Self::Record(error)
    }
}

impl From<MethodError> for Failure {
    fn from(error: MethodError) -> Self {
        Self::Call(error)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Record(match error {
            _ if Work::is_cause_of(&error) => SetError::new("rateLimit").because(error),
            Error::OverQuota | Error::Limit(_) => SetError::new("overQuota").because(error),
            Error::Forbidden(_) => SetError::new("forbidden").because(error),
            Error::NoSuchTarget => SetError::invalid("mailboxIds", error),
            Error::Expunged => SetError::new("notFound").because(error),
            _ => return Self::Call(error.into()),
        })
    }
}
