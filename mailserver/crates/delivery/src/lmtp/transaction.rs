//! One message with its envelope, from MAIL to the last reply.

use access::SpoolClaim;
use store::{Incoming, IncomingBuilder};

use crate::deliver::{Outcome, Recipient};
use crate::server::Shared;

pub(super) struct Transaction {
    pub sender: Vec<u8>,
    pub utf8: bool,
    /// One for each accepted RCPT, in order.
    pub recipients: Vec<Recipient>,
    pub content: Content,
}

pub(super) enum Content {
    NotBegun,
    Arriving(Box<IncomingBuilder>, SpoolClaim),
    /// The rest is read and thrown away.
    Refused(Outcome),
}

impl Content {
    pub async fn write(&mut self, server: &Shared, bytes: &[u8]) {
        if matches!(self, Self::NotBegun) {
            *self = Self::Arriving(Box::new(server.store.incoming()), server.settings.spool.claim(None));
        }
        let Self::Arriving(builder, claim) = self else { return };
        let size = builder.size() + bytes.len() as u64;
        if size > server.settings.max_message_size {
            *self = Self::Refused(Outcome::TooLarge);
        } else if let Err(error) = claim.grow_to(size) {
            self.defer(&error);
        } else if let Err(error) = builder.write(bytes).await {
            self.defer(&error);
        }
    }

    fn defer(&mut self, error: &dyn std::error::Error) {
        tracing::warn!(event = "delivery_deferred", %error, "delivery deferred");
        *self = Self::Refused(Outcome::Deferred);
    }

    /// With the room that the message holds in the spool.
    pub fn finish(self, server: &Shared) -> (Result<Incoming, Outcome>, Option<SpoolClaim>) {
        match self {
            Self::NotBegun => (Ok(server.store.incoming().finish()), None),
            Self::Arriving(builder, claim) => (Ok(builder.finish()), Some(claim)),
            Self::Refused(outcome) => (Err(outcome), None),
        }
    }
}
