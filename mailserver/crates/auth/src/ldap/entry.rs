//! What a search gives, and the DNs in it.

use std::collections::HashMap;

use ldap3::ResultEntry;
use ldap3::asn1::StructureTag;

pub(super) struct Entry {
    pub dn: String,
    /// By their name in lower case.
    attributes: HashMap<String, Vec<String>>,
}

impl Entry {
    /// RFC 4511 §4.5.2. ldap3's own reader panics on what is malformed.
    pub fn parse(entry: ResultEntry) -> Option<Self> {
        let text = |tag: StructureTag| String::from_utf8(tag.expect_primitive()?).ok();
        let pair = |tag: StructureTag| {
            let [name, list] = tag.expect_constructed()?.try_into().ok()?;
            Some((text(name)?, list.expect_constructed()?))
        };
        let attribute = |tag| {
            let (name, values) = pair(tag)?;
            Some((name.to_ascii_lowercase(), values.into_iter().map(text).collect::<Option<_>>()?))
        };
        // A bind without a DN is anonymous.
        let (dn, attributes) = pair(entry.0).filter(|(dn, _)| !dn.is_empty())?;
        Some(Self { dn, attributes: attributes.into_iter().map(attribute).collect::<Option<_>>()? })
    }

    pub fn values(&self, attribute: Option<&String>) -> &[String] {
        attribute.and_then(|name| self.attributes.get(&name.to_ascii_lowercase())).map_or(&[], Vec::as_slice)
    }
}

/// `sales` for `cn=sales,<base>`, in lower case.
pub(crate) fn name_below(dn: &str, base: &str) -> Option<String> {
    let (parts, base) = (parts(dn)?, parts(base)?);
    let ((_, name), parent) = parts.split_first()?;
    (parent == base).then(|| name.clone())
}

/// Each type with its value, in lower case and without the escapes of RFC 4514 §2.4.
fn parts(dn: &str) -> Option<Vec<(String, String)>> {
    let (mut parts, mut bytes) = (vec![Vec::new()], dn.bytes());
    let digit = |byte: u8| char::from(byte).to_digit(16).map(|digit| digit as u8);
    while let Some(byte) = bytes.next() {
        match byte {
            b',' => parts.push(Vec::new()),
            b'\\' => {
                let escaped = bytes.next()?;
                let byte = if let Some(high) = digit(escaped) { high << 4 | digit(bytes.next()?)? } else { escaped };
                parts.last_mut()?.push(byte);
            }
            _ => parts.last_mut()?.push(byte),
        }
    }
    let split = |part: Vec<u8>| {
        let part = String::from_utf8(part).ok()?.to_lowercase();
        part.split_once('=').map(|(kind, value)| (kind.trim().into(), value.trim().into()))
    };
    parts.into_iter().map(split).collect()
}
