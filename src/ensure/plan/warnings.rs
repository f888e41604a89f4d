//! When each warning of a plan applies, and what it says.

use super::decide::{Case, Course, Decision};
use super::diagnose::{Diagnosis, KeySet, Leaf, OtherUser, Selected};
use super::refusal::Refusal;
use super::step::Step;
use super::trust::Trust;
use crate::objects::{Issuer, Namespaced, ObjectId};
use crate::pki::{CLIENT_AUTH, Cert, Host, Profile, check_pair, pem};
use crate::report::{Warning, WarningCode as Code};
use crate::spec::CaSource;
use crate::text::list;

/// A third of what etcd stores by default.
const LARGE_TARGET: usize = 500_000;

pub fn warnings(case: &Case, decision: &Decision, trust: &Trust, steps: &[Step]) -> Vec<Warning> {
    let Diagnosis { spec, observed, selection, .. } = case.diagnosis;
    let (secret, mut all) = (&spec.secret, Vec::new());
    for selected in selection.targets.iter().filter(|selected| !selected.entries.is_empty()) {
        let is_written = steps.iter().any(|step| step.object == ObjectId::target(&selected.target.id));
        all.extend(about(&selected.target.id, of_target(trust, selected, is_written)));
    }
    if let Some(selector) = &spec.selector
        && observed.targets.is_empty()
        && !case.policy.waits_for_selector
    {
        all.push(Code::EmptySelector.with(format!("no target has the labels {}", selector.labels)));
    }
    all.extend(decision.postponed.as_ref().map(|refusal| match refusal {
        Refusal::OtherServersSecret { holds, .. } => Code::OtherServersSecret.with(format!(
            "Secret {secret} holds {holds}, and is kept as it is. Check the Secret's name and the hosts"
        )),
        refusal => Code::Postponed.with(refusal.error()),
    }));
    let mut of_secret = match (&decision.course, case.leaf()) {
        (Course::Keep, Some(leaf)) => of_kept_leaf(case, leaf, decision.postponed.is_none()),
        (Course::Renew(profile), _) => of_new_leaf(case, profile),
        (Course::TrustCas(_), _) => {
            vec![Code::NoLeaf.with("it holds only a CA, so hookcert could verify no certificate")]
        }
        _ => Vec::new(),
    };
    of_secret.extend(overdue_at_cert_manager(case));
    all.extend(about(ObjectId::secret(secret), of_secret));
    // The usual cause is a forgotten `--namespace`.
    let services = || selection.entries().flat_map(|entry| &entry.to.service);
    if let Some(service) = services().next()
        && services().all(|it| it.namespace != secret.namespace)
    {
        let text = format!("the pods of Service {service} cannot mount Secret {secret}. Check --namespace");
        all.push(Code::OtherNamespace.with(text));
    }
    all
}

fn about(object: impl std::fmt::Display, warnings: Vec<Warning>) -> impl Iterator<Item = Warning> {
    warnings.into_iter().map(move |Warning { code, text }| code.with(format!("{object}: {text}")))
}

fn of_target(trust: &Trust, Selected { target, entries }: &Selected, is_written: bool) -> Vec<Warning> {
    let mut all = Vec::new();
    if let Some(applier) = target.metadata.applier_of("caBundle") {
        all.push(Code::AppliedBundle.with(format!(
            "its caBundle is also set by \"{}\", so the next apply will wipe it or fail on a conflict. Delete caBundle \
             from the manifest",
            applier.manager
        )));
    }
    for entry in entries.iter().filter(|entry| entry.uses_system_roots()) {
        let host = &entry.to.host;
        if trust.spares(entry) {
            all.push(Code::LeftOnSystemRoots.with(format!(
                "the entry for {host} is left on the API server's system roots, which hookcert cannot check. If its CA \
                 is a private one, add the root to the Secret"
            )));
        } else if is_written {
            all.push(Code::ReplacesSystemRoots.with(format!(
                "a first caBundle for {host} takes the place of the API server's system roots, so a certificate from a \
                 public CA will not be trusted there"
            )));
        }
    }
    // PEM takes four bytes for three, and its frame.
    let bytes = entries.len() * trust.wanted.iter().map(|cert| cert.der.len() * 4 / 3 + 64).sum::<usize>();
    if bytes > LARGE_TARGET && trust.wanted.len() > 1 {
        all.push(Code::GrowingBundle.with(format!(
            "its bundles take {} kB, grow with each CA, and cannot pass about 1,500 kB. Drop old CAs with --overlap",
            bytes / 1000
        )));
    }
    all
}

fn of_kept_leaf(case: &Case, leaf: &Leaf, is_unexplained: bool) -> Vec<Warning> {
    let Diagnosis { spec, selection, serving, .. } = case.diagnosis;
    let (KeySet { cert, key, ca }, mut all) = (&serving.keys, Vec::new());
    if let Some(what) = leaf.chain.unchecked {
        all.push(Code::Unchecked.with(format!("hookcert cannot check {what}, and takes the certificate as good")));
    }
    if *case.source == CaSource::None && leaf.chain.anchor == leaf.cert && !leaf.cert.is_issued_by(&leaf.cert) {
        all.push(Code::PinnedLeaf.with(format!(
            "its CA is nowhere to be found, so the certificate itself is trusted, and the next one will not be. Have \
             its issuer add the CA as {ca}"
        )));
    }
    if case.source.secret().is_some() && spec.keys.cert.is_none() && !serving.keys.are_usual() {
        let rest = match cert == key {
            true => format!(" than {cert} and {ca}, and the key in a file of its own"),
            false => format!(". Pass --cert-name {cert} --key-name {key} --ca-name {ca}"),
        };
        all.push(Code::UnusualKeys.with(format!("if it is lost, it comes back with other key names{rest}")));
    }
    if case.is_old(leaf) && is_unexplained && overdue_at_cert_manager(case).is_none() {
        let remedy = match case.source {
            CaSource::None => "Its issuer must renew it",
            CaSource::OneTime => "Use `hookcert ensure` to renew it with no outage",
            CaSource::Issuer(_) => "Its CA expires then too, so a new one would expire no later. Renew the issuer",
            CaSource::Own(_) => "Its CA expires then too, so a new one would expire no later",
        };
        all.push(Code::NotRenewed.with(format!("the certificate expires at {}. {remedy}", leaf.chain.expires)));
    }
    for host in selection.desired.union(&selection.required).filter(|host| !leaf.cert.covers(host)) {
        all.push(Code::LacksName.with(format!("the certificate lacks the name {host}, and is left as it is")));
    }
    all
}

/// cert-manager renews with a third of the leaf's own lifetime left, unless it is told otherwise.
fn overdue_at_cert_manager(case: &Case) -> Option<Warning> {
    let Diagnosis { serving, now, .. } = case.diagnosis;
    let (leaf, issuer) = (serving.stored.as_ref()?, serving.secret?.issuer()?);
    let is_overdue = *now >= leaf.not_after - (leaf.not_after - leaf.not_before).third();
    let is_left_to_it = issuer == Issuer::CertManager && *case.source == CaSource::None && !leaf.is_ours();
    (is_overdue && is_left_to_it).then(|| {
        Code::IssuerGone.with(format!(
            "the certificate expires at {}, and is past its time for renewal, so cert-manager may be gone. If it is, \
             pass --take-over",
            leaf.not_after
        ))
    })
}

fn of_new_leaf(case: &Case, profile: &Profile) -> Vec<Warning> {
    let Diagnosis { selection, serving, .. } = case.diagnosis;
    let (Some(secret), Some(old)) = (serving.secret, &serving.stored) else { return Vec::new() };
    let mut all = Vec::new();
    if let Some(OtherUser::Hidden(service)) = &serving.other_user {
        all.push(Code::HiddenService.with(format!(
            "its certificate is for Service {service}, which hookcert may not read, and is replaced. If that Service \
             exists, its callers must trust the new CA"
        )));
    }
    let hosts = old.extensions.names.iter().filter(|name| name.is_well_formed() && !profile.names.contains(name));
    let others = old.extensions.other_names.iter().filter(|name| !profile.other_names.contains(name));
    let shed: Vec<_> = hosts.map(ToString::to_string).chain(others.map(ToString::to_string)).collect();
    if !shed.is_empty() {
        all.push(Code::ShedNames.with(format!("the new certificate no longer has the names {}", shed.join(", "))));
    }
    if case.leaf().is_some() && !case.signed_stored() && selection.has_entries() {
        let seen: Vec<_> = selection.entries().flat_map(|entry| entry.to.service.clone()).collect();
        let is_unseen = |name: &&Host| Namespaced::of_service_host(name).is_some_and(|it| !seen.contains(&it));
        let unseen: Vec<_> = profile.names.iter().filter(is_unseen).filter(|name| old.covers(name)).collect();
        if !unseen.is_empty() {
            all.push(Code::UnseenCallers.with(format!(
                "the new certificate has another CA, and also serves {}. Whatever calls it by those names must trust \
                 the Secret's CAs too",
                list(unseen)
            )));
        }
    }
    if old.is_ours() && !old.is_from_our_ca() && matches!(case.source, CaSource::Own(_)) {
        all.push(Code::OwnCaAgain.with(
            "the old certificate came from your CA, and the new one comes from hookcert's. To keep yours, pass \
             --issuer-secret",
        ));
    }
    if old.extensions.usages.iter().any(|usage| usage == CLIENT_AUTH) && !old.is_ours() && !old.subject.is_empty() {
        all.push(Code::OtherSubject.with(format!(
            "the new certificate keeps clientAuth but not the subject \"{}\", which a server may know this client by",
            old.subject
        )));
    }
    for key in secret.keys().filter(|key| !serving.keys.contain(key) && may_be_copy(key, secret.get(key), old)) {
        let text = format!("its key {key} is not renewed with the certificate. Make it again from the new one");
        all.push(Code::StaleKey.with(text));
    }
    all
}

/// A keystore, which hookcert cannot open, or PEM with this leaf or its key.
fn may_be_copy(name: &str, content: &[u8], leaf: &Cert) -> bool {
    let extension = name.rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
    let is_store = ["p12", "pfx", "pkcs12", "jks", "jceks", "bcfks", "keystore", "der"].contains(&&*extension)
        || matches!(content, [0x30, 0x81..=0x83, ..] | [0xfe, 0xed, 0xfe, 0xed, ..]);
    is_store || pem::lenient_certificates(content).contains(leaf) || check_pair(leaf, content).is_ok()
}
