//! CAPABILITY, STARTTLS, LOGIN and AUTHENTICATE (RFC 3501 §6.2, RFC 4959).

use std::sync::Arc;

use access::Tls;
use auth::sasl::Step;
use auth::{Credentials, Protocol, Refusal};
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::completion::{DONE, Done, Failure, Outcome, SHUTTING_DOWN};
use crate::reach::Login;
use crate::session::{Next, Session, span};

const CAPABILITIES: &str = "IMAP4rev1 IMAP4rev2 LITERAL+ SASL-IR ID ENABLE IDLE NAMESPACE UNSELECT UTF8=ACCEPT \
    CHILDREN SPECIAL-USE CREATE-SPECIAL-USE LIST-EXTENDED LIST-STATUS STATUS=SIZE \
    CONDSTORE QRESYNC NOTIFY OBJECTID SAVEDATE PREVIEW COMPRESS=DEFLATE \
    ESEARCH SEARCHRES WITHIN PARTIAL SORT SORT=DISPLAY ESORT THREAD=REFERENCES THREAD=ORDEREDSUBJECT \
    UIDPLUS MOVE BINARY MULTIAPPEND CATENATE REPLACE QUOTA QUOTA=RES-STORAGE QUOTA=RES-MESSAGE METADATA";

impl Session<'_> {
    pub fn capabilities(&self) -> String {
        let settings = &self.server.settings;
        let mut all = format!("{CAPABILITIES} APPENDLIMIT={}", settings.max_message_size);
        if settings.options.shared_prefix.is_some() {
            all += " ACL RIGHTS=texk LIST-MYRIGHTS";
        }
        if self.login.is_some() && settings.options.unauthenticate {
            all += " UNAUTHENTICATE";
        }
        if self.login.is_none() {
            if self.tls_on_offer().is_some() {
                all += " STARTTLS";
            }
            match self.require_privacy() {
                Ok(()) => all.extend(self.server.users.mechanisms().iter().map(|name| format!(" AUTH={name}"))),
                Err(_) => all += " LOGINDISABLED",
            }
        }
        all
    }

    pub(super) fn start_tls(&mut self) -> Outcome {
        self.next = Next::StartTls(self.tls_on_offer().ok_or(Failure::Bad("STARTTLS is not offered"))?.clone());
        DONE
    }

    pub(super) async fn login(&mut self, name: Vec<u8>, password: Vec<u8>) -> Outcome {
        self.require_privacy()?;
        let name = String::from_utf8(name).map_err(|_| Failure::Bad("The name is not UTF-8"))?;
        let client = self.wire.connection().client();
        let outcome = self.server.users.login(&client, Protocol::Imap, Credentials::password(name, password)).await;
        self.conclude_login(outcome)
    }

    pub(super) async fn authenticate(&mut self, mechanism: &str, initial_response: Option<String>) -> Outcome {
        self.require_privacy()?;
        let exchange = self.server.users.sasl(mechanism, &self.wire.connection().client(), Protocol::Imap);
        let mut exchange = exchange.ok_or_else(|| Failure::no("CANNOT", "unknown mechanism"))?;
        let mut initial_response = initial_response.map(|text| if text == "=" { Vec::new() } else { text.into() });
        loop {
            let response = match initial_response.take() {
                Some(response) => response,
                None => self.challenge(exchange.challenge()).await?,
            };
            let response = BASE64_STANDARD.decode(response).map_err(|_| Failure::Bad("The response is not base64"))?;
            match exchange.respond(&response).await {
                Step::Continue(next) => exchange = next,
                Step::Done(outcome) => return self.conclude_login(outcome),
            }
        }
    }

    async fn challenge(&mut self, challenge: &[u8]) -> Result<Vec<u8>, Failure> {
        self.wire.out.line(format_args!("+ {}", BASE64_STANDARD.encode(challenge)));
        let reading = self.wire.read_line(self.command_limit());
        let line = self.shutdown.run_until_cancelled(reading).await.ok_or(SHUTTING_DOWN)??;
        if line == b"*" { Err(Failure::Bad("Authentication cancelled")) } else { Ok(line) }
    }

    fn conclude_login(&mut self, outcome: Result<auth::Login, Refusal>) -> Outcome {
        let user = outcome.map_err(|refusal| self.refuse_login(refusal))?.user;
        let seat = self.wire.connection().seat_for(&user.account).map_err(|error| {
            self.server.metrics.count_login("limit");
            self.failed_logins += 1;
            // The code that tells a client to try again, and not to ask for another password.
            Failure::no("UNAVAILABLE", error)
        })?;
        self.wire.set_login(Some(seat));
        self.span = span(&self.wire, Some(&user.account));
        self.server.metrics.count_login("ok");
        let guest = self.server.settings.options.sharing.identities(&user);
        let account = self.server.store.account(&user.account, user.quota);
        self.login = Some(Arc::new(Login { account, guest }));
        self.presence.enter("imap", user.account, self.wire.connection(), self.server.store.now());
        Ok(Done(Some(format!("CAPABILITY {}", self.capabilities()))))
    }

    fn refuse_login(&mut self, refusal: Refusal) -> Failure {
        let (code, result) = match refusal {
            Refusal::Denied => ("AUTHENTICATIONFAILED", "failed"),
            Refusal::Forbidden => ("AUTHORIZATIONFAILED", "failed"),
            Refusal::Unavailable => ("UNAVAILABLE", "unavailable"),
        };
        self.server.metrics.count_login(result);
        self.failed_logins += u32::from(refusal != Refusal::Unavailable);
        Failure::no(code, refusal)
    }

    fn tls_on_offer(&self) -> Option<&Tls> {
        self.server.settings.tls.as_ref().filter(|_| !self.wire.connection().is_tls())
    }

    fn require_privacy(&self) -> Result<(), Failure> {
        if self.wire.connection().is_private() || self.server.settings.allow_plaintext {
            return Ok(());
        }
        Err(Failure::no("PRIVACYREQUIRED", "a password is accepted only over TLS"))
    }
}
