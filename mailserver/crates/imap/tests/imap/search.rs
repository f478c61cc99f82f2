use crate::harness::{CHUNK, Client, Site, TEXT_AND_IMAGE, numbered};

pub async fn assert_finds(client: &mut Client, cases: &[(&str, &str)]) {
    for (keys, expected) in cases {
        let expected = format!("* SEARCH {expected}");
        assert_eq!(client.ok(&format!("SEARCH {keys}")).await, [expected.trim_end()], "{keys:.80}");
    }
}

#[tokio::test(start_paused = true)]
async fn flags_sizes_sets_and_logic() {
    let site = Site::new().await;
    let mut client = site.inbox_with(&numbered(3)).await;
    site.deliver("\nx").await;
    for command in [r"STORE 1 +FLAGS \Deleted", "EXPUNGE", r"STORE 1 FLAGS (\Seen \Answered Work)"] {
        client.ok(command).await;
    }
    let cases = [
        ("ALL", "1 2 3"),
        ("SEEN ANSWERED KEYWORD work UNDRAFT", "1"),
        ("UNKEYWORD Work", "2 3"),
        ("NEW", "3"),
        ("OLD", "1 2"),
        ("FLAGGED", ""),
        ("LARGER 2", "1 2"),
        ("SMALLER 3", "3"),
        ("UID 3:* NOT *", "2"),
        ("2,9", "2"),
        ("OR (1 SEEN) NOT (OR 1 2)", "1 3"),
        ("OR OR 9 1 OR 8 3 UNSEEN", "3"),
        ("OR SEEN BODY x", "1 3"),
        ("NOT OR SUBJECT 2 TEXT \"body 3\"", "3"),
    ];
    assert_finds(&mut client, &cases).await;
    assert_eq!(client.ok("UID SEARCH 2:3").await, ["* SEARCH 3 4"]);
}

#[tokio::test(start_paused = true)]
async fn days_are_those_of_the_stated_zone() {
    let mut client = Site::new().await.inbox_with(&[TEXT_AND_IMAGE]).await;
    client.ok("APPEND INBOX \"01-Jan-2001 00:30:00 +0200\" {1+}\r\nx").await;
    let cases = [
        ("SENTON 24-Mar-2007", "1"),
        ("SENTSINCE 25-Mar-2007", ""),
        ("SENTBEFORE \"24-Mar-2007\"", "2"),
        ("ON 1-Jan-2001", "2"),
        ("BEFORE 1-Jan-2001", ""),
        ("SINCE 2-Jan-2001", "1"),
    ];
    assert_finds(&mut client, &cases).await;
}

#[tokio::test(start_paused = true)]
async fn text_is_decoded_and_matched_in_any_case() {
    let encoded = "Subject: =?iso-8859-1?Q?Gr=FC=DFe?=\r\nX-Tag: one\r\nX-Tag: two\r\n\
        Content-Type: text/plain; charset=koi8-r\r\nContent-Transfer-Encoding: base64\r\n\r\n8NLJ18XU\r\n";
    let mut client = Site::new().await.inbox_with(&[TEXT_AND_IMAGE, encoded]).await;
    let cases = [
        ("CHARSET utf-8 SUBJECT \"GRÜSSE\"", "2"),
        ("BODY \"пРИВ\"", "2"),
        ("BODY 8NLJ", ""),
        ("HEADER x-tag TWO", "2"),
        ("HEADER X-Tag \"\"", "2"),
        ("HEADER Content-ID \"\"", ""),
        ("FROM \"ann <ann@\" TO team", "1"),
        ("CC \"\"", ""),
        ("BODY look", "1"),
        ("BODY photo", ""),
        ("BODY AAAA", ""),
        ("TEXT photo TEXT a.png", "1"),
        ("TEXT \"\"", "1 2"),
    ];
    assert_finds(&mut client, &cases).await;
    client.refused("SEARCH CHARSET KOI8-R ALL", "NO [BADCHARSET (UTF-8 US-ASCII)] …").await;
    for keys in ["ON 30-Feb-2001", "OR ALL", "()", "(ALL", "FUZZY x", "0"] {
        client.refused(&format!("SEARCH {keys}"), "BAD …").await;
    }
}

#[tokio::test(start_paused = true)]
async fn matches_lie_across_chunks_and_beyond_what_the_envelope_keeps() {
    let across = format!("\r\n{}née", "x".repeat(CHUNK as usize - 4));
    let crowd = format!("To: {}last@example.org\r\n\r\n", "a@example.org, ".repeat(3000));
    let mut client = Site::new().await.inbox_with(&[across, crowd]).await;
    assert_finds(&mut client, &[("BODY \"xnée\"", "1"), ("TO last@", "2"), ("TO absent", "")]).await;
}

#[tokio::test(start_paused = true)]
async fn a_search_may_end_in_spaces() {
    let site = Site::new().await;
    let mut client = site.inbox_with(&["x"]).await;
    for command in ["SEARCH ALL ", "UID SEARCH (UNSEEN) 1:*  "] {
        assert_eq!(client.ok(command).await, ["* SEARCH 1"]);
    }
}
