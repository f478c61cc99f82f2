//! Resources for tests.

use crds::{ShardPostCluster, StoreId};
use serde_json::{Value, json};

/// On Ceph, with `changes` laid over the top level of its spec.
pub fn cluster(changes: Value) -> ShardPostCluster {
    let mut spec = json!({
        "image": "shardpost:1",
        "storage": {"ceph": {"secretName": "ceph"}},
        "auth": {"passwdSecretName": "users"},
    });
    spec.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    let metadata = json!({"name": "mail", "namespace": "post", "uid": "cluster-uid", "generation": 3});
    let resource =
        json!({"apiVersion": "shardpost.io/v1alpha1", "kind": "ShardPostCluster", "metadata": metadata, "spec": spec});
    serde_json::from_value(resource).unwrap()
}

pub fn trial() -> ShardPostCluster {
    cluster(json!({"storage": {"embedded": {}}}))
}

pub fn store(digit: char) -> StoreId {
    digit.to_string().repeat(32).try_into().unwrap()
}
