//! The key by which push services know this store's servers (RFC 8292, RFC 9749).

use aws_lc_rs::error::Unspecified;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jiff::Timestamp;
use objects::Random;
use serde_json::json;
use store::{Error, Store};

use crate::encryption::new_key;

const RECORD: &str = "jmap/push/vapid";
/// Half of what RFC 8292 §2 allows, so that either clock may be off.
const TOKEN_SECONDS: i64 = 12 * 3600;

#[derive(Clone, prost::Message)]
#[prost(skip_debug)]
struct StoredKey {
    #[prost(bytes = "vec", tag = "1")]
    private: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    public: Vec<u8>,
}

pub struct Vapid {
    pair: EcdsaKeyPair,
    public_key: String,
    derived: [u8; 32],
}

impl Vapid {
    /// The first process to ask makes the key.
    pub async fn open(store: &Store, random: &dyn Random) -> Result<Self, Error> {
        let make = |(key, scalar): (aws_lc_rs::agreement::PrivateKey, [u8; 32])| {
            Ok(StoredKey { private: scalar.into(), public: key.compute_public_key()?.as_ref().into() })
        };
        let new = new_key(random).and_then(make).map_err(|_| Error::Unavailable("cannot make a VAPID key".into()))?;
        let stored = store.records().update(RECORD, |old| old.is_none().then(|| new.clone())).await?;
        let StoredKey { private, public } = stored.unwrap_or_default();
        let pair = EcdsaKeyPair::from_private_key_and_public_key(&ECDSA_P256_SHA256_FIXED_SIGNING, &private, &public);
        let pair = pair.map_err(|why| Error::Damaged(format!("kv.{RECORD}: {why}")))?;
        let derived = blake3::derive_key("ShardPost: a secret beside the VAPID key", &private);
        Ok(Self { pair, public_key: BASE64_URL_SAFE_NO_PAD.encode(public), derived })
    }

    /// A secret that all servers of the store share and that backups keep. It does not give the key away.
    pub fn derived_secret(&self) -> [u8; 32] {
        self.derived
    }

    /// As `applicationServerKey`.
    pub fn public_key(&self) -> &str {
        &self.public_key
    }

    /// The value of `Authorization` for a push service's origin (RFC 8292 §3).
    pub(crate) fn authorize(&self, origin: &str, contact: Option<&str>, now: Timestamp) -> Result<String, Unspecified> {
        let mut claims = json!({ "aud": origin, "exp": now.as_second() + TOKEN_SECONDS });
        if let Some(contact) = contact {
            claims["sub"] = contact.into();
        }
        let parts = [json!({ "typ": "JWT", "alg": "ES256" }), claims];
        let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let signature = BASE64_URL_SAFE_NO_PAD.encode(self.pair.sign(&SystemRandom::new(), signed.as_bytes())?);
        Ok(format!("vapid t={signed}.{signature}, k={}", self.public_key))
    }
}
