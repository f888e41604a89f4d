//! What a plan says of each object, and what it warns of.

use std::collections::HashMap;

use super::due::Due;
use super::selection::hosts_of;
use super::signing::Signing;
use super::trust::Trust;
use super::{Assessment, Facts, Finding, Object, Plan, State, Step};
use crate::spec::Goal;

impl Facts<'_> {
    pub(super) fn assess(&self, due: &Due, trust: &Trust, injections: &[Step], plan: &mut Plan) {
        self.assess_serving(due, plan);
        self.assess_signer(due, plan);
        self.assess_targets(trust, injections, plan);
        plan.warnings.extend(due.postponed.as_ref().map(ToString::to_string));
        self.warn_of_leaf(due, plan);
        plan.warnings.extend(self.namespace_warning());
    }

    /// The usual cause is a forgotten `--namespace`.
    fn namespace_warning(&self) -> Option<String> {
        let (secret, services) = (&self.spec.secret, || self.selection.entries().flat_map(|entry| &entry.to.service));
        let service = services().next().filter(|_| services().all(|it| it.namespace != secret.namespace))?;
        Some(format!("the pods of Service {service} cannot mount Secret {secret}. Check --namespace"))
    }

    fn assess_serving(&self, due: &Due, plan: &mut Plan) {
        let object = Object::secret(&self.spec.secret);
        let step = plan.steps.iter().find(|step| step.object == object);
        let state = if step.is_some() || due.ca.is_some() && !plan.steps.is_empty() {
            State::Pending
        } else if self.spec.goal == Goal::PatchAll {
            State::Noted
        } else {
            State::Waiting
        };
        let finding = due.leaf.clone().or(step.map(|step| step.finding.clone()));
        let stored = self.serving.stored.clone();
        let ends = self.serving.leaf.as_ref().ok().map(|leaf| leaf.chain.ends);
        let ends = ends.or(stored.as_ref().map(|leaf| leaf.not_after));
        plan.assessments.push(Assessment { certificate: stored, ends, ..Assessment::new(object, state, finding) });
    }

    fn assess_signer(&self, due: &Due, plan: &mut Plan) {
        let (id, state, finding) = match &self.signing {
            Signing::Own(id, _) if due.ca.is_some() => (id, State::Pending, due.ca.clone()),
            Signing::Own(id, ca) => (id, State::Skipped, ca.as_ref().err().cloned()),
            Signing::Issuer(id, ca) => (id, State::Waiting, ca.as_ref().err().cloned()),
            Signing::OneTime | Signing::Nobody => return,
        };
        let authority = self.signing.authority();
        plan.assessments.push(Assessment {
            certificate: authority.map(|ca| ca.cert.clone()),
            ends: authority.map(|ca| ca.ends()),
            ..Assessment::new(Object::secret(id), state, finding)
        });
    }

    fn assess_targets(&self, trust: &Trust, injections: &[Step], plan: &mut Plan) {
        let findings: HashMap<_, _> = injections.iter().map(|step| (&step.object, &step.finding)).collect();
        for (target, entries) in &self.selection.targets {
            let object = Object::target(&target.id);
            if entries.is_empty() {
                let hosts = hosts_of(target);
                let finding = if hosts.is_empty() { Finding::NoWebhook } else { Finding::OtherServer(hosts) };
                plan.assess(object, State::Skipped, Some(finding));
                continue;
            }
            if let Some(applier) = &target.applier {
                plan.warnings.push(format!(
                    "{object}: its caBundle is also set by \"{applier}\", so the next apply will wipe it or fail on a \
                     conflict. Delete caBundle from the manifest"
                ));
            }
            let finding = findings.get(&object).copied().cloned();
            let assessment = Assessment::new(object, State::Pending, finding);
            plan.assessments.push(Assessment { entries: entries.len(), extras: trust.extras(entries), ..assessment });
        }
        let state = if self.spec.skip_missing { State::Skipped } else { State::Waiting };
        for id in &self.observed.absent {
            plan.assess(Object::target(id), state, Some(Finding::Absent));
        }
        if let Some(selector) = self.spec.selector.as_ref().filter(|_| self.observed.targets.is_empty()) {
            if self.spec.goal == Goal::Gate {
                let object = Object { kind: "Selector", namespace: None, name: selector.labels.clone() };
                plan.assess(object, state, Some(Finding::Absent));
            } else {
                plan.warnings.push(format!("no target has the labels {}", selector.labels));
            }
        }
    }

    fn warn_of_leaf(&self, due: &Due, plan: &mut Plan) {
        let (Ok(leaf), None, None) = (&self.serving.leaf, &due.leaf, &due.ca) else { return };
        let mut warn = |text: String| plan.warnings.push(format!("Secret {}: {text}", self.spec.secret));
        if let Some(what) = leaf.chain.unchecked {
            warn(format!("hookcert cannot check {what}, and takes the certificate as good"));
        }
        let keys = &self.serving.keys;
        match self.signing {
            Signing::Nobody if leaf.chain.anchor == leaf.cert && !leaf.cert.is_issued_by(&leaf.cert) => warn(format!(
                "its CA is nowhere to be found, so the leaf itself is trusted, and the next one will not be. Have its \
                 issuer add the CA as {}",
                keys.ca
            )),
            Signing::Own(..) | Signing::Issuer(..) if self.spec.keys.cert.is_none() && !keys.are_usual() => {
                warn(format!(
                    "if it is lost, it comes back with other key names. Pass --cert-name {} --key-name {} --ca-name {}",
                    keys.cert, keys.key, keys.ca
                ))
            }
            _ => {}
        }
        if self.is_old(leaf) && due.postponed.is_none() {
            let remedy = match self.signing {
                Signing::Nobody => "Its issuer must renew it",
                Signing::OneTime => "Use `hookcert ensure` to renew it with no outage",
                Signing::Issuer(..) => "A new leaf would end no later: renew the issuer",
                Signing::Own(..) => "A new leaf would end no later",
            };
            warn(format!("the certificate ends at {}. {remedy}", leaf.chain.ends));
        }
        let asked = self.spec.optional_hosts.iter().chain(&self.selection.required);
        for host in asked.filter(|host| !leaf.cert.covers(host)) {
            warn(format!("the certificate lacks the name {host}, and is left as it is"));
        }
    }
}
