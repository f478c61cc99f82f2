//! What the fuzz target and the property tests ask of the parser.

use store::utf7;

use crate::syntax::{self, Request, Step, UploadParser, Url};

/// Whether `bytes` are a valid command, with a line end in place of each message.
///
/// # Panics
/// If the parser breaks one of its promises.
pub fn parse(bytes: &[u8]) -> bool {
    let _ = Url::parse(bytes);
    if let Some(name) = utf7::decode(bytes) {
        assert_eq!(utf7::encode(&name).as_bytes(), bytes);
    }
    let Ok((name, request)) = syntax::parse(bytes) else { return false };
    assert!(syntax::tag_of(bytes).is_some() && name.bytes().all(|byte| byte.is_ascii_uppercase()));
    assert_eq!(syntax::is_upload(bytes), matches!(request, Request::Upload(_)));
    match request {
        Request::Upload(upload) => parse_upload(&upload.first_line),
        Request::Fetch(fetch) => {
            let ranges = fetch.set.ranges(1000);
            assert!(ranges.is_sorted_by(|one, next| one.end() < next.start()));
            assert!(fetch.page.is_none_or(|page| page.of(&ranges).len() <= ranges.len()));
            true
        }
        _ => true,
    }
}

fn parse_upload(text: &[u8]) -> bool {
    let (mut parser, mut is_in_message) = (UploadParser::default(), false);
    for line in text.split(|byte| *byte == b'\n') {
        let Ok(steps) = parser.line(line) else { return false };
        // The connection must find the same literal, or it would take a message for commands.
        let announced = match steps.last() {
            Some(Step::Literal { len, .. } | Step::UrlInLiteral { len }) => Some(*len),
            _ => None,
        };
        assert_eq!(announced, syntax::Literal::at_end_of(line).map(|literal| literal.len));
        for step in steps {
            assert_eq!(is_in_message, !matches!(step, Step::Begin { .. }));
            is_in_message = step != Step::End;
        }
        if parser.is_done() {
            assert!(!is_in_message);
            return true;
        }
    }
    false
}

/// Whether `bytes` are a URL that CATENATE takes.
pub fn url(bytes: &[u8]) -> bool {
    Url::parse(bytes).is_some()
}
