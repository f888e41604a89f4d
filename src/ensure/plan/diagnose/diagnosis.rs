//! The first stage.

use super::ca;
use super::selection::Selection;
use super::serving::Serving;
use crate::ensure::plan::observed::Observed;
use crate::objects::Entry;
use crate::pki::{self, Authority, Chain, Flaw, Time};
use crate::report::{Finding, Reason};
use crate::spec::Spec;

/// The state of every object of one Spec. One bad object hides no other.
pub struct Diagnosis<'a> {
    pub spec: &'a Spec,
    pub observed: &'a Observed,
    pub now: Time,
    pub selection: Selection<'a>,
    pub serving: Serving<'a>,
    /// The CA in the CA Secret or the issuer Secret, or why it cannot sign.
    pub ca: Result<Authority, Finding>,
}

pub fn diagnose<'a>(spec: &'a Spec, observed: &'a Observed, now: Time) -> Diagnosis<'a> {
    let selection = Selection::of(spec, observed);
    let ca = ca::read(&spec.ca, observed.ca.as_ref(), &selection, now);
    let serving = Serving::read(spec, observed, &selection, ca.as_ref().ok().map(Authority::root), now);
    Diagnosis { spec, observed, now, selection, serving, ca }
}

impl Diagnosis<'_> {
    /// The chain from the stored leaf to this entry's bundle. `None` where no leaf is usable.
    pub fn chain_for(&self, entry: &Entry) -> Option<Result<Chain, Flaw>> {
        let leaf = self.serving.leaf.as_ref().ok()?;
        Some(pki::verify(&leaf.cert, &leaf.intermediates, &entry.bundle.certs, self.now))
    }

    pub fn accepts_leaf(&self, entry: &Entry) -> bool {
        self.chain_for(entry).is_some_and(|chain| chain.is_ok())
    }

    /// Why this entry trusts no certificate of the serving Secret, whatever that holds.
    pub fn unfilled(entry: &Entry) -> Option<Finding> {
        match entry {
            Entry { skips_verify: true, .. } => Some(Reason::SkipsVerify.into()),
            _ if entry.bundle.is_empty => Some(Reason::EmptyBundle.into()),
            _ => entry.bundle.certs.is_empty().then_some(Reason::Placeholder.into()),
        }
    }

    /// Whether this entry is most likely well served by the system's roots, which hookcert cannot see:
    /// it calls another server than the leaf's, or the leaf has a chain whose root is nowhere here.
    pub fn relies_on_system_roots(&self, entry: &Entry) -> bool {
        let Ok(leaf) = &self.serving.leaf else { return false };
        let anchor = &leaf.chain.anchor;
        let is_signers = self.ca.as_ref().is_ok_and(|ca| ca.root() == anchor);
        let is_public = !anchor.is_self_issued() && *anchor != leaf.cert && !is_signers;
        let is_ours_to_serve = self.selection.required.contains(&entry.to.host);
        entry.uses_system_roots() && if leaf.cert.covers(&entry.to.host) { is_public } else { !is_ours_to_serve }
    }
}
