//! What can be learnt from a server pod.

use std::net::SocketAddr;
use std::time::Duration;

use crds::StoreId;
use k8s_openapi::api::core::v1::{ContainerStateTerminated, ContainerStatus, Event, Pod, PodCondition};
use serde::Deserialize;

use super::children::{HTTP, SERVER_CONTAINER};

const STATUS_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_STATUS_BYTES: usize = 64 << 10;

/// Why a pod does not get ready.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trouble {
    pub reason: &'static str,
    pub detail: String,
}

fn condition<'a>(pod: &'a Pod, type_: &str) -> Option<&'a PodCondition> {
    pod.status.as_ref()?.conditions.as_ref()?.iter().find(|condition| condition.type_ == type_)
}

fn server(pod: &Pod) -> Option<&ContainerStatus> {
    let containers = pod.status.as_ref()?.container_statuses.as_ref()?;
    let leaving = pod.metadata.deletion_timestamp.is_some();
    containers.iter().find(|container| container.name == SERVER_CONTAINER && !leaving)
}

pub fn config(pod: &Pod) -> Option<String> {
    pod.spec.as_ref()?.volumes.as_ref()?.iter().find_map(|volume| Some(volume.config_map.as_ref()?.name.clone()))
}

/// Only of a pod that is ready.
pub fn http_address(pod: &Pod) -> Option<SocketAddr> {
    server(pod).filter(|server| server.ready)?;
    Some(SocketAddr::new(pod.status.as_ref()?.pod_ip.as_ref()?.parse().ok()?, HTTP.container))
}

pub fn awaits_volumes(pod: &Pod) -> bool {
    let waiting = server(pod).and_then(|server| server.state.as_ref()?.waiting.as_ref()?.reason.as_deref());
    waiting == Some("ContainerCreating")
}

pub fn trouble_in_events(warnings: Vec<Event>) -> Option<Trouble> {
    // By text and not by time, so that two warnings which take turns do not keep changing the status.
    let detail = warnings.into_iter().filter_map(|event| event.message).max()?;
    Some(Trouble { reason: "PodCannotStart", detail })
}

pub fn trouble(pod: &Pod) -> Option<Trouble> {
    if let Some(unscheduled) = condition(pod, "PodScheduled").filter(|condition| condition.status == "False") {
        return Some(Trouble { reason: "PodUnschedulable", detail: unscheduled.message.clone()? });
    }
    let server = server(pod).filter(|server| !server.ready)?;
    let state = server.state.as_ref()?;
    if let Some(waiting) = &state.waiting {
        let detail = || waiting.message.clone().unwrap_or_default();
        match waiting.reason.as_deref()? {
            "CrashLoopBackOff" | "ContainerCreating" | "PodInitializing" => {}
            reason if reason.contains("Image") => {
                return Some(Trouble { reason: "ImageUnavailable", detail: detail() });
            }
            _ => return Some(Trouble { reason: "PodCannotStart", detail: detail() }),
        }
    }
    let exit = state.terminated.as_ref().or_else(|| server.last_state.as_ref()?.terminated.as_ref())?;
    Some(Trouble { reason: "ServerFailed", detail: last_words(exit) })
}

/// The kubelet keeps the end of the log, and a server that gives up says why in its last line.
fn last_words(exit: &ContainerStateTerminated) -> String {
    let last_line = exit.message.iter().flat_map(|log| log.lines()).rfind(|line| !line.trim().is_empty());
    match (exit.exit_code, last_line) {
        (1, Some(line)) => line.to_owned(),
        (code, _) => format!("exit code {code} ({})", exit.reason.as_deref().unwrap_or("unknown")),
    }
}

pub fn http_client() -> reqwest::Result<reqwest::Client> {
    // Else it would look for the system's CAs, and the image has none.
    reqwest::Client::builder()
        .tls_certs_only([])
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .timeout(STATUS_TIMEOUT)
        .build()
}

pub async fn ask_for_store(http: &reqwest::Client, address: SocketAddr) -> Result<StoreId, String> {
    #[derive(Deserialize)]
    struct Status {
        store_id: StoreId,
    }
    let failed = |error: reqwest::Error| error.to_string();
    let response = http.get(format!("http://{address}/status")).send().await.map_err(failed)?;
    let (mut response, mut body) = (response.error_for_status().map_err(failed)?, Vec::new());
    while body.len() < MAX_STATUS_BYTES
        && let Some(chunk) = response.chunk().await.map_err(failed)?
    {
        body.extend_from_slice(&chunk);
    }
    let status: Status = serde_json::from_slice(&body).map_err(|_| "its /status names no store".to_owned())?;
    Ok(status.store_id)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn pod(ready: bool, state: Value, last_state: Value) -> Pod {
        let server = json!({"name": SERVER_CONTAINER, "ready": ready, "state": state, "lastState": last_state});
        serde_json::from_value(json!({"metadata": {}, "status": {"containerStatuses": [server]}})).unwrap()
    }

    #[test]
    fn trouble_is_told_in_the_words_of_whoever_knows() {
        let waiting = |reason: &str| json!({"waiting": {"reason": reason, "message": "kubelet"}});
        let gave_up = || json!({"terminated": {"exitCode": 1, "message": "starting\nwrong pool\n\n"}});
        let killed = json!({"terminated": {"exitCode": 137, "reason": "OOMKilled", "message": "busy"}});
        let (running, none) = (|| json!({"running": {}}), || json!({}));
        for (pod, expected) in [
            (pod(false, running(), none()), None),
            (pod(true, running(), gave_up()), None),
            (pod(false, waiting("ContainerCreating"), none()), None),
            (pod(false, waiting("ImagePullBackOff"), none()), Some(("ImageUnavailable", "kubelet"))),
            (pod(false, waiting("CreateContainerConfigError"), gave_up()), Some(("PodCannotStart", "kubelet"))),
            (pod(false, waiting("CrashLoopBackOff"), gave_up()), Some(("ServerFailed", "wrong pool"))),
            (pod(false, gave_up(), none()), Some(("ServerFailed", "wrong pool"))),
            (pod(false, running(), killed), Some(("ServerFailed", "exit code 137 (OOMKilled)"))),
        ] {
            let found = trouble(&pod);
            assert_eq!(found.as_ref().map(|trouble| (trouble.reason, &*trouble.detail)), expected, "{:?}", pod.status);
        }
    }
}
