//! The objects that a cluster consists of, with one builder for each.
//!
//! A builder reads only the resource. Whatever changes the pod template restarts mail pods, so
//! nothing of the operator's own, such as its version, may get into it.

pub mod claim;
pub mod config;
pub mod deployment;
mod names;
pub mod services;
pub mod store_record;

use std::fmt;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Service};
use kube::api::ObjectMeta;
use serde::Serialize;
use serde_json::Value;

pub use self::names::{INSTANCE_LABEL, MANAGED_BY_LABEL, Names, OPERATOR};

pub const SERVER_CONTAINER: &str = "server";
/// Of the object as it was last applied. Without it, a field that the spec no longer sets would go unnoticed.
const APPLIED_HASH_ANNOTATION: &str = "shardpost.io/applied-hash";

/// Pods do not run as root, so they listen above 1024.
#[derive(Clone, Copy)]
pub struct Port {
    pub name: &'static str,
    pub service: u16,
    pub container: u16,
}

pub const IMAP: Port = Port { name: "imap", service: 143, container: 1143 };
pub const IMAPS: Port = Port { name: "imaps", service: 993, container: 1993 };
pub const LMTP: Port = Port { name: "lmtp", service: 24, container: 2424 };
pub const HTTP: Port = Port { name: "http", service: 8080, container: 8080 };

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Child {
    Claim(Box<PersistentVolumeClaim>),
    ConfigMap(Box<ConfigMap>),
    Deployment(Box<Deployment>),
    Service(Box<Service>),
}

macro_rules! kinds_of_child {
    ($($variant:ident($type:ty)),+) => {
        $(impl From<$type> for Child {
            fn from(object: $type) -> Self {
                Self::$variant(Box::new(object))
            }
        })+

        impl Child {
            fn kind(&self) -> &'static str {
                match self { $(Self::$variant(_) => <$type as k8s_openapi::Resource>::KIND),+ }
            }

            pub fn metadata(&self) -> &ObjectMeta {
                match self { $(Self::$variant(object) => &object.metadata),+ }
            }

            fn metadata_mut(&mut self) -> &mut ObjectMeta {
                match self { $(Self::$variant(object) => &mut object.metadata),+ }
            }
        }
    };
}

kinds_of_child!(Claim(PersistentVolumeClaim), ConfigMap(ConfigMap), Deployment(Deployment), Service(Service));

impl Child {
    pub fn with_applied_hash(mut self) -> Self {
        let hash = short_hash(self.to_value().to_string().as_bytes());
        self.metadata_mut().annotations.get_or_insert_default().insert(APPLIED_HASH_ANNOTATION.to_owned(), hash);
        self
    }

    pub fn has_name_of(&self, other: &Self) -> bool {
        self.kind() == other.kind() && self.metadata().name == other.metadata().name
    }

    /// Whether applying this would leave `existing` as it is.
    pub fn is_met_by(&self, existing: &Self) -> bool {
        contains(&existing.to_value(), &self.to_value())
    }

    fn to_value(&self) -> Value {
        // Only maps with keys that are not text fail, and Kubernetes has none.
        serde_json::to_value(self).unwrap_or_default()
    }
}

impl fmt::Display for Child {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind(), self.metadata().name.as_deref().unwrap_or_default())
    }
}

/// The API server and other controllers add fields of their own.
fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (_, Value::Object(part)) => part.iter().all(|(key, value)| contains(&whole[key], value)),
        (Value::Array(whole), Value::Array(part)) => {
            part.iter().all(|value| whole.iter().any(|candidate| contains(candidate, value)))
        }
        _ => whole == part,
    }
}

fn short_hash(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..10].to_owned()
}
