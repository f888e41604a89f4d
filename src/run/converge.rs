//! `observe → plan → apply`, until the plan is empty.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, bail};
use tokio::time::{Instant, sleep};

use super::apply::Progress;
use super::rival;
use super::session::{Session, Standing};
use crate::cluster::{ApiError, back_off};
use crate::objects::Resource;
use crate::pki::Span;
use crate::plan::{Assessment, Finding, Observed, Outcome, Plan, Presence, State, Warning, judge_handshake, plan};
use crate::text::list;

pub const POLL: Duration = Duration::from_millis(500);
/// More passes than any repair takes when nothing interferes.
const USUAL_PASSES: usize = 8;

impl Session<'_> {
    /// Succeeds only on an observation that calls for no write, so never on the strength of our own writes.
    pub async fn converge(&mut self, hold: Span) -> Result<()> {
        let (mut well_since, mut passes, mut pauses) = (None, 0, back_off());
        loop {
            let (observed, plan) = self.look().await?;
            self.confirm(&plan.steps);
            if let Some(step) = plan.steps.first() {
                (well_since, passes) = (None, passes + 1);
                if self.standing == Standing::Holding {
                    self.standing = Standing::Working;
                }
                if let Some(cause) = self.rounds.fight(&plan, &observed) {
                    bail!(cause);
                }
                match self.apply(&plan.steps).await? {
                    // What did land may have opened the way for more, such as a restart.
                    Progress { worst: Outcome::TooLarge | Outcome::Failed, has_landed, error: Some(error) } => {
                        if !has_landed || passes > USUAL_PASSES {
                            return Err(error);
                        }
                        self.standing = Standing::Troubled(format!("{error:#}"));
                        continue;
                    }
                    Progress { worst: Outcome::Blocked, error: Some(error), .. } => {
                        self.stand(Standing::Stuck(format!("{error:#}")));
                    }
                    Progress { worst: Outcome::Unanswered, error: Some(error), .. } => {
                        self.stand(Standing::Troubled(format!("{error:#}")));
                    }
                    _ if passes > USUAL_PASSES => self.stand(Standing::Stuck(format!(
                        "{} keeps needing a write ({}). It was last written by {}",
                        step.object,
                        step.finding,
                        rival::suspect(step, &plan, &observed)
                    ))),
                    Progress { error: Some(error), .. } => self.standing = Standing::Troubled(format!("{error:#}")),
                    Progress { error: None, .. } => {
                        self.standing = Standing::Working;
                        continue;
                    }
                }
                sleep(pauses.next().unwrap_or(POLL)).await;
                continue;
            }
            passes = 0;
            if let Some(cause) = waiting_for(&plan, &self.report.objects, &[State::Waiting])? {
                well_since = None;
                self.stand(Standing::Stuck(cause));
            } else if well_since.get_or_insert_with(Instant::now).elapsed() >= hold.duration() {
                return Ok(());
            } else {
                self.standing = Standing::Holding;
            }
            sleep(POLL).await;
        }
    }

    /// Runs the loop on a copy of what was observed.
    pub async fn simulate(&mut self) -> Result<()> {
        let ((mut observed, mut next), job) = (self.look().await?, self.job);
        for _ in 0..USUAL_PASSES {
            if next.steps.is_empty() {
                return next.refusal.map_or(Ok(()), |refusal| Err(refusal.into()));
            }
            for step in &next.steps {
                step.action.realize(&job.spec, self.api.now())?.simulate(&job.spec, &mut observed, String::new());
                self.note(step);
            }
            next = plan(&job.spec, &job.policy, &observed, &mut self.baseline, self.api.now());
            // What a new leaf would cost is known only once its CA is there.
            next.warnings.iter().filter(|_| !next.steps.is_empty()).for_each(|warning| self.report.warn(warning));
        }
        bail!("the certificates would be due again as soon as they were made. Raise --validity or --ca-validity")
    }

    pub async fn watch(&mut self) -> Result<()> {
        loop {
            let (_, plan) = self.look().await?;
            match waiting_for(&plan, &self.report.objects, &[State::Waiting, State::Pending])? {
                Some(cause) => self.stand(Standing::Stuck(cause)),
                None => return Ok(()),
            }
            sleep(POLL).await;
        }
    }

    /// Observes, plans, and puts what it saw into the report.
    async fn look(&mut self) -> Result<(Observed, Plan)> {
        let (api, job) = (self.api, self.job);
        let mut observed = loop {
            match api.observe(&job.spec).await {
                Err(error) if error.is_race() => self.stand(Standing::Troubled(error.to_string())),
                observed => break observed?,
            }
            sleep(POLL).await;
        };
        let mut next = plan(&job.spec, &job.policy, &observed, &mut self.baseline, api.now());
        if !next.questions.is_empty() {
            for id in next.questions {
                let presence = match api.read_service(&id).await {
                    Ok(service) => service.map_or(Presence::Gone, |_| Presence::Exists),
                    Err(ApiError::Forbidden(_)) => Presence::Hidden,
                    Err(error) => return Err(error.into()),
                };
                observed.services.insert(id, presence);
            }
            next = plan(&job.spec, &job.policy, &observed, &mut self.baseline, api.now());
        }
        next.warnings.iter().for_each(|warning| self.report.warn(warning));
        if job.expects_targets && next.entries.is_empty() && (job.spec.skip_missing || observed.absent.is_empty()) {
            self.report.warn(&Warning::NoTarget);
        }
        let mut objects = std::mem::take(&mut next.assessments);
        if job.spec.probe && next.refusal.is_none() && (next.steps.is_empty() || self.report.dry_run) {
            for to in next.entries.iter().map(|entry| &entry.to).collect::<BTreeSet<_>>() {
                let callers: Vec<_> = next.entries.iter().filter(|entry| entry.to == *to).collect();
                let judge = |handshake| judge_handshake(&callers, next.leaf.as_ref(), handshake, api.now());
                objects.extend(api.probe(to).await?.into_iter().map(judge));
            }
        }
        self.report.objects = objects;
        Ok((observed, next))
    }
}

/// What a plan with no step left still waits for. Its refusal is the error.
fn waiting_for(plan: &Plan, objects: &[Assessment], states: &[State]) -> Result<Option<String>> {
    if let Some(refusal) = &plan.refusal {
        return Err(refusal.clone().into());
    }
    let awaited: Vec<_> = objects.iter().filter(|seen| states.contains(&seen.state)).collect();
    let is_secret = |seen: &Assessment| seen.object.kind == Resource::SECRET.kind;
    let cause = awaited.iter().find(|seen| !is_secret(seen) && seen.state == State::Waiting).or(awaited.first());
    let remedy = match cause {
        None => return Ok(None),
        Some(cause) if is_secret(cause) && plan.warnings.iter().any(|warning| warning.code() == "IssuerGone") => {
            "cert-manager may be gone. If it is, pass --take-over"
        }
        Some(cause) if cause.state == State::Pending => "Run `hookcert ensure`, or see why its Job has not",
        Some(cause) if is_secret(cause) => "Check the name and the namespace, and whatever should write that Secret",
        Some(Assessment { finding: Some(Finding::Absent), .. }) => {
            "Check the name and apply it, or pass --skip-missing"
        }
        Some(_) => "That server has not loaded the Secret: restart it, or pass --restart",
    };
    let describe = |seen: &&Assessment| format!("{} ({})", seen.object, list(&seen.finding));
    Ok(Some(format!("waiting for {}. {remedy}", list(awaited.iter().map(describe)))))
}
