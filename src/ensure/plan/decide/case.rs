//! All that a decision rests on.

use crate::ensure::plan::diagnose::{Diagnosis, Leaf, stored_ca};
use crate::objects::{Entry, Issuer};
use crate::pki::{Authority, Cert};
use crate::spec::{CaSource, OtherManagers, Policy, Rotation};

/// What a run saw in its first pass, and all that it carries to the next. A rotation replaces
/// these certificates and no later ones, so that it ends.
#[derive(Clone, Default)]
pub struct Baseline {
    pub(super) leaf: Option<Cert>,
    pub(super) ca: Option<Cert>,
    /// There were signs of an earlier install.
    pub was_installed: bool,
}

impl Baseline {
    pub fn of(diagnosis: &Diagnosis) -> Self {
        let own_ca = diagnosis.observed.ca.as_ref().filter(|_| matches!(diagnosis.spec.ca, CaSource::Own(_)));
        let ca = own_ca.and_then(stored_ca);
        let trusts_any = diagnosis.selection.entries().any(|entry| !entry.bundle.certs.is_empty());
        Self { leaf: diagnosis.serving.stored.clone(), was_installed: trusts_any || ca.is_some(), ca }
    }
}

/// A diagnosis under a policy.
pub struct Case<'a> {
    pub diagnosis: &'a Diagnosis<'a>,
    pub policy: &'a Policy,
    pub baseline: &'a Baseline,
    /// The Spec's, unless the serving Secret is left to cert-manager.
    pub source: &'a CaSource,
}

impl<'a> Case<'a> {
    pub fn new(diagnosis: &'a Diagnosis<'a>, policy: &'a Policy, baseline: &'a Baseline) -> Self {
        let case = Self { diagnosis, policy, baseline, source: &diagnosis.spec.ca };
        let asks_for_no_leaf = policy.rotation == Rotation::None && !matches!(case.source, CaSource::Issuer(_));
        let is_left = asks_for_no_leaf && case.other_issuer() == Some(Issuer::CertManager);
        if is_left { Self { source: &CaSource::None, ..case } } else { case }
    }

    /// The issuer whose Secret this run would write.
    pub fn other_issuer(&self) -> Option<Issuer> {
        let would_write = self.policy.other_managers == OtherManagers::Respect && *self.source != CaSource::None;
        self.diagnosis.serving.secret?.issuer().filter(|_| would_write)
    }

    /// The stored CA that this run signs with.
    pub fn authority(&self) -> Option<&'a Authority> {
        self.source.secret().and(self.diagnosis.ca.as_ref().ok())
    }

    pub fn leaf(&self) -> Option<&'a Leaf> {
        self.diagnosis.serving.leaf.as_ref().ok()
    }

    /// Whether that CA signed the stored leaf, usable or not.
    pub fn signed_stored(&self) -> bool {
        let stored = self.diagnosis.serving.stored.as_ref();
        self.authority().zip(stored).is_some_and(|(ca, leaf)| leaf.is_issued_by(&ca.cert))
    }

    /// Whether every entry that accepts the stored leaf would accept the next. One may hold that very certificate.
    pub fn changes_nobodys_trust(&self) -> bool {
        let follows = |entry: &Entry, ca: &Authority| {
            [ca.root(), &ca.cert].iter().any(|cert| entry.bundle.certs.contains(cert))
                || !self.diagnosis.accepts_leaf(entry)
        };
        let all_follow = |ca| self.diagnosis.selection.entries().all(|entry| follows(entry, ca));
        self.signed_stored() && self.authority().is_some_and(all_follow)
    }

    /// Whether the time to renew this leaf has come. Its lifetime ends with the first expiry in its chain.
    pub fn is_old(&self, leaf: &Leaf) -> bool {
        let (Diagnosis { spec, now, .. }, expires) = (self.diagnosis, leaf.chain.expires);
        *now >= expires - spec.renew_before.unwrap_or((expires - leaf.cert.issued()).third())
    }
}
