use std::io::{self, IsTerminal};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::config::{Log, LogFormat, LogLevel};

/// Only these log below `info`. Nobody has checked what a library says there of requests and their secrets.
const OWN_CRATES: &str = "access admin admin_api auth backup delivery foreign imap jmap jobs mailserver managesieve \
    message objects outgoing pop3 probes push remote sieve store transfer";

/// No level hides the audit lines.
fn filter(level: Level) -> Targets {
    let own = OWN_CRATES.split(' ').map(|name| (name, level));
    Targets::new().with_default(level.min(Level::INFO)).with_targets(own).with_target("audit", Level::INFO)
}

/// Logs go to standard error.
pub(crate) fn start(log: &Log) {
    let level = match log.level {
        LogLevel::Error => Level::ERROR,
        LogLevel::Warn => Level::WARN,
        LogLevel::Info => Level::INFO,
        LogLevel::Debug => Level::DEBUG,
        LogLevel::Trace => Level::TRACE,
    };
    let logs = tracing_subscriber::fmt().with_max_level(Level::TRACE).with_writer(io::stderr).with_target(false);
    match log.format {
        LogFormat::Text => logs.with_ansi(io::stderr().is_terminal()).finish().with(filter(level)).init(),
        LogFormat::Json => logs.json().flatten_event(true).with_span_list(false).finish().with(filter(level)).init(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn detail_comes_from_every_own_crate_and_from_no_library() {
        let (trace, error) = (filter(Level::TRACE), filter(Level::ERROR));
        for folder in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/crates")).unwrap() {
            let name = folder.unwrap().file_name().into_string().unwrap().replace('-', "_");
            assert!(trace.would_enable(&format!("{name}::module"), &Level::TRACE), "{name}");
        }
        assert!(trace.would_enable(module_path!(), &Level::TRACE));
        assert!(trace.would_enable("ldap3::conn", &Level::INFO) && !trace.would_enable("ldap3::conn", &Level::DEBUG));
        assert!(error.would_enable("audit", &Level::INFO) && !error.would_enable("ldap3::conn", &Level::WARN));
    }
}
