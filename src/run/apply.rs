//! Carrying out the steps of one pass, in order.

use std::time::Duration;

use anyhow::{Result, bail};
use futures::{StreamExt, stream};

use super::{Run, now};
use crate::cluster::{Api, ApiError, PARALLEL};
use crate::plan::{Action, Step};
use crate::report::{Change, Verb};
use crate::spec::Spec;
use crate::text::plain;

/// Twice the longest that an API server was seen to take to use a new bundle.
const SETTLING: Duration = Duration::from_secs(1);

/// From best to worst.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    Done,
    /// By an admission webhook that could not be called.
    Blocked(String),
    Raced,
}

/// Steps of one group may be written at once.
fn group(step: &Step) -> Option<bool> {
    match &step.action {
        Action::Inject(injection) => Some(injection.target.kind.is_admission()),
        _ => None,
    }
}

impl Run<'_> {
    pub(super) async fn apply(&mut self, steps: &[Step]) -> Result<Progress> {
        let (mut progress, mut failure) = (Progress::Done, None);
        for batch in steps.chunk_by(|a, b| group(a).is_some() && group(a) == group(b)) {
            let may_go_on = match (&batch[0].action, &progress) {
                // One target that cannot be written is no reason to leave the others broken.
                (Action::Inject(_), _) => true,
                (Action::StoreLeaf(_, order), Progress::Blocked(_)) => order.is_urgent && failure.is_none(),
                _ => progress == Progress::Done && failure.is_none(),
            };
            if !may_go_on {
                break;
            }
            let (api, spec) = (self.api, self.spec);
            let mut results =
                stream::iter(batch).map(async |step| (step, write(api, spec, step).await)).buffered(PARALLEL);
            while let Some((step, result)) = results.next().await {
                let explain =
                    |error| format!("cannot {} {} ({}): {error}", Verb::of(step).present(), step.object, step.finding);
                match result? {
                    Ok(()) => self.note(step),
                    Err(error) if error.is_race() => {
                        progress = Progress::Raced;
                        if matches!(error, ApiError::Unconfirmed) {
                            self.unconfirmed.push(step.clone());
                        }
                    }
                    Err(error @ ApiError::Blocked(_)) => progress = progress.max(Progress::Blocked(explain(error))),
                    Err(error) => failure = failure.or(Some(explain(error))),
                }
            }
        }
        if let Some(failure) = failure {
            bail!(failure);
        }
        Ok(progress)
    }

    /// A write whose answer was lost has landed if the next plan has no more need of it.
    pub(super) fn confirm(&mut self, next: &[Step]) {
        for step in std::mem::take(&mut self.unconfirmed) {
            if next.iter().all(|next| next.object != step.object) {
                self.note(&step);
            }
        }
    }

    pub(super) fn note(&mut self, step: &Step) {
        self.record(Change { object: step.object.clone(), verb: Verb::of(step), finding: step.finding.clone() });
    }

    pub(super) fn record(&mut self, change: Change) {
        if !self.report.dry_run {
            tracing::info!("{} {} ({})", change.verb.past(), plain(&change.object), plain(&change.finding));
        }
        self.report.changes.push(change);
    }
}

/// The outer error is ours, and the inner one the API server's.
async fn write(api: &Api, spec: &Spec, step: &Step) -> Result<Result<(), ApiError>> {
    if matches!(&step.action, Action::StoreLeaf(_, order) if order.needs_settling) {
        tokio::time::sleep(SETTLING).await;
    }
    Ok(api.write(spec, &step.action.realize(spec, now())?).await)
}
