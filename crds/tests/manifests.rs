//! The rules themselves are tested on a real API server, by `e2e/run`.

use std::fs;
use std::path::Path;

use crds::ShardPostCluster;
use serde::Deserialize;
use serde_json::Value;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

#[test]
fn the_committed_manifests_are_current() {
    for file in ["config/crd/shardpost.io.yaml", "charts/shardpost/files/crds.yaml"] {
        let committed = fs::read_to_string(Path::new(ROOT).join(file)).unwrap();
        assert!(committed == crds::manifest().unwrap(), "run: cargo run -p crds > {file}");
    }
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
fn each_sample_holds_a_cluster() {
    let samples: Vec<_> = fs::read_dir(Path::new(ROOT).join("config/samples")).unwrap().collect();
    assert!(!samples.is_empty());
    for sample in samples {
        let text = fs::read_to_string(sample.unwrap().path()).unwrap();
        let mut documents =
            serde_yaml::Deserializer::from_str(&text).map(|document| Value::deserialize(document).unwrap());
        let cluster = documents.find(|document| document["kind"] == "ShardPostCluster").unwrap();
        assert!(ShardPostCluster::deserialize(cluster).unwrap().spec.storage.kind().is_some());
    }
}
