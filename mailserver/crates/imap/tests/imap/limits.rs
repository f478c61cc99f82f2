use crate::harness::{Site, numbered};

#[tokio::test(start_paused = true)]
async fn little_is_taken_before_login() {
    let site = Site::new().await;
    let mut client = site.connect(0).await;
    let longest_pair = format!(r#""{}" "{}""#, "k".repeat(30), "v".repeat(1024));
    client.ok(&format!("ID ({})", vec![longest_pair; 30].join(" "))).await;
    client.refused("LOGIN {33000}", "BAD [TOOBIG] …").await;
    client.refused("APPEND INBOX {5}", "BAD Log in first").await;
    client.refused("APPEND INBOX {8+}\r\nb LOGOUT", "BAD Log in first").await;
    client.talk("C: a LOGIN {33000+}\nS: a BAD [TOOBIG] …\nS: * BYE [TOOBIG] …").await;

    let mut client = site.connect(0).await;
    client.send("x".repeat(33_000)).await;
    client.talk("S: * BYE [TOOBIG] …").await;
}

#[tokio::test(start_paused = true)]
async fn no_refused_literal_is_read_as_commands() {
    let mut client = Site::new().await.log_in(0).await;
    let big = "b LOGOUT\r\n".repeat(110_000);
    for (command, expected) in [
        ("UNKNOWN {10+}\r\nb LOGOUT\r\n".into(), "BAD …"),
        ("APPEND missing {10+}\r\nb LOGOUT\r\n {8+}\r\nb LOGOUT".into(), "NO [TRYCREATE] …"),
        ("APPEND INBOX (\\Bad) {10+}\r\nb LOGOUT\r\n".into(), "BAD …"),
        (format!("CREATE {{{}+}}\r\n{big}", big.len()), "BAD [TOOBIG] …"),
    ] {
        client.refused(&command, expected).await;
    }
    client.talk("C: a IDLE\nS: + …\nC: x {8+}\nC: b LOGOUT\nS: a BAD …").await;
    client
        .talk("C: a APPEND INBOX {99999999999999999999999+}\nC: b NOOP\nS: a NO [TOOBIG] …\nS: * BYE [TOOBIG] …")
        .await;
}

#[tokio::test(start_paused = true)]
async fn arguments_are_bounded() {
    let mut client = Site::new().await.inbox_with(&numbered(1)).await;
    for (command, expected) in [
        (format!("SEARCH {}ALL", "(".repeat(100_000)), "BAD The search has too many keys…"),
        (format!("SEARCH {}ALL", "NOT ".repeat(100_000)), "BAD The search has too many keys…"),
        (format!("SEARCH {}ALL", "ALL ".repeat(2000)), "BAD The search has too many keys…"),
        (format!("FETCH 1 ({}UID)", "UID ".repeat(256)), "BAD Too many data items"),
        (format!("STORE 1 FLAGS {}x", "x ".repeat(256)), "NO [LIMIT] …"),
        (format!("LIST \"\" {}", "%x".repeat(2000)), "NO [LIMIT] …"),
        ("FETCH 1:4294967295 UID".into(), "BAD No such message"),
        ("UID FETCH 4294967296 UID".into(), "BAD …"),
    ] {
        client.refused(&command, expected).await;
    }
    for keys in [
        "OR 2 ".repeat(1500) + "1",
        "OR ".repeat(1500) + &"2 ".repeat(1500) + "1",
        "(".repeat(99) + "1" + &")".repeat(99),
    ] {
        assert_eq!(client.ok(&format!("SEARCH {keys}")).await, ["* SEARCH 1"]);
    }
    client.ok(&format!("CREATE {}", "a".repeat(250))).await;
    assert!(client.ok(&format!("LIST \"\" {}b", "*a".repeat(100))).await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_client_that_talks_nonsense_is_dropped() {
    let mut client = Site::new().await.connect(0).await;
    client.talk("C:\nS: * BAD …\nC: + x\nS: * BAD …\nC: a\nS: a BAD …").await;
    client.send("GET / HTTP/1.1\n".repeat(30)).await;
    let rest = client.rest().await;
    assert_eq!((rest.lines().count(), rest.lines().last()), (18, Some("* BYE Too many invalid commands")));
}

#[tokio::test(start_paused = true)]
async fn a_client_that_stalls_is_dropped() {
    let site = Site::new().await;
    let (mut reader, mut writer) = (site.inbox_with(&["x".repeat(500_000)]).await, site.log_in(0).await);
    reader.talk("C: a FETCH 1 BODY.PEEK[]").await;
    writer.talk("C: a APPEND Sent {9+}\nC: half").await;
    tokio::time::sleep(std::time::Duration::from_secs(301)).await;
    assert!(reader.rest().await.len() < 100_000);
    writer.talk("S: * BYE …").await;
    site.check().await;
}

#[tokio::test(start_paused = true)]
async fn a_command_cannot_be_drawn_out_but_a_silent_idle_lasts() {
    let site = Site::new().await;
    let (mut dribbling, mut asked, mut idling) = (site.log_in(0).await, site.log_in(0).await, site.select(0).await);
    asked.talk("C: a APPEND Sent {9}\nS: + …").await;
    idling.talk("C: a IDLE\nS: + …").await;
    for piece in ["a", " N", "O"] {
        dribbling.send(piece).await;
        tokio::time::sleep(std::time::Duration::from_secs(101)).await;
    }
    dribbling.talk("S: * BYE …").await;
    asked.talk("S: * BYE …").await;
    // One every two minutes, and none of them counts as a sign of the client.
    assert_eq!(idling.rest().await.matches("Still here").count(), 15);
}

#[tokio::test(start_paused = true)]
async fn one_command_goes_through_the_same_bytes_only_so_often() {
    let header = format!("A: {}\r\n", "a".repeat(1019)).repeat(1000);
    let mut client = Site::new().await.inbox_with(&[header + "\r\nbody"]).await;
    let slices = |count| String::from_iter((0..count).map(|at| format!("BINARY.PEEK[1]<{at}.1> ")));
    client.ok(&format!("FETCH 1 ({}BINARY.SIZE[2])", slices(8))).await;
    client.refused(&format!("FETCH 1 ({}BINARY.SIZE[1])", slices(8)), "BAD Too many BINARY items…").await;
    let urls = |count| vec![r#"URL ";UID=1/;SECTION=HEADER.FIELDS%20(A)/;PARTIAL=0.1""#; count].join(" ");
    client.ok(&format!("APPEND Sent CATENATE ({})", urls(32))).await;
    client.refused(&format!("APPEND Sent CATENATE ({})", urls(33)), "NO [LIMIT] …").await;
}

#[tokio::test(start_paused = true)]
async fn a_large_message_is_not_asked_for_without_room_in_the_quota_and_the_spool() {
    let site = Site::with(|settings| settings.spool = access::Spool::new(12 << 20)).await;
    let (mut first, mut second) = (site.inbox_with(&["x".repeat(400_000)]).await, site.log_in(0).await);
    site.alice().set_quota(Some(store::Quota { bytes: Some(500_000), messages: None })).await.unwrap();
    first.refused("APPEND INBOX {300000}", "NO [OVERQUOTA] …").await;
    first.ok(&format!("REPLACE 1 INBOX {{300000+}}\r\n{}", "y".repeat(300_000))).await;

    site.alice().set_quota(None).await.unwrap();
    first.talk("C: a APPEND Sent {2000000}\nS: + …").await;
    first.send("z".repeat(1_900_000)).await;
    first.hears_nothing().await;
    second.refused("APPEND Sent {2000000}", "NO [UNAVAILABLE] …").await;
    site.log_in_as(0, "carol").await.talk("C: a APPEND Sent {2000000}\nS: + …").await;
    first.send("z".repeat(100_000)).await;
    first.talk("C:\nS: a OK …").await;
    second.talk("C: a APPEND Sent {2000000}\nS: + …").await;
    second.send("z".repeat(2_000_000)).await;
    second.send(" {2000000}\r\n").await;
    second.talk("S: a NO [UNAVAILABLE] …").await;
}

#[tokio::test(start_paused = true)]
async fn only_bytes_that_have_arrived_take_room_in_the_spool() {
    let site = Site::with(|settings| settings.spool = access::Spool::new(12 << 20)).await;
    let (mut idle, mut busy) = (site.log_in(0).await, site.log_in(0).await);
    idle.talk("C: a APPEND Sent {3000000}\nS: + …").await;
    busy.talk("C: a APPEND Sent {2000000}\nS: + …").await;
    busy.send("z".repeat(2_000_000)).await;
    busy.hears_nothing().await;

    // The room runs out in the middle of this literal, whose rest must not pass for commands.
    idle.send("b NOOP\r\n".repeat(375_000)).await;
    idle.talk("C:\nS: a NO [UNAVAILABLE] …").await;
    busy.talk("C:\nS: a OK …").await;
    idle.ok(&format!("APPEND Sent {{3000000+}}\r\n{}", "z".repeat(3_000_000))).await;
}
