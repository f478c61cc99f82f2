//! PEM files as people save them.

use rustls::pki_types::pem::{Error, PemObject};

/// Unlike the parser's own errors, none quotes the text, which may be a private key.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidPem {
    #[error("it has none in PEM")]
    Empty,
    #[error("its BEGIN and END lines must each be a line of their own")]
    Markers,
    #[error("what is between its BEGIN and END lines is not base64")]
    Content,
}

/// At least one item.
pub fn parse_pem<T: PemObject>(bytes: &[u8]) -> Result<Vec<T>, InvalidPem> {
    // The parser would silently pass over the item behind a byte order mark.
    let text = String::from_utf8_lossy(bytes).replace('\u{feff}', "");
    match T::pem_slice_iter(text.as_bytes()).collect::<Result<Vec<T>, _>>() {
        Ok(items) if items.is_empty() => Err(InvalidPem::Empty),
        Ok(items) => Ok(items),
        Err(Error::MissingSectionEnd { .. } | Error::IllegalSectionStart { .. }) => Err(InvalidPem::Markers),
        Err(_) => Err(InvalidPem::Content),
    }
}

#[cfg(test)]
mod tests {
    use rustls::pki_types::PrivateKeyDer;

    use super::*;

    #[test]
    fn a_key_that_has_lost_its_line_ends_is_not_quoted() {
        let key = rcgen::KeyPair::generate().unwrap().serialize_pem();
        let parse = |text: String| parse_pem::<PrivateKeyDer>(text.as_bytes()).map(|keys| keys.len());
        assert_eq!(parse(format!("\u{feff}{}", key.replace('\n', "\r\n"))), Ok(1));
        for line_end in [" ", "", "\\n"] {
            assert_eq!(parse(key.replace('\n', line_end)), Err(InvalidPem::Markers), "{line_end:?}");
        }
        assert_eq!(parse(key.replacen('\n', "\n*", 1)), Err(InvalidPem::Content));
        assert_eq!(parse(String::new()), Err(InvalidPem::Empty));
    }
}
