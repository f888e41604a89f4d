//! The report of `scan`. Its JSON fields are a public interface: add, but never rename or remove.

use std::fmt;

use serde_json::{Value, json};

use super::format::{Format, Warnings, certificate, columns, json_text};
use crate::objects::{Namespaced, TargetId};
use crate::pki::{Cert, Time};
use crate::text::{command_line, plain};

/// A server's status, from worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Health {
    Broken,
    Expiring,
    /// It could not be judged, and nothing is known to be wrong.
    Unknown,
    Ok,
}

impl Health {
    fn name(self) -> &'static str {
        match self {
            Self::Broken => "broken",
            Self::Expiring => "expiring",
            Self::Unknown => "unknown",
            Self::Ok => "ok",
        }
    }
}

/// All that is said of one server.
pub struct Verdict {
    pub host: String,
    pub health: Health,
    pub reason: Option<&'static str>,
    pub message: Option<String>,
    pub secret: Option<Namespaced>,
    /// The stored leaf, or failing that a served one.
    pub certificate: Option<Cert>,
    /// The first expiry that would break it.
    pub ends: Option<Time>,
    pub targets: Vec<TargetId>,
    pub managed_by: Option<String>,
    /// A hookcert command, from its subcommand on.
    pub fix: Option<Vec<String>>,
}

/// What is worth saying beside the verdicts. A text is a server's host, unless it says otherwise.
pub enum ScanWarning {
    /// The names that match no server.
    NoMatch(String),
    /// The refusal, with the rule that is missing.
    Forbidden(String),
    SubPath(String, Namespaced),
}

impl ScanWarning {
    fn code(&self) -> &'static str {
        match self {
            Self::NoMatch(_) => "NoMatch",
            Self::Forbidden(_) => "Forbidden",
            Self::SubPath(..) => "SubPath",
        }
    }
}

impl fmt::Display for ScanWarning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoMatch(names) => {
                write!(f, "no webhook, target or Service is named {names}. Without a name, scan lists them all")
            }
            Self::Forbidden(rule) => f.write_str(rule),
            Self::SubPath(host, secret) => {
                write!(f, "{host}: its pods mount Secret {secret} by subPath, which never sees a renewal")
            }
        }
    }
}

/// Every verdict, the worst first once it is finished.
#[derive(Default)]
pub struct ScanReport {
    pub servers: Vec<Verdict>,
    pub error: Option<String>,
    /// A kind of target could not be listed.
    pub is_partial: bool,
    /// The flags that chose the cluster, which a printed command repeats.
    pub access: Vec<String>,
    now: Time,
    /// Held back, so that no line of the log breaks into the progress.
    pending: Vec<ScanWarning>,
    warnings: Warnings,
}

impl ScanReport {
    pub fn warn(&mut self, warning: ScanWarning) {
        self.pending.push(warning);
    }

    pub fn finish(mut self, error: Option<anyhow::Error>, now: Time) -> Self {
        self.servers.sort_by(|a, b| {
            (a.health, a.ends.is_none(), a.ends, &a.host).cmp(&(b.health, b.ends.is_none(), b.ends, &b.host))
        });
        self.pending.drain(..).for_each(|warning| self.warnings.add(warning.code(), warning.to_string()));
        Self { error: error.map(|error| format!("{error:#}")), now, ..self }
    }

    pub fn worst(&self) -> Health {
        let best = if self.is_partial { Health::Unknown } else { Health::Ok };
        self.servers.first().map_or(best, |server| server.health.min(best))
    }

    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Text => self.table(),
            Format::Json => json_text(&json!({
                "status": if self.error.is_some() { "failed" } else { self.worst().name() },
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
            "status": server.health.name(),
            "reason": server.reason,
            "message": server.message,
            "secret": server.secret.as_ref().map(|it| json!({"namespace": it.namespace, "name": it.name})),
            "certificate": server.certificate.as_ref().map(|cert| certificate(cert, server.ends, self.now)),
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
            let left =
                server.ends.map(|ends| if ends > self.now { (ends - self.now).roughly() } else { "ended".into() });
            let [left, manager] = [left, server.managed_by.clone()].map(|cell| cell.unwrap_or("-".into()));
            [
                server.host.clone(),
                server.health.name().into(),
                left,
                manager,
                server.message.clone().unwrap_or_default(),
            ]
        };
        let head = ["SERVER", "STATUS", "ENDS", "MANAGED BY", "WHY"].map(String::from);
        let advice = |server: &Verdict| {
            let command =
                command_line(["hookcert".into()].into_iter().chain(server.fix.clone()?).chain(self.access.clone()));
            Some(format!("\nTo repair {}:\n  {command}\n", plain(&server.host)))
        };
        columns([head].into_iter().chain(self.servers.iter().map(row)))
            + &self.servers.iter().filter_map(advice).collect::<String>()
    }
}
