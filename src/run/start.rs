//! One run, from connecting to the Event.

use std::time::Duration;

use anyhow::Result;
use tokio::time::{Instant, sleep, timeout};

use super::converge::POLL;
use super::deadline::Deadline;
use super::job::{Job, Task};
use super::session::{Session, Standing};
use crate::cluster::ApiError;
use crate::pki::Span;
use crate::plan::Warning;
use crate::report::Report;
use crate::spec::{Rotation, TRACKING_LABELS};
use crate::text::plain;

const EVENT_TIME_LIMIT: Duration = Duration::from_secs(2);
/// A Job often starts before its identity and its rights have spread to every API server.
const GRACE: Duration = Duration::from_secs(5);

/// How a run ended.
pub struct Ending {
    pub report: Report,
    /// The cluster answered, but was still not well at the deadline.
    pub gave_up_waiting: bool,
}

pub async fn run(job: &Job, config: kube::Config) -> Result<Ending> {
    let deadline = Deadline::after(job.timeout);
    let api = deadline.connect(config).await?;
    let mut session = Session::new(&api, job);
    session.report.dry_run = matches!(job.task, Task::Simulate | Task::Watch | Task::Cleanup { dry_run: true, .. });
    warnings_of_flags(job).for_each(|warning| session.report.warn(&warning));

    let result = deadline.race(session.perform()).await;
    let Session { mut report, standing, .. } = session;
    let gave_up_waiting = result.is_none() && api.trouble().is_none() && matches!(standing, Standing::Stuck(_));
    let result = result.unwrap_or_else(|| match standing {
        Standing::Holding if api.trouble().is_none() => Ok(()),
        Standing::Stuck(cause) | Standing::Troubled(cause) => Err(deadline.error(&api, Some(cause))),
        Standing::Holding | Standing::Working => Err(deadline.error(&api, None)),
    });
    // Any other run would finish the rotation, and keep the old CA.
    let caution = match job.policy.rotation {
        Rotation::Revoke => ". The old CA may still be trusted until `rotate --revoke` succeeds",
        _ => "",
    };
    report.error = result.err().map(|error| format!("{error:#}{caution}"));
    report.now = api.now();

    if let Some(summary) = report.summary().filter(|_| job.records_event && !report.dry_run) {
        let event = api.record_event(&job.spec.secret, report.error.is_some(), &summary);
        if let Ok(Err(error)) = timeout(EVENT_TIME_LIMIT, event).await {
            tracing::debug!("recorded no Event: {}", plain(error));
        }
    }
    Ok(Ending { report, gave_up_waiting })
}

fn warnings_of_flags(job: &Job) -> impl Iterator<Item = Warning> {
    let short = job.spec.validity.into_iter().chain(job.spec.ca_validity).filter(|&life| life < Span(60)).min();
    let tracked = TRACKING_LABELS.into_iter().find(|label| job.spec.labels.contains_key(*label));
    [short.map(Warning::ShortValidity), tracked.map(Warning::TrackingLabel)].into_iter().flatten()
}

impl Session<'_> {
    /// Starts over after an early refusal, which is safe since every task finishes what was begun.
    async fn perform(&mut self) -> Result<()> {
        let grace_ends = Instant::now() + GRACE;
        loop {
            let result = match self.job.task {
                Task::Converge { hold } => self.converge(hold).await,
                Task::Simulate => self.simulate().await,
                Task::Watch => self.watch().await,
                Task::Cleanup { if_unused, .. } => self.cleanup(if_unused).await,
            };
            match result {
                Err(error) if error.downcast_ref().is_some_and(ApiError::is_refusal) && Instant::now() < grace_ends => {
                    self.stand(Standing::Troubled(format!("{error:#}")));
                }
                result => return result,
            }
            sleep(POLL).await;
        }
    }
}
