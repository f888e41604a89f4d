//! What a run found and did.

mod change;
mod json;
mod table;

use std::collections::HashMap;

pub use self::change::{Change, ChangeKind};
use super::plan::{Assessment, State};
use crate::error::Error;
use crate::pki::Time;
use crate::report::{Finding, Format, Warnings};
use crate::text::{self, plain};

/// The report of `ensure`, `check`, `rotate`, `cleanup`, `create` or `patch`.
#[derive(Default)]
pub struct Report {
    pub dry_run: bool,
    /// As last observed.
    pub objects: Vec<Assessment>,
    pub changes: Vec<Change>,
    pub error: Option<Error>,
    /// The cluster answered, but was still not healthy at the deadline.
    pub gave_up_waiting: bool,
    /// The API server's, at the end.
    pub now: Time,
    pub warnings: Warnings,
}

/// An object with the first change to it, which carries the reason for any later ones.
pub struct Row<'a> {
    pub seen: &'a Assessment,
    pub change: Option<&'a Change>,
    pub dry_run: bool,
}

impl Row<'_> {
    pub fn status(&self) -> &'static str {
        match (self.change, self.seen.state) {
            (Some(_), _) if self.dry_run => "pending",
            (Some(_), _) => "changed",
            (None, State::Healthy) => "ok",
            (None, State::Pending) => "pending",
            (None, State::Waiting) => "waiting",
            (None, State::Skipped) => "skipped",
            (None, State::Noted) => "warning",
        }
    }

    pub fn finding(&self) -> Option<&Finding> {
        self.change.map(|change| &change.finding).or(self.seen.finding.as_ref())
    }
}

impl Report {
    pub fn failed(error: Error) -> Self {
        Self { error: Some(error), ..Self::default() }
    }

    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Text => table::render(self),
            Format::Json => json::render(self),
        }
    }

    pub fn record(&mut self, change: Change) {
        if !self.dry_run {
            tracing::info!("{} {} ({})", change.kind.past(), plain(&change.object), plain(&change.finding));
        }
        self.changes.push(change);
    }

    /// Whether `ensure` would write or wait.
    pub fn is_pending(&self) -> bool {
        let is_open = |seen: &Assessment| matches!(seen.state, State::Pending | State::Waiting);
        self.dry_run && !self.changes.is_empty() || self.objects.iter().any(is_open)
    }

    /// One line for an Event, unless the run was quiet.
    pub fn summary(&self) -> Option<String> {
        let describe = |it: &Change| format!("{} {} ({})", it.kind.past(), it.object, it.finding);
        let changes = (!self.changes.is_empty()).then(|| text::list(self.changes.iter().map(describe)));
        self.error.as_ref().map(Error::to_string).or(changes).map(plain)
    }

    fn rows(&self) -> Vec<Row<'_>> {
        let first: HashMap<_, _> = self.changes.iter().rev().map(|change| (&change.object, change)).collect();
        let dry_run = self.dry_run;
        self.objects.iter().map(|seen| Row { seen, change: first.get(&seen.object).copied(), dry_run }).collect()
    }
}
