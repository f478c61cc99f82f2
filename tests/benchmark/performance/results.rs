//! The figures of a run, and the bars that they are held to.

use std::fmt::{self, Display};
use std::time::Duration;

use comfy_table::Table;
use comfy_table::presets::ASCII_MARKDOWN;

use super::meter::Figure;
use crate::report::Report;

#[derive(Clone, Copy)]
pub enum Limit {
    AtLeast(f64),
    AtMost(f64),
}

impl Display for Limit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtLeast(limit) => write!(out, "at least {limit}"),
            Self::AtMost(limit) => write!(out, "at most {limit}"),
        }
    }
}

pub struct Bar {
    pub what: String,
    pub measured: f64,
    pub limit: Limit,
}

impl Bar {
    /// How many times better than its limit it is. It holds from 1 on, and never if nothing was measured.
    pub fn margin(&self) -> f64 {
        match self.limit {
            _ if !self.measured.is_normal() => 0.0,
            Limit::AtLeast(limit) => self.measured / limit,
            Limit::AtMost(limit) if self.measured == limit => 1.0,
            Limit::AtMost(limit) => limit / self.measured,
        }
    }
}

#[derive(Default)]
pub struct Results {
    figures: Vec<[String; 9]>,
    pub bars: Vec<Bar>,
    report: Report,
}

impl Results {
    pub fn figure(&mut self, work: impl Display, server: &str, figure: &Figure) {
        let row = [
            work.to_string(),
            server.into(),
            number(figure.a_second()),
            milliseconds(figure.median()),
            milliseconds(figure.percentile(99)),
            milliseconds(figure.each(figure.server_cpu)),
            milliseconds(figure.each(figure.osd_cpu)),
            figure.operations_each().map(number).unwrap_or_default(),
            number(figure.memory as f64 / f64::from(1 << 20)),
        ];
        eprintln!("{}", row.join(" | "));
        self.figures.push(row);
    }

    pub fn bar(&mut self, what: impl Display, measured: f64, limit: Limit) {
        let bar = Bar { what: what.to_string(), measured, limit };
        self.report.bar(&bar.what, format!("{measured:.2}"), limit, bar.margin() >= 1.0);
        self.bars.push(bar);
    }

    /// Returns whether every bar holds.
    pub fn print(self) -> bool {
        let header =
            ["work", "server", "a second", "median, ms", "p99, ms", "CPU, ms", "OSDs, ms", "operations", "MiB"];
        let mut table = Table::new();
        table.load_style(ASCII_MARKDOWN).set_header(header).add_rows(self.figures);
        println!("{table}\n");
        self.report.print()
    }
}

fn milliseconds(time: Duration) -> String {
    number(time.as_secs_f64() * 1e3)
}

/// About three digits, and nothing for what was not measured.
fn number(value: f64) -> String {
    match value {
        0.0 => String::new(),
        ..10.0 => format!("{value:.2}"),
        ..100.0 => format!("{value:.1}"),
        _ => format!("{value:.0}"),
    }
}
