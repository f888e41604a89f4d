//! What a run found and did, as text and as JSON.

mod json;
mod table;

use std::collections::{HashMap, HashSet};

use crate::pki::Time;
use crate::plan::{Action, Assessment, Finding, Object, State, Step};
use crate::text::{self, plain};

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Create,
    Reissue,
    Repair,
    Restart,
    Delete,
}

impl Verb {
    pub fn of(step: &Step) -> Self {
        match step.action {
            Action::StoreCa(..) | Action::StoreLeaf(..) if step.finding == Finding::Absent => Self::Create,
            Action::StoreCa(..) | Action::StoreLeaf(..) => Self::Reissue,
            Action::Inject(_) | Action::Record { .. } => Self::Repair,
            Action::Restart(_) => Self::Restart,
        }
    }

    pub fn present(self) -> &'static str {
        self.forms().0
    }

    pub fn past(self) -> &'static str {
        self.forms().1
    }

    fn forms(self) -> (&'static str, &'static str) {
        match self {
            Self::Create => ("create", "created"),
            Self::Reissue => ("reissue", "reissued"),
            Self::Repair => ("repair", "repaired"),
            Self::Restart => ("restart", "restarted"),
            Self::Delete => ("delete", "deleted"),
        }
    }
}

/// A write that was made or, in a dry run, would be.
pub struct Change {
    pub object: Object,
    pub verb: Verb,
    pub finding: Finding,
}

#[derive(Default)]
pub struct Report {
    pub dry_run: bool,
    /// As last observed.
    pub objects: Vec<Assessment>,
    pub changes: Vec<Change>,
    pub error: Option<String>,
    warnings: Vec<String>,
    warned: HashSet<String>,
}

/// An object with the first change to it, which carries the reason for any later ones.
struct Row<'a> {
    seen: &'a Assessment,
    change: Option<&'a Change>,
    dry_run: bool,
}

impl Row<'_> {
    fn status(&self) -> &'static str {
        match (self.change, self.seen.state) {
            (Some(_), _) if self.dry_run => "pending",
            (Some(_), _) => "changed",
            (None, State::Well) => "ok",
            (None, State::Pending) => "pending",
            (None, State::Waiting) => "waiting",
            (None, State::Skipped) => "skipped",
            (None, State::Noted) => "warning",
        }
    }

    fn finding(&self) -> Option<&Finding> {
        self.change.map(|change| &change.finding).or(self.seen.finding.as_ref())
    }
}

impl Report {
    /// Logs each warning once, however many passes repeat it.
    pub fn warn(&mut self, warning: String) {
        if self.warned.insert(warning.clone()) {
            tracing::warn!("{}", plain(&warning));
            self.warnings.push(warning);
        }
    }

    /// Whether `ensure` would write or wait.
    pub fn is_pending(&self) -> bool {
        let is_open = |seen: &Assessment| matches!(seen.state, State::Pending | State::Waiting);
        self.dry_run && !self.changes.is_empty() || self.objects.iter().any(is_open)
    }

    pub fn render(&self, format: Format, now: Time) -> String {
        match format {
            Format::Text => table::render(self, now),
            Format::Json => json::render(self, now),
        }
    }

    /// One line for an Event, unless the run was quiet.
    pub fn summary(&self) -> Option<String> {
        let describe = |it: &Change| format!("{} {} ({})", it.verb.past(), it.object, it.finding);
        let changes = (!self.changes.is_empty()).then(|| text::list(self.changes.iter().map(describe)));
        self.error.clone().or(changes).map(plain)
    }

    fn rows(&self) -> Vec<Row<'_>> {
        let first: HashMap<_, _> = self.changes.iter().rev().map(|change| (&change.object, change)).collect();
        let dry_run = self.dry_run;
        self.objects.iter().map(|seen| Row { seen, change: first.get(&seen.object).copied(), dry_run }).collect()
    }
}
