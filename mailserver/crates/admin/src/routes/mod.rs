mod accounts;
mod auth;
mod backups;
mod cluster;
mod jobs;
mod moving;
mod push;
mod queue;
mod search;
mod trash;

use admin_api::Problem;
use axum::routing::get;
use axum::{Json, Router, middleware};
use jiff::Timestamp;
use store::Store;
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::body::TransferRoom;
use crate::{RollCall, SmokeTester, audit, failure};

#[derive(Clone)]
struct Services {
    store: Store,
    board: ::jobs::Board,
    roll_call: RollCall,
    smoke_tester: SmokeTester,
    transfer_room: TransferRoom,
}

#[derive(Clone)]
pub struct Api(pub(crate) Router);

#[derive(OpenApi)]
#[openapi(
    info(
        title = "ShardPost admin API",
        description = "Every failure has a Problem as its body. 400: change the request. 404: no such thing. \
                       409: not as things stand. 500: stored data is damaged. 503: try again; a change may have been made."
    ),
    components(schemas(Problem))
)]
struct Document;

fn all() -> OpenApiRouter<Services> {
    OpenApiRouter::with_openapi(Document::openapi())
        .routes(routes!(cluster::store))
        .routes(routes!(cluster::servers))
        .routes(routes!(cluster::smoke_test))
        .routes(routes!(cluster::marks, cluster::enable_mark))
        .routes(routes!(cluster::connections, cluster::end_connections))
        .routes(routes!(auth::flush))
        .routes(routes!(accounts::accounts))
        .routes(routes!(accounts::account))
        .routes(routes!(accounts::object))
        .routes(routes!(accounts::set_quota, accounts::remove_quota))
        .routes(routes!(moving::export))
        .routes(routes!(moving::transfer))
        .routes(routes!(moving::start_import))
        .routes(routes!(moving::outcomes))
        .routes(routes!(trash::trash))
        .routes(routes!(search::search))
        .routes(routes!(search::reshards))
        .routes(routes!(push::push))
        .routes(routes!(queue::queue, queue::give_up))
        .routes(routes!(queue::retry))
        .routes(routes!(backups::backups))
        .routes(routes!(backups::backup_status))
        .routes(routes!(backups::take_over))
        .routes(routes!(jobs::plan))
        .routes(routes!(jobs::apply))
        .routes(routes!(jobs::jobs, jobs::submit))
        .routes(routes!(jobs::job))
        .routes(routes!(jobs::job_by_key))
        .routes(routes!(jobs::cancel))
        .routes(routes!(jobs::pause))
        .routes(routes!(jobs::resume))
        .routes(routes!(jobs::hold))
}

pub fn openapi() -> utoipa::openapi::OpenApi {
    all().into_openapi()
}

impl Api {
    pub fn new(store: Store, board: ::jobs::Board, roll_call: RollCall, smoke_tester: SmokeTester) -> Self {
        let router = Router::from(all())
            .route("/v1/openapi.json", get(async || Json(openapi())))
            // Only where a route matches, as a body for a mistyped path may have passwords.
            .route_layer(middleware::from_fn(audit::log_changes))
            .layer(middleware::map_response(failure::as_problem));
        Self(router.with_state(Services {
            store,
            board,
            roll_call,
            smoke_tester,
            transfer_room: TransferRoom::default(),
        }))
    }
}

fn time(seconds: i64) -> Timestamp {
    Timestamp::from_second(seconds).unwrap_or_default()
}
