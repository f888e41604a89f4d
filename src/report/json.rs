//! The report for a program. Its fields are a public interface: add, but never rename or remove.

use serde_json::{Value, json};

use super::{Report, Row};
use crate::pki::{Cert, Time};
use crate::text::{is_unprintable, plain};

pub fn render(report: &Report, now: Time) -> String {
    let status = match report {
        Report { error: Some(_), .. } => "failed",
        _ if report.is_pending() => "pending",
        _ if report.changes.is_empty() => "ok",
        _ => "changed",
    };
    let json = json!({
        "status": status,
        "dryRun": report.dry_run,
        "changes": report.changes.len(),
        "objects": report.rows().iter().map(|row| object(row, now)).collect::<Value>(),
        "warnings": report.warnings,
        "error": report.error.as_ref().map(plain),
    });
    // serde_json escapes the ASCII controls only. The others can stand nowhere but in a string.
    let escape = |c: char| if c != '\n' && is_unprintable(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
    format!("{json:#}\n").chars().map(escape).collect()
}

fn object(row: &Row, now: Time) -> Value {
    let seen = row.seen;
    json!({
        "kind": seen.object.kind,
        "namespace": seen.object.namespace,
        "name": seen.object.name,
        "status": row.status(),
        "action": row.change.map(|change| change.verb.present()),
        "reason": row.finding().map(|finding| finding.code()),
        "message": row.finding().map(ToString::to_string),
        "entries": seen.entries,
        "certificate": seen.certificate.as_ref().map(|cert| certificate(cert, seen.ends, now)),
        "alsoTrusts": seen.extras.iter().map(|cert| certificate(cert, None, now)).collect::<Value>(),
    })
}

fn certificate(cert: &Cert, ends: Option<Time>, now: Time) -> Value {
    let ends = ends.unwrap_or(cert.not_after);
    json!({
        "subject": cert.subject,
        "sha256": cert.fingerprint(),
        "names": cert.extensions.names.iter().map(ToString::to_string).collect::<Value>(),
        "expires": ends.to_string(),
        "secondsLeft": (ends - now).0,
    })
}
