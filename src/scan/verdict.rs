//! From the evidence to a verdict. The certificate is judged by `diagnose`, as `check` judges it.

use std::collections::BTreeSet;

use super::fix::{self, Need};
use super::gather::Evidence;
use super::report::{Status, Verdict};
use crate::cluster::ApiError;
use crate::discover::Server;
use crate::ensure::plan::{Diagnosis, State, diagnose, judge_handshake, stale_key_text, stale_keys};
use crate::error::Error;
use crate::objects::{Entry, Kind, Target};
use crate::pki::{Cert, Flaw, Span, Time};
use crate::report::{Finding, Reason, Warning, WarningCode};
use crate::text::{list, shorten};

/// One thing that is the matter, or worth saying.
struct Cause {
    status: Status,
    reason: Reason,
    message: String,
    /// What a hookcert command could do about it.
    need: Option<Need>,
}

fn cause(status: Status, reason: Reason, message: String) -> Cause {
    Cause { status, reason, message, need: None }
}

fn broken(finding: &Finding, message: String, need: Need) -> Cause {
    Cause { need: Some(need), ..cause(Status::Broken, finding.reason, message) }
}

/// What the pods were seen to serve.
#[derive(Default)]
struct Served {
    leaf: Option<Cert>,
    expires: Option<Time>,
    causes: Vec<Cause>,
}

/// `all` are the cluster's servers, some of which may share this one's Secret.
pub fn judge(server: &Server, evidence: &Evidence, all: &[Server], within: Span, now: Time) -> (Verdict, Vec<Warning>) {
    let callers: Vec<_> = server.callers.iter().copied().filter(|(_, entry)| !entry.skips_verify).collect();
    let served = served(server, evidence, now);
    let serves_correctly = served.expires.is_some() && served.causes.is_empty();
    let secret = evidence.secret.as_ref().filter(|secret| !(secret.is_guess && serves_correctly));
    let diagnosis = secret.map(|it| diagnose(&it.spec, &it.observed, now));

    // Of equally bad causes the first counts. So one in TLS comes before the lack of endpoints, which it often causes.
    let mut causes = Vec::new();
    if evidence.has_no_service {
        causes.push(cause(Status::Broken, Reason::NoService, Finding::from(Reason::NoService).message));
    }
    causes.extend(callers.iter().find_map(|(target, entry)| bad_bundle(target, entry, now)));
    causes.extend(diagnosis.as_ref().and_then(|diagnosis| bad_secret(diagnosis, server, &callers)));
    causes.extend(diagnosis.as_ref().and_then(|diagnosis| unfinished_revocation(diagnosis, &callers)));
    let is_seen = served.expires.is_some();
    causes.extend(served.causes);
    causes.extend(evidence.no_endpoints.clone().map(|message| cause(Status::Broken, Reason::NoEndpoints, message)));

    let end = first_expiry(diagnosis.as_ref(), &callers, served.expires);
    causes.extend(end.clone().filter(|(expires, ..)| *expires <= now + within).map(|(expires, what, need)| Cause {
        need,
        ..cause(Status::Expiring, Reason::Due, format!("{what} expires on {}", shorten(&expires.to_string(), 10)))
    }));
    let is_judged = diagnosis.is_some() || is_seen || callers.is_empty();
    causes.extend(unjudged(server, evidence, is_judged));
    let chains = diagnosis.iter().flat_map(|it| callers.iter().filter_map(|(_, entry)| it.chain_for(entry)?.ok()));
    let unchecked = chains.filter_map(|chain| chain.unchecked).next();
    causes.extend(
        unchecked.map(|what| cause(Status::Unknown, Reason::Unchecked, format!("hookcert cannot check {what}"))),
    );
    if callers.len() < server.callers.len() {
        causes.push(cause(Status::Ok, Reason::SkipsVerify, "works, but its certificate is not verified".into()));
    }

    let worst = causes.into_iter().min_by_key(|cause| cause.status);
    let (status, need) = worst.as_ref().map_or((Status::Ok, None), |cause| (cause.status, cause.need));
    let remedy = need.map(|need| fix::remedy(server, diagnosis.as_ref(), all, need, within));
    let notes = [
        worst
            .as_ref()
            .is_some_and(|it| it.status == Status::Broken && it.reason != Reason::Revoked)
            .then(|| consequence(server)),
        remedy.clone().and_then(|remedy| remedy.err().or_else(|| fix::caveat(diagnosis.as_ref()?))),
    ];
    let stored = diagnosis.as_ref().and_then(|diagnosis| diagnosis.serving.stored.clone());
    let verdict = Verdict {
        host: server.host.to_string(),
        status,
        reason: worst.as_ref().map(|cause| cause.reason),
        message: worst
            .map(|cause| notes.into_iter().flatten().fold(cause.message, |all, note| format!("{all}; {note}"))),
        secret: diagnosis.as_ref().map(|diagnosis| diagnosis.spec.secret.clone()),
        expires: end
            .map(|(expires, ..)| expires)
            .into_iter()
            .chain(stored.iter().chain(&served.leaf).map(|it| it.not_after))
            .min(),
        certificate: stored.or(served.leaf),
        targets: server.target_ids(),
        managed_by: fix::manager(server, diagnosis.as_ref()),
        fix: remedy.and_then(Result::ok),
    };
    (verdict, warnings(server, evidence, diagnosis.as_ref()))
}

/// What is plain from a bundle alone.
fn bad_bundle(target: &Target, entry: &Entry, now: Time) -> Option<Cause> {
    let last_expiry = entry.bundle.certs.iter().map(|cert| cert.not_after).max();
    match (Diagnosis::unfilled(entry), last_expiry.filter(|&at| at <= now)) {
        _ if entry.uses_system_roots() => None,
        (Some(finding), _) => Some(broken(&finding, format!("{finding} of {}", target.id), Need::Bundles)),
        (None, at) => at.map(|at| {
            broken(
                &Finding::from(Flaw::Expired { at }),
                format!("the caBundle of {} expired at {at}", target.id),
                Need::Bundles,
            )
        }),
    }
}

fn bad_secret(diagnosis: &Diagnosis, server: &Server, callers: &[(&Target, &Entry)]) -> Option<Cause> {
    let lacking = Finding::from(Flaw::MissingName(server.host.clone()));
    let finding = match &diagnosis.serving.leaf {
        Ok(leaf) if leaf.cert.covers(&server.host) => {
            let (target, _) = callers.iter().find(|(_, entry)| !diagnosis.accepts_leaf(entry))?;
            let finding = Finding::from(Reason::StaleBundle);
            return Some(broken(&finding, format!("{finding} in {}", target.id), Need::Bundles));
        }
        Ok(_) => &lacking,
        Err(finding) => finding,
    };
    Some(broken(finding, format!("Secret {}: {finding}", diagnosis.spec.secret), Need::Leaf))
}

/// Calls still work, and so they do for whoever has the leaked key.
fn unfinished_revocation(diagnosis: &Diagnosis, callers: &[(&Target, &Entry)]) -> Option<Cause> {
    let finding = Finding::from(Reason::Revoked);
    if diagnosis.is_leaf_revoked() {
        return Some(broken(
            &finding,
            format!("Secret {}: certificate from a revoked CA", diagnosis.spec.secret),
            Need::Leaf,
        ));
    }
    let (target, _) =
        callers.iter().find(|(_, entry)| entry.bundle.certs.iter().any(|it| diagnosis.revoked.contains(it)))?;
    Some(broken(&finding, format!("{finding} by {}", target.id), Need::Bundles))
}

fn served(server: &Server, evidence: &Evidence, now: Time) -> Served {
    let mut served = Served::default();
    for (to, handshake) in &evidence.handshakes {
        let callers: Vec<_> = server.entries().filter(|entry| entry.to == *to && !entry.skips_verify).collect();
        let seen = judge_handshake(&callers, None, handshake, now);
        served.leaf = served.leaf.take().or(seen.certificate);
        served.expires = served.expires.into_iter().chain(seen.expires).min();
        match (seen.state, seen.finding) {
            (_, Some(Finding { reason: Reason::Unreachable, message })) => {
                served.causes.push(cause(Status::Unknown, Reason::Unreachable, format!("{}: {message}", seen.object)));
                continue;
            }
            (State::Waiting, Some(finding)) => {
                let advice = if evidence.secret.is_some() { ". Restart it, so that it loads the Secret" } else { "" };
                let message =
                    format!("{} serves a certificate that the API server refuses: {finding}{advice}", seen.object);
                served.causes.push(cause(Status::Broken, finding.reason, message));
            }
            _ => {}
        }
        if callers.iter().any(|entry| entry.uses_system_roots()) {
            let finding = Finding::from(Reason::SystemRoots);
            let message = format!("its name and dates are right, and the rest is not known: {finding}");
            served.causes.push(cause(Status::Unknown, finding.reason, message));
        }
    }
    served
}

/// When the first caller stops trusting the server, what expires then, and what would put that off.
fn first_expiry(
    diagnosis: Option<&Diagnosis>,
    callers: &[(&Target, &Entry)],
    served: Option<Time>,
) -> Option<(Time, String, Option<Need>)> {
    let of_caller = |(target, entry): &(&Target, &Entry)| {
        let of_bundle = || format!("the CA in {}", target.id);
        match diagnosis.and_then(|it| Some((it.serving.stored.as_ref()?, it.chain_for(entry)?.ok()?))) {
            Some((leaf, chain)) if chain.expires == leaf.not_after => {
                Some((chain.expires, "the certificate".into(), Some(Need::Renewal)))
            }
            Some((_, chain)) => Some((chain.expires, of_bundle(), Some(Need::Renewal))),
            None => {
                Some((entry.bundle.certs.iter().map(|cert| cert.not_after).max()?, of_bundle(), Some(Need::Renewal)))
            }
        }
    };
    let of_pods = served.map(|expires| (expires, "the certificate that it serves".into(), None));
    callers.iter().filter_map(of_caller).chain(of_pods).min_by_key(|(expires, ..)| *expires)
}

/// Why the server cannot be called healthy, although nothing is known to be wrong.
fn unjudged(server: &Server, evidence: &Evidence, is_judged: bool) -> Option<Cause> {
    let unknown = |reason, message| Some(cause(Status::Unknown, reason, message));
    match &evidence.trouble {
        Some(ApiError::Forbidden(rule)) => unknown(Reason::Forbidden, rule.to_string()),
        Some(error) => unknown(Reason::Unreachable, Error::from(error.clone()).to_string()),
        None if is_judged => None,
        None if server.service.is_none() => {
            unknown(Reason::NoSecret, "it is called by URL. --probe shows what it serves".into())
        }
        None if evidence.undecided.is_empty() => {
            unknown(Reason::NoSecret, "no pod of its Service mounts a certificate. --probe shows what it serves".into())
        }
        None => unknown(
            Reason::NoSecret,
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

fn warnings(server: &Server, evidence: &Evidence, diagnosis: Option<&Diagnosis>) -> Vec<Warning> {
    let mut all = Vec::new();
    if let Some(diagnosis) = diagnosis {
        let text = |key: String| format!("Secret {}: {}", diagnosis.spec.secret, stale_key_text(&key));
        all.extend(stale_keys(diagnosis, false).into_keys().map(|key| WarningCode::StaleKey.with(text(key))));
    }
    if let Some(secret) = &evidence.secret
        && secret.has_sub_path
    {
        let (host, secret) = (&server.host, &secret.spec.secret);
        all.push(
            WarningCode::SubPath
                .with(format!("{host}: its pods mount Secret {secret} by subPath, which never sees a renewal")),
        );
    }
    if let Some(ApiError::Forbidden(rule)) = &evidence.trouble {
        all.push(WarningCode::Forbidden.with(rule));
    }
    all
}
