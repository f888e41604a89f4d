//! When each warning applies.

use super::decide::{Case, Course, Decision};
use super::diagnose::{Diagnosis, Leaf, Selected, Tenant};
use super::step::Step;
use super::trust::Trust;
use super::warning::{SecretWarning, Warning};
use crate::objects::{Issuer, Namespaced, ObjectId};
use crate::pki::{CLIENT_AUTH, Cert, Host, Profile, check_pair, pem};
use crate::spec::CaSource;

/// A third of what etcd stores by default.
const LARGE_TARGET: usize = 500_000;

pub fn warnings(case: &Case, decision: &Decision, trust: &Trust, steps: &[Step]) -> Vec<Warning> {
    let Diagnosis { spec, observed, selection, .. } = case.diagnosis;
    let mut all = Vec::new();
    for selected in selection.targets.iter().filter(|selected| !selected.entries.is_empty()) {
        let is_written = steps.iter().any(|step| step.object == ObjectId::target(&selected.target.id));
        of_target(trust, selected, is_written, &mut all);
    }
    let selector = spec.selector.as_ref().filter(|_| observed.targets.is_empty() && !case.policy.waits_for_selector);
    all.extend(selector.map(|selector| Warning::EmptySelector(selector.labels.clone())));
    all.extend(decision.postponed.clone().map(Warning::Postponed));

    let mut of_secret = match (&decision.course, case.leaf()) {
        (Course::Keep, Some(leaf)) => of_kept_leaf(case, leaf, decision.postponed.is_none()),
        (Course::Renew(profile), _) => of_new_leaf(case, profile),
        (Course::TrustCas(_), _) => vec![SecretWarning::NoLeaf],
        _ => Vec::new(),
    };
    of_secret.extend(overdue_at_cert_manager(case));
    all.extend(of_secret.into_iter().map(|warning| Warning::Secret(spec.secret.clone(), warning)));

    // The usual cause is a forgotten `--namespace`.
    let services = || selection.entries().flat_map(|entry| &entry.to.service);
    let elsewhere = services().next().filter(|_| services().all(|it| it.namespace != spec.secret.namespace));
    all.extend(elsewhere.map(|it| Warning::OtherNamespace { service: it.clone(), secret: spec.secret.clone() }));
    all
}

fn of_target(trust: &Trust, Selected { target, entries }: &Selected, is_written: bool, all: &mut Vec<Warning>) {
    let id = || target.id.clone();
    if let Some(applier) = target.metadata.applier_of("caBundle") {
        all.push(Warning::AppliedBundle { target: id(), applier: applier.manager.clone() });
    }
    for entry in entries.iter().filter(|entry| entry.uses_system_roots()) {
        let (target, host) = (id(), entry.to.host.clone());
        match trust.spares(entry) {
            true => all.push(Warning::LeftOnSystemRoots { target, host }),
            false => all.extend(is_written.then_some(Warning::ReplacesSystemRoots { target, host })),
        }
    }
    // PEM takes four bytes for three, and its frame.
    let bytes = entries.len() * trust.wanted.iter().map(|cert| cert.der.len() * 4 / 3 + 64).sum::<usize>();
    if bytes > LARGE_TARGET && trust.wanted.len() > 1 {
        all.push(Warning::GrowingBundle { target: id(), bytes });
    }
}

fn of_kept_leaf(case: &Case, leaf: &Leaf, is_unexplained: bool) -> Vec<SecretWarning> {
    let Diagnosis { spec, selection, serving, .. } = case.diagnosis;
    let mut all = Vec::from_iter(leaf.chain.unchecked.map(SecretWarning::Unchecked));
    if *case.source == CaSource::None && leaf.chain.anchor == leaf.cert && !leaf.cert.is_issued_by(&leaf.cert) {
        all.push(SecretWarning::PinnedLeaf(serving.keys.ca.clone()));
    }
    if case.source.secret().is_some() && spec.keys.cert.is_none() && !serving.keys.are_usual() {
        all.push(SecretWarning::UnusualKeys(serving.keys.clone()));
    }
    if case.is_old(leaf) && is_unexplained && overdue_at_cert_manager(case).is_none() {
        let remedy = match case.source {
            CaSource::None => "Its issuer must renew it",
            CaSource::OneTime => "Use `hookcert ensure` to renew it with no outage",
            CaSource::Issuer(_) => "A new leaf would end no later: renew the issuer",
            CaSource::Own(_) => "A new leaf would end no later",
        };
        all.push(SecretWarning::NotRenewed { ends: leaf.chain.ends, remedy });
    }
    let lacking = selection.desired.union(&selection.required).filter(|host| !leaf.cert.covers(host));
    all.extend(lacking.cloned().map(SecretWarning::LacksName));
    all
}

/// cert-manager renews with a third of the leaf's own life left, unless it is told otherwise.
fn overdue_at_cert_manager(case: &Case) -> Option<SecretWarning> {
    let Diagnosis { serving, now, .. } = case.diagnosis;
    let (leaf, issuer) = (serving.stored.as_ref()?, serving.secret?.issuer()?);
    let is_overdue = *now >= leaf.not_after - (leaf.not_after - leaf.not_before).third();
    let is_left_to_it = issuer == Issuer::CertManager && *case.source == CaSource::None && !leaf.is_ours();
    (is_overdue && is_left_to_it).then_some(SecretWarning::IssuerGone { ends: leaf.not_after })
}

fn of_new_leaf(case: &Case, profile: &Profile) -> Vec<SecretWarning> {
    let Diagnosis { selection, serving, .. } = case.diagnosis;
    let (Some(secret), Some(old)) = (serving.secret, &serving.stored) else { return Vec::new() };
    let mut all = Vec::new();
    if let Some(Tenant::Hidden(service)) = &serving.tenant {
        all.push(SecretWarning::HiddenService(service.clone()));
    }
    let hosts = old.extensions.names.iter().filter(|name| name.is_well_formed() && !profile.names.contains(name));
    let others = old.extensions.other_names.iter().filter(|name| !profile.other_names.contains(name));
    let shed: Vec<_> = hosts.map(ToString::to_string).chain(others.map(ToString::to_string)).collect();
    all.extend((!shed.is_empty()).then_some(SecretWarning::ShedNames(shed)));

    if case.leaf().is_some() && !case.signed_stored() {
        let seen: Vec<_> = selection.entries().flat_map(|entry| entry.to.service.clone()).collect();
        let is_unseen =
            |name: &&Host| Namespaced::of_service_host(name).is_some_and(|service| !seen.contains(&service));
        let unseen: Vec<_> = profile.names.iter().filter(is_unseen).filter(|name| old.covers(name)).cloned().collect();
        all.extend((!unseen.is_empty() && selection.has_entries()).then_some(SecretWarning::UnseenCallers(unseen)));
    }
    if old.is_ours() && !old.is_from_our_ca() && matches!(case.source, CaSource::Own(_)) {
        all.push(SecretWarning::OwnCaAgain);
    }
    if old.extensions.usages.iter().any(|usage| usage == CLIENT_AUTH) && !old.is_ours() && !old.subject.is_empty() {
        all.push(SecretWarning::OtherSubject(old.subject.clone()));
    }
    let copies = secret.keys().filter(|key| !serving.keys.contain(key) && may_be_copy(key, secret.get(key), old));
    all.extend(copies.map(|key| SecretWarning::StaleKey(key.into())));
    all
}

/// A keystore, which hookcert cannot open, or PEM with this leaf or its key.
fn may_be_copy(name: &str, content: &[u8], leaf: &Cert) -> bool {
    let extension = name.rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
    let is_store = ["p12", "pfx", "pkcs12", "jks", "jceks", "bcfks", "keystore", "der"].contains(&&*extension)
        || matches!(content, [0x30, 0x81..=0x83, ..] | [0xfe, 0xed, 0xfe, 0xed, ..]);
    is_store || pem::lenient_certificates(content).contains(leaf) || check_pair(leaf, content).is_ok()
}
