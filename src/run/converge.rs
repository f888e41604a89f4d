//! `observe → plan → apply`, until the plan is empty.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, bail};
use tokio::time::{Instant, sleep};

use super::apply::Progress;
use super::{Run, Standing, now};
use crate::cluster::back_off;
use crate::pki::Span;
use crate::plan::{Assessment, Finding, FirstSight, Observed, Plan, State, plan};
use crate::spec::Resource;
use crate::text::list;

const POLL: Duration = Duration::from_millis(500);
/// More passes than any repair takes when nothing interferes.
const USUAL_PASSES: usize = 8;

impl Run<'_> {
    pub(super) async fn converge(&mut self, hold: Span) -> Result<()> {
        let (mut first, mut pauses) = (None, back_off());
        let (mut well_since, mut passes) = (None, 0);
        loop {
            let (_, plan) = self.look(&mut first).await?;
            self.confirm(&plan.steps);
            if let Some(step) = plan.steps.first() {
                (well_since, passes) = (None, passes + 1);
                if matches!(self.standing, Standing::Holding) {
                    self.standing = Standing::Working;
                }
                match self.apply(&plan.steps).await? {
                    Progress::Blocked(cause) => self.stuck(cause),
                    _ if passes > USUAL_PASSES => self.stuck(format!(
                        "{} keeps needing a write. Something else may be undoing it: see its managedFields",
                        step.object
                    )),
                    Progress::Raced => self.standing = Standing::Working,
                    Progress::Done => {
                        self.standing = Standing::Working;
                        continue;
                    }
                }
                sleep(pauses.next().unwrap_or(POLL)).await;
                continue;
            }
            passes = 0;
            if let Some(cause) = waiting_for(&self.report.objects, &[State::Waiting]) {
                well_since = None;
                self.stuck(cause);
            } else if well_since.get_or_insert_with(Instant::now).elapsed() >= hold.duration() {
                return Ok(());
            } else {
                self.standing = Standing::Holding;
            }
            sleep(POLL).await;
        }
    }

    /// Runs the loop on a copy of what was observed.
    pub(super) async fn diagnose(&mut self) -> Result<()> {
        let mut first = None;
        let (mut observed, mut next) = self.look(&mut first).await?;
        let first = first.unwrap_or_default();
        for _ in 0..USUAL_PASSES {
            if next.steps.is_empty() {
                return Ok(());
            }
            for step in &next.steps {
                observed.apply(self.spec, &step.action.realize(self.spec, now())?, String::new());
                self.note(step);
            }
            next = plan(self.spec, &observed, &first, now())?;
        }
        bail!("the certificates would be due again as soon as they were made. Raise --validity or --ca-validity")
    }

    pub(super) async fn watch(&mut self) -> Result<()> {
        loop {
            self.look(&mut None).await?;
            match waiting_for(&self.report.objects, &[State::Waiting, State::Pending]) {
                Some(cause) => self.stuck(cause),
                None => return Ok(()),
            }
            sleep(POLL).await;
        }
    }

    /// Observes, plans, and puts what it saw into the report.
    async fn look(&mut self, first: &mut Option<FirstSight>) -> Result<(Observed, Plan)> {
        let observed = loop {
            match self.api.observe(self.spec).await {
                Err(error) if error.is_race() => sleep(POLL).await, // a list outlived its snapshot
                observed => break observed?,
            }
        };
        let first = first.get_or_insert_with(|| FirstSight::of(self.spec, &observed));
        let mut plan = plan(self.spec, &observed, first, now())?;
        let mut objects = std::mem::take(&mut plan.assessments);
        plan.warnings.drain(..).for_each(|warning| self.report.warn(warning));
        if self.spec.probe && (plan.steps.is_empty() || self.report.dry_run) {
            for to in plan.entries.iter().map(|entry| &entry.to).collect::<BTreeSet<_>>() {
                objects.extend(self.api.probe(to).await?.into_iter().map(|seen| plan.judge(to, seen, now())));
            }
        }
        self.report.objects = objects;
        Ok((observed, plan))
    }
}

fn waiting_for(objects: &[Assessment], states: &[State]) -> Option<String> {
    let awaited: Vec<_> = objects.iter().filter(|seen| states.contains(&seen.state)).collect();
    let is_secret = |seen: &Assessment| seen.object.kind == Resource::SECRET.kind;
    let cause = awaited.iter().find(|seen| !is_secret(seen) && seen.state == State::Waiting).or(awaited.first())?;
    let remedy = match cause.finding {
        _ if cause.state == State::Pending => "Run `hookcert ensure`, or see why its Job has not",
        _ if is_secret(cause) => "Check the name and the namespace, and whatever should write that Secret",
        Some(Finding::Absent) => "Check the name and apply it, or pass --skip-missing",
        _ => "That server has not loaded the Secret: restart it, or pass --restart",
    };
    let describe = |seen: &&Assessment| format!("{} ({})", seen.object, list(&seen.finding));
    Some(format!("waiting for {}. {remedy}", list(awaited.iter().map(describe))))
}
