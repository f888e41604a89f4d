//! What every entry must trust. Trust only grows, until it expires or is retired, because a pod
//! may still serve any leaf that it once loaded.

use std::collections::HashSet;

use super::step::{EntryEdit, Injection};
use super::{Entry, Facts, Finding, Target, distinct};
use crate::pki::{self, Cert, Time};
use crate::spec::Goal;

pub struct Trust<'a> {
    facts: &'a Facts<'a>,
    pub wanted: Vec<Cert>,
    retirement: Retirement,
}

enum Retirement {
    None,
    /// `--overlap` has passed. What is younger may be a CA that another run is moving to.
    IssuedBy(Time),
    All,
}

impl<'a> Trust<'a> {
    /// `settled` says that neither the leaf nor the CA is due.
    pub(super) fn new(facts: &'a Facts<'a>, settled: bool) -> Self {
        let Facts { spec, serving, now, .. } = facts;
        let has_passed = |issued: Time| spec.overlap.is_some_and(|overlap| *now >= issued + overlap);
        let (retirement, found) = match &serving.leaf {
            Ok(leaf) => {
                let retirement = match spec.goal {
                    Goal::Revoke if settled => Retirement::All,
                    _ if has_passed(leaf.cert.issued()) => Retirement::IssuedBy(leaf.chain.anchor.issued()),
                    _ => Retirement::None,
                };
                (retirement, vec![leaf.chain.anchor.clone()])
            }
            Err(_) => (Retirement::None, facts.selection.trusted()),
        };
        let mut trust = Self { facts, wanted: Vec::new(), retirement };
        let root = facts.signing.authority().map(|authority| authority.root());
        trust.wanted = distinct(serving.recorded.iter().chain(&found).chain(root).filter(|cert| trust.keeps(cert)));
        trust
    }

    pub fn is_retired(&self, cert: &Cert) -> bool {
        let is_old = match self.retirement {
            Retirement::None => return false,
            Retirement::IssuedBy(time) => cert.issued() <= time,
            Retirement::All => true,
        };
        let is_anchor = self.facts.serving.leaf.as_ref().is_ok_and(|leaf| leaf.chain.anchor == *cert);
        let is_signer = self.facts.signing.authority().is_some_and(|ca| ca.root() == cert || ca.cert == *cert);
        is_old && !is_anchor && !is_signer
    }

    fn keeps(&self, cert: &Cert) -> bool {
        !cert.is_expired(self.facts.now) && !self.is_retired(cert)
    }

    /// What these entries trust, and will go on trusting, beyond what is wanted.
    pub fn extras(&self, entries: &[&Entry]) -> Vec<Cert> {
        let wanted: HashSet<&Cert> = self.wanted.iter().collect();
        let trusted = entries.iter().flat_map(|entry| entry.bundle.certs.iter());
        distinct(trusted.filter(|cert| !wanted.contains(cert) && self.keeps(cert)))
    }

    fn accepts_leaf(&self, entry: &Entry) -> Option<bool> {
        let leaf = self.facts.serving.leaf.as_ref().ok()?;
        Some(pki::verify(&leaf.cert, &leaf.intermediates, &entry.bundle.certs, self.facts.now).is_ok())
    }

    fn bundle_finding(&self, entry: &Entry) -> Option<Finding> {
        let trusted: HashSet<&Cert> = entry.bundle.certs.iter().collect();
        if entry.skips_verify {
            Some(Finding::SkipsVerify)
        } else if entry.bundle.is_empty {
            Some(Finding::EmptyBundle)
        } else if trusted.is_empty() {
            Some(Finding::Placeholder)
        } else if self.wanted.iter().any(|cert| !trusted.contains(cert)) {
            match self.accepts_leaf(entry) {
                Some(false) => Some(Finding::StaleBundle),
                Some(true) if self.facts.spec.goal == Goal::Gate => None,
                _ => Some(Finding::LacksCa),
            }
        } else {
            trusted.iter().any(|cert| self.is_retired(cert)).then_some(Finding::RetiredCa)
        }
    }

    /// The one write that makes these entries current, and the gravest reason for it.
    pub fn injection(&self, target: &Target, entries: &[&Entry]) -> Option<(Finding, Injection)> {
        let (mut findings, mut edits) = (Vec::new(), Vec::new());
        for entry in entries {
            let finding = self.bundle_finding(entry);
            let bundle = finding.as_ref().map(|_| [self.wanted.clone(), self.extras(&[entry])].concat());
            let failure_policy = (self.facts.spec.failure_policy.clone())
                .filter(|policy| target.id.kind.is_admission() && entry.failure_policy.as_ref() != Some(policy));
            if let Some(finding) = finding.or(failure_policy.as_ref().map(|_| Finding::OtherFailurePolicy)) {
                findings.push(finding);
                edits.push(EntryEdit {
                    index: entry.index,
                    bundle,
                    starts_verifying: entry.skips_verify,
                    failure_policy,
                });
            }
        }
        let finding = findings.into_iter().min_by_key(|finding| *finding == Finding::RetiredCa)?;
        Some((finding, Injection { target: target.id.clone(), version: target.version.clone(), edits }))
    }
}
