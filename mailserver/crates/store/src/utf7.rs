//! Modified UTF-7, in which IMAP4rev1 and Maildir spell mailbox names (RFC 3501 §5.1.3).

use base64::Engine;
use base64::alphabet::IMAP_MUTF7;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD};

const BASE64: GeneralPurpose = GeneralPurpose::new(&IMAP_MUTF7, NO_PAD);

pub fn encode(name: &str) -> String {
    let is_plain = |unit: &u16| (0x20..0x7f).contains(unit);
    let units: Vec<u16> = name.encode_utf16().collect();
    let encode_run = |run: &[u16]| {
        if run.iter().all(is_plain) {
            return String::from_utf16_lossy(run).replace('&', "&-");
        }
        format!("&{}-", BASE64.encode(run.iter().flat_map(|unit| unit.to_be_bytes()).collect::<Vec<_>>()))
    };
    units.chunk_by(|a, b| is_plain(a) == is_plain(b)).map(encode_run).collect()
}

/// Takes only what [`encode`] gives, so that no name has two spellings.
pub fn decode(spelled: &[u8]) -> Option<String> {
    let spelled = std::str::from_utf8(spelled).ok()?;
    let mut runs = spelled.split('&');
    let mut name = runs.next()?.to_owned();
    for run in runs {
        let (shifted, plain) = run.split_once('-')?;
        let bytes = BASE64.decode(shifted).ok()?;
        let units: Vec<_> = bytes.as_chunks().0.iter().map(|&pair| u16::from_be_bytes(pair)).collect();
        name += &if shifted.is_empty() { "&".into() } else { String::from_utf16(&units).ok()? };
        name += plain;
    }
    (encode(&name) == spelled).then_some(name)
}
