//! One IMAP connection: the login, and commands with their responses.

use admin_api::Security;
use transfer::{Error, MAX_MESSAGE_BYTES};

use super::values::{self, Value};
use super::wire::{Fault, Login, Wire, quoted, said};
use crate::served::is_one_of;
use crate::{cut, words};

/// Of an answer that is kept whole.
const MAX_ANSWER_BYTES: u64 = 32 << 20;
const MAX_RESPONSES: usize = 2 * crate::MAX_MESSAGES;

pub enum Response {
    /// What follows an untagged OK, NO or BAD.
    Status(Vec<u8>),
    Data(Vec<Value>),
}

impl Response {
    /// What follows the name in a response of this kind.
    pub fn data(&self, name: &str) -> Option<&[Value]> {
        let Self::Data(values) = self else { return None };
        values.split_first().filter(|(first, _)| first.is(name)).map(|(_, rest)| rest)
    }

    pub fn code(&self, name: &str) -> Option<&[u8]> {
        let Self::Status(text) = self else { return None };
        let (code, argument) = cut(cut(text.strip_prefix(b"[")?, b']').0, b' ');
        code.eq_ignore_ascii_case(name.as_bytes()).then_some(argument)
    }
}

pub struct Session {
    wire: Wire,
    tag: u64,
    capabilities: Vec<Vec<u8>>,
}

impl Session {
    pub async fn open(login: &Login) -> Result<Self, Fault> {
        let endpoint = login.server.imap;
        let mut session = Self { wire: Wire::connect(login, endpoint).await?, tag: 0, capabilities: Vec::new() };
        let greeting = session.wire.line().await?;
        let complaint = || format!("it greets with {:?}", said(&greeting));
        match words(&greeting.to_ascii_uppercase()).take(2).collect::<Vec<_>>().as_slice() {
            [b"*", b"OK"] => {}
            [b"*", b"BYE"] => return Err(Fault::Broken(complaint())),
            // PREAUTH would skip both TLS and the choice of the account.
            _ => return Err(Fault::Declined(complaint())),
        }
        if endpoint.security == Security::Starttls {
            session.ask(b"STARTTLS").await.map_err(|fault| fault.about("STARTTLS"))?;
            session.wire = session.wire.secure(login).await?;
        }
        session.learn_capabilities().await?;
        session.log_in(login).await?;
        session.learn_capabilities().await?;
        Ok(session)
    }

    async fn learn_capabilities(&mut self) -> Result<(), Fault> {
        let answer = self.ask(b"CAPABILITY").await?;
        let names = answer.iter().filter_map(|response| response.data("CAPABILITY")).flatten();
        self.capabilities = names.map(|name| name.bytes().to_vec()).collect();
        Ok(())
    }

    pub fn offers(&self, capability: &str) -> bool {
        self.capabilities.iter().any(|name| name.eq_ignore_ascii_case(capability.as_bytes()))
    }

    async fn log_in(&mut self, login: &Login) -> Result<(), Fault> {
        let (command, more) = if self.offers("AUTH=PLAIN") {
            (b"AUTHENTICATE PLAIN".to_vec(), Some(login.plain()))
        } else if login.server.master_user.is_some() || self.offers("LOGINDISABLED") {
            return Err(Error::Refused("it does not offer AUTH=PLAIN on this connection".into()).into());
        } else {
            ([b"LOGIN".to_vec(), quoted(login.user.as_bytes())?, quoted(login.password.as_bytes())?].join(&b' '), None)
        };
        self.run(&command, more, MAX_ANSWER_BYTES, drop).await.map_err(|fault| login.refusal(fault))
    }

    pub async fn ask(&mut self, command: &[u8]) -> Result<Vec<Response>, Fault> {
        let mut answer = Vec::new();
        self.run(command, None, MAX_ANSWER_BYTES, |response| answer.push(response)).await?;
        Ok(answer)
    }

    /// Hands over the UID and the attributes of each response as it comes, so also those before a failure.
    pub async fn fetch(
        &mut self,
        set: &str,
        attributes: &str,
        mut each: impl FnMut(u32, &Value) + Send,
    ) -> Result<(), Fault> {
        let visit = |response| {
            if let Response::Data(values) = response
                && let [_, name, attributes] = values.as_slice()
                && let Some(uid) = attributes.get("UID").and_then(Value::number).filter(|_| name.is("FETCH"))
            {
                each(uid, attributes);
            }
        };
        self.run(format!("UID FETCH {set} ({attributes})").as_bytes(), None, u64::MAX, visit).await
    }

    async fn run(
        &mut self,
        command: &[u8],
        mut continuation: Option<String>,
        mut budget: u64,
        mut each: impl FnMut(Response) + Send,
    ) -> Result<(), Fault> {
        self.tag += 1;
        let tag = format!("s{}", self.tag);
        self.wire.send(&[tag.as_bytes(), command].join(&b' ')).await?;
        for _ in 0..MAX_RESPONSES {
            let line = self.wire.line().await?;
            let (first, rest) = cut(&line, b' ');
            let (status, text) = cut(rest, b' ');
            if first == tag.as_bytes() {
                return if is_one_of(status, &["OK"]) { Ok(()) } else { Err(Fault::Declined(said(text))) };
            } else if let Some(more) = continuation.take_if(|_| first == b"+") {
                self.wire.send(more.as_bytes()).await?;
            } else if first != b"*" {
                return Err(Fault::Broken("the answer is malformed".into()));
            } else if is_one_of(status, &["BYE"]) {
                return Err(Fault::Broken(format!("the server hung up: {}", said(text))));
            } else if is_one_of(status, &["OK", "NO", "BAD"]) {
                let Some(left) = budget.checked_sub(line.len() as u64) else { break };
                budget = left;
                each(Response::Status(text.to_vec()));
            } else {
                let allowed = budget.min(MAX_MESSAGE_BYTES + (1 << 20));
                let mut left = allowed;
                each(Response::Data(values::read(&mut self.wire, rest.to_vec(), &mut left).await?));
                budget -= allowed - left;
            }
        }
        Err(Error::Unavailable("the answer does not end".into()).into())
    }
}
