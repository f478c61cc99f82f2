//! LIST-EXTENDED and its return options, special uses, and a site's choice of names.

use std::collections::BTreeSet;

use store::Separator;
use store::{MailboxPath, SpecialUse};

use crate::harness::Site;

#[tokio::test(start_paused = true)]
async fn selection_and_return_options() {
    let mut client = Site::new().await.log_in(0).await;
    for command in ["CREATE a/b", "CREATE c", "SUBSCRIBE a/b", "SUBSCRIBE gone/x", "APPEND c (\\Deleted) {3+}\r\nabc"] {
        client.ok(command).await;
    }
    let script = r#"
        C: a LIST (SUBSCRIBED) "" (a* g*)
        S: * LIST (\HasNoChildren \Subscribed) "/" a/b
        S: * LIST (\NonExistent \Subscribed) "/" gone/x
        S: a OK …
        C: b LIST (SUBSCRIBED RECURSIVEMATCH) "" (a% c g%)
        S: * LIST (\HasChildren) "/" a ("CHILDINFO" ("SUBSCRIBED"))
        S: * LIST (\NonExistent) "/" gone ("CHILDINFO" ("SUBSCRIBED"))
        S: b OK …
        C: c LIST "" (c Sent c) RETURN (SUBSCRIBED MYRIGHTS STATUS (SIZE DELETED DELETED-STORAGE APPENDLIMIT))
        S: * LIST (\HasNoChildren \Sent \Subscribed) "/" Sent
        S: * STATUS Sent (SIZE 0 DELETED 0 DELETED-STORAGE 0 APPENDLIMIT 3145728)
        S: * MYRIGHTS Sent lrswipkxteacd
        S: * LIST (\HasNoChildren) "/" c
        S: * STATUS c (SIZE 3 DELETED 1 DELETED-STORAGE 1 APPENDLIMIT 3145728)
        S: * MYRIGHTS c lrswipkxteacd
        S: c OK …
        C: d LIST () "" ""
        S: d OK …
        C: e LIST (RECURSIVEMATCH) "" *
        S: e BAD …
        C: f LIST "" * RETURN (OTHER)
        S: f BAD …"#;
    client.talk(script).await;
}

#[tokio::test(start_paused = true)]
async fn a_use_is_given_at_creation_or_moved_by_metadata() {
    let script = r#"
        C: a CREATE Old (USE (\archive))
        S: a OK …
        C: b CREATE Bin (USE (\Trash))
        S: b NO [USEATTR] …
        C: c CREATE Bin (USE (\All))
        S: c NO [USEATTR] …
        C: d SETMETADATA Old (/private/specialuse "\\Trash")
        S: d OK …
        C: e SETMETADATA Junk (/private/specialuse NIL)
        S: e OK …
        C: f GETMETADATA Old /private/specialuse
        S: * METADATA Old (/private/specialuse "\\Trash")
        S: f OK …
        C: g LIST (SPECIAL-USE) "" (Bin Junk Old Trash)
        S: * LIST (\HasNoChildren \Trash) "/" Old
        S: g OK …"#;
    Site::new().await.log_in(0).await.talk(script).await;
}

#[tokio::test(start_paused = true)]
async fn a_site_chooses_the_separator_and_the_first_mailboxes() {
    let path = |leaves: &[&str]| MailboxPath::new(leaves.iter().copied()).unwrap();
    let first_mailboxes = [(path(&["INBOX", "Sent"]), Some(SpecialUse::Sent)), (path(&["Lists", "v1.0"]), None)].into();
    let settings = store::Settings { first_mailboxes, ..store::Settings::default() };
    let site = Site::on_store(settings, |settings| {
        (settings.options.separator, settings.options.sharing.across_domains) = (Separator::Dot, true);
    })
    .await;
    site.log_in_as(1, "dave@example.org").await.ok("SETACL INBOX.Sent alice lr").await;
    let script = r#"
        C: a NAMESPACE
        S: * NAMESPACE (("" ".")) (("Other Users." ".")) NIL
        S: a OK …
        C: b LIST "" *
        S: * LIST (\HasChildren) "." INBOX
        S: * LIST (\HasNoChildren \Sent) "." INBOX.Sent
        S: * LIST (\HasChildren) "." Lists
        S: * LIST (\HasNoChildren) "." Lists.v1&ICQ-0
        S: * LIST (\Noselect \HasChildren) "." "Other Users"
        S: * LIST (\Noselect \HasChildren) "." "Other Users.dave@example&ICQ-org"
        S: * LIST (\Noselect \HasChildren) "." "Other Users.dave@example&ICQ-org.INBOX"
        S: * LIST (\HasNoChildren) "." "Other Users.dave@example&ICQ-org.INBOX.Sent"
        S: b OK …
        C: c CREATE a/b.c
        S: c OK …
        C: d LIST "" a%
        S: * LIST (\HasChildren) "." a/b
        S: d OK …"#;
    let mut client = site.log_in(0).await;
    client.talk(script).await;
    client.ok("SELECT Lists.v1&ICQ-0").await;
    client.ok(r#"SELECT "Other Users.dave@example&ICQ-org.INBOX.Sent""#).await;
    site.alice().purge("purge").await.unwrap();
    assert_eq!(site.log_in(0).await.ok(r#"LSUB "" *"#).await.len(), 3);
    site.check().await;
}

/// By the definition in RFC 3501 §6.3.8.
fn matches(pattern: &[u8], name: &[u8]) -> bool {
    match (pattern, name) {
        ([b'*' | b'%', rest @ ..], _) if matches(rest, name) => true,
        ([b'%', ..], [b'/', ..]) => false,
        ([b'*' | b'%', ..], [_, name @ ..]) => matches(pattern, name),
        ([wanted, rest @ ..], [byte, name @ ..]) => wanted == byte && matches(rest, name),
        _ => pattern.is_empty() && name.is_empty(),
    }
}

#[tokio::test(start_paused = true)]
async fn every_short_pattern_shows_what_the_definitions_say() {
    let mut client = Site::new().await.log_in(0).await;
    let subscribed = ["a", "a/a/b", "a/b", "a/b/a/a", "ab/a", "b/a/a", "b/a/b", "b/b", "ba"];
    for name in ["Drafts", "Junk", "Sent", "Trash"] {
        client.ok(&format!("UNSUBSCRIBE {name}")).await;
    }
    for name in subscribed {
        client.ok(&format!("SUBSCRIBE {name}")).await;
    }
    let above = |name: &'static str| name.match_indices('/').map(move |(at, _)| &name[..at]);
    let names = BTreeSet::from_iter(subscribed.into_iter().flat_map(above).chain(subscribed));
    let pattern =
        |len: u32, number: usize| (0..len).map(|at| ["a", "b", "/", "%", "*"][number / 5_usize.pow(at) % 5]).collect();
    let patterns = (1..=4).flat_map(|len| (0..5_usize.pow(len)).map(move |number| pattern(len, number)));
    for (at, pattern) in Vec::<String>::from_iter(patterns).iter().enumerate() {
        let fits = |name: &str| matches(pattern.as_bytes(), name.as_bytes());
        let unmatched = subscribed.into_iter().filter(|name| !fits(name));
        let above_unmatched = BTreeSet::from_iter(unmatched.flat_map(above));
        let (mut list, mut lsub) = (Vec::new(), Vec::new());
        for &name in names.iter().filter(|name| fits(name)) {
            let (is_subscribed, is_above) = (subscribed.contains(&name), above_unmatched.contains(name));
            let attribute = if is_subscribed { r" \Subscribed" } else { "" };
            let info = if is_above { r#" ("CHILDINFO" ("SUBSCRIBED"))"# } else { "" };
            if is_subscribed || is_above {
                list.push(format!(r#"* LIST (\NonExistent{attribute}) "/" {name}{info}"#));
            }
            if is_subscribed || (is_above && pattern.ends_with('%')) {
                lsub.push(format!(r#"* LSUB ({}) "/" {name}"#, if is_subscribed { "" } else { r"\Noselect" }));
            }
        }
        // The first pattern moves the states of the second across the end of a word.
        let command = format!(r#"LIST (SUBSCRIBED RECURSIVEMATCH) "" ({} {pattern})"#, "x".repeat(58 + at % 7));
        assert_eq!(client.ok(&command).await, list, "{pattern}");
        assert_eq!(client.ok(&format!(r#"LSUB "" {pattern}"#)).await, lsub, "{pattern}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_deepest_names_meet_the_longest_patterns() {
    let mut client = Site::new().await.log_in(0).await;
    let below = format!("/{}", "x".repeat(15)).repeat(63);
    for top in 0..200 {
        client.ok(&format!("SUBSCRIBE {top}{below}")).await;
    }
    let patterns = format!("{}y 7{}", "*x".repeat(900), "/%".repeat(62));
    let lines = client.ok(&format!(r#"LIST (SUBSCRIBED RECURSIVEMATCH) "" ({patterns})"#)).await;
    assert_eq!(lines, [format!(r#"* LIST (\NonExistent) "/" 7{} ("CHILDINFO" ("SUBSCRIBED"))"#, &below[16..])]);
    assert_eq!(client.ok(&format!(r#"LSUB "" {}"#, "*x".repeat(15 * 63))).await.len(), 200);
}
