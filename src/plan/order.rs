//! The order of writes: trust in what is stored, then a CA, then trust in it, then the leaf.

use super::due::Due;
use super::signing::Signing;
use super::step::{LeafOrder, Slot};
use super::trust::Trust;
use super::{Action, Facts, Finding, Object, Refusal, Secret, Step, distinct};
use crate::pki::{Algorithm, Cert, Flaw, Host};
use crate::spec::{Goal, Namespaced};

impl Facts<'_> {
    /// The steps of this pass. `injections` would make every entry current.
    pub(super) fn order(&self, due: &Due, trust: &Trust, injections: &[Step]) -> Result<Vec<Step>, Refusal> {
        let after_injections = |step: Option<Step>| injections.iter().cloned().chain(step).collect();
        let works = self.serving.leaf.is_ok();
        let restoration = || if works { injections.to_vec() } else { Vec::new() };

        let Some(finding) = due.leaf.as_ref().or(due.ca.as_ref()) else {
            return Ok(match self.record(trust) {
                // `ca.crt` loses a retired CA before the bundles do, or a racing run would put it back.
                Some(record) if record.finding == Finding::RetiredCa => {
                    let restoring = injections.iter().filter(|step| step.finding != Finding::RetiredCa);
                    restoring.cloned().chain([record]).collect()
                }
                record => after_injections(record),
            });
        };
        if self.spec.goal == Goal::PatchAll && self.serving.stored.is_none() {
            // Like the original, `patch` needs no more than a CA.
            let refusal =
                Refusal::NothingToInject { secret: self.spec.secret.clone(), key: self.serving.keys.ca.clone() };
            return if self.serving.recorded.iter().all(|ca| ca.is_expired(self.now)) {
                Err(refusal)
            } else {
                Ok(after_injections(None))
            };
        }
        if matches!(self.signing, Signing::Nobody | Signing::Issuer(_, Err(_))) {
            return Ok(restoration());
        }
        let names = self.names(finding);
        if names.is_empty() {
            let may_learn_them = !self.observed.absent.is_empty() && !self.spec.skip_missing;
            return if may_learn_them { Ok(restoration()) } else { Err(Refusal::NoNames) };
        }
        let slot = slot(&self.spec.secret, self.serving.secret, finding)?;

        if let (Signing::Own(id, stored), Some(finding)) = (&self.signing, &due.ca) {
            if *finding == Finding::NotOurs {
                return Err(Refusal::CaNameTaken((*id).clone()));
            }
            let action = Action::StoreCa(self::slot(id, self.observed.signer.as_ref(), finding)?, self.algorithm());
            let step = Step { object: Object::secret(id), finding: finding.clone(), action };
            // Only stored material is injected, so the pass ends here. A CA that is about to be
            // overwritten goes into the bundles first: a pod may still serve its leaf.
            return Ok(if works || stored.is_ok() { after_injections(Some(step)) } else { vec![step] });
        }
        let action = Action::StoreLeaf(slot, self.leaf_order(names, trust));
        let step = Step { object: Object::secret(&self.spec.secret), finding: finding.clone(), action };
        Ok(if matches!(self.signing, Signing::OneTime) { vec![step] } else { after_injections(Some(step)) })
    }

    /// The write that brings `ca.crt` up to date beside a leaf that stays.
    fn record(&self, trust: &Trust) -> Option<Step> {
        let (secret, leaf) = (self.serving.secret?, self.serving.leaf.as_ref().ok()?);
        // With no entry in sight, the leaf's real CA may yet turn up in one.
        let is_guess = leaf.chain.anchor == leaf.cert && self.selection.entries().next().is_none();
        let finding = match &self.serving.recorded {
            _ if secret.immutable || matches!(self.signing, Signing::Nobody | Signing::OneTime) => return None,
            recorded if recorded.iter().any(|cert| trust.is_retired(cert)) => Finding::RetiredCa,
            recorded if !recorded.contains(&leaf.chain.anchor) && !is_guess => Finding::UnrecordedCa,
            _ => return None,
        };
        let slot = Slot { id: self.spec.secret.clone(), version: Some(secret.version.clone()) };
        let action = Action::Record { slot, key: self.serving.keys.ca.clone(), bundle: trust.wanted.clone() };
        Some(Step { object: Object::secret(&self.spec.secret), finding, action })
    }

    fn leaf_order(&self, names: Vec<Host>, trust: &Trust) -> LeafOrder {
        let authority = self.signing.authority();
        let is_new_issuer = |root: &Cert, signer: &Cert| {
            let same_issuer = self.serving.stored.as_ref().is_some_and(|leaf| leaf.is_issued_by(signer));
            let entries: Vec<_> = self.selection.entries().collect();
            let trusted = distinct(trust.wanted.iter().chain(&trust.extras(&entries)));
            !same_issuer && !entries.is_empty() && trusted.iter().any(|cert| cert != root)
        };
        let serves_all = |leaf: &Cert| self.selection.required.iter().all(|host| leaf.covers(host));
        LeafOrder {
            authority: authority.cloned(),
            names,
            algorithm: if authority.is_some() { self.algorithm() } else { Algorithm::EcdsaP256 },
            keys: self.serving.keys.clone(),
            bundle: trust.wanted.clone(),
            needs_settling: authority.is_some_and(|ca| is_new_issuer(ca.root(), &ca.cert)),
            is_urgent: match (&self.serving.leaf, authority) {
                (Err(_), _) => true,
                // Under another CA, a leaf that serves some callers must wait until they all trust it.
                (Ok(leaf), ca) => !serves_all(&leaf.cert) && ca.is_some_and(|ca| leaf.cert.is_issued_by(&ca.cert)),
            },
            replaces: self.replaces_a_leaf(),
        }
    }

    fn algorithm(&self) -> Algorithm {
        let own_ca = self.signing.authority().map(|ca| &ca.cert).filter(|cert| cert.is_our_ca());
        let stored = self.serving.stored.iter().chain(own_ca).find_map(|cert| cert.public_key.algorithm());
        self.spec.algorithm.or(stored).unwrap_or_default()
    }

    /// The names of a new leaf, the required ones first.
    fn names(&self, finding: &Finding) -> Vec<Host> {
        let required = &self.selection.required;
        let is_renewal = match finding {
            Finding::Due { .. } | Finding::Requested | Finding::UnfinishedRotation => true,
            Finding::Flawed(flaw) => matches!(flaw, Flaw::Expired { .. }),
            _ => false,
        };
        let sheds = is_renewal && !required.is_empty();
        let old = self.serving.stored.iter().flat_map(|leaf| &leaf.extensions.names);
        let kept = old.filter(|name| !sheds || self.selection.passed_over.iter().any(|host| name.covers(host)));
        let is_allowed = |name: &&Host| {
            let signer = self.signing.authority();
            name.is_well_formed() && signer.is_none_or(|ca| ca.can_sign(std::slice::from_ref(name), self.now).is_ok())
        };
        let mut more: Vec<&Host> = self.selection.optional.iter().chain(kept).filter(is_allowed).collect();
        more.sort();
        more.dedup();
        required.iter().chain(more.into_iter().filter(|name| !required.contains(name))).cloned().collect()
    }
}

fn slot(id: &Namespaced, secret: Option<&Secret>, finding: &Finding) -> Result<Slot, Refusal> {
    if secret.is_some_and(|secret| secret.immutable) {
        return Err(Refusal::Immutable { secret: id.clone(), finding: finding.clone() });
    }
    Ok(Slot { id: id.clone(), version: secret.map(|secret| secret.version.clone()) })
}
