//! The fixed replies, with their enhanced codes (RFC 2034, RFC 3463).

use crate::deliver::Outcome;

/// RFC 5321, 4.5.3.1.5.
const MAX_REASON_BYTES: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Reply(pub &'static str);

impl Reply {
    pub const OK: Self = Self("250 2.0.0 OK");
    pub const SENDER_OK: Self = Self("250 2.1.0 Sender OK");
    pub const RECIPIENT_OK: Self = Self("250 2.1.5 Recipient OK");
    pub const BYE: Self = Self("221 2.0.0 Bye");
    pub const CANNOT_VERIFY: Self = Self("252 2.5.0 Try RCPT");
    pub const SEND_DATA: Self = Self("354 End the message with <CRLF>.<CRLF>");

    pub const SHUTTING_DOWN: Self = Self("421 4.3.2 Shutting down, try again");
    pub const IDLE_TOO_LONG: Self = Self("421 4.4.2 Idle for too long");
    pub const TOO_MANY_ERRORS: Self = Self("421 4.7.0 Too many errors");
    pub const LOOKUP_FAILED: Self = Self("451 4.3.0 Temporary user lookup failure");
    pub const TOO_MANY_RECIPIENTS: Self = Self("452 4.5.3 Too many recipients");

    pub const UNKNOWN_COMMAND: Self = Self("500 5.5.1 Unknown command");
    pub const NOT_SMTP: Self = Self("500 5.5.1 This is LMTP: use LHLO");
    pub const LINE_TOO_LONG: Self = Self("500 5.5.2 Line too long");
    pub const BAD_ARGUMENTS: Self = Self("501 5.5.4 Invalid arguments");
    pub const BAD_CHUNK: Self = Self("501 5.5.4 Expected BDAT <size> [LAST]");
    pub const BAD_SENDER: Self = Self("501 5.1.7 Expected MAIL FROM:<address>");
    pub const BAD_RECIPIENT: Self = Self("501 5.1.3 Expected RCPT TO:<address>");
    pub const NEED_LHLO: Self = Self("503 5.5.1 Send LHLO first");
    pub const NEED_MAIL: Self = Self("503 5.5.1 Send MAIL first");
    pub const NO_RECIPIENTS: Self = Self("503 5.5.1 No valid recipients");
    pub const IN_TRANSACTION: Self = Self("503 5.5.1 Finish the message or send RSET first");
    pub const UNKNOWN_PARAMETER: Self = Self("555 5.5.4 Unsupported parameter");
}

impl From<Outcome> for Reply {
    fn from(outcome: Outcome) -> Self {
        Self(match outcome {
            Outcome::Delivered => "250 2.0.0 Delivered",
            Outcome::Rejected => "550 5.7.1 Rejected by the recipient's filter",
            Outcome::QueueFull => "451 4.4.5 Too much mail is waiting to be forwarded",
            Outcome::UnknownUser => "550 5.1.1 User unknown",
            Outcome::OverQuota => "552 5.2.2 Mailbox full",
            Outcome::TooLarge => "552 5.3.4 Message too large",
            Outcome::Locked => "451 4.2.1 Mailbox maintenance in progress",
            Outcome::Deferred => "451 4.3.0 Temporary storage failure",
        })
    }
}

/// A reply is ASCII, so another reason cannot be given (RFC 5429 §2.1.1).
pub(super) fn rejection(reason: &str) -> String {
    match reason.trim() {
        text if text.is_empty() || !text.is_ascii() => Reply::from(Outcome::Rejected).0.into(),
        text => format!("550 5.7.1 {}", &text[..text.len().min(MAX_REASON_BYTES)]),
    }
}
