//! Three Services, so that exposing the one for mail clients exposes neither LMTP, which has no login, nor metrics.

use crds::ShardPostCluster;
use k8s_openapi::api::core::v1::{Service, ServicePort, ServiceSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::{HTTP, IMAP, IMAPS, LMTP, Names, Port};

pub fn build(cluster: &ShardPostCluster) -> [Service; 3] {
    let names = Names::of(cluster);
    let [for_clients, for_lmtp, for_metrics] = names.services();
    let service = |name, type_: &str, ports: &[Port], rest: ServiceSpec| Service {
        metadata: names.owned(name, Names::SERVER),
        spec: Some(ServiceSpec {
            type_: Some(type_.to_owned()),
            selector: Some(names.labels(Names::SERVER)),
            ports: Some(ports.iter().map(service_port).collect()),
            ..rest
        }),
        status: None,
    };

    let exposed = &cluster.spec.service;
    let ports: &[Port] = if cluster.spec.tls.is_some() { &[IMAP, IMAPS] } else { &[IMAP] };
    let mut clients = service(for_clients, exposed.type_.as_str(), ports, ServiceSpec::default());
    clients.metadata.annotations = Some(exposed.annotations.clone());
    // Each pod is scraped by itself, and most of all when it is not ready.
    let every_pod = ServiceSpec {
        cluster_ip: Some("None".to_owned()),
        publish_not_ready_addresses: Some(true),
        ..Default::default()
    };
    [
        clients,
        service(for_lmtp, "ClusterIP", &[LMTP], ServiceSpec::default()),
        service(for_metrics, "ClusterIP", &[HTTP], every_pod),
    ]
}

fn service_port(port: &Port) -> ServicePort {
    ServicePort {
        name: Some(port.name.to_owned()),
        port: port.service.into(),
        target_port: Some(IntOrString::String(port.name.to_owned())),
        ..Default::default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::examples::cluster;

    #[test]
    fn only_imap_is_exposed() {
        let exposed = cluster(json!({"tls": {"secretName": "tls"}, "service": {"type": "LoadBalancer"}}));
        let shapes = build(&exposed).map(|service| {
            let spec = service.spec.unwrap();
            (spec.type_.unwrap(), spec.ports.unwrap().iter().map(|port| port.port).collect::<Vec<_>>())
        });
        let inside = || "ClusterIP".to_owned();
        assert_eq!(shapes, [("LoadBalancer".to_owned(), vec![143, 993]), (inside(), vec![24]), (inside(), vec![8080])]);
    }
}
