//! Rolling a workload once for each new leaf.
//!
//! The write that replaces a leaf marks the Secret with the new fingerprint, and the roll puts
//! that fingerprint on the pod template. A run killed between the two leaves them different.

use super::serving::Leaf;
use super::signing::Signing;
use super::step::{Action, Restart};
use super::{Facts, Finding, Object, Plan, State, Workload};
use crate::pki::Span;
use crate::spec::Namespaced;

/// On the serving Secret: the fingerprint of a leaf that took the place of another.
pub const REPLACED: &str = "hookcert/replacement";

impl Facts<'_> {
    /// Whether pods may hold an earlier leaf than the one about to be stored.
    pub(super) fn replaces_a_leaf(&self) -> bool {
        let workloads = &self.observed.workloads;
        let has_pods = workloads.is_empty() || workloads.iter().flat_map(|(_, it)| it).any(|it| it.has_ready_pods);
        self.serving.stored.is_some() || self.first.established && has_pods
    }

    fn needs_roll(&self, workload: &Workload, leaf: &Leaf, fingerprint: &String) -> bool {
        let Some(secret) = self.serving.secret else { return false };
        // Another issuer leaves no mark, but its first leaf is as old as its Secret.
        let renewed_by_other =
            matches!(self.signing, Signing::Nobody) && leaf.cert.issued() > secret.created + Span(60);
        let is_replacement = secret.annotations.get(REPLACED) == Some(fingerprint) || renewed_by_other;
        match &workload.rolled_for {
            Some(earlier) => earlier != fingerprint,
            None => is_replacement && workload.created <= leaf.cert.issued(),
        }
    }

    /// `leaf` is `Some` once nothing else is left to write.
    pub(super) fn plan_restarts(&self, leaf: Option<&Leaf>, plan: &mut Plan) {
        for (id, workload) in &self.observed.workloads {
            let object = Object::namespaced(id.resource, &Namespaced::new(&self.spec.secret.namespace, &id.name));
            let Some(workload) = workload else {
                plan.assess(object, State::Skipped, Some(Finding::Absent));
                continue;
            };
            let restart = leaf.and_then(|leaf| {
                let fingerprint = leaf.cert.fingerprint();
                let needed = self.needs_roll(workload, leaf, &fingerprint);
                needed.then(|| Restart { workload: id.clone(), version: workload.version.clone(), fingerprint })
            });
            plan.assess(object.clone(), State::Pending, restart.as_ref().map(|_| Finding::NewLeaf));
            if let Some(restart) = restart {
                plan.push(object, Finding::NewLeaf, Action::Restart(restart));
            }
        }
    }
}
