//! The three stages in a row.

use super::assess::{Assessment, assess};
use super::decide::{Baseline, Case, decide};
use super::diagnose::{OtherUser, diagnose};
use super::observed::Observed;
use super::refusal::Refusal;
use super::sequence::sequence;
use super::step::Step;
use super::trust::Trust;
use super::warnings::warnings;
use crate::objects::{Entry, Namespaced};
use crate::pki::{Cert, Time};
use crate::report::Warning;
use crate::spec::{Policy, Spec};

/// What one pass is to write, and what it has to say.
pub struct Plan {
    /// Once they are written, observe and plan again.
    pub steps: Vec<Step>,
    /// The run fails with this once no step is left.
    pub refusal: Option<Refusal>,
    /// Services whose existence would change the plan. Until it is observed, they are taken to exist.
    pub questions: Vec<Namespaced>,
    pub assessments: Vec<Assessment>,
    pub warnings: Vec<Warning>,
    /// The stored leaf if it is usable, and the entries that call its server.
    pub leaf: Option<Cert>,
    pub entries: Vec<Entry>,
    /// The serving Secret's key for that leaf.
    pub cert_key: String,
}

/// A pure function, but that the first call of a run sets `baseline`.
pub fn plan(spec: &Spec, policy: &Policy, observed: &Observed, baseline: &mut Option<Baseline>, now: Time) -> Plan {
    let diagnosis = diagnose(spec, observed, now);
    let case = Case::new(&diagnosis, policy, baseline.get_or_insert_with(|| Baseline::of(&diagnosis)));
    let decision = decide(&case);
    let trust = Trust::new(&case, &decision);
    let repairs: Vec<_> = diagnosis.selection.targets.iter().filter_map(|selected| trust.repair(selected)).collect();
    let steps = sequence(&case, &decision, &trust, &repairs);

    let is_stopped_by_user = |it: &Refusal| matches!(it, Refusal::OtherServersSecret { .. });
    let questions = match &diagnosis.serving.other_user {
        Some(OtherUser::Unasked(services))
            if decision.refusal.iter().chain(&decision.postponed).any(is_stopped_by_user) =>
        {
            services.clone()
        }
        _ => Vec::new(),
    };
    Plan {
        assessments: assess(&case, &decision, &trust, &repairs, &steps),
        warnings: warnings(&case, &decision, &trust, &steps),
        leaf: case.leaf().map(|leaf| leaf.cert.clone()),
        entries: diagnosis.selection.entries().cloned().collect(),
        cert_key: diagnosis.serving.keys.cert.clone(),
        refusal: decision.refusal.clone(),
        questions,
        steps,
    }
}
