//! The report of `scan`. Its JSON fields are a public interface: add, but never rename or remove.

use serde_json::{Value, json};

use crate::error::Error;
use crate::objects::{Namespaced, TargetId};
use crate::pki::{Cert, Time};
use crate::report::{Format, Reason, Warning, Warnings, certificate, columns, json_text};
use crate::text::{command_line, plain};

/// A server's status, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    Broken,
    Expiring,
    /// It could not be judged, and nothing is known to be wrong.
    Unknown,
    Ok,
}

/// All that is said of one server.
pub struct Verdict {
    pub host: String,
    pub status: Status,
    pub reason: Option<Reason>,
    pub message: Option<String>,
    pub secret: Option<Namespaced>,
    /// The stored leaf, or failing that a served one.
    pub certificate: Option<Cert>,
    /// The first expiry that would break it.
    pub expires: Option<Time>,
    pub targets: Vec<TargetId>,
    pub managed_by: Option<String>,
    /// A hookcert command, from its subcommand on.
    pub fix: Option<Vec<String>>,
}

/// Every verdict, the worst first once it is finished.
#[derive(Default)]
pub struct ScanReport {
    pub servers: Vec<Verdict>,
    pub error: Option<Error>,
    /// A kind of target could not be listed.
    pub is_partial: bool,
    /// The flags that chose the cluster, which a printed command repeats.
    pub access: Vec<String>,
    now: Time,
    /// Held back, so that no line of the log breaks into the progress.
    pending: Vec<Warning>,
    warnings: Warnings,
}

impl ScanReport {
    pub fn warn(&mut self, warning: Warning) {
        self.pending.push(warning);
    }

    pub fn failed(error: Error) -> Self {
        Self { error: Some(error), ..Self::default() }
    }

    pub fn finish(mut self, error: Option<Error>, now: Time) -> Self {
        self.servers.sort_by(|a, b| {
            (a.status, a.expires.is_none(), a.expires, &a.host).cmp(&(
                b.status,
                b.expires.is_none(),
                b.expires,
                &b.host,
            ))
        });
        self.pending.drain(..).for_each(|warning| self.warnings.add(&warning));
        Self { error, now, ..self }
    }

    pub fn worst(&self) -> Status {
        let best = if self.is_partial { Status::Unknown } else { Status::Ok };
        self.servers.first().map_or(best, |server| server.status.min(best))
    }

    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Text => self.table(),
            Format::Json => json_text(&json!({
                "status": if self.error.is_some() { "failed".into() } else { self.worst().to_string() },
                "warnings": self.warnings.texts,
                "warningCodes": self.warnings.codes,
                "error": self.error.as_ref().map(plain),
                "servers": self.servers.iter().map(|server| self.json(server)).collect::<Value>(),
            })),
        }
    }

    fn json(&self, server: &Verdict) -> Value {
        json!({
            "host": server.host,
            "status": server.status.to_string(),
            "reason": server.reason.map(Reason::code),
            "message": server.message,
            "secret": server.secret.as_ref().map(|it| json!({"namespace": it.namespace, "name": it.name})),
            "certificate": server.certificate.as_ref().map(|cert| certificate(cert, server.expires, self.now)),
            "targets": server.targets.iter().map(|it| json!({"kind": it.kind.resource().kind, "name": it.name})).collect::<Value>(),
            "managedBy": server.managed_by,
            "fix": server.fix,
        })
    }

    fn table(&self) -> String {
        if self.servers.is_empty() {
            let is_unknown = self.error.is_some() || self.is_partial;
            return if is_unknown { "" } else { "No webhook, conversion or APIService calls a server.\n" }.into();
        }
        let row = |server: &Verdict| {
            let left = server
                .expires
                .map(|expires| if expires > self.now { (expires - self.now).roughly() } else { "expired".into() });
            let [left, manager] = [left, server.managed_by.clone()].map(|cell| cell.unwrap_or("-".into()));
            [server.host.clone(), server.status.to_string(), left, manager, server.message.clone().unwrap_or_default()]
        };
        let head = ["SERVER", "STATUS", "EXPIRES", "MANAGED BY", "WHY"].map(String::from);
        let advice = |server: &Verdict| {
            let command =
                command_line(["hookcert".into()].into_iter().chain(server.fix.clone()?).chain(self.access.clone()));
            Some(format!("\nTo repair {}:\n  {command}\n", plain(&server.host)))
        };
        columns([head].into_iter().chain(self.servers.iter().map(row)))
            + &self.servers.iter().filter_map(advice).collect::<String>()
    }
}
