use message::{MAX_DEPTH, MAX_DESCRIPTION_BYTES, MAX_PARTS, Part};
use prost::Message;

use crate::{assert_consistent, scan, slice};

/// Types and bodies, as in `multipart/mixed[text/plain"one"]`.
fn outline(raw: &str) -> String {
    fn of(raw: &str, part: &Part) -> String {
        let inside = if part.children.is_empty() {
            format!("{:?}", String::from_utf8_lossy(slice(raw.as_bytes(), part.body())))
        } else {
            format!("[{}]", part.children.iter().map(|child| of(raw, child)).collect::<Vec<_>>().join(" "))
        };
        format!("{}/{}{inside}", part.media_type, part.subtype)
    }
    of(raw, &scan(raw).root)
}

const MIXED: &str = "Content-Type: multipart/mixed; boundary=b\r\n\r\n";

#[test]
fn the_line_end_before_a_delimiter_is_not_content() {
    let raw = format!(
        "{MIXED}preamble\r\n--b\r\n\r\none --b\r\n--b \r\nContent-Type: IMAGE/png\r\n\r\n2\r\n\r\n--b--\r\nend"
    );
    assert_eq!(outline(&raw), r#"multipart/mixed[text/plain"one --b" image/png"2\r\n"]"#);
    assert_eq!(outline(&raw.replace('\r', "")), r#"multipart/mixed[text/plain"one --b" image/png"2\n"]"#);
}

#[test]
fn an_outer_delimiter_closes_inner_parts() {
    let raw = format!(
        "{MIXED}--b\nContent-Type: multipart/digest; boundary=bb\n\n--bb\n\nSubject: s\n\nin\n--b\n\nout\n--b--"
    );
    assert_eq!(outline(&raw), r#"multipart/mixed[multipart/digest[message/rfc822[text/plain"in"]] text/plain"out"]"#);
}

#[test]
fn a_part_without_a_body_has_no_empty_line() {
    let raw = format!("{MIXED}--b\r\nA: 1\r\n\r\n--b\r\n\r\n--b--");
    let headers: Vec<_> = scan(&raw).root.children.iter().map(|part| slice(raw.as_bytes(), part.header())).collect();
    assert_eq!(headers, [&b"A: 1\r\n"[..], b""]);
}

#[test]
fn a_boundary_may_be_an_extended_parameter() {
    let raw = "Content-Type: multipart/signed; boundary*=\"us-ascii''a%2Fb\"\n\n--a/b\n\nx\n--a/b--";
    assert_eq!(outline(raw), r#"multipart/signed[text/plain"x"]"#);
}

#[test]
fn a_transfer_encoding_is_one_token() {
    for (value, encoding) in [("Base64 (why);", Some("base64")), ("8 bit", None), ("text/html", None)] {
        assert_eq!(scan(format!("Content-Transfer-Encoding: {value}")).root.transfer_encoding.as_deref(), encoding);
    }
}

#[test]
fn malformed_mail_is_described() {
    assert_eq!(outline(""), r#"text/plain"""#);
    assert_eq!(outline("\r\nno header\0"), r#"text/plain"no header\0""#);
    assert_eq!(outline("Content-Type: nonsense\n\nx"), r#"text/plain"x""#);
    assert_eq!(outline("Content-Type: message/rfc822"), r#"message/rfc822[text/plain""]"#);
    assert_eq!(outline(&format!("{MIXED}no delimiter")), r#"multipart/mixed[text/plain"no delimiter"]"#);
    assert_eq!(outline(&format!("{MIXED}--b\n--b\n\nopen\n")), r#"multipart/mixed[text/plain"" text/plain"open\n"]"#);
}

#[test]
fn file_names_are_decoded() {
    for (header, name) in [
        ("Content-Disposition: attachment; filename*1=\" b.txt\"; filename*0*=utf-8''%C3%A4", "ä b.txt"),
        ("Content-Disposition: attachment; filename*=iso-8859-1'de'%E4", "ä"),
        ("Content-Type: a/b; name=\"=?utf-8?Q?=C3=A4?=\"", "ä"),
        ("Content-Type: a/b (why); junk; NAME=two words.txt", "two words.txt"),
    ] {
        assert_eq!(scan(header).root.file_name().unwrap(), name);
    }
}

#[test]
fn depth_is_bounded() {
    let raw = "Content-Type: message/rfc822\r\n\r\n".repeat(10_000);
    let description = scan(&raw);
    let chain: Vec<_> = std::iter::successors(Some(&description.root), |part| part.children.first()).collect();
    assert_eq!(chain.len(), MAX_DEPTH + 1);
    assert!(chain[MAX_DEPTH].is("application", "octet-stream"));
    assert_eq!(Message::decode(&*description.encode_to_vec()), Ok(description));
}

#[test]
fn parts_are_bounded_and_the_last_takes_the_rest() {
    let raw = format!("{MIXED}{}", "--b\r\n\r\nx\r\n".repeat(3 * MAX_PARTS));
    let root = scan(&raw).root;
    assert_eq!(root.children.len(), MAX_PARTS - 1);
    assert_eq!(root.children.last().unwrap().body().end, raw.len() as u64);
}

#[test]
fn the_description_is_bounded() {
    let addresses = format!("{}@b,", "a".repeat(30)).repeat(3000);
    let lists = ["From", "Sender", "Reply-To", "To", "Cc", "Bcc"].map(|name| format!("{name}: {addresses}\n")).concat();
    let small = "--b\nContent-Type: multipart/x\n\n".repeat(MAX_PARTS / 2 - 50);
    let raw = format!("{MIXED}{small}{}", format!("--b\nContent-Type: message/rfc822\n\n{lists}\n").repeat(8));
    let description = scan(&raw);
    assert_consistent(raw.as_bytes(), &description.root);
    assert!(description.encoded_len() < MAX_DESCRIPTION_BYTES);
}

#[test]
fn a_huge_field_hides_no_other() {
    let description = scan(format!("Subject: {}\nContent-Type: text/html\n\n", "x".repeat(1 << 20)));
    assert!(description.root.is("text", "html") && description.envelope().unwrap().abridged);
}
