//! What the fuzz targets ask of the SASL mechanisms and the reader of DNs.

use crate::ldap::entry::name_below;
use crate::sasl::{oauthbearer, plain, xoauth2};

/// Whether some mechanism finds a claim in `response`.
pub fn sasl(response: &[u8]) -> bool {
    [plain(response), oauthbearer(response), xoauth2(response)].iter().any(Option::is_some)
}

/// Whether `dn` is directly below `ou=groups`.
pub fn group(dn: &str) -> bool {
    name_below(dn, "ou=groups").is_some()
}
