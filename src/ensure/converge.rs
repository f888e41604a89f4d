//! `observe → plan → apply`, until the plan is empty.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::error::{Error, Result};
use tokio::time::{Instant, sleep};

use super::apply::PassResult;
use super::other_writer::Writer;
use super::plan::{Assessment, Observed, Outcome, Plan, Presence, State, judge_handshake, plan};
use super::requests;
use super::session::{RunState, Session};
use crate::cluster::{ApiError, Route, back_off};
use crate::objects::Resource;
use crate::pki::Span;
use crate::report::{Reason, WarningCode};
use crate::text::list;

pub const POLL: Duration = Duration::from_millis(500);
/// More passes than any repair takes when nothing interferes.
const USUAL_PASSES: usize = 8;

impl Session<'_> {
    /// Succeeds only on an observation that calls for no write, so never on the strength of our own writes.
    pub async fn converge(&mut self, hold: Span) -> Result<()> {
        let (mut healthy_since, mut passes, mut pauses) = (None, 0, back_off());
        loop {
            let (observed, plan) = self.look().await?;
            self.confirm(&plan.steps);
            if let Some(step) = plan.steps.first() {
                (healthy_since, passes) = (None, passes + 1);
                if self.state == RunState::Holding {
                    self.state = RunState::Working;
                }
                self.rounds.check(&plan, &observed)?;
                match self.apply(&plan.steps).await? {
                    // What did land may have opened the way for more, such as a restart.
                    PassResult { worst: Outcome::TooLarge | Outcome::Failed, has_landed, error: Some(error) } => {
                        if !has_landed || passes > USUAL_PASSES {
                            return Err(error);
                        }
                        self.state = RunState::Retrying(error);
                        continue;
                    }
                    PassResult { worst: Outcome::Blocked, error: Some(error), .. } => {
                        self.set_state(RunState::Waiting(error));
                    }
                    PassResult { worst: Outcome::Unanswered, error: Some(error), .. } => {
                        self.set_state(RunState::Retrying(error));
                    }
                    _ if passes > USUAL_PASSES => self.set_state(RunState::Waiting(Error::new(format!(
                        "{} keeps needing a write ({}). It was last written by {}",
                        step.object,
                        step.finding,
                        Writer::of(step, &plan, &observed)
                    )))),
                    PassResult { error: Some(error), .. } => self.state = RunState::Retrying(error),
                    PassResult { error: None, .. } => {
                        self.state = RunState::Working;
                        continue;
                    }
                }
                sleep(pauses.next().unwrap_or(POLL)).await;
                continue;
            }
            passes = 0;
            if let Some(cause) = waiting_for(&plan, &self.report.objects, &[State::Waiting])? {
                healthy_since = None;
                self.set_state(RunState::Waiting(cause));
            } else if healthy_since.get_or_insert_with(Instant::now).elapsed() >= hold.duration() {
                return Ok(());
            } else {
                self.state = RunState::Holding;
            }
            sleep(POLL).await;
        }
    }

    /// Runs the loop on a copy of what was observed.
    pub async fn simulate(&mut self) -> Result<()> {
        let ((mut observed, mut next), invocation) = (self.look().await?, self.invocation);
        for _ in 0..USUAL_PASSES {
            if next.steps.is_empty() {
                return next.refusal.map_or(Ok(()), |refusal| Err(refusal.error()));
            }
            for step in &next.steps {
                step.action.realize(&invocation.spec, self.api.now())?.simulate(
                    &invocation.spec,
                    &mut observed,
                    String::new(),
                );
                self.note(step);
            }
            next = plan(&invocation.spec, &invocation.policy, &observed, &mut self.baseline, self.api.now());
            // What a new leaf would cost is known only once its CA is there.
            if !next.steps.is_empty() {
                next.warnings.iter().for_each(|warning| self.report.warnings.add(warning));
            }
        }
        Err(Error::new("the certificates would be due again as soon as they were made")
            .hint("Raise --validity or --ca-validity"))
    }

    pub async fn watch(&mut self) -> Result<()> {
        loop {
            let (_, plan) = self.look().await?;
            match waiting_for(&plan, &self.report.objects, &[State::Waiting, State::Pending])? {
                Some(cause) => self.set_state(RunState::Waiting(cause)),
                None => return Ok(()),
            }
            sleep(POLL).await;
        }
    }

    /// Observes, plans, and puts what it saw into the report.
    async fn look(&mut self) -> Result<(Observed, Plan)> {
        let (api, invocation) = (self.api, self.invocation);
        let mut observed = loop {
            match requests::observe(api, &invocation.spec).await {
                Err(error) if error.is_race() => self.set_state(RunState::Retrying(error.into())),
                observed => break observed?,
            }
            sleep(POLL).await;
        };
        let mut next = plan(&invocation.spec, &invocation.policy, &observed, &mut self.baseline, api.now());
        if !next.questions.is_empty() {
            for id in next.questions {
                let presence = match api.read_service(&id).await {
                    Ok(service) => service.map_or(Presence::Gone, |_| Presence::Exists),
                    Err(ApiError::Forbidden(_)) => Presence::Hidden,
                    Err(error) => return Err(error.into()),
                };
                observed.services.insert(id, presence);
            }
            next = plan(&invocation.spec, &invocation.policy, &observed, &mut self.baseline, api.now());
        }
        next.warnings.iter().for_each(|warning| self.report.warnings.add(warning));
        if invocation.expects_targets
            && next.entries.is_empty()
            && (invocation.spec.skip_missing || observed.absent.is_empty())
        {
            self.report.warnings.add(&WarningCode::NoTarget.with(
                "no target was judged, only the Secret. Name the targets with --mutating, --validating, --crd, \
                 --api-service or --selector",
            ));
        }
        let mut objects = std::mem::take(&mut next.assessments);
        if invocation.spec.probe && next.refusal.is_none() && (next.steps.is_empty() || self.report.dry_run) {
            for to in next.entries.iter().map(|entry| &entry.to).collect::<BTreeSet<_>>() {
                let callers: Vec<_> = next.entries.iter().filter(|entry| entry.to == *to).collect();
                let judge = |handshake: &_| judge_handshake(&callers, next.leaf.as_ref(), handshake, api.now());
                let service = match &to.service {
                    Some(id) => api.read_service(id).await?,
                    None => None,
                };
                objects.extend(api.probe(to, service.as_ref(), Route::Direct).await?.iter().map(judge));
            }
        }
        self.report.objects = objects;
        Ok((observed, next))
    }
}

/// What a plan with no step left still waits for. Its refusal is the error.
fn waiting_for(plan: &Plan, objects: &[Assessment], states: &[State]) -> Result<Option<Error>> {
    if let Some(refusal) = &plan.refusal {
        return Err(refusal.error());
    }
    let awaited: Vec<_> = objects.iter().filter(|seen| states.contains(&seen.state)).collect();
    let is_secret = |seen: &Assessment| seen.object.kind == Resource::SECRET.kind;
    let cause = awaited.iter().find(|seen| !is_secret(seen) && seen.state == State::Waiting).or(awaited.first());
    let remedy = match cause {
        None => return Ok(None),
        Some(cause)
            if is_secret(cause) && plan.warnings.iter().any(|warning| warning.code == WarningCode::IssuerGone) =>
        {
            "cert-manager may be gone. If it is, pass --take-over"
        }
        Some(cause) if cause.state == State::Pending => "Run `hookcert ensure`, or see why its Job has not",
        Some(cause) if is_secret(cause) => "Check the name and the namespace, and whatever should write that Secret",
        Some(cause) if cause.reason() == Some(Reason::Absent) => "Check the name and apply it, or pass --skip-missing",
        Some(_) => "That server has not loaded the Secret: restart it, or pass --restart",
    };
    let describe = |seen: &&Assessment| format!("{} ({})", seen.object, list(&seen.finding));
    Ok(Some(Error::new(format!("waiting for {}", list(awaited.iter().map(describe)))).hint(remedy)))
}
