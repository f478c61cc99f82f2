use message::AddressKind;

use crate::scan;

fn recipients(value: &str) -> String {
    let description = scan(format!("To: {value}\r\n\r\n"));
    let text = String::from_utf8_lossy;
    let list = description.envelope().unwrap().to.iter().map(|address| match address.kind() {
        AddressKind::Mailbox => {
            format!("{}|{}|{}", text(address.name()), text(&address.local_part), text(&address.domain))
        }
        AddressKind::GroupStart => format!("{}:", text(address.name())),
        AddressKind::GroupEnd => ";".into(),
    });
    list.collect::<Vec<_>>().join(" ")
}

#[test]
fn addresses() {
    for (value, expected) in [
        ("a@example.org,,\r\n B  C. <b@example.org>", "|a|example.org B C.|b|example.org"),
        (r#""Last, \"F\"" <"a@b"@example.org>"#, r#"Last, "F"|a@b|example.org"#),
        ("a . b @ example.org (The (real) name)", "The (real) name|a.b|example.org"),
        ("Team: a@example.org, <b@example.org>; c@example.org", "Team: |a|example.org |b|example.org ; |c|example.org"),
        ("Two Names a@example.org, \"b c\"@example.org", "Two Names|a|example.org |b c|example.org"),
        ("undisclosed-recipients:", "undisclosed-recipients: ;"),
        ("<@relay.example,@b.example:a@example.org>", "|a|example.org"),
        ("a@[IPv6:::1], root, <>", "|a|[IPv6:::1] |root| ||"),
        ("a@example.org; b@example.org", "|a|example.org |b|example.org"),
        ("a@example.org\r\nTo: 会員 <会@例.example>", "|a|example.org 会員|会|例.example"),
    ] {
        assert_eq!(recipients(value), expected);
    }
}

#[test]
fn dates() {
    for (value, sent_at, sent_offset) in [
        ("Thu, 1 Jan 1970 00:00:10 -0130", Some(5410), -5400),
        ("Thu (day) , 01 january 70 0 : 1 EST (zone)", Some(18_060), -18_000),
        ("1-Jan-1970 00:00:7", Some(7), 0),
        ("31 Dec 1969 23:59:60 GMT+0100", Some(-3601), 3600),
        ("1 Jan 0100 25:00:00 +9999", Some(946_684_800), 0),
        ("30 Feb 2001 00:00:00 +0000", None, 0),
        ("soon", None, 0),
    ] {
        let envelope = scan(format!("Date: {value}\n\n")).root.envelope.unwrap();
        assert_eq!((envelope.sent_at, envelope.sent_offset), (sent_at, sent_offset), "{value}");
    }
}

#[test]
fn base_subjects() {
    for (subject, base) in [
        ("Re: [list] RE[2]:  Fwd: Hello\tWorld (fwd) ", "hello world"),
        ("[Fwd: Re: news]", "news"),
        ("[a] [only]", "[only]"),
        ("Reply: x", "reply: x"),
        ("=?utf-8?Q?Re:_STRA=C3=9FE?=", "strasse"),
        ("Re:", ""),
    ] {
        assert_eq!(scan(format!("Subject: {subject}\n\n")).thread_keys().base_subject, base);
    }
}

#[test]
fn thread_keys_keep_the_nearest_and_the_root() {
    let references: String = (0..100).map(|n| format!(" <{n}@x>\r\n")).collect();
    let keys = scan(format!("Message-ID: <own@x>\r\nIn-Reply-To: <99@x>\r\nReferences:{references}\r\n")).thread_keys();
    let nearest = (86..100).rev().map(|n| format!("{n}@x"));
    assert_eq!(keys.message_ids, ["own@x".into()].into_iter().chain(nearest).chain(["0@x".into()]).collect::<Vec<_>>());
}
