//! The Sieve compiler and interpreter. What follows the first NUL is the message.

#[path = "../../crates/sieve/tests/sieve/account.rs"]
mod account;

use std::sync::Arc;

use sieve::{Action, Script, Scripts};

use crate::Target;

const SEED: &[u8] =
    br#"require ["fileinto", "variables", "regex", "body", "date", "relational", "imap4flags", "vacation"];
if anyof (header :regex "subject" "^(.)[a-z]+", not address :domain :matches "from" "*.o?g") { set :upper "a" "${1}"; }
elsif allof (body :text :contains "you", date :zone "+0100" :value "ge" "date" "year" "2000", size :under 1K) { stop; }
/* comment */ fileinto :flags ["\\Seen"] "INBOX";
vacation :days 2 text:
Away ${a}
.
;"#;

pub const TARGETS: &[Target] = &[Target { name: "script", run: script, seeds: &[SEED] }];

fn script(raw: &[u8]) -> bool {
    let mut halves = raw.splitn(2, |&byte| byte == 0);
    let source = halves.next().unwrap_or_default();
    let script = match Script::compile("main", source) {
        Ok(script) => Arc::new(script),
        Err(error) => {
            assert!(error.position.line as usize <= source.split(|&byte| byte == b'\n').count());
            return false;
        }
    };
    let mut account = account::Account::new(halves.next().unwrap_or(account::LETTER.as_bytes()));
    account.settings.limits.work = 4_000_000;
    let outcome = account.deliver(Scripts { user: Some(&script), ..Scripts::default() }).unwrap();
    assert!(outcome.actions.len() <= account.settings.limits.actions + 1);
    assert!(outcome.failure.is_none() || outcome.actions == [Action::Keep(Default::default())]);
    true
}
