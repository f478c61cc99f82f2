use std::sync::atomic::Ordering;

use crate::{Account, letter};

fn repeated(count: usize, command: &str) -> String {
    (0..count).map(|n| command.replace('#', &n.to_string())).collect()
}

#[test]
fn actions_are_counted() {
    for (limit, command, why) in [
        (32, r#"fileinto "m#";"#, "at most 32 actions"),
        (4, r#"redirect "a#@example.test";"#, "at most 4 redirects"),
        (4, r#"notify "mailto:a#@example.test";"#, "at most 4 notifications"),
        (255, r#"set "global.v#" "";"#, "255 global variables"),
    ] {
        assert_eq!(letter().run(&repeated(limit, command)).failure, None);
        letter().fails(&repeated(limit + 1, command), why);
    }
}

#[test]
fn a_name_can_be_as_long_as_a_mailbox_or_a_header_allows() {
    for (limit, command) in [(1024, r#"fileinto "${a}";"#), (900, r#"addheader "${a}" "x";"#)] {
        let script = |length| format!(r#"set "a" "{}"; {command}"#, "a".repeat(length));
        assert_eq!(letter().run(&script(limit)).failure, None);
        letter().fails(&script(limit + 1), "is not");
    }
}

#[test]
fn variables_cannot_grow_without_end() {
    let doubled = format!(r#"set "a" "€"; {}"#, r#"set "a" "${a}${a}";"#.repeat(40));
    letter().does(&format!(r#"{doubled} set :length "n" "${{a}}"; fileinto "${{n}}"; => file 5461"#));
    letter().fails(&format!(r#"{doubled} set "b" "{}";"#, "${a}".repeat(200)), "an argument has more than");
    letter().fails(&format!("{doubled} {}", r#"addheader "X" "${a}";"#.repeat(3)), "65536 bytes to a header");
    letter().fails(&format!(r#"if hasflag "{}" {{ }}"#, "a ".repeat(100_001)), "more than 100000 values");
}

#[test]
fn loops_run_out_of_steps() {
    let nested = repeated(30, "Content-Type: multipart/mixed; boundary=b#x\r\n\r\n--b#x\r\n");
    Account::new(nested).fails(&format!("{}{}", "foreverypart {".repeat(12), "}".repeat(12)), "200000 steps");
}

#[test]
fn matching_runs_out_of_work() {
    let text: String = (0..20_000_u32).map(|n| if (n * n / 7).count_ones() % 2 == 0 { 'a' } else { 'b' }).collect();
    let mut account = Account::new(format!("Subject: {}\r\n\r\n{text}", "a".repeat(20_000)));
    account.settings.limits.work = 1_000_000;
    account.finds(&format!(r#"no header :matches "subject" "{}b""#, "*a".repeat(100)));
    account.finds(r#"no header :regex "subject" "(a*)*b""#);
    for test in [
        format!(r#"header :matches "subject" "*{}b*""#, "?".repeat(500)),
        format!(r#"header :contains "subject" [{}"b"]"#, r#""b","#.repeat(500)),
        format!(r#"body :contains [{}"c"]"#, r#""c","#.repeat(500)),
        r#"body :regex "a.{100}c""#.into(),
    ] {
        account.fails(&format!("discard; if {test} {{ }}"), "too much work");
    }
}

#[test]
fn a_large_message_is_read_in_pieces_and_only_as_far_as_needed() {
    let header = "Subject: a\r\n\r\n";
    let padding = "x".repeat((64 << 10) - header.len() - 3);
    let account = Account::new(format!("{header}{padding}border{}end", padding.repeat(14)));
    for (case, reads) in [
        ("yes size :over 1", 0),
        (r#"yes allof (header "subject" "a", exists "subject")"#, 1),
        (r#"yes body :contains "BORDER""#, 2),
        (r#"yes body :matches "x*border*end""#, 15),
        (r#"no body :raw :regex "bor.der""#, 15),
    ] {
        account.finds(case);
        assert_eq!(account.reads.swap(0, Ordering::Relaxed), reads, "{case}");
    }
}

#[test]
fn only_the_start_of_a_huge_header_is_read() {
    let account = Account::new(format!("A: 1\r\nB: {}\r\nC: 3\r\n\r\n", "b".repeat(2 << 20)));
    account.finds(r#"yes allof (exists "a", not exists "b", not exists "c")"#);
    assert_eq!(account.reads.load(Ordering::Relaxed), 16);
}
