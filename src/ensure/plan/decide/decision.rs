//! The second stage.

use super::case::Case;
use super::profile;
use super::rules::{self, Candidate};
use crate::ensure::plan::diagnose::{Diagnosis, Leaf, OtherUser, Selected};
use crate::ensure::plan::refusal::{Refusal, UnpreparedCaller};
use crate::objects::{Namespaced, Secret};
use crate::pki::{Algorithm, Cert, Profile};
use crate::report::{Finding, Reason};
use crate::spec::{CaSource, OtherManagers, OtherServersSecret, Rotation, WithoutLeaf};

/// What becomes of the certificates in this pass, and why.
pub struct Decision {
    pub course: Course,
    /// Why the leaf must be replaced, whether or not this run can do it.
    pub leaf: Option<Finding>,
    /// Why our CA must be.
    pub ca: Option<Finding>,
    /// A replacement that this run leaves to a later one.
    pub postponed: Option<Refusal>,
    /// Why the run fails, once its steps are taken.
    pub refusal: Option<Refusal>,
}

/// What is done to the certificates. Except for `Abstain`, a usable leaf is also made trusted.
pub enum Course {
    Keep,
    /// There is no leaf to verify, and these CAs are injected all the same.
    TrustCas(Vec<Cert>),
    /// Store this leaf, under the stored CA or a one-time one.
    Renew(Profile),
    /// Store a new CA. A later pass finds it, and renews.
    NewCa(Algorithm),
    /// A leaf is needed, and someone else must act first.
    Await,
    /// Write nothing, since it is not clear that the Secret and the entries belong together.
    Abstain,
}

impl Decision {
    fn to(course: Course) -> Self {
        Self { course, leaf: None, ca: None, postponed: None, refusal: None }
    }

    /// Whether nothing about the certificates is left to change.
    pub fn is_settled(&self) -> bool {
        matches!(self.course, Course::Keep) && self.refusal.is_none()
    }
}

pub fn decide(case: &Case) -> Decision {
    let leaf = case.diagnosis.serving.leaf.as_ref().err().cloned();
    let stop = |course, refusal| Decision { leaf, refusal: Some(refusal), ..Decision::to(course) };
    if let Some(refusal) = mismatch(case) {
        return stop(Course::Abstain, refusal);
    }
    let decision = decide_certificates(case);
    let is_routine = matches!(decision.course, Course::Renew(_))
        && case.policy.rotation == Rotation::None
        && case.changes_nobodys_trust();
    match case.diagnosis.selection.targets.iter().find_map(|it| bad_target(case, it)).or_else(|| bad_issuer(case)) {
        None => decision,
        Some(refusal) if is_routine => Decision { refusal: Some(refusal), ..decision },
        Some(refusal) => stop(Course::Await, refusal),
    }
}

/// As if every target could be written.
fn decide_certificates(case: &Case) -> Decision {
    let Diagnosis { selection, serving, now, .. } = case.diagnosis;
    let unusable = serving.leaf.as_ref().err().cloned();
    let stop = |course, refusal| Decision { leaf: unusable.clone(), refusal, ..Decision::to(course) };
    let lone_cas = serving.lone_cas(selection).filter(|cas| cas.iter().any(|ca| !ca.is_expired(*now)));
    match (case.policy.without_leaf, lone_cas) {
        (WithoutLeaf::TakeCa | WithoutLeaf::DemandCa, Some(cas)) => return stop(Course::TrustCas(cas), None),
        (WithoutLeaf::DemandCa, None) if serving.stored.is_none() => {
            let (secret, key) = (case.diagnosis.spec.secret.clone(), serving.keys.ca.clone());
            return stop(Course::Abstain, Some(Refusal::NothingToInject { secret, key }));
        }
        _ => {}
    }
    if let Some(refusal) = other_servers_secret(case) {
        return match case.policy.other_servers_secret {
            OtherServersSecret::Keep => Decision { postponed: Some(refusal), ..stop(Course::Abstain, None) },
            _ => stop(Course::Abstain, Some(refusal)),
        };
    }
    let mut decision = match case.leaf() {
        Some(leaf) => judge(case, leaf),
        None => Decision { ca: rules::against_ca(case), ..stop(Course::Await, None) },
    };
    if let Some(finding) = decision.leaf.as_ref().or(decision.ca.as_ref()).filter(|_| decision.refusal.is_none()) {
        match replacement(case, finding, decision.ca.as_ref()) {
            Ok(course) => decision.course = course,
            Err(refusal) => (decision.course, decision.refusal) = (Course::Await, Some(*refusal)),
        }
    }
    decision
}

/// Why this Secret and these entries must not be brought together at all.
fn mismatch(case: &Case) -> Option<Refusal> {
    let Diagnosis { spec, selection, .. } = case.diagnosis;
    if !spec.names_hosts() && selection.required.len() > 1 {
        return Some(Refusal::SeveralServers(selection.required.iter().cloned().collect()));
    }
    let other_issuer =
        case.other_issuer().map(|it| Refusal::OtherIssuer { secret: spec.secret.clone(), annotation: it.annotation() });
    other_issuer.or(selection.required.iter().find(|host| !host.is_well_formed()).cloned().map(Refusal::BadName))
}

fn bad_target(case: &Case, selected: &Selected) -> Option<Refusal> {
    let (spec, target) = (case.diagnosis.spec, selected.target);
    if selected.entries.is_empty() {
        let is_mistake = !target.entries.is_empty() && !spec.skip_missing && spec.targets.contains(&target.id);
        return is_mistake.then(|| Refusal::NoSuchEntry { target: target.id.clone(), points_at: selected.hosts() });
    }
    let annotation = target.injector()?;
    let is_respected = case.policy.other_managers == OtherManagers::Respect;
    is_respected.then(|| Refusal::OtherInjector { target: target.id.clone(), annotation })
}

fn bad_issuer(case: &Case) -> Option<Refusal> {
    let (CaSource::Issuer(secret), Err(finding)) = (case.source, &case.diagnosis.ca) else { return None };
    let may_yet_come = matches!(finding.reason, Reason::Absent | Reason::Empty);
    (!may_yet_come).then(|| Refusal::BadIssuer { secret: secret.clone(), finding: finding.clone() })
}

fn other_servers_secret(case: &Case) -> Option<Refusal> {
    let holds = match case.diagnosis.serving.other_user.as_ref()? {
        _ if *case.source == CaSource::None || case.policy.other_servers_secret == OtherServersSecret::Replace => None,
        OtherUser::Server(host) => Some(format!("a working certificate for {host}")),
        OtherUser::Unasked(services) => services.first().map(|it| format!("a working certificate for Service {it}")),
        OtherUser::Ca => Some("a CA and its key".into()),
        OtherUser::Hidden(_) => None,
    };
    Some(Refusal::OtherServersSecret { secret: case.diagnosis.spec.secret.clone(), holds: holds? })
}

/// Whether a leaf that works must go, and whether it may move to another CA yet.
fn judge(case: &Case, leaf: &Leaf) -> Decision {
    let (authority, signed_leaf) = (case.authority(), case.signed_stored());
    let against_leaf = |next_ca| rules::against_leaf(&Candidate { case, leaf, next_ca });
    let ca = rules::against_ca(case);
    let finding = against_leaf(authority.filter(|_| ca.is_none()));
    // A CA that signed nothing in use is left as it is until a leaf must be issued.
    let ca = ca.filter(|_| signed_leaf || finding.is_some());

    let keeps_anchor = signed_leaf || authority.is_some_and(|ca| *ca.root() == leaf.chain.anchor);
    let moves = ca.is_some() || authority.is_some() && !keeps_anchor;
    let (Some(cause), Some(caller)) = (finding.clone().or(ca.clone()), unprepared_caller(case, leaf).filter(|_| moves))
    else {
        return Decision { leaf: finding, ca, ..Decision::to(Course::Keep) };
    };
    let held_back = Some(Refusal::HeldBack { secret: case.diagnosis.spec.secret.clone(), finding: cause, caller });
    let fails_a_caller = case.diagnosis.selection.entries().any(|entry| !leaf.cert.covers(&entry.to.host));
    if signed_leaf && ca.is_none_or(|ca| ca.reason != Reason::Requested) {
        Decision { leaf: against_leaf(authority), postponed: held_back, ..Decision::to(Course::Keep) }
    } else if case.policy.rotation != Rotation::None || fails_a_caller {
        Decision { leaf: finding, refusal: held_back, ..Decision::to(Course::Await) }
    } else {
        Decision { postponed: held_back, ..Decision::to(Course::Keep) }
    }
}

fn unprepared_caller(case: &Case, leaf: &Leaf) -> Option<UnpreparedCaller> {
    let selection = &case.diagnosis.selection;
    let is_unattended = case.policy.rotation == Rotation::None && case.policy.other_managers != OtherManagers::TakeOver;
    let public = selection.entries().find(|entry| is_unattended && case.diagnosis.relies_on_system_roots(entry));
    (selection.other_served_by(&leaf.cert).cloned().map(UnpreparedCaller::PassedOver))
        .or(public.map(|entry| UnpreparedCaller::OnSystemRoots(entry.to.host.clone())))
        .or((!selection.has_entries()).then_some(UnpreparedCaller::Unseen))
}

/// How to come by a new leaf, which `finding` calls for. `ca` is why our CA must go first.
fn replacement(case: &Case, finding: &Finding, ca: Option<&Finding>) -> Result<Course, Box<Refusal>> {
    let Diagnosis { spec, observed, .. } = case.diagnosis;
    if matches!(case.source, CaSource::None | CaSource::Issuer(_)) && case.authority().is_none() {
        return Ok(Course::Await);
    }
    let profile = profile::of(case);
    if profile.names.is_empty() {
        let may_learn_them = !observed.absent.is_empty() && !spec.skip_missing;
        return if may_learn_them { Ok(Course::Await) } else { Err(Refusal::NoNames.into()) };
    }
    check_mutable(&spec.secret, observed.serving.as_ref(), finding)?;
    match (case.source, ca) {
        (CaSource::Own(id), Some(Finding { reason: Reason::NotOurs, .. })) => {
            Err(Refusal::CaNameTaken(id.clone()).into())
        }
        (CaSource::Own(id), Some(finding)) => {
            check_mutable(id, observed.ca.as_ref(), finding).map(|()| Course::NewCa(profile.algorithm))
        }
        _ => Ok(Course::Renew(profile)),
    }
}

fn check_mutable(id: &Namespaced, secret: Option<&Secret>, finding: &Finding) -> Result<(), Box<Refusal>> {
    let refusal = || Refusal::Immutable { secret: id.clone(), finding: finding.clone() };
    if secret.is_some_and(|secret| secret.immutable) { Err(refusal().into()) } else { Ok(()) }
}
