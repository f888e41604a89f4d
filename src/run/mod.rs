//! One run, from connecting to the Event: the deadline, signals, and which loop to drive.

mod apply;
mod cleanup;
mod converge;

use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use crate::cluster::Api;
use crate::pki::{Span, Time};
use crate::plan::Step;
use crate::report::Report;
use crate::spec::{Goal, Spec};
use crate::text::plain;

const EVENT_TIME_LIMIT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Task {
    /// Write until all is well, and has been for `hold`.
    Converge {
        hold: Span,
    },
    /// Say what converging would write.
    Diagnose,
    /// Wait, writing nothing, until all is well.
    Watch,
    Cleanup {
        dry_run: bool,
    },
}

#[derive(Clone)]
pub struct Job {
    pub spec: Spec,
    pub task: Task,
    pub timeout: Span,
    pub records_event: bool,
}

pub fn now() -> Time {
    Time(jiff::Timestamp::now().as_second())
}

/// Why a run has not ended yet: what to say if the deadline comes now.
enum Standing {
    Working,
    Stuck(String),
    /// All is well, and `--hold` has not passed.
    Holding,
}

struct Run<'a> {
    api: &'a Api,
    spec: &'a Spec,
    report: Report,
    standing: Standing,
    unconfirmed: Vec<Step>,
}

pub struct Outcome {
    pub report: Report,
    /// The cluster answered, but was still not well at the deadline.
    pub gave_up_waiting: bool,
}

pub async fn run(job: &Job, config: kube::Config) -> Result<Outcome> {
    let deadline = Instant::now() + job.timeout.duration();
    let slow_plugin =
        |_| anyhow!("the kubeconfig's credential plugin gave no answer in {}. Try it with kubectl", job.timeout);
    let api = timeout_at(deadline, Api::connect(config, job.timeout.duration())).await.map_err(slow_plugin)??;
    // As the first process of a container we get no default handlers.
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);

    let mut run = Run {
        api: &api,
        spec: &job.spec,
        report: Report::default(),
        standing: Standing::Working,
        unconfirmed: Vec::new(),
    };
    run.report.dry_run = matches!(job.task, Task::Diagnose | Task::Watch | Task::Cleanup { dry_run: true });
    let stopped = |name| Some(Err(anyhow!("stopped by {name}. Nothing is lost: run the same command again")));
    let result = tokio::select! {
        result = run.perform(job.task) => Some(result),
        () = sleep_until(deadline) => None,
        _ = terminate.recv() => stopped("SIGTERM"),
        _ = interrupt.recv() => stopped("SIGINT"),
    };
    let gave_up_waiting = result.is_none() && api.trouble().is_none() && matches!(run.standing, Standing::Stuck(_));
    let result = result.unwrap_or_else(|| run.at_deadline(job.timeout));
    let mut report = run.report;
    // Any other run would finish the rotation, and keep the old CA.
    let caution = if job.spec.goal == Goal::Revoke {
        ". The old CA may still be trusted until `rotate --revoke` succeeds"
    } else {
        ""
    };
    report.error = result.err().map(|error| format!("{error:#}{caution}"));

    // A cleanup that went well leaves nothing behind, not even an Event.
    let is_news = report.error.is_some() || !matches!(job.task, Task::Cleanup { .. });
    if let Some(summary) = report.summary().filter(|_| job.records_event && !report.dry_run && is_news) {
        let event = api.record_event(&job.spec.secret, report.error.is_some(), &summary);
        if let Ok(Err(error)) = timeout(EVENT_TIME_LIMIT, event).await {
            tracing::debug!("recorded no Event: {}", plain(error));
        }
    }
    Ok(Outcome { report, gave_up_waiting })
}

impl Run<'_> {
    async fn perform(&mut self, task: Task) -> Result<()> {
        match task {
            Task::Converge { hold } => self.converge(hold).await,
            Task::Diagnose => self.diagnose().await,
            Task::Watch => self.watch().await,
            Task::Cleanup { .. } => self.cleanup().await,
        }
    }

    fn at_deadline(&self, timeout: Span) -> Result<()> {
        let cause = match (self.api.trouble(), &self.standing) {
            (Some(trouble), _) => trouble,
            (None, Standing::Holding) => return Ok(()),
            (None, Standing::Stuck(cause)) => cause.clone(),
            (None, Standing::Working) => {
                format!(
                    "still at work with the API server at {}. Check its health, or raise --timeout",
                    self.api.server()
                )
            }
        };
        Err(anyhow!("timed out after {timeout}: {cause}"))
    }

    /// Says on stderr why the run goes on, once for each new cause.
    fn stuck(&mut self, cause: String) {
        if !matches!(&self.standing, Standing::Stuck(known) if *known == cause) {
            tracing::info!("{}", plain(&cause));
        }
        self.standing = Standing::Stuck(cause);
    }
}
