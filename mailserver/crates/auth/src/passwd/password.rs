//! Stored passwords, in Dovecot's `{SCHEME}` notation.

use std::num::NonZeroU32;

use argon2::{Argon2, PasswordVerifier};
use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::{digest, hmac, pbkdf2};
use base64::prelude::{BASE64_STANDARD, Engine};
use sha_crypt::Params;
use yescrypt::Yescrypt;

use super::{cost, crypt, md5};

const UNKNOWN_SCHEME: &str = "the password's scheme is missing or not supported; \
    use {ARGON2ID}, {BLF-CRYPT}, {SHA512-CRYPT}, {SHA256-CRYPT}, {SSHA512} or {PLAIN}";
pub(super) const MALFORMED: &str = "the password's hash is cut short or malformed";

#[derive(Clone)]
pub(super) enum Password {
    /// Plain text is kept as a digest too, which hides its length from the comparison.
    Hashed {
        function: Function,
        salt: Vec<u8>,
        hash: Vec<u8>,
    },
    Bcrypt(String),
    Argon2(String),
    Yescrypt(String),
}

/// From a password and a salt to a hash.
#[derive(Clone, Copy)]
pub(super) enum Function {
    Sha(&'static digest::Algorithm),
    Md5,
    Md5Crypt,
    Sha256Crypt(Params),
    Sha512Crypt(Params),
    CramMd5,
    Pbkdf2(NonZeroU32),
    Scram(pbkdf2::Algorithm, hmac::Algorithm, NonZeroU32),
}

const SHA1: Function = Function::Sha(&digest::SHA1_FOR_LEGACY_USE_ONLY);
const SHA256: Function = Function::Sha(&digest::SHA256);
const SHA512: Function = Function::Sha(&digest::SHA512);

impl Function {
    fn hash(self, password: &[u8], salt: &[u8]) -> Vec<u8> {
        let derive = |algorithm, rounds, length| {
            let mut key = vec![0; length];
            pbkdf2::derive(algorithm, rounds, salt, password, &mut key);
            key
        };
        match self {
            Self::Sha(algorithm) => digest::digest(algorithm, &[password, salt].concat()).as_ref().into(),
            Self::Md5 => md5::digest(&[password, salt].concat()).into(),
            Self::Md5Crypt => md5::crypt(password, salt),
            Self::Sha256Crypt(rounds) => crypt::sha256(password, salt, rounds),
            Self::Sha512Crypt(rounds) => crypt::sha512(password, salt, rounds),
            Self::CramMd5 => md5::hmac_states(password),
            Self::Pbkdf2(rounds) => derive(pbkdf2::PBKDF2_HMAC_SHA1, rounds, self.length()),
            // The StoredKey of RFC 5802 §3.
            Self::Scram(algorithm, mac, rounds) => {
                let salted = hmac::Key::new(mac, &derive(algorithm, rounds, self.length()));
                digest::digest(mac.digest_algorithm(), hmac::sign(&salted, b"Client Key").as_ref()).as_ref().into()
            }
        }
    }

    fn length(self) -> usize {
        match self {
            Self::Sha(algorithm) => algorithm.output_len(),
            Self::Md5 => 16,
            Self::Md5Crypt => 22,
            Self::Sha256Crypt(_) => 43,
            Self::Sha512Crypt(_) => 86,
            Self::CramMd5 => 32,
            Self::Pbkdf2(_) => 20,
            Self::Scram(_, mac, _) => mac.digest_algorithm().output_len(),
        }
    }
}

impl Password {
    /// `None` for a locked or empty password, which nothing matches.
    pub fn parse(field: &str) -> Result<Option<Self>, &'static str> {
        let (scheme, text) = field.strip_prefix('{').and_then(|rest| rest.split_once('}')).unwrap_or(("CRYPT", field));
        let scheme = scheme.to_ascii_uppercase();
        let (scheme, encoding) = scheme.split_once('.').unwrap_or((&scheme, ""));
        let is_plain = matches!(scheme, "PLAIN" | "CLEAR" | "CLEARTEXT");
        // Only a password in plain text can itself start with these.
        if text.is_empty() || (text.starts_with(['!', '*']) && !(is_plain && encoding.is_empty())) {
            return Ok(None);
        }
        let bytes = || if encoding.is_empty() { Ok(text.into()) } else { decode(text, encoding) };
        let whole = || String::from_utf8(bytes()?).map_err(|_| MALFORMED);
        let password = match scheme {
            _ if is_plain => Self::new(SHA256, Vec::new(), SHA256.hash(&bytes()?, b"")),
            "SHA" | "SHA1" => Self::unsalted(SHA1, text, encoding),
            "SHA256" => Self::unsalted(SHA256, text, encoding),
            "SHA512" => Self::unsalted(SHA512, text, encoding),
            "SSHA" => Self::salted(SHA1, text, encoding),
            "SSHA256" => Self::salted(SHA256, text, encoding),
            "SSHA512" => Self::salted(SHA512, text, encoding),
            "SMD5" => Self::salted(Function::Md5, text, encoding),
            "MD5" if text.starts_with('$') => Self::crypt(text),
            "MD5" | "PLAIN-MD5" | "LDAP-MD5" => Self::unsalted(Function::Md5, text, encoding),
            "CRAM-MD5" | "HMAC-MD5" => Self::unsalted(Function::CramMd5, text, encoding),
            "PBKDF2" => Self::pbkdf2(&whole()?),
            "SCRAM-SHA-1" => Self::scram(pbkdf2::PBKDF2_HMAC_SHA1, hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, &whole()?),
            "SCRAM-SHA-256" => Self::scram(pbkdf2::PBKDF2_HMAC_SHA256, hmac::HMAC_SHA256, &whole()?),
            "CRYPT" | "MD5-CRYPT" | "SHA256-CRYPT" | "SHA512-CRYPT" | "BLF-CRYPT" | "ARGON2" | "ARGON2I"
            | "ARGON2ID" => Self::crypt(&whole()?),
            _ => Err(UNKNOWN_SCHEME),
        };
        password.map(Some)
    }

    fn new(function: Function, salt: Vec<u8>, hash: Vec<u8>) -> Result<Self, &'static str> {
        if hash.len() == function.length() { Ok(Self::Hashed { function, salt, hash }) } else { Err(MALFORMED) }
    }

    fn unsalted(function: Function, text: &str, encoding: &str) -> Result<Self, &'static str> {
        let is_bare_hex = encoding.is_empty() && text.len() == 2 * function.length();
        Self::new(function, Vec::new(), decode(text, if is_bare_hex { "HEX" } else { encoding })?)
    }

    /// The salt follows the digest, and was hashed after the password.
    fn salted(function: Function, text: &str, encoding: &str) -> Result<Self, &'static str> {
        let bytes = decode(text, encoding)?;
        let split = bytes.split_at_checked(function.length());
        let (hash, salt) = split.filter(|(_, salt)| !salt.is_empty()).ok_or(MALFORMED)?;
        Self::new(function, salt.into(), hash.into())
    }

    fn pbkdf2(text: &str) -> Result<Self, &'static str> {
        let ["", "1", salt, rounds, hash] = text.split('$').collect::<Vec<_>>()[..] else { return Err(MALFORMED) };
        Self::new(Function::Pbkdf2(cost::pbkdf2_rounds(rounds)?), salt.into(), decode(hash, "HEX")?)
    }

    fn scram(algorithm: pbkdf2::Algorithm, mac: hmac::Algorithm, text: &str) -> Result<Self, &'static str> {
        let [rounds, salt, stored_key, _] = text.split(',').collect::<Vec<_>>()[..] else { return Err(MALFORMED) };
        let function = Function::Scram(algorithm, mac, cost::pbkdf2_rounds(rounds)?);
        Self::new(function, decode(salt, "B64")?, decode(stored_key, "B64")?)
    }

    fn sha_crypt(function: fn(Params) -> Function, fields: &[&str]) -> Result<Self, &'static str> {
        let (rounds, salt, hash) = match *fields {
            [salt, hash] => (Params::default(), salt, hash),
            [rounds, salt, hash] => (cost::sha_crypt_rounds(rounds)?, salt, hash),
            _ => return Err(MALFORMED),
        };
        Self::new(function(rounds), salt.into(), hash.into())
    }

    fn crypt(text: &str) -> Result<Self, &'static str> {
        match text.split('$').collect::<Vec<_>>()[..] {
            ["", "1", salt, hash] if salt.len() <= 8 => Self::new(Function::Md5Crypt, salt.into(), hash.into()),
            ["", "5", ref fields @ ..] => Self::sha_crypt(Function::Sha256Crypt, fields),
            ["", "6", ref fields @ ..] => Self::sha_crypt(Function::Sha512Crypt, fields),
            ["", "y", setting, _, hash] if hash.len() == 43 => {
                cost::check_yescrypt(setting).map(|()| Self::Yescrypt(text.into()))
            }
            ["", "2a" | "2b" | "2y", ..] => cost::check_bcrypt(text).map(|()| Self::Bcrypt(text.into())),
            ["", "argon2i" | "argon2id", ..] => cost::check_argon2(text).map(|()| Self::Argon2(text.into())),
            ["", "1" | "y", ..] => Err(MALFORMED),
            _ => Err(UNKNOWN_SCHEME),
        }
    }

    pub fn is_slow(&self) -> bool {
        !matches!(self, Self::Hashed { function: Function::Sha(_) | Function::Md5 | Function::CramMd5, .. })
    }

    /// Compares in constant time.
    pub fn matches(&self, given: &[u8]) -> bool {
        match self {
            Self::Hashed { function, salt, hash } => verify_slices_are_equal(&function.hash(given, salt), hash).is_ok(),
            Self::Bcrypt(hash) => bcrypt::verify(given, hash).unwrap_or(false),
            Self::Argon2(hash) => Argon2::default().verify_password(given, hash.as_str()).is_ok(),
            Self::Yescrypt(hash) => Yescrypt::default().verify_password(given, hash.as_str()).is_ok(),
        }
    }
}

fn decode(text: &str, encoding: &str) -> Result<Vec<u8>, &'static str> {
    match encoding {
        "" | "B64" | "BASE64" => BASE64_STANDARD.decode(text).map_err(|_| MALFORMED),
        "HEX" => {
            let byte = |at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok();
            (0..text.len()).step_by(2).map(byte).collect::<Option<_>>().ok_or(MALFORMED)
        }
        _ => Err(UNKNOWN_SCHEME),
    }
}
