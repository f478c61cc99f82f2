//! Every failure is answered with a [`Problem`], and a status that says what the caller can do.

use admin_api::Problem;
use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use store::MarkRefusal;

pub(crate) struct Failure(pub StatusCode, pub String);

pub(crate) type Answer<T> = Result<Json<T>, Failure>;

impl Failure {
    pub fn invalid(why: impl ToString) -> Self {
        Self(StatusCode::BAD_REQUEST, why.to_string())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, Json(Problem { error: self.1 })).into_response()
    }
}

impl From<store::Error> for Failure {
    fn from(error: store::Error) -> Self {
        let status = match error {
            store::Error::Unavailable(_) | store::Error::OutcomeUnknown | store::Error::Locked => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            store::Error::Damaged(_) => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::CONFLICT,
        };
        Self(status, error.to_string())
    }
}

impl From<jobs::Error> for Failure {
    fn from(error: jobs::Error) -> Self {
        match error {
            jobs::Error::Invalid(why) => Self::invalid(why),
            jobs::Error::NotFound(why) => Self(StatusCode::NOT_FOUND, why),
            jobs::Error::Conflict(why) => Self(StatusCode::CONFLICT, why),
            jobs::Error::Unavailable(why) => Self(StatusCode::SERVICE_UNAVAILABLE, why),
            jobs::Error::Store(error) => error.into(),
        }
    }
}

impl From<transfer::Error> for Failure {
    fn from(error: transfer::Error) -> Self {
        jobs::Error::from(error).into()
    }
}

impl From<MarkRefusal> for Failure {
    fn from(refusal: MarkRefusal) -> Self {
        match refusal {
            MarkRefusal::Store(error) => error.into(),
            refusal => Self(StatusCode::CONFLICT, refusal.to_string()),
        }
    }
}

/// The framework refuses unknown paths and malformed requests in plain text.
pub(crate) async fn as_problem(response: Response) -> Response {
    let status = response.status();
    let is_json =
        response.headers().get(axum::http::header::CONTENT_TYPE).is_some_and(|kind| kind == "application/json");
    if status.is_success() || is_json {
        return response;
    }
    let text = axum::body::to_bytes(response.into_body(), 4096).await.unwrap_or_default();
    Failure(status, if text.is_empty() { status.to_string() } else { String::from_utf8_lossy(&text).into() })
        .into_response()
}
