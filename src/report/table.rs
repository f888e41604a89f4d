//! The report for a person: one line an object.

use std::io::Write;

use tabwriter::TabWriter;

use super::{Report, Row, Verb};
use crate::pki::Time;
use crate::text::{count, list, plain, shorten};

pub fn render(report: &Report, now: Time) -> String {
    if report.objects.is_empty() && report.error.is_some() {
        return String::new();
    }
    let mut table = TabWriter::new(Vec::new()).padding(3);
    for row in report.rows() {
        // Writing to memory cannot fail.
        let _ = writeln!(table, "{}\t{}\t{}", plain(&row.seen.object), status(&row), plain(details(&row, now)));
    }
    let table = table.into_inner().unwrap_or_default();
    let lines: String = String::from_utf8_lossy(&table).lines().map(|line| format!("{}\n", line.trim_end())).collect();
    let changes = count(report.changes.len(), "change");
    format!("{lines}{changes}{}\n", if report.dry_run && !report.changes.is_empty() { " needed" } else { "" })
}

fn status(row: &Row) -> String {
    match row.change {
        Some(change) if row.dry_run => format!("would {}", change.verb.present()),
        Some(change) => change.verb.past().into(),
        None => row.status().into(),
    }
}

fn details(row: &Row, now: Time) -> String {
    let seen = row.seen;
    let is_new = row.change.is_some_and(|change| change.verb == Verb::Create);
    let mut parts = Vec::new();
    if let Some(finding) = row.finding().filter(|_| !is_new) {
        let entries = if seen.entries > 1 { format!(" ({})", count(seen.entries, "webhook")) } else { String::new() };
        parts.push(format!("{finding}{entries}"));
    }
    if let Some(ends) = seen.ends.filter(|&ends| ends > now) {
        let mut life = format!("expires {} ({} left)", shorten(&ends.to_string(), 10), (ends - now).roughly());
        if let Some(name) = seen.certificate.as_ref().and_then(|cert| cert.extensions.names.first()) {
            life += &format!(", {name}");
        }
        parts.push(life);
    }
    if !seen.extras.is_empty() {
        parts.push(format!("also trusts {}", list(seen.extras.iter().map(|cert| format!("\"{}\"", cert.subject)))));
    }
    parts.join("; ")
}
