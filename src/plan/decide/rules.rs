//! Every reason to replace a leaf or a CA that still works, as two lists that are tried in order.
//!
//! To add a reason, add one rule to a list. Its code becomes the report's `reason`, and its text the
//! `message`. A rule must not hold for the certificate that replaces the old one, or no run would end:
//! what that certificate says is in `profile.rs`.

use super::case::Case;
use crate::pki::{Authority, CLIENT_AUTH, Cert, Span};
use crate::plan::diagnose::Leaf;
use crate::plan::finding::Finding;
use crate::spec::{CaSource, DEFAULT_VALIDITY, Rotation};

/// One reason. `holds` says so in words where it applies.
struct Rule<Check> {
    code: &'static str,
    holds: Check,
}

/// A leaf that works, and what would become of it.
pub struct Candidate<'a> {
    pub case: &'a Case<'a>,
    pub leaf: &'a Leaf,
    /// The CA that would sign its successor, unless a new one would.
    pub next_ca: Option<&'a Authority>,
}

/// Says why a leaf must go, if it must.
type LeafCheck = fn(&Candidate) -> Option<String>;
/// Says why hookcert's own CA should sign no further leaf, if it should not.
type CaCheck = fn(&Case, &Cert) -> Option<String>;

/// For any run, also one that can only wait for someone else's leaf.
const FOR_ANY_LEAF: [Rule<LeafCheck>; 2] = [
    Rule { code: REQUESTED, holds: |it| is_leaf_to_go(it.case, &it.leaf.cert).then(|| "rotation requested".into()) },
    Rule {
        code: "MissingName",
        holds: |it| {
            let host = it.case.diagnosis.selection.required.iter().find(|host| !it.leaf.cert.covers(host))?;
            Some(format!("certificate lacks the name {host}"))
        },
    },
];

/// For a run that has a lasting CA, and so can renew with no outage.
const FOR_A_RENEWABLE_LEAF: [Rule<LeafCheck>; 6] = [
    Rule {
        code: "OtherIssuer",
        holds: |Candidate { case, .. }| {
            let is_other = matches!(case.source, CaSource::Issuer(_)) && !case.signed_stored();
            is_other.then(|| "leaf not from --issuer-secret".into())
        },
    },
    Rule {
        code: "UnfinishedRotation",
        holds: |Candidate { case, leaf, .. }| {
            let is_behind = case.authority().is_some() && !case.signed_stored() && leaf.cert.is_from_our_ca();
            is_behind.then(|| "leaf from an earlier CA".into())
        },
    },
    Rule {
        code: "OtherAlgorithm",
        holds: |Candidate { case, leaf, .. }| {
            let wanted = case.diagnosis.spec.algorithm.filter(|&it| leaf.cert.public_key.algorithm() != Some(it))?;
            Some(format!("key not {wanted}"))
        },
    },
    Rule {
        code: "MissingUsage",
        holds: |Candidate { case, leaf, .. }| {
            let lacks_it = case.diagnosis.spec.client_auth && !leaf.cert.extensions.allow(CLIENT_AUTH);
            lacks_it.then(|| "certificate lacks the usage clientAuth".into())
        },
    },
    Rule { code: "TooLongLived", holds: |it| too_long_lived(&it.leaf.cert, it.case.diagnosis.spec.validity) },
    Rule {
        code: "Due",
        holds: |Candidate { case, leaf, next_ca }| {
            let (spec, ends) = (case.diagnosis.spec, leaf.chain.ends);
            let from_now = |validity: Option<Span>| case.diagnosis.now + validity.unwrap_or(DEFAULT_VALIDITY);
            let would_end = from_now(spec.validity).min(next_ca.map_or(from_now(spec.ca_validity), Authority::ends));
            (case.is_old(leaf) && would_end > ends).then(|| format!("due for renewal, ending {ends}"))
        },
    },
];

const FOR_OUR_CA: [Rule<CaCheck>; 3] = [
    Rule { code: REQUESTED, holds: |case, ca| is_ca_to_go(case, ca).then(|| "rotation requested".into()) },
    Rule { code: "TooLongLived", holds: |case, ca| too_long_lived(ca, case.diagnosis.spec.ca_validity) },
    Rule {
        code: "Due",
        holds: |case, ca| {
            let is_old = case.diagnosis.now >= ca.not_after - (ca.not_after - ca.issued()).third();
            is_old.then(|| format!("due for renewal, ending {}", ca.not_after))
        },
    },
];

pub const REQUESTED: &str = "Requested";

/// The first reason why this leaf must go.
pub fn against_leaf(candidate: &Candidate) -> Option<Finding> {
    let case = candidate.case;
    let can_renew = matches!(case.source, CaSource::Own(_)) || case.authority().is_some();
    let mut rules = FOR_ANY_LEAF.iter().chain(FOR_A_RENEWABLE_LEAF.iter().filter(|_| can_renew));
    rules.find_map(|rule| Some(Finding::Rule { code: rule.code, message: (rule.holds)(candidate)? }))
}

/// The first reason why hookcert's own CA cannot sign another leaf, or should not.
pub fn against_ca(case: &Case) -> Option<Finding> {
    let finding = |ca, rule: &Rule<CaCheck>| Some(Finding::Rule { code: rule.code, message: (rule.holds)(case, ca)? });
    match (case.source, &case.diagnosis.ca) {
        (CaSource::Own(_), Ok(ca)) => FOR_OUR_CA.iter().find_map(|rule| finding(&ca.cert, rule)),
        (CaSource::Own(_), Err(finding)) => Some(finding.clone()),
        _ => None,
    }
}

fn too_long_lived(cert: &Cert, wanted: Option<Span>) -> Option<String> {
    wanted
        .filter(|&wanted| cert.not_after - cert.issued() > wanted)
        .map(|wanted| format!("valid for more than {wanted}"))
}

fn is_leaf_to_go(Case { baseline, policy, .. }: &Case, leaf: &Cert) -> bool {
    // A racing run may have stored another leaf from a CA that is on its way out.
    let shares_issuer = baseline.leaf.as_ref().is_some_and(|first| first.has_issuer_of(leaf));
    match policy.rotation {
        Rotation::None => false,
        Rotation::Leaf => baseline.leaf.as_ref() == Some(leaf),
        Rotation::Ca => shares_issuer,
        Rotation::Revoke => shares_issuer || baseline.ca.as_ref().is_some_and(|ca| leaf.is_issued_by(ca)),
    }
}

fn is_ca_to_go(Case { baseline, policy, .. }: &Case, ca: &Cert) -> bool {
    let was_stored = baseline.ca.as_ref() == Some(ca);
    let signed_first_leaf = || baseline.leaf.as_ref().is_some_and(|leaf| leaf.is_issued_by(ca));
    match policy.rotation {
        Rotation::None | Rotation::Leaf => false,
        Rotation::Ca => signed_first_leaf() || was_stored && baseline.leaf.is_none(),
        Rotation::Revoke => signed_first_leaf() || was_stored,
    }
}
