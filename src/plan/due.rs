//! Whether the leaf or the CA must be replaced.

use super::refusal::Hold;
use super::serving::Leaf;
use super::signing::Signing;
use super::{Facts, Finding, Refusal};
use crate::pki::{Authority, Cert, Flaw, Span};
use crate::spec::{DEFAULT_VALIDITY, Goal};

#[derive(Default)]
pub struct Due {
    pub leaf: Option<Finding>,
    pub ca: Option<Finding>,
    /// A replacement that this run leaves to a later one.
    pub postponed: Option<Refusal>,
}

impl Facts<'_> {
    pub(super) fn due(&self) -> Result<Due, Refusal> {
        let Ok(leaf) = &self.serving.leaf else {
            return Ok(Due { leaf: self.serving.leaf.clone().err(), ca: self.ca_finding(), postponed: None });
        };
        let authority = self.signing.authority();
        let signed_leaf = authority.is_some_and(|ca| leaf.cert.is_issued_by(&ca.cert));
        let ca = self.ca_finding();
        let finding = self.leaf_finding(leaf, authority.filter(|_| ca.is_none()), signed_leaf);
        // A CA that signed nothing in use is left as it is until a leaf must be issued.
        let ca = ca.filter(|_| signed_leaf || finding.is_some());

        let keeps_anchor = signed_leaf || authority.is_some_and(|ca| *ca.root() == leaf.chain.anchor);
        let moves = ca.is_some() || finding.is_some() && authority.is_some() && !keeps_anchor;
        let Some(hold) = self.hold(leaf).filter(|_| moves) else {
            return Ok(Due { leaf: finding, ca, postponed: None });
        };

        let cause = finding.or(ca.clone()).unwrap_or(Finding::Requested);
        let refusal = Refusal::HeldBack { secret: self.spec.secret.clone(), finding: cause, hold };
        if signed_leaf && ca != Some(Finding::Requested) {
            return Ok(Due { leaf: self.leaf_finding(leaf, authority, true), ca: None, postponed: Some(refusal) });
        }
        if self.spec.goal.rotates() || self.selection.entries().any(|entry| !leaf.cert.covers(&entry.to.host)) {
            return Err(refusal);
        }
        Ok(Due { postponed: Some(refusal), ..Due::default() })
    }

    fn hold(&self, leaf: &Leaf) -> Option<Hold> {
        let passed_over = self.selection.others_served_by(&leaf.cert).next().cloned().map(Hold::PassedOver);
        passed_over.or(self.selection.entries().next().is_none().then_some(Hold::NoTargets))
    }

    /// Why our own CA should not sign another leaf.
    fn ca_finding(&self) -> Option<Finding> {
        let ca = match &self.signing {
            Signing::Own(_, Ok(authority)) => &authority.cert,
            Signing::Own(_, Err(finding)) => return Some(finding.clone()),
            _ => return None,
        };
        let life = ca.not_after - ca.issued();
        if self.is_ca_to_go(ca) {
            Some(Finding::Requested)
        } else if let Some(wanted) = self.spec.ca_validity.filter(|&wanted| life > wanted) {
            Some(Finding::TooLongLived(wanted))
        } else {
            (self.now >= ca.not_after - life.third()).then_some(Finding::Due { ends: ca.not_after })
        }
    }

    fn is_ca_to_go(&self, ca: &Cert) -> bool {
        let was_stored = self.first.ca.as_ref() == Some(ca);
        let signed_first_leaf = || self.first.leaf.as_ref().map(|leaf| leaf.is_issued_by(ca));
        match self.spec.goal {
            Goal::RotateCa => signed_first_leaf().unwrap_or(was_stored),
            Goal::Revoke => was_stored || signed_first_leaf() == Some(true),
            _ => false,
        }
    }

    fn is_leaf_to_go(&self, leaf: &Cert) -> bool {
        let first = self.first.leaf.as_ref();
        // A racing run may have stored another leaf from a CA that is on its way out.
        let shares_issuer = first.is_some_and(|first| first.has_issuer_of(leaf));
        match self.spec.goal {
            Goal::RotateLeaf => first == Some(leaf),
            Goal::RotateCa => shares_issuer,
            Goal::Revoke => shares_issuer || self.first.ca.as_ref().is_some_and(|ca| leaf.is_issued_by(ca)),
            _ => false,
        }
    }

    /// Why a usable leaf must go. `next` is the CA that would sign, unless a new one would.
    fn leaf_finding(&self, leaf: &Leaf, next: Option<&Authority>, signed_leaf: bool) -> Option<Finding> {
        let (spec, cert) = (self.spec, &leaf.cert);
        if self.is_leaf_to_go(cert) {
            return Some(Finding::Requested);
        }
        if let Some(host) = self.selection.required.iter().find(|host| !cert.covers(host)) {
            // `patch` sets entries that may be meant for another server.
            return (spec.goal != Goal::PatchAll).then(|| Finding::Flawed(Flaw::MissingName(host.clone())));
        }
        match self.signing {
            Signing::OneTime | Signing::Nobody | Signing::Issuer(_, Err(_)) => return None,
            Signing::Issuer(..) if !signed_leaf => return Some(Finding::OtherIssuer),
            Signing::Own(_, Ok(_)) if !signed_leaf && cert.is_from_our_ca() => {
                return Some(Finding::UnfinishedRotation);
            }
            _ => {}
        }
        if let Some(wanted) = spec.algorithm.filter(|&wanted| cert.public_key.algorithm() != Some(wanted)) {
            return Some(Finding::OtherAlgorithm(wanted));
        }
        if let Some(wanted) = spec.validity.filter(|&wanted| cert.not_after - cert.issued() > wanted) {
            return Some(Finding::TooLongLived(wanted));
        }
        let from_now = |validity: Option<Span>| self.now + validity.unwrap_or(DEFAULT_VALIDITY);
        let would_end = from_now(spec.validity).min(next.map_or(from_now(spec.ca_validity), Authority::ends));
        (self.is_old(leaf) && would_end > leaf.chain.ends).then_some(Finding::Due { ends: leaf.chain.ends })
    }

    pub(super) fn is_old(&self, leaf: &Leaf) -> bool {
        let ends = leaf.chain.ends;
        self.now >= ends - self.spec.renew_before.unwrap_or((ends - leaf.cert.issued()).third())
    }
}
