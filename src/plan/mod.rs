//! `(Spec, Observed, now)` → findings and steps, as a pure function.
//!
//! All progress is read from the certificates themselves, so any run finishes what a killed one
//! began. The rules on reading, trust and order hold the no-outage guarantee together: change
//! one only with a test as strong as those in `model`.

mod assess;
mod due;
mod finding;
#[cfg(test)]
mod model;
mod observed;
mod order;
mod refusal;
mod restart;
mod selection;
mod serving;
mod sighting;
mod signing;
mod simulate;
mod step;
mod trust;

use std::collections::HashSet;

pub use finding::{Assessment, Finding, Object, State};
pub use observed::{Bundle, Entry, Observed, Secret, Target, Workload};
pub use refusal::Refusal;
pub use sighting::Sighting;
pub use step::{Action, Injection, Restart, SecretWrite, Step, Write};

use self::due::Due;
use self::selection::Selection;
use self::serving::{Keys, Serving};
use self::signing::Signing;
use self::trust::Trust;
use crate::pki::{Cert, Time};
use crate::spec::{Signer, Spec};

#[derive(Default)]
pub struct Plan {
    /// In the order in which they must be written. Once they are, observe and plan again.
    pub steps: Vec<Step>,
    pub assessments: Vec<Assessment>,
    pub warnings: Vec<String>,
    /// The stored leaf if it is usable, and the entries that call its server.
    pub leaf: Option<Cert>,
    pub entries: Vec<Entry>,
}

impl Plan {
    fn push(&mut self, object: Object, finding: Finding, action: Action) {
        self.steps.push(Step { object, finding, action });
    }

    fn assess(&mut self, object: Object, state: State, finding: Option<Finding>) {
        self.assessments.push(Assessment::new(object, state, finding));
    }
}

/// All that a run carries from one pass to the next.
#[derive(Clone, Default)]
pub struct FirstSight {
    leaf: Option<Cert>,
    ca: Option<Cert>,
    /// There were signs of an earlier install.
    established: bool,
}

impl FirstSight {
    pub fn of(spec: &Spec, observed: &Observed) -> Self {
        let serving = observed.serving.as_ref();
        let own_ca = observed.signer.as_ref().filter(|_| matches!(spec.signer, Signer::Own(_)));
        let ca = own_ca.and_then(signing::stored_ca);
        let trusts_any = Selection::of(spec, observed).is_ok_and(|selection| !selection.trusted().is_empty());
        Self { leaf: Keys::detect(spec, serving).stored_leaf(serving), established: trusts_any || ca.is_some(), ca }
    }
}

/// What was observed, read once for the rules to share.
struct Facts<'a> {
    spec: &'a Spec,
    observed: &'a Observed,
    first: &'a FirstSight,
    now: Time,
    selection: Selection<'a>,
    signing: Signing<'a>,
    serving: Serving<'a>,
}

pub fn plan(spec: &Spec, observed: &Observed, first: &FirstSight, now: Time) -> Result<Plan, Refusal> {
    let selection = Selection::of(spec, observed)?;
    let signing = Signing::read(spec, observed, &selection, now)?;
    let root = signing.authority().map(|authority| authority.root());
    let serving = Serving::read(spec, observed.serving.as_ref(), &selection, root, now);
    let facts = Facts { spec, observed, first, now, selection, signing, serving };

    let due = facts.due();
    let trust = Trust::new(&facts, matches!(due, Ok(Due { leaf: None, ca: None, .. })));
    let injections: Vec<Step> = (facts.selection.targets.iter())
        .filter_map(|(target, entries)| trust.injection(target, entries))
        .map(|(finding, injection)| Step {
            object: Object::target(&injection.target),
            finding,
            action: Action::Inject(injection),
        })
        .collect();

    let (due, steps) = match due.and_then(|due| Ok((facts.order(&due, &trust, &injections)?, due))) {
        Ok((steps, due)) => (due, steps),
        // A leaf that cannot be replaced can still be trusted again. The next pass refuses.
        Err(_) if facts.serving.leaf.is_ok() && !injections.is_empty() => (Due::default(), injections.clone()),
        Err(refusal) => return Err(refusal),
    };
    let mut plan = Plan { steps, ..Plan::default() };
    facts.assess(&due, &trust, &injections, &mut plan);
    let leaf = facts.serving.leaf.as_ref().ok();
    facts.plan_restarts(leaf.filter(|_| plan.steps.is_empty() && due.leaf.is_none()), &mut plan);
    plan.leaf = leaf.map(|leaf| leaf.cert.clone());
    plan.entries = facts.selection.entries().cloned().collect();
    Ok(plan)
}

/// Once each, in the order of first appearance.
fn distinct<'a>(certs: impl Iterator<Item = &'a Cert>) -> Vec<Cert> {
    let mut seen = HashSet::new();
    certs.filter(|cert| seen.insert(*cert)).cloned().collect()
}
