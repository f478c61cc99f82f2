//! The MIME scanner, and all that is worked out from its result.

use message::{Description, Part, Scanner, TextExtractor, WordCollector};

use crate::Target;

pub const LETTER: &[u8] = b"From: =?utf-8?q?B=C3=B6b?= <bob@example.org>\r\nTo: Team: \"a b\"@example.org (c);\r\n\
    Subject: Re: [list] =?iso-8859-1?b?5A==?=\r\nDate: Mon, 31 Dec 2029 18:28:07 -0500\r\nReferences: <1@example.org>\r\n\
    X: <mailto:a@example.org>\r\nContent-Type: multipart/mixed; boundary=b\r\n\r\n\
    --b\r\nContent-Type: text/html; charset=utf-8\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\n<p>a=\r\n=C3=A4\r\n\
    --b\r\nContent-Disposition: attachment; filename*0*=utf-8''%C3%A4\r\nContent-Transfer-Encoding: base64\r\n\r\nYWJj\r\n\
    --b\r\nContent-Type: message/rfc822\r\n\r\nSubject: inner\r\n\r\n.text\r\n--b--\r\n";

pub const TARGETS: &[Target] = &[
    Target { name: "mime", run: mime, seeds: &[LETTER] },
    Target {
        name: "field",
        run: field,
        seeds: &[
            b"Mon, 31 Dec 2029 18:28:07 -0500 (EST)",
            b"=?utf-8?q?B=C3=B6b?= <@route:bob@example.org>, Team: \"a b\"@[192.0.2.1] (c);",
            b"text/plain; name*0*=utf-8'de'%C3%A4; name*1=\"<b>\"",
        ],
    },
];

/// A field's value in each of its forms.
fn field(value: &[u8]) -> bool {
    let _ = (message::parse_addresses(value, 100), message::fold(&message::decode_header(value)));
    let name = message::ContentField::parse(value).parameter("name");
    name.is_some() | message::parse_date(value).is_some() | !message::parse_bracketed(value).is_empty()
}

fn scan(raw: &[u8], piece: usize) -> Description {
    let mut scanner = Scanner::new();
    raw.chunks(piece).for_each(|piece| scanner.feed(piece));
    scanner.finish()
}

fn assert_nested(part: &Part) {
    let mut free = part.body().start;
    for child in &part.children {
        assert!(child.offset >= free && child.body().end <= part.body().end);
        free = child.body().end;
        assert_nested(child);
    }
}

/// Any bytes are a message, so this says whether it has parts.
fn mime(raw: &[u8]) -> bool {
    let description = scan(raw, usize::MAX);
    assert_eq!(description.size(), raw.len() as u64);
    assert_nested(&description.root);
    assert_eq!(scan(raw, 1 + raw.len() % 13), description);
    let _ = (description.thread_keys(), description.lineage());
    let mut words = WordCollector::default();
    TextExtractor::new(&description).feed(raw, |text| words.visit(text));
    !description.root.children.is_empty()
}
