//! LMTP, the policy service, POP3, ManageSieve and Sieve.

use super::{MAX_MESSAGE, Trial};
use crate::clients::Client;

#[test]
fn lmtp_and_the_policy_service_refuse_what_is_past_a_limit() {
    let trial = Trial::start();
    let mut mta = Client::lmtp(&trial.server);
    mta.say(format!("NOOP {}\r\n", "x".repeat(3000)), "500 5.5.2");
    mta.say(format!("MAIL FROM:<{}@example.org>\r\n", "x".repeat(900)), "501");
    mta.address_alice().unwrap();
    mta.say(format!("BDAT {} LAST\r\n{}", MAX_MESSAGE + 1, "x".repeat(MAX_MESSAGE + 1)), "552 5.3.4");
    mta.address_alice().unwrap();
    (1..1000).for_each(|_| mta.say("RCPT TO:<alice@example.org>\r\n", "250"));
    mta.say("RCPT TO:<alice@example.org>\r\n", "452 4.5.3");
    mta.gets_sent_away("NONSENSE\r\n".repeat(11), "421 4.7.0");

    let chunk = format!("BDAT {MAX_MESSAGE}\r\n\r\n{}", "x".repeat(MAX_MESSAGE - 2));
    let arriving = ["250", "250", "250", "250", "451"].map(|answer| {
        let mut mta = Client::lmtp(&trial.server);
        mta.address_alice().unwrap();
        mta.say(&chunk, answer);
        mta
    });
    drop(arriving);

    let policy = || trial.connect("lmtp.policy_addr");
    policy().say("a=b\n".repeat(199) + "\n", "action=DUNNO");
    policy().say(format!("recipient=alice@example.org\nsize={}\n\n", u64::MAX), "action=552 5.3.4");
    assert!(policy().last_words("a=b\n".repeat(200) + "\n").is_empty());
    assert!(policy().last_words("x".repeat(33_000) + "\n\n").is_empty());
    trial.finish();
}

#[test]
fn pop3_refuses_what_is_past_a_limit() {
    let trial = Trial::start();
    let log_in = |answer| {
        let mut client = trial.connect("pop3.addr");
        client.expect("+OK");
        client.say("USER alice@example.org\r\n", "+OK");
        client.say("PASS secret\r\n", answer);
        client
    };
    trial.connect("pop3.addr").gets_sent_away("x".repeat(33_000), "-ERR");
    trial.connect("pop3.addr").gets_sent_away("NONSENSE\r\n".repeat(21), "-ERR");
    Client::lmtp(&trial.server).deliver(b"\r\nfirst").unwrap();
    let mut client = log_in("+OK");
    log_in("-ERR [IN-USE]");
    for command in ["RETR 0", "RETR 4294967297", "DELE 99999999999999999999999", "TOP 1 -1"] {
        client.say(format!("{command}\r\n"), "-ERR");
    }
    client.say("TOP 1 4294967295\r\n", "+OK");
    let lines = std::iter::repeat_with(|| client.line().unwrap()).take_while(|line| line != ".\r\n");
    assert_eq!(lines.last().unwrap(), "first\r\n");
    client.say("QUIT\r\n", "+OK");
    trial.finish();
}

fn put_script(client: &mut Client, script: &str, answer: &str) {
    let script = format!(r#"require ["regex", "body", "fileinto"]; {script}"#);
    client.say(format!("PUTSCRIPT \"s\" {{{}+}}\r\n{script}\r\n", script.len()), answer);
}

#[test]
fn managesieve_refuses_what_is_past_a_limit() {
    let trial = Trial::start();
    trial.connect("managesieve.addr").gets_sent_away("x".repeat(33_000), "BYE");
    trial.connect("managesieve.addr").gets_sent_away("NONSENSE\r\n".repeat(21), "BYE");
    Client::managesieve(&trial.server).gets_sent_away("PUTSCRIPT \"s\" {4000000000+}\r\n", "BYE (QUOTA/MAXSIZE)");
    let regex = |pattern: &str| format!(r#"if header :regex "subject" "{pattern}" {{ }}"#);
    for (script, answer) in [
        (" ".repeat(1 << 20), "NO (QUOTA/MAXSIZE)"),
        ("if true {".repeat(100_000), "NO"),
        (format!("if {}true {{ }}", "not ".repeat(200_000)), "NO"),
        (regex(&format!("{}a{}", "(".repeat(5000), ")".repeat(5000))), "NO"),
        (regex("((((a{200}){200}){200}){200}){200}"), "NO"),
        (regex("(a{20}){20}"), "OK"),
    ] {
        put_script(&mut Client::managesieve(&trial.server), &script, answer);
    }
    trial.finish();
}

#[test]
fn a_costly_pattern_gives_its_answer_or_runs_out_of_work() {
    let mut trial = Trial::start();
    let (mut client, mut mta) = (Client::managesieve(&trial.server), Client::lmtp(&trial.server));
    let message = format!("Subject: {0}\r\n\r\n{0}", "a".repeat(100_000));
    let backtracking = format!(
        r#"if not anyof (header :regex "subject" "(a*)*b", body :regex "(a|aa)+c", header :matches "subject" "{}b")"#,
        "*a".repeat(1000)
    );
    put_script(&mut client, &format!(r#"{backtracking} {{ fileinto "Junk"; }}"#), "OK");
    client.say("SETACTIVE \"s\"\r\n", "OK");
    mta.deliver(message.as_bytes()).unwrap();

    let quadratic = format!(r#"if header :matches "subject" "*{}b*" {{ }}"#, "?".repeat(15_000));
    put_script(&mut client, &format!(r#"fileinto "Junk"; {quadratic}"#), "OK");
    mta.deliver(message.as_bytes()).unwrap();
    assert!(trial.server.await_event("sieve_failed").to_string().contains("too much work"));
    client.say("SETACTIVE \"\"\r\n", "OK");

    let mut imap = Client::imap(&trial.server).select_inbox();
    for mailbox in ["Junk", "INBOX"] {
        imap.command(&format!("SELECT {mailbox}"));
        assert_eq!(imap.command("FETCH 1:* BODY.PEEK[TEXT]").len(), 1, "{mailbox}");
    }
    drop((client, mta, imap));
    trial.finish();
}
