//! The rules themselves are tested on a real API server, by `e2e/run`.

use std::fs;
use std::path::Path;

use crds::{ClusterMark, Job, Migration, ShardPostCluster};
use k8s_openapi::api::networking::v1::Ingress;
use serde::Deserialize;
use serde_json::Value;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

#[test]
fn the_committed_manifests_are_current() {
    for file in ["config/crd/shardpost.io.yaml", "charts/shardpost/files/crds.yaml"] {
        let committed = fs::read_to_string(Path::new(ROOT).join(file)).unwrap();
        assert!(committed == crds::manifest().unwrap(), "run: cargo run -p shardpost-crds > {file}");
    }
}

#[test]
fn the_committed_reference_is_current() {
    let committed = fs::read_to_string(Path::new(ROOT).join("docs/resources.md")).unwrap();
    assert!(committed == crds::reference().unwrap(), "run: cargo run -p shardpost-crds reference > docs/resources.md");
}

#[test]
fn every_field_has_a_description() {
    fn undescribed(schema: &Value, path: &str) -> Vec<String> {
        let fields = schema["properties"].as_object().into_iter().flatten();
        let check = |(name, field): (&String, &Value)| {
            let path = format!("{path}.{name}");
            let mut missing = undescribed(field, &path);
            missing.extend((!field["description"].is_string()).then_some(path));
            missing
        };
        fields.filter(|(name, _)| *name != "metadata").flat_map(check).collect()
    }
    for definition in crds::definitions() {
        let definition = serde_json::to_value(definition).unwrap();
        assert_eq!(undescribed(&definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"], ""), [""; 0]);
    }
}

#[test]
fn each_sample_is_a_resource() {
    let samples: Vec<_> = fs::read_dir(Path::new(ROOT).join("config/samples")).unwrap().collect();
    assert!(!samples.is_empty());
    for sample in samples {
        let resource: Value = serde_yaml::from_str(&fs::read_to_string(sample.unwrap().path()).unwrap()).unwrap();
        match resource["kind"].as_str().unwrap() {
            "ClusterMark" => drop(ClusterMark::deserialize(resource).unwrap()),
            "Job" => drop(Job::deserialize(resource).unwrap()),
            "Migration" => drop(Migration::deserialize(resource).unwrap()),
            "Ingress" => {
                let rules = Ingress::deserialize(resource).unwrap().spec.unwrap().rules.unwrap();
                let paths = rules.into_iter().flat_map(|rule| rule.http.unwrap().paths);
                assert_eq!(paths.map(|path| path.backend.service.unwrap().name).collect::<Vec<_>>(), ["mail-jmap"; 2]);
            }
            "HTTPRoute" => assert_eq!(resource["spec"]["rules"][0]["backendRefs"][0]["name"], "mail-jmap"),
            _ => assert!(ShardPostCluster::deserialize(resource).unwrap().spec.storage.kind().is_some()),
        }
    }
}
