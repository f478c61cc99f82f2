//! Real mail, from the folder that `SHARDPOST_TEST_MAIL` names.

use std::path::{Path, PathBuf};

use mailparse::{MailHeaderMap, ParsedMail};
use message::Part;
use prost::Message;

use crate::{assert_consistent, scan, scan_in_pieces, slice, text_in_pieces};

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

fn read_mail(path: &Path) -> Vec<u8> {
    let raw = std::fs::read(path).unwrap();
    raw.split_inclusive(|&byte| byte == b'\n').skip(usize::from(raw.starts_with(b"From "))).flatten().copied().collect()
}

fn assert_agrees(raw: &[u8], ours: &Part, theirs: &ParsedMail<'_>, path: &Path) {
    if theirs.ctype.mimetype.contains('/') && !theirs.subparts.is_empty() {
        assert_eq!(format!("{}/{}", ours.media_type, ours.subtype), theirs.ctype.mimetype, "{path:?}");
        // The oracle leaves out a last part that no delimiter closes.
        assert!(ours.children.len() >= theirs.subparts.len(), "{path:?}");
    } else {
        let whole = slice(raw, ours.offset..ours.body().end);
        assert_eq!(whole.trim_ascii_end(), theirs.raw_bytes.trim_ascii_end(), "{path:?}");
    }
    for (ours, theirs) in ours.children.iter().zip(&theirs.subparts) {
        assert_agrees(raw, ours, theirs, path);
    }
}

#[test]
fn sample_mail() {
    let Some(folder) = std::env::var_os("SHARDPOST_TEST_MAIL").map(PathBuf::from) else {
        return eprintln!("SHARDPOST_TEST_MAIL is not set: no sample mail to check");
    };
    let mut sizes = Vec::new();
    for path in files(&folder) {
        let raw = read_mail(&path);
        let description = scan(&raw);
        assert_consistent(&raw, &description.root);
        assert_eq!(scan_in_pieces(&raw, 61), description, "{path:?}");
        assert_eq!(text_in_pieces(&raw, 61), text_in_pieces(&raw, usize::MAX), "{path:?}");
        sizes.push(description.encoded_len());

        // Two parsers need agree only on well-formed mail.
        if path.starts_with(folder.join("lists")) || path.starts_with(folder.join("newsletters")) {
            let theirs = mailparse::parse_mail(&raw).unwrap();
            assert_agrees(&raw, &description.root, &theirs, &path);
            let id = theirs.headers.get_first_header("Message-ID").map(|header| header.get_value_raw().trim_ascii());
            let id = id.map(|id| id.iter().copied().filter(|byte| !b"\r\n".contains(byte)).collect());
            assert_eq!(description.envelope().unwrap().message_id, id, "{path:?}");
        }
    }
    sizes.sort_unstable();
    assert!(sizes[sizes.len() / 2] <= 1024, "the median description has {} bytes", sizes[sizes.len() / 2]);
}
