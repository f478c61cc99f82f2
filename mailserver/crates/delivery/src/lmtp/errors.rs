//! When a client has made too many mistakes.
//!
//! An answer about a recipient or a message, such as an unknown user, is no mistake: an MTA can get any number of those.

use crate::lmtp::reply::Reply;

const MAX_UNKNOWN_COMMANDS: u32 = 10;
const MAX_MISTAKES_IN_A_ROW: u32 = 20;
/// More than a pipelined transaction has, or hanging up would keep its good recipients from ever getting the mail.
const MAX_REFUSALS_IN_A_ROW: u32 = 2000;

#[derive(Default)]
pub(super) struct Errors {
    unknown_commands: u32,
    mistakes: u32,
    refusals: u32,
}

impl Errors {
    /// `None` stands for the answers to a message.
    pub fn count(&mut self, reply: Option<Reply>) {
        match reply {
            Some(Reply::UNKNOWN_COMMAND) => {
                self.unknown_commands += 1;
                self.mistakes += 1;
            }
            Some(
                Reply::NOT_SMTP | Reply::BAD_ARGUMENTS | Reply::BAD_SENDER | Reply::NEED_LHLO | Reply::IN_TRANSACTION,
            ) => self.mistakes += 1,
            // An MTA gets one of these for each odd address, and for all that it has sent after a refused command.
            Some(
                Reply::LINE_TOO_LONG
                | Reply::BAD_RECIPIENT
                | Reply::UNKNOWN_PARAMETER
                | Reply::NEED_MAIL
                | Reply::NO_RECIPIENTS,
            ) => self.refusals += 1,
            _ => (self.mistakes, self.refusals) = (0, 0),
        }
    }

    pub fn are_too_many(&self) -> bool {
        self.unknown_commands > MAX_UNKNOWN_COMMANDS
            || self.mistakes > MAX_MISTAKES_IN_A_ROW
            || self.refusals > MAX_REFUSALS_IN_A_ROW
    }
}
