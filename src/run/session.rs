//! The state of one run.

use super::job::Job;
use super::rival::Rounds;
use crate::cluster::Api;
use crate::plan::{Baseline, Step};
use crate::report::{Change, Report};
use crate::text::plain;

/// Why a run has not ended yet: what to say if the deadline comes now.
#[derive(PartialEq, Eq)]
pub enum Standing {
    Working,
    /// The cluster answers, and is not well.
    Stuck(String),
    /// The API server does not give us what we ask for.
    Troubled(String),
    /// All is well, and `--hold` has not passed.
    Holding,
}

/// One run of a job. The loops are its methods, in the files beside this one.
pub struct Session<'a> {
    pub api: &'a Api,
    pub job: &'a Job,
    pub report: Report,
    pub standing: Standing,
    pub baseline: Option<Baseline>,
    /// Writes whose answer was lost.
    pub unconfirmed: Vec<Step>,
    pub rounds: Rounds,
}

impl<'a> Session<'a> {
    pub fn new(api: &'a Api, job: &'a Job) -> Self {
        let (report, rounds) = Default::default();
        Self { api, job, report, standing: Standing::Working, baseline: None, unconfirmed: Vec::new(), rounds }
    }

    /// Says on stderr why the run goes on, once for each new cause.
    pub fn stand(&mut self, standing: Standing) {
        if let Standing::Stuck(cause) | Standing::Troubled(cause) = &standing
            && standing != self.standing
        {
            tracing::info!("{}", plain(cause));
        }
        self.standing = standing;
    }

    /// Notes a step that landed or, in a dry run, would.
    pub fn note(&mut self, step: &Step) {
        self.rounds.count(step);
        self.report.record(Change::of(step));
    }
}
