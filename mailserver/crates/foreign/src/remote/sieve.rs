//! The scripts, through ManageSieve (RFC 5804).

use admin_api::{Endpoint, Security};
use store::ScriptName;
use store::portable::Script;
use transfer::Error;

use super::values::{self, Value};
use super::wire::{Fault, Login, Wire, quoted, said};
use crate::remarks::Remarks;

/// Of all that the server says on one connection.
const MAX_BYTES: u64 = 32 << 20;

struct Session {
    wire: Wire,
    budget: u64,
}

impl Session {
    /// The lines before the verdict.
    async fn answer(&mut self) -> Result<Vec<Vec<Value>>, Fault> {
        let mut lines = Vec::new();
        loop {
            let line = self.wire.line().await?;
            let text = said(&line);
            let values = values::read(&mut self.wire, line, &mut self.budget).await?;
            match values.first() {
                Some(verdict) if verdict.is("OK") => return Ok(lines),
                Some(verdict) if verdict.is("NO") => return Err(Fault::Declined(text)),
                Some(verdict) if verdict.is("BYE") => return Err(Fault::Broken(text)),
                Some(_) => lines.push(values),
                None => {}
            }
        }
    }

    async fn ask(&mut self, command: &[u8]) -> Result<Vec<Vec<Value>>, Fault> {
        self.wire.send(command).await?;
        self.answer().await
    }

    async fn script(&mut self, name: &[u8], is_active: bool) -> Result<Script, Fault> {
        let text = std::str::from_utf8(name).map_err(|_| Fault::Declined("its name is not UTF-8".into()))?;
        let checked = ScriptName::new(text).map_err(|why| Fault::Declined(why.to_string()))?;
        let answer = self.ask(&[b"GETSCRIPT ", quoted(name)?.as_slice()].concat()).await?;
        let source = answer.iter().flatten().find_map(Value::text).cloned();
        Ok(Script {
            name: checked,
            source: source.ok_or_else(|| Fault::Declined("it was not sent".into()))?,
            is_active,
        })
    }
}

pub async fn read(login: &Login, endpoint: Endpoint, remarks: &mut Remarks) -> Result<Option<Vec<Script>>, Error> {
    let place = login.place("ManageSieve", endpoint);
    match read_all(login, endpoint, remarks).await {
        Ok(scripts) => Ok(Some(scripts)),
        Err(Fault::Declined(why)) => {
            remarks.problem(format_args!("the Sieve scripts are left out: {place}: {why}"));
            Ok(None)
        }
        Err(fault) => Err(fault.about(&place)),
    }
}

async fn read_all(login: &Login, endpoint: Endpoint, remarks: &mut Remarks) -> Result<Vec<Script>, Fault> {
    let mut session = Session { wire: Wire::connect(login, endpoint).await?, budget: MAX_BYTES };
    session.answer().await?;
    if endpoint.security == Security::Starttls {
        session.ask(b"STARTTLS").await.map_err(|fault| fault.about("STARTTLS"))?;
        session.wire = session.wire.secure(login).await?;
        session.answer().await?;
    }
    let command = format!("AUTHENTICATE \"PLAIN\" \"{}\"", login.plain());
    session.ask(command.as_bytes()).await.map_err(|fault| login.refusal(fault))?;
    let mut scripts = Vec::<Script>::new();
    for line in session.ask(b"LISTSCRIPTS").await? {
        let Some((name, rest)) = line.split_first() else { continue };
        let mut left_out =
            |why: &str| remarks.problem(format_args!("the script {:?} is left out: {why}", said(name.bytes())));
        match session.script(name.bytes(), rest.iter().any(|word| word.is("ACTIVE"))).await {
            Ok(script) if scripts.iter().any(|other| other.name == script.name) => left_out("another has its name"),
            Ok(script) => scripts.push(script),
            Err(Fault::Declined(why)) => left_out(&why),
            Err(fault) => return Err(fault),
        }
    }
    // All is read, whatever it answers.
    _ = session.ask(b"LOGOUT").await;
    Ok(scripts)
}
