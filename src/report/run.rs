//! What a run found and did.

use std::collections::HashMap;

use super::change::Change;
use super::format::Warnings;
use crate::pki::Time;
use crate::plan::{Assessment, Finding, State, Warning};
use crate::text::{self, plain};

/// The report of `ensure`, `check`, `rotate`, `cleanup`, `create` or `patch`.
#[derive(Default)]
pub struct Report {
    pub dry_run: bool,
    /// As last observed.
    pub objects: Vec<Assessment>,
    pub changes: Vec<Change>,
    pub error: Option<String>,
    /// The API server's, at the end.
    pub now: Time,
    pub(super) warnings: Warnings,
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
            (None, State::Well) => "ok",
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
    pub fn failed(error: &anyhow::Error) -> Self {
        Self { error: Some(format!("{error:#}")), ..Self::default() }
    }

    pub fn warn(&mut self, warning: &Warning) {
        self.warnings.add(warning.code(), warning.to_string());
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
        self.error.clone().or(changes).map(plain)
    }

    pub(super) fn rows(&self) -> Vec<Row<'_>> {
        let first: HashMap<_, _> = self.changes.iter().rev().map(|change| (&change.object, change)).collect();
        let dry_run = self.dry_run;
        self.objects.iter().map(|seen| Row { seen, change: first.get(&seen.object).copied(), dry_run }).collect()
    }
}
