//! From the evidence to a verdict. The certificate is judged by `diagnose`, as `check` judges it.

use std::collections::BTreeSet;

use super::evidence::Evidence;
use super::fix::{self, Need};
use crate::cluster::ApiError;
use crate::discover::Server;
use crate::objects::{Entry, Kind, Target};
use crate::pki::{Cert, Flaw, Span, Time};
use crate::plan::{Diagnosis, Finding, Handshake, accepted_until, diagnose};
use crate::report::{Health, ScanWarning, Verdict};
use crate::text::{list, shorten};

/// One thing that is the matter, or worth saying.
struct Cause {
    health: Health,
    reason: &'static str,
    message: String,
    /// What a hookcert command could do about it.
    need: Option<Need>,
}

fn cause(health: Health, reason: &'static str, message: String) -> Cause {
    Cause { health, reason, message, need: None }
}

fn broken(finding: &Finding, message: String, need: Need) -> Cause {
    Cause { need: Some(need), ..cause(Health::Broken, finding.code(), message) }
}

/// What the pods were seen to serve.
#[derive(Default)]
struct Served {
    leaf: Option<Cert>,
    ends: Option<Time>,
    causes: Vec<Cause>,
}

/// `all` are the cluster's servers, some of which may share this one's Secret.
pub fn judge(
    server: &Server,
    evidence: &Evidence,
    all: &[Server],
    within: Span,
    now: Time,
) -> (Verdict, Vec<ScanWarning>) {
    let callers: Vec<_> = server.callers.iter().copied().filter(|(_, entry)| !entry.skips_verify).collect();
    let served = served(server, evidence, now);
    let serves_well = served.ends.is_some() && served.causes.is_empty();
    let secret = evidence.secret.as_ref().filter(|secret| !(secret.is_guess && serves_well));
    let diagnosis = secret.map(|it| diagnose(&it.spec, &it.observed, now));

    // Of equally bad causes the first counts. So one in TLS comes before the lack of endpoints, which it often causes.
    let mut causes = Vec::new();
    if evidence.has_no_service {
        let message = "its Service does not exist. If it was uninstalled, delete what still calls it".into();
        causes.push(cause(Health::Broken, "NoService", message));
    }
    causes.extend(callers.iter().find_map(|(target, entry)| bad_bundle(target, entry, now)));
    causes.extend(diagnosis.as_ref().and_then(|diagnosis| bad_secret(diagnosis, server, &callers)));
    let is_seen = served.ends.is_some();
    causes.extend(served.causes);
    causes.extend(evidence.no_endpoints.clone().map(|message| cause(Health::Broken, "NoEndpoints", message)));

    let end = first_end(diagnosis.as_ref(), &callers, served.ends);
    causes.extend(end.clone().filter(|(ends, ..)| *ends <= now + within).map(|(ends, what, need)| Cause {
        need,
        ..cause(Health::Expiring, "Due", format!("{what} ends {}", shorten(&ends.to_string(), 10)))
    }));
    let is_judged = diagnosis.is_some() || is_seen || callers.is_empty();
    causes.extend(unjudged(server, evidence, is_judged));
    let chains = diagnosis.iter().flat_map(|it| callers.iter().filter_map(|(_, entry)| it.chain_for(entry)?.ok()));
    let unchecked = chains.filter_map(|chain| chain.unchecked).next();
    causes.extend(unchecked.map(|what| cause(Health::Unknown, "Unchecked", format!("hookcert cannot check {what}"))));
    if callers.len() < server.callers.len() {
        causes.push(cause(
            Health::Ok,
            Finding::SkipsVerify.code(),
            "works, but its certificate is not verified".into(),
        ));
    }

    let worst = causes.into_iter().min_by_key(|cause| cause.health);
    let (health, need) = worst.as_ref().map_or((Health::Ok, None), |cause| (cause.health, cause.need));
    let remedy = need.map(|need| fix::remedy(server, diagnosis.as_ref(), all, need, within));
    let notes = [
        (health == Health::Broken).then(|| consequence(server)),
        remedy.clone().and_then(|remedy| remedy.err().or_else(|| fix::caveat(diagnosis.as_ref()?))),
    ];
    let stored = diagnosis.as_ref().and_then(|diagnosis| diagnosis.serving.stored.clone());
    let verdict = Verdict {
        host: server.host.to_string(),
        health,
        reason: worst.as_ref().map(|cause| cause.reason),
        message: worst
            .map(|cause| notes.into_iter().flatten().fold(cause.message, |all, note| format!("{all}; {note}"))),
        secret: diagnosis.as_ref().map(|diagnosis| diagnosis.spec.secret.clone()),
        ends: end
            .map(|(ends, ..)| ends)
            .into_iter()
            .chain(stored.iter().chain(&served.leaf).map(|it| it.not_after))
            .min(),
        certificate: stored.or(served.leaf),
        targets: server.target_ids(),
        managed_by: fix::manager(server, diagnosis.as_ref()),
        fix: remedy.and_then(Result::ok),
    };
    (verdict, warnings(server, evidence))
}

/// What is plain from a bundle alone.
fn bad_bundle(target: &Target, entry: &Entry, now: Time) -> Option<Cause> {
    let last_end = entry.bundle.certs.iter().map(|cert| cert.not_after).max();
    match (Diagnosis::unfilled(entry), last_end.filter(|&at| at <= now)) {
        _ if entry.uses_system_roots() => None,
        (Some(finding), _) => Some(broken(&finding, format!("{finding} of {}", target.id), Need::Bundles)),
        (None, at) => at.map(|at| {
            broken(
                &Finding::Flawed(Flaw::Expired { at }),
                format!("the caBundle of {} expired at {at}", target.id),
                Need::Bundles,
            )
        }),
    }
}

fn bad_secret(diagnosis: &Diagnosis, server: &Server, callers: &[(&Target, &Entry)]) -> Option<Cause> {
    let lacking = Finding::Flawed(Flaw::MissingName(server.host.clone()));
    let finding = match &diagnosis.serving.leaf {
        Ok(leaf) if leaf.cert.covers(&server.host) => {
            let (target, _) = callers.iter().find(|(_, entry)| !diagnosis.accepts_leaf(entry))?;
            return Some(broken(
                &Finding::StaleBundle,
                format!("{} in {}", Finding::StaleBundle, target.id),
                Need::Bundles,
            ));
        }
        Ok(_) => &lacking,
        Err(finding) => finding,
    };
    Some(broken(finding, format!("Secret {}: {finding}", diagnosis.spec.secret), Need::Leaf))
}

fn served(server: &Server, evidence: &Evidence, now: Time) -> Served {
    let mut served = Served::default();
    for (to, Handshake { object, presented }) in &evidence.handshakes {
        let callers: Vec<_> = server.entries().filter(|entry| entry.to == *to && !entry.skips_verify).collect();
        let chain: Result<Vec<_>, _> = match presented {
            Ok(ders) => ders.iter().cloned().map(Cert::parse).collect(),
            Err(why) => {
                let finding = Finding::Unreachable(why.clone());
                served.causes.push(cause(Health::Unknown, finding.code(), format!("{object}: {finding}")));
                continue;
            }
        };
        served.leaf = served.leaf.take().or(chain.as_ref().ok().and_then(|chain| chain.first().cloned()));
        match chain.and_then(|chain| accepted_until(&callers, &chain, now)) {
            Ok(ends) => served.ends = served.ends.into_iter().chain([ends]).min(),
            Err(flaw) => {
                let advice = if evidence.secret.is_some() { ". Restart it, so that it loads the Secret" } else { "" };
                let message = format!("{object} serves a certificate that the API server refuses: {flaw}{advice}");
                served.causes.push(cause(Health::Broken, flaw.code(), message));
            }
        }
        if callers.iter().any(|entry| entry.uses_system_roots()) {
            let message = format!("its name and dates are right, and the rest is not known: {}", Finding::SystemRoots);
            served.causes.push(cause(Health::Unknown, Finding::SystemRoots.code(), message));
        }
    }
    served
}

/// When the first caller stops trusting the server, what ends then, and what would put that off.
fn first_end(
    diagnosis: Option<&Diagnosis>,
    callers: &[(&Target, &Entry)],
    served: Option<Time>,
) -> Option<(Time, String, Option<Need>)> {
    let of_caller = |(target, entry): &(&Target, &Entry)| {
        let of_bundle = || format!("the CA in {}", target.id);
        match diagnosis.and_then(|it| Some((it.serving.stored.as_ref()?, it.chain_for(entry)?.ok()?))) {
            Some((leaf, chain)) if chain.ends == leaf.not_after => {
                Some((chain.ends, "the leaf".into(), Some(Need::Renewal)))
            }
            Some((_, chain)) => Some((chain.ends, of_bundle(), Some(Need::Renewal))),
            None => {
                Some((entry.bundle.certs.iter().map(|cert| cert.not_after).max()?, of_bundle(), Some(Need::Renewal)))
            }
        }
    };
    let of_pods = served.map(|ends| (ends, "the certificate that it serves".into(), None));
    callers.iter().filter_map(of_caller).chain(of_pods).min_by_key(|(ends, ..)| *ends)
}

/// Why the server cannot be called well, although nothing is known to be wrong.
fn unjudged(server: &Server, evidence: &Evidence, is_judged: bool) -> Option<Cause> {
    let unknown = |reason, message| Some(cause(Health::Unknown, reason, message));
    match &evidence.trouble {
        Some(ApiError::Forbidden(rule)) => unknown("Forbidden", rule.clone()),
        Some(error) => unknown("Unreachable", error.to_string()),
        None if is_judged => None,
        None if server.service.is_none() => {
            unknown("NoSecret", "it is called by URL. --probe shows what it serves".into())
        }
        None if evidence.undecided.is_empty() => {
            unknown("NoSecret", "no pod of its Service mounts a certificate. --probe shows what it serves".into())
        }
        None => unknown(
            "NoSecret",
            format!("it may serve from any of the Secrets {}. --probe settles it", list(&evidence.undecided)),
        ),
    }
}

/// What a broken server does to the cluster, in a few words.
fn consequence(server: &Server) -> String {
    let (mut blocked, mut skipped) = (BTreeSet::new(), BTreeSet::new());
    for (target, Entry { admission, .. }) in &server.callers {
        let resources = admission.rules.iter().flat_map(|rule| rule.resources.iter().flatten());
        let resources =
            resources.map(|resource| if resource == "*" || resource == "*/*" { "every resource" } else { resource });
        match target.id.kind {
            Kind::Crd => blocked.extend([format!("the conversion of {}", target.id.name)]),
            Kind::ApiService => blocked.extend([format!("the API {}", target.id.name)]),
            _ if admission.failure_policy.as_deref() == Some("Ignore") => skipped.extend(resources.map(String::from)),
            _ => blocked.extend(resources.map(String::from)),
        }
    }
    let fails = server.entries().any(|entry| entry.admission.failure_policy.as_deref() == Some("Fail"));
    match (blocked.is_empty(), skipped.is_empty()) {
        (true, true) => "it blocks nothing".into(),
        (true, false) => format!("it blocks nothing, but is skipped for {} (failurePolicy Ignore)", list(skipped)),
        (false, _) => format!("it blocks {}{}", list(blocked), if fails { " (failurePolicy Fail)" } else { "" }),
    }
}

fn warnings(server: &Server, evidence: &Evidence) -> Vec<ScanWarning> {
    let sub_path = evidence
        .secret
        .as_ref()
        .filter(|it| it.has_sub_path)
        .map(|it| ScanWarning::SubPath(server.host.to_string(), it.spec.secret.clone()));
    let forbidden = if let Some(ApiError::Forbidden(rule)) = &evidence.trouble {
        Some(ScanWarning::Forbidden(rule.clone()))
    } else {
        None
    };
    [sub_path, forbidden].into_iter().flatten().collect()
}
