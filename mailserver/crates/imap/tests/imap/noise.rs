//! Seeded damage to valid commands.

use objects::{Random, SeededRandom};

use crate::harness::{Site, TEXT_AND_IMAGE};

const COMMANDS: &[&str] = &[
    "UID FETCH 1:*,4294967295 (FLAGS BODY.PEEK[1.2.HEADER.FIELDS.NOT (a \"b\")]<1.18446744073709551615> ENVELOPE)",
    "FETCH 1 (BODY.PEEK[2.MIME]<18446744073709551615.9> BODYSTRUCTURE RFC822.HEADER INTERNALDATE)",
    "SEARCH CHARSET UTF-8 OR (NOT 1:* SINCE 31-Dec-9999) HEADER \"\" é SENTON 1-Jan-0000 LARGER 9",
    "STORE 1 -FLAGS.SILENT (\\Seen a)",
    "LIST (SPECIAL-USE) \"a/\" %* RETURN (CHILDREN)",
    "STATUS &U,BTFw-/&- (RECENT UNSEEN)",
    "APPEND Sent (a) \"31-Dec-9999 23:59:60 -2359\" {1+}\r\nx",
    "ID (\"a\" NIL)",
];

#[tokio::test(start_paused = true)]
async fn every_command_gets_one_tagged_response() {
    let mut client = Site::new().await.inbox_with(&[TEXT_AND_IMAGE]).await;
    let random = SeededRandom::new(3);
    let below = |limit: usize| random.next_u64() as usize % limit;
    let debris: Vec<char> = "()[]<>\"\\*%:,.&- 09é\0\r".chars().collect();
    let mut accepted = 0;
    for _ in 0..3000 {
        let command = COMMANDS[below(COMMANDS.len())];
        let (head, literal) = command.split_at(command.find('{').unwrap_or(command.len()));
        let mut head: Vec<char> = head.chars().collect();
        for _ in 0..=below(2) {
            let at = below(head.len());
            head.splice(at..at + below(2), (below(3) > 0).then(|| debris[below(debris.len())]));
        }
        let (_, completion) = client.run(&(String::from_iter(head) + literal)).await;
        assert!(["OK ", "NO ", "BAD "].iter().any(|status| completion.starts_with(status)));
        accepted += usize::from(completion.starts_with("OK"));
        client.ok("NOOP").await;
    }
    assert!(accepted > 100, "the damage is too heavy to reach the commands");
}
