//! JMAP's first page, in a large account and in a small one of the same server.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::ceph::Ceph;
use crate::generator::Generator;
use crate::imap::{Connection, MailServer};
use crate::process::timed;
use crate::report::{Report, median};
use crate::shardpost::ShardPost;
use crate::{ACCOUNT, Bench, PASSWORD, SECOND_ACCOUNT};

const MAX_RATIO: f64 = 3.0;
const PAGE: usize = 30;
const MESSAGES_PER_APPEND: usize = 250;
const MAIL: &str = "urn:ietf:params:jmap:mail";

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, default_value_t = 1000)]
    small: usize,
    #[arg(long, default_value_t = 100_000)]
    large: usize,
    /// Of each kind of request, in each account.
    #[arg(long, default_value_t = 201)]
    requests: usize,
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

struct Jmap {
    connection: Connection,
    login: String,
    account: Value,
    inbox: Value,
}

impl Jmap {
    fn log_in(address: SocketAddr, user: &str) -> Result<Self> {
        let login = BASE64_STANDARD.encode(format!("{user}:{PASSWORD}"));
        let mut jmap = Self { connection: Connection::open(address)?, login, account: Value::Null, inbox: Value::Null };
        jmap.account = jmap.exchange("GET /.well-known/jmap", b"")?["primaryAccounts"][MAIL].take();
        jmap.inbox =
            jmap.call(json!([["Mailbox/query", { "filter": { "role": "inbox" } }, "0"]]))?[0][1]["ids"][0].take();
        Ok(jmap)
    }

    fn exchange(&mut self, line: &str, body: &[u8]) -> Result<Value> {
        let (login, length) = (&self.login, body.len());
        let head = format!(
            "{line} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Basic {login}\r\nContent-Type: application/json\r\nContent-Length: {length}\r\n\r\n"
        );
        self.connection.send(&[head.as_bytes(), body])?;
        let (status, mut length) = (self.connection.line()?, 0);
        while let Some((name, value)) = self.connection.line()?.split_once(": ") {
            length = if name == "content-length" { value.parse()? } else { length };
        }
        let response = serde_json::from_slice(&self.connection.bytes(length)?)?;
        ensure!(status.starts_with("HTTP/1.1 20"), "{status}, for {line}: {response}");
        Ok(response)
    }

    fn call(&mut self, mut calls: Value) -> Result<Value> {
        calls.as_array_mut().into_iter().flatten().for_each(|call| call[1]["accountId"] = self.account.clone());
        let request = json!({ "using": [MAIL], "methodCalls": calls }).to_string();
        let responses = self.exchange("POST /jmap/api", request.as_bytes())?["methodResponses"].take();
        ensure!(responses.as_array().into_iter().flatten().all(|response| response[0] != "error"), "{responses}");
        Ok(responses)
    }

    fn import(&mut self, message: &[u8], number: usize) -> Result<()> {
        let blob = self
            .exchange(&format!("POST /jmap/upload/{}", self.account.as_str().unwrap_or_default()), message)?["blobId"]
            .take();
        let (inbox, time) =
            (self.inbox.as_str().unwrap_or_default(), jiff::Timestamp::from_second(number as i64)?.to_string());
        let email = json!({ "blobId": blob, "mailboxIds": { inbox: true }, "receivedAt": time });
        let response = self.call(json!([["Email/import", { "emails": { "new": email } }, "0"]]))?;
        ensure!(response[0][1]["notCreated"].is_null(), "{response}");
        Ok(())
    }

    /// So many of the calls of RFC 8621 §4.10. Returns the newest Email's id.
    fn first_page(&mut self, calls: usize) -> Result<(String, Duration)> {
        let from = |id: &str, name: &str, path: &str| json!({ "resultOf": id, "name": name, "path": path });
        let sort = json!([{ "property": "receivedAt", "isAscending": false }]);
        let shown =
            ["threadId", "mailboxIds", "keywords", "hasAttachment", "from", "subject", "receivedAt", "size", "preview"];
        let all = [
            json!(["Email/query", { "filter": { "inMailbox": self.inbox }, "sort": sort, "collapseThreads": true, "limit": PAGE, "calculateTotal": true }, "0"]),
            json!(["Email/get", { "#ids": from("0", "Email/query", "/ids"), "properties": ["threadId"] }, "1"]),
            json!(["Thread/get", { "#ids": from("1", "Email/get", "/list/*/threadId") }, "2"]),
            json!(["Email/get", { "#ids": from("2", "Thread/get", "/list/*/emailIds"), "properties": shown }, "3"]),
        ];
        let (responses, time) = timed(|| self.call(all[..calls].into()))?;
        let ids: Vec<String> = serde_json::from_value(responses[0][1]["ids"].clone())?;
        ensure!(ids.len() == PAGE, "the page has {} threads", ids.len());
        Ok((ids[0].clone(), time))
    }

    fn mark(&mut self, id: &str, is_seen: bool) -> Result<()> {
        self.call(json!([["Email/set", { "update": { id: { "keywords/$seen": is_seen.then_some(true) } } }, "0"]]))
            .map(drop)
    }
}

pub fn run(bench: &Bench, options: &Options) -> Result<bool> {
    let Options { small, large, requests, .. } = *options;
    ensure!([200, small, large].is_sorted() && requests > 0, "the sizes must rise, from at least 200");
    let generator = Generator::new(options.seed, bench.samples.iter().map(|(_, bytes)| &bytes[..]))
        .context("no sample is plain text")?;
    let ceph = Ceph::start(bench, "ceph", 3)?;
    let mut server = ShardPost::start(bench, "shardpost", &ceph.storage())?;
    let (mut jmap, mut imap) = (Jmap::log_in(server.address("jmap.addr")?, SECOND_ACCOUNT)?, server.imap()?);
    (0..small).try_for_each(|number| jmap.import(&generator.message(number).bytes, number))?;
    for numbers in Vec::from_iter(0..large).chunks(MESSAGES_PER_APPEND) {
        imap.append(&Vec::from_iter(numbers.iter().map(|number| generator.message(*number).bytes)))?;
    }
    imap.select(large)?;
    server.finish_reshards()?;
    drop((jmap, imap));
    server.restart()?;

    let address = server.address("jmap.addr")?;
    let mut clients = [Jmap::log_in(address, SECOND_ACCOUNT)?, Jmap::log_in(address, ACCOUNT)?];
    for (client, size) in clients.iter_mut().zip([small, large]) {
        eprintln!("The first page of {size} after a restart: {:.1?}", client.first_page(4)?.1);
    }
    let mut report = Report::default();
    for (what, calls, changes) in
        [("The query", 1, false), ("The whole page", 4, false), ("The whole page, after a change", 4, true)]
    {
        let mut times = [Vec::new(), Vec::new()];
        for round in 0..requests {
            for (client, times) in clients.iter_mut().zip(&mut times) {
                let (newest, time) = client.first_page(calls)?;
                times.push(time);
                if changes {
                    client.mark(&newest, round % 2 == 0)?;
                }
            }
        }
        let [few, many] = times.map(median);
        let ratio = many.as_secs_f64() / few.as_secs_f64();
        let measured = format!("{many:.2?} in {large}, {few:.2?} in {small}: {ratio:.2} times");
        report.bar(what, measured, format!("at most {MAX_RATIO} times"), ratio <= MAX_RATIO);
    }
    Ok(report.print())
}
