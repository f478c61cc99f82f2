//! Who a mailbox is shared with, and how it is found.

use crate::harness::{Client, Site};

async fn shared(client: &mut Client) -> Vec<String> {
    let lines = client.ok(r#"LIST "Other Users/" *"#).await.into_iter().filter(|line| !line.contains("Noselect"));
    lines.map(|line| line.split("Other Users/").nth(1).unwrap().trim_end_matches('"').into()).collect()
}

async fn across_domains() -> Site {
    Site::with(|settings| settings.options.sharing.across_domains = true).await
}

#[tokio::test(start_paused = true)]
async fn users_groups_and_negative_rights() {
    let site = Site::new().await;
    let script = r#"
        C: a SETACL Sent $STAFF lrd
        S: a OK …
        C: b SETACL Sent Carol +w
        S: b OK …
        C: c SETACL Sent -$other e
        S: c OK …
        C: d GETACL Sent
        S: * ACL Sent alice lrswipkxteacd $staff lrted carol w -$other ed
        S: d OK …
        C: e SETACL Sent alice l
        S: e NO [CANNOT] …
        C: f SETACL Sent anyone l
        S: f NO [CANNOT] …
        C: g SETACL Sent bob L
        S: g BAD …
        C: h LISTRIGHTS Sent Bob
        S: * LISTRIGHTS Sent Bob "" l r s w i p k x t e a c d
        S: h OK …"#;
    site.log_in(1).await.talk(script).await;
    let mut carol = site.log_in_as(0, "carol").await;
    let listed = carol.ok(r#"LIST "" "Other Users/*/*" RETURN (MYRIGHTS)"#).await;
    assert_eq!(
        listed,
        [r#"* LIST (\HasNoChildren) "/" "Other Users/alice/Sent""#, r#"* MYRIGHTS "Other Users/alice/Sent" lrwtd"#]
    );
    assert!(shared(&mut site.log_in_as(0, "$staff").await).await.is_empty(), "a user's name is not a group's");
}

#[tokio::test(start_paused = true)]
async fn a_site_can_allow_anyone_or_nobody() {
    let site = Site::with(|settings| settings.options.sharing.with_anyone = true).await;
    let mut alice = site.log_in(1).await;
    alice.ok("SETACL Sent anyone lr").await;
    assert_eq!(
        (shared(&mut site.log_in_as(0, "carol").await).await, shared(&mut alice).await),
        (vec!["alice/Sent".into()], vec![])
    );

    let mut alice = Site::with(|settings| settings.options.shared_prefix = None).await.log_in(0).await;
    assert!(!alice.ok("CAPABILITY").await[0].contains("ACL"));
    alice.refused("SETACL Sent carol lr", "BAD …").await;
}

#[tokio::test(start_paused = true)]
async fn only_a_new_mailbox_inherits_and_a_purge_ends_all_sharing() {
    let site = Site::new().await;
    let (mut alice, mut carol) = (site.log_in(1).await, site.log_in_as(0, "carol").await);
    for command in
        ["CREATE a/private", "SETACL a carol lrkx", "CREATE a/new/deep", "RENAME Junk a/x/junk", "RENAME INBOX a/old"]
    {
        alice.ok(command).await;
    }
    alice.ok("DELETE a/private").await;
    site.alice().restore(&[1]).await.unwrap();
    alice.ok("STATUS a/private (MESSAGES)").await;
    assert_eq!(shared(&mut carol).await, ["alice/a", "alice/a/new", "alice/a/new/deep"]);
    carol.refused(r#"RENAME "Other Users/alice/a/new" mine"#, "NO [CANNOT] …").await;
    carol.refused(r#"RENAME "Other Users/alice/a/new" "Other Users/alice/top""#, "NO [NOPERM] …").await;
    alice.ok("SETACL INBOX carol lx").await;
    carol.refused(r#"RENAME "Other Users/alice/INBOX" "Other Users/alice/a/mine""#, "NO [NOPERM] …").await;

    site.alice().purge("purge").await.unwrap();
    assert!(shared(&mut carol).await.is_empty());
    let before = site.processes[0].meter.counts().total();
    shared(&mut carol).await;
    assert_eq!(site.processes[0].meter.counts().total() - before, 4, "her account, and one for her and each group");
}

#[tokio::test(start_paused = true)]
async fn a_locked_sharer_does_not_fail_a_list_and_a_scrub_restores_a_lost_announcement() {
    let site = Site::new().await;
    let (mut alice, mut carol) = (site.log_in(1).await, site.log_in_as(0, "carol").await);
    alice.ok("SETACL Sent carol lr").await;
    let holder = site.alice().lock("job", "test", std::time::Duration::from_secs(60)).await.unwrap();
    let lines = carol.ok(r#"LIST "" *"#).await;
    assert!(lines[0].starts_with("* NO [UNAVAILABLE]") && lines.len() == 6, "{lines:?}");
    holder.unlock().await.unwrap();

    let (cluster, system) = (&site.cluster.simulated, site.cluster.pools.system.as_ref().unwrap());
    let listed = objects::Objects::list(cluster, system, None, None, 1000).await.unwrap().objects;
    let list = listed.iter().find(|object| object.name.starts_with("shares/")).unwrap();
    objects::Objects::remove(cluster, list, None).await.unwrap();
    assert!(shared(&mut carol).await.is_empty());
    site.check().await;
    assert_eq!(shared(&mut carol).await, ["alice/Sent"]);
}

#[tokio::test(start_paused = true)]
async fn mail_moves_between_accounts_and_counts_against_the_receiver() {
    let site = Site::new().await;
    let mut bob = site.connect(1).await;
    bob.ok(r#"LOGIN bob "a\"b\\c""#).await;
    bob.ok("SETACL INBOX alice lrswi").await;
    let mut alice = site.select(0).await;
    alice.ok("APPEND INBOX (\\Seen) \"07-Feb-1994 21:52:25 -0830\" {3+}\r\none {3+}\r\ntwo").await;
    let script = r#"
        C: a MOVE 1:2 "Other Users/bob/INBOX"
        S: a NO [OVERQUOTA] …
        C: b MOVE 1 "Other Users/bob/INBOX"
        S: * OK [COPYUID … 1 1] …
        S: * 1 EXPUNGE
        S: * 1 RECENT
        S: b OK …
        C: c GETQUOTAROOT "Other Users/bob/INBOX"
        S: * QUOTAROOT "Other Users/bob/INBOX"
        S: c OK …"#;
    alice.talk(script).await;
    bob.ok("EXAMINE INBOX").await;
    let fetched = bob.ok("FETCH 1:* (FLAGS INTERNALDATE BODY[])").await;
    assert_eq!(
        fetched,
        [r#"* 1 FETCH (FLAGS (\Seen \Recent) INTERNALDATE "07-Feb-1994 21:52:25 -0830" BODY[] {3}"#, "one)"]
    );
    site.check().await;
}

#[tokio::test(start_paused = true)]
async fn a_mailbox_with_the_name_of_the_prefix_stays_the_users_own() {
    let site = Site::new().await;
    site.alice().create_mailbox(&store::MailboxPath::new(["Other Users", "carol", "Sent"]).unwrap()).await.unwrap();
    let mut alice = site.log_in(0).await;
    alice.ok("APPEND \"Other Users/carol/Sent\" {1+}\r\nx").await;
    assert_eq!(site.alice().usage().await.unwrap().messages, 1);
}

#[tokio::test(start_paused = true)]
async fn no_announcement_outlasts_its_last_grant() {
    let site = Site::new().await;
    let mut alice = site.log_in(0).await;
    let (cluster, system) = (&site.cluster.simulated, site.cluster.pools.system.as_ref().unwrap());
    let announcements = async || {
        let listed = objects::Objects::list(cluster, system, None, None, 1000).await.unwrap().objects;
        listed.iter().filter(|object| object.name.starts_with("shares/")).count()
    };
    for number in 0..70 {
        assert_eq!(alice.run(&format!("SETACL Sent nobody{number} l")).await.1.starts_with("OK"), number < 64);
    }
    alice.ok("SETACL Junk nobody0 l").await;
    alice.ok("DELETEACL Sent nobody1").await;
    assert_eq!(announcements().await, 63);
    alice.ok("DELETE Sent").await;
    assert_eq!(announcements().await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_guest_learns_no_thread_and_cannot_use_up_the_owners_annotations() {
    let site = Site::new().await;
    let (mut alice, mut carol) = (site.inbox_with(&["x"]).await, site.log_in_as(1, "carol").await);
    alice.ok("SETACL INBOX carol lri").await;
    let thread = alice.ok("FETCH 1 THREADID").await[0].split(['(', ')']).nth(2).unwrap().to_owned();
    carol.ok(r#"SELECT "Other Users/alice/INBOX""#).await;
    carol.ok(r#"COPY 1 "Other Users/alice/INBOX""#).await;
    assert_eq!(carol.ok(&format!("SEARCH THREADID {thread}")).await, ["* SEARCH"]);
    let ids = carol.ok("FETCH 1:2 (THREADID EMAILID)").await;
    assert!(ids[0].contains("THREADID NIL") && ids[0][3..] == ids[1][3..], "{ids:?}");
    let entries: Vec<_> = (0..256).map(|number| format!("/private/{number} \"x\"")).collect();
    carol.ok(&format!("SETMETADATA \"Other Users/alice/INBOX\" ({})", entries.join(" "))).await;
    carol.refused(r#"SETMETADATA "Other Users/alice/INBOX" (/private/more "x")"#, "NO [METADATA TOOMANY] …").await;
    alice.ok(&format!("SETMETADATA INBOX ({})", entries.join(" "))).await;
}

#[tokio::test(start_paused = true)]
async fn a_large_copy_to_another_account_is_taken_back_if_it_fails() {
    let site = Site::new().await;
    let (mut alice, mut carol) = (site.log_in(0).await, site.log_in_as(1, "carol").await);
    alice.ok("SETACL INBOX carol lri").await;
    carol.ok(&format!("APPEND INBOX{}", " {1+}\r\nx".repeat(600))).await;
    carol.ok("SELECT INBOX").await;
    site.alice().set_quota(Some(store::Quota { bytes: None, messages: Some(1000) })).await.unwrap();
    assert!(carol.run(r#"COPY 1:* "Other Users/alice/INBOX""#).await.1.contains(" 1:600 1:600]"));
    carol.refused(r#"COPY 1:* "Other Users/alice/INBOX""#, "NO [OVERQUOTA] …").await;
    assert_eq!(site.alice().usage().await.unwrap().messages, 600);
}

#[tokio::test(start_paused = true)]
async fn a_list_shows_where_an_alias_leads_but_not_who_exists() {
    let mut alice = Site::new().await.log_in(0).await;
    for name in ["Bob", "Nobody", "bob+x", "nobody+x", "caroline"] {
        alice.ok(&format!("SETACL Sent {name} l")).await;
    }
    let list = "* ACL Sent alice lrswipkxteacd bob l nobody l bob+x l nobody+x l carol l";
    assert_eq!(alice.ok("GETACL Sent").await, [list]);
    for name in ["-bob+x", "-nobody+x", "-caroline+x"] {
        alice.ok(&format!("SETACL Junk {name} l")).await;
    }
    assert_eq!(alice.ok("GETACL Junk").await, ["* ACL Junk alice lrswipkxteacd -bob l -nobody l -carol l"]);
}

#[tokio::test(start_paused = true)]
async fn a_list_does_not_show_where_an_alias_of_another_domain_leads() {
    let mut dave = Site::new().await.log_in_as(0, "dave@example.org").await;
    for name in ["-caroline", "-caroline+x", "-nobody+x"] {
        dave.ok(&format!("SETACL Sent {name} l")).await;
    }
    assert_eq!(dave.ok("GETACL Sent").await, ["* ACL Sent dave@example.org lrswipkxteacd -caroline l -nobody l"]);
}

#[tokio::test(start_paused = true)]
async fn rights_are_given_and_denied_by_an_alias() {
    let site = Site::new().await;
    let (mut alice, mut carol) = (site.log_in(0).await, site.log_in_as(0, "carol").await);
    let open = r#"STATUS "Other Users/alice/Sent" (MESSAGES)"#;
    for (command, answer) in [
        ("SETACL Sent caroline lr", "OK"),
        ("DELETEACL Sent caroline", "NO [NONEXISTENT]"),
        ("SETACL Sent $staff lr", "OK"),
        ("SETACL Sent -caroline lr", "NO [NONEXISTENT]"),
        ("DELETEACL Sent -caroline", "OK"),
        ("SETACL Sent -caroline+x lr", "NO [NONEXISTENT]"),
    ] {
        alice.ok(command).await;
        let opened = carol.run(open).await.1;
        assert!(opened.starts_with(answer), "after {command}: {opened}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_line_that_is_older_than_its_alias_can_be_removed() {
    let site = Site::new().await;
    let mut alice = site.log_in(0).await;
    alice.ok("SETACL INBOX -carol r").await;
    let grantee = store::Grantee::User(store::AccountName::new("caroline").unwrap());
    let (line, rights) = (store::Identifier { grantee, is_negative: true }, store::Rights::LOOKUP);
    site.alice().update_rights(store::MailboxId::INBOX, line, store::RightsUpdate::Set(rights)).await.unwrap();
    alice.ok("DELETEACL INBOX -caroline").await;
    assert_eq!(alice.ok("GETACL INBOX").await, ["* ACL INBOX alice lrswipkxteacd -carol r"]);
}

#[tokio::test(start_paused = true)]
async fn only_a_guest_hears_that_an_account_is_locked() {
    let site = across_domains().await;
    site.log_in(1).await.ok("SETACL Sent $staff lr").await;
    let (mut guest, mut stranger) = (site.log_in_as(0, "carol").await, site.log_in_as(0, "dave@example.org").await);
    let _holder = site.alice().lock("job", "test", std::time::Duration::from_secs(60)).await.unwrap();
    for command in [
        r#"SELECT "Other Users/alice/Sent""#,
        r#"STATUS "Other Users/alice/Sent" (MESSAGES)"#,
        r#"CREATE "Other Users/alice/Sent/a""#,
        r#"DELETE "Other Users/alice/Sent""#,
        r#"GETQUOTAROOT "Other Users/alice/Sent""#,
        r#"APPEND INBOX CATENATE (URL "/Other%20Users/alice/Sent/;UID=1")"#,
    ] {
        guest.refused(command, "NO [UNAVAILABLE] …").await;
        let missing = stranger.run(&command.replace("alice", "nobody")).await.1;
        assert_eq!(stranger.run(command).await.1, missing.replace("nobody", "alice"));
    }
}

#[tokio::test(start_paused = true)]
async fn only_a_guest_hears_that_an_account_or_a_mailbox_cannot_be_read() {
    for objects in ["", "mbox/"] {
        let site = across_domains().await;
        site.deliver("x").await;
        site.log_in(1).await.ok("SETACL INBOX carol lr").await;
        store::testing::checkpoint(&site.alice()).await.unwrap();
        site.processes[0].client.set_hook(move |call| {
            let object = call.object.filter(|object| object.namespace.as_str() == "alice")?;
            object.name.starts_with(objects).then_some(objects::Fault::Fail(objects::Error::NotFound))
        });
        let command = r#"APPEND INBOX CATENATE (URL "/Other%20Users/alice/INBOX/;UID=1")"#;
        site.log_in_as(0, "dave@example.org").await.refused(command, "NO [BADURL …").await;
        site.log_in_as(0, "carol").await.refused(command, "NO [CORRUPTION] …").await;
    }
}

#[tokio::test(start_paused = true)]
async fn no_right_reaches_another_domain_unless_the_site_allows_it() {
    for across_domains in [false, true] {
        let sharing = auth::Sharing { with_anyone: true, across_domains };
        let site = Site::with(|settings| settings.options.sharing = sharing).await;
        let (mut dave, mut erin) =
            (site.log_in_as(0, "dave@example.org").await, site.log_in_as(1, "erin@example.net").await);
        for command in ["SETACL Sent anyone lr", "SETACL Junk $staff lr", "SETACL Trash frank@example.org lr"] {
            dave.ok(command).await;
        }
        let direct = dave.run("SETACL Drafts erin@example.net lr").await.1;
        let opened = erin.run(r#"SELECT "Other Users/dave@example.org/Sent""#).await.1;
        if across_domains {
            assert!(direct.starts_with("OK") && opened.starts_with("OK"), "{direct} {opened}");
            assert_eq!(
                shared(&mut erin).await,
                ["Drafts", "Junk", "Sent"].map(|name| format!("dave@example.org/{name}"))
            );
        } else {
            assert!(direct.starts_with("NO [CANNOT]") && opened.starts_with("NO [NONEXISTENT]"), "{direct} {opened}");
            assert!(
                shared(&mut erin).await.is_empty() && shared(&mut site.log_in_as(0, "carol").await).await.is_empty()
            );
        }
    }
}
