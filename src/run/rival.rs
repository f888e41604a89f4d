//! Telling when another writer keeps undoing our writes, and who it is.

use std::collections::HashMap;

use crate::objects::{Metadata, ObjectId};
use crate::plan::{Action, Observed, Plan, Step};
use crate::text::list;

/// A few applies may well wipe a bundle within one `--hold`.
const MAX_INJECTIONS: usize = 6;
/// Lower, since each round of a Secret costs a key and a restart.
const MAX_OTHER_WRITES: usize = 3;

/// How often this run has written each object for each reason.
#[derive(Default)]
pub struct Rounds(HashMap<(ObjectId, &'static str), usize>);

impl Rounds {
    pub fn count(&mut self, step: &Step) {
        *self.0.entry((step.object.clone(), step.finding.code())).or_default() += 1;
    }

    /// Why to give up, if the plan repeats a write that has been undone too often.
    pub fn fight(&self, plan: &Plan, observed: &Observed) -> Option<String> {
        plan.steps.iter().find_map(|step| {
            let rounds = *self.0.get(&(step.object.clone(), step.finding.code()))?;
            let limit = if matches!(step.action, Action::Inject(_)) { MAX_INJECTIONS } else { MAX_OTHER_WRITES };
            let suspect = suspect(step, plan, observed);
            // Our own short-lived certificates come due again and again.
            let is_ageing = step.finding.code() == "Due" && suspect == ANOTHER_HOOKCERT;
            (rounds >= limit && !is_ageing).then(|| {
                format!(
                    "{} keeps needing a write ({}): ours was undone {rounds} times, by {suspect}. Stop that writer, or \
                     make the two agree",
                    step.object, step.finding
                )
            })
        })
    }
}

const ANOTHER_HOOKCERT: &str = "another hookcert with other flags";

/// Who last wrote what this step is to write, by the object's `managedFields`.
pub fn suspect(step: &Step, plan: &Plan, observed: &Observed) -> String {
    let (metadata, field): (Option<&Metadata>, _) = match &step.action {
        Action::Inject(it) => {
            let field = if it.edits.iter().any(|edit| edit.bundle.is_some()) { "caBundle" } else { "failurePolicy" };
            (observed.targets.iter().find(|target| target.id == it.target).map(|target| &target.metadata), field)
        }
        Action::Store(edit, _) => {
            let mut secrets = observed.serving.iter().chain(&observed.ca).map(|secret| &secret.metadata);
            let mark = edit.annotations.keys().chain(edit.labels.keys()).next();
            let field = mark.filter(|_| step.finding.code() == "OtherMetadata").unwrap_or(&plan.cert_key);
            (secrets.find(|it| it.name == edit.id.name), &**field)
        }
        Action::Restart(it) => {
            let workload = observed.workloads.iter().find(|(id, _)| *id == it.workload);
            (workload.and_then(|(_, workload)| Some(&workload.as_ref()?.metadata)), "template")
        }
    };
    let Some(metadata) = metadata else { return "something that deletes it".into() };
    let is_other = |name: &&str| *name != env!("CARGO_PKG_NAME");
    let writers: Vec<_> = metadata.writers_of(field).iter().map(|it| &*it.manager).collect();
    let others =
        list(metadata.managed_fields.iter().map(|it| &*it.manager).filter(is_other).map(|it| format!("\"{it}\"")));
    match writers.iter().copied().find(is_other) {
        Some(name) => format!("\"{name}\", as its managedFields show"),
        None if !writers.is_empty() && step.finding.code() != "EmptyBundle" => ANOTHER_HOOKCERT.into(),
        None => format!("a writer that removes the field, which managedFields do not show (they name {others})"),
    }
}
