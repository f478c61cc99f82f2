//! What each command does.

use std::io;
use std::net::IpAddr;
use std::sync::atomic::{AtomicBool, Ordering};

use access::Connection;
use futures::{StreamExt, stream};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::arrival::Arrival;
use crate::deliver::{Answer, Outcome, Recipient, deliver};
use crate::lmtp::command::{self, Command};
use crate::lmtp::errors::Errors;
use crate::lmtp::reply::{self, Reply};
use crate::lmtp::transaction::{Content, Transaction};
use crate::lmtp::unstuff::Unstuffer;
use crate::lmtp::wire::Wire;
use crate::server::Shared;
use crate::trace::Trace;

const MAX_RECIPIENTS: usize = 1000;
const RECIPIENTS_AT_ONCE: usize = 8;

pub(crate) struct Conversation<'a> {
    server: &'a Shared,
    wire: Wire,
    client_address: IpAddr,
    client_name: Option<String>,
    transaction: Option<Transaction>,
}

impl<'a> Conversation<'a> {
    pub fn new(server: &'a Shared, connection: Connection) -> Self {
        let client_address = connection.peer().ip();
        Self { server, wire: Wire::new(connection), client_address, client_name: None, transaction: None }
    }

    pub async fn run(mut self, shutdown: CancellationToken) -> io::Result<()> {
        self.wire.line(&format!("220 {} ShardPost LMTP ready", self.server.settings.hostname));
        let mut errors = Errors::default();
        let farewell = loop {
            let line = tokio::select! {
                biased;
                () = shutdown.cancelled(), if self.transaction.is_none() => break Reply::SHUTTING_DOWN,
                line = self.wire.read_line() => line,
            };
            let line = match line {
                Err(error) if error.kind() == io::ErrorKind::TimedOut => break Reply::IDLE_TOO_LONG,
                line => line?,
            };
            let reply = match line.as_deref().ok_or(Reply::LINE_TOO_LONG).and_then(command::parse) {
                Ok(Command::Quit) => break Reply::BYE,
                Ok(command) => self.execute(command).await?,
                // Without a size there is no telling where the chunk ends and commands go on.
                Err(Reply::BAD_CHUNK) => break Reply::BAD_CHUNK,
                Err(refusal) => Some(refusal),
            };
            errors.count(reply);
            if errors.are_too_many() {
                break Reply::TOO_MANY_ERRORS;
            }
            if let Some(reply) = reply {
                self.wire.reply(reply);
            }
        };
        let is_unasked = farewell != Reply::BYE;
        self.wire.reply(farewell);
        self.wire.flush().await?;
        if is_unasked {
            self.wire.linger().await;
        }
        Ok(())
    }

    /// `None` after a message, whose answers have been sent.
    async fn execute(&mut self, command: Command<'_>) -> io::Result<Option<Reply>> {
        let reply = match command {
            Command::Lhlo(name) => self.lhlo(name),
            Command::Mail { sender, size, utf8 } => self.mail(sender, size, utf8),
            Command::Rcpt(address) => self.rcpt(address).await,
            Command::Data => return self.data().await,
            Command::Bdat { size, last } => return self.bdat(size, last).await,
            Command::Rset => {
                self.transaction = None;
                Reply::OK
            }
            Command::Noop | Command::Quit => Reply::OK,
            Command::Vrfy => Reply::CANNOT_VERIFY,
        };
        Ok(Some(reply))
    }

    fn lhlo(&mut self, name: String) -> Reply {
        (self.client_name, self.transaction) = (Some(name), None);
        let settings = &self.server.settings;
        let size = format!("SIZE {}", settings.max_message_size);
        for line in [&settings.hostname, "PIPELINING", "8BITMIME", "SMTPUTF8", &size, "CHUNKING"] {
            self.wire.line(&format!("250-{line}"));
        }
        Reply("250 ENHANCEDSTATUSCODES")
    }

    fn mail(&mut self, sender: &[u8], size: Option<u64>, utf8: bool) -> Reply {
        if self.client_name.is_none() {
            return Reply::NEED_LHLO;
        }
        if self.transaction.as_ref().is_some_and(|open| !matches!(open.content, Content::Refused(_))) {
            return Reply::IN_TRANSACTION;
        }
        self.transaction = None;
        if size.is_some_and(|size| size > self.server.settings.max_message_size) {
            self.server.metrics.count(Outcome::TooLarge);
            return Outcome::TooLarge.into();
        }
        let (sender, recipients) = (sender.to_vec(), Vec::new());
        self.transaction = Some(Transaction { sender, utf8, recipients, content: Content::NotBegun });
        Reply::SENDER_OK
    }

    async fn rcpt(&mut self, address: &str) -> Reply {
        let recipients = match &mut self.transaction {
            Some(Transaction { recipients, content: Content::NotBegun, .. }) => recipients,
            Some(_) => return Reply::IN_TRANSACTION,
            None => return Reply::NEED_MAIL,
        };
        if recipients.len() == MAX_RECIPIENTS {
            return Reply::TOO_MANY_RECIPIENTS;
        }
        match self.server.users.lookup_with_detail(&command::unquoted(address)).await {
            Ok(Some((user, detail))) => {
                recipients.push(Recipient { address: address.to_owned(), detail: detail.map(String::from), user });
                Reply::RECIPIENT_OK
            }
            Ok(None) => {
                tracing::info!(event = "delivery_refused", recipient = address, "delivery refused, user unknown");
                self.server.metrics.count(Outcome::UnknownUser);
                Outcome::UnknownUser.into()
            }
            Err(error) => {
                tracing::warn!(event = "delivery_deferred", recipient = address, %error, "delivery deferred");
                self.server.metrics.count(Outcome::Deferred);
                Reply::LOOKUP_FAILED
            }
        }
    }

    /// Takes the transaction out if it can have content, and else says why not.
    fn take_addressed(&mut self) -> Result<Transaction, Reply> {
        let refusal = if self.transaction.is_some() { Reply::NO_RECIPIENTS } else { Reply::NEED_MAIL };
        self.transaction.take_if(|open| !open.recipients.is_empty()).ok_or(refusal)
    }

    async fn data(&mut self) -> io::Result<Option<Reply>> {
        let chunked = self.transaction.as_ref().is_some_and(|open| !matches!(open.content, Content::NotBegun));
        let mut transaction = match if chunked { Err(Reply::IN_TRANSACTION) } else { self.take_addressed() } {
            Ok(transaction) => transaction,
            Err(refusal) => return Ok(Some(refusal)),
        };
        self.wire.reply(Reply::SEND_DATA);
        let (mut unstuffer, mut piece) = (Unstuffer::default(), Vec::new());
        while unstuffer != Unstuffer::Ended {
            let used = unstuffer.feed(self.wire.peek().await?, &mut piece);
            self.wire.consume(used);
            transaction.content.write(self.server, &piece).await;
            piece.clear();
        }
        self.answer_each(transaction).await.map(|()| None)
    }

    /// The chunk is read whatever the answer will be (RFC 3030, 2).
    async fn bdat(&mut self, size: u64, last: bool) -> io::Result<Option<Reply>> {
        let mut transaction = self.take_addressed();
        let mut left = size;
        while left > 0 {
            let bytes = self.wire.peek().await?;
            let used = usize::try_from(left).map_or(bytes.len(), |left| left.min(bytes.len()));
            if let Ok(transaction) = &mut transaction {
                transaction.content.write(self.server, &bytes[..used]).await;
            }
            self.wire.consume(used);
            left -= used as u64;
        }
        match transaction {
            Ok(transaction) if last => self.answer_each(transaction).await.map(|()| None),
            Ok(transaction) => {
                let reply =
                    if let Content::Refused(outcome) = transaction.content { outcome.into() } else { Reply::OK };
                self.transaction = Some(transaction);
                Ok(Some(reply))
            }
            Err(refusal) => Ok(Some(refusal)),
        }
    }

    /// One reply for each accepted recipient, in order (RFC 2033, 4.2).
    async fn answer_each(&mut self, transaction: Transaction) -> io::Result<()> {
        let (server, started) = (self.server, Instant::now());
        let Transaction { sender, utf8, recipients, content } = transaction;
        let trace = Trace {
            sender: &sender,
            client_name: self.client_name.as_deref().unwrap_or_default(),
            client_address: self.client_address,
            host: &server.settings.hostname,
            utf8,
            time: server.clock.now(),
        };
        let (message, _claim) = content.finish(server);
        let message = message.map(|message| Arrival::new(message, trace));
        let _answering = server.answering.token();
        let link_broken = AtomicBool::new(false);
        let deliver_to = async |recipient: &Recipient| match &message {
            // The MTA cannot be told, so it would send this recipient a second copy.
            Ok(_) if link_broken.load(Ordering::Relaxed) => {
                let account = recipient.user.account.as_str();
                tracing::warn!(event = "delivery_deferred", account, "delivery deferred, the MTA has gone");
                Outcome::Deferred.into()
            }
            Ok(_) if server.answering.is_closed() => {
                let account = recipient.user.account.as_str();
                tracing::warn!(event = "delivery_deferred", account, "delivery deferred, the server is stopping");
                Outcome::Deferred.into()
            }
            Ok(arrival) => deliver(server, arrival, recipient).await,
            Err(refusal) => (*refusal).into(),
        };
        let deliveries: Vec<_> = recipients.iter().map(&deliver_to).collect();
        let mut outcomes = stream::iter(deliveries).buffered(RECIPIENTS_AT_ONCE);

        // Each reply leaves as soon as it is known, which keeps the repeats few if the link breaks.
        // Deliveries under way are finished even then, so that they leave nothing to clean up.
        let mut sent = Ok(());
        while let Some(Answer { outcome, reason }) = outcomes.next().await {
            server.metrics.count(outcome);
            server.metrics.seconds.observe(started.elapsed().as_secs_f64());
            match reason {
                Some(reason) => self.wire.line(&reply::rejection(&reason)),
                None => self.wire.reply(outcome),
            }
            if sent.is_ok() {
                sent = self.wire.flush().await;
                link_broken.store(sent.is_err(), Ordering::Relaxed);
            }
        }
        sent
    }
}
