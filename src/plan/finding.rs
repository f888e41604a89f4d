//! What is the matter with an object. The text report, the JSON and the Event all read this.

use std::fmt;

use crate::pki::{Algorithm, Cert, Flaw, Host, Span, Time};
use crate::spec::{Namespaced, Resource, TargetId};
use crate::text::list;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Object {
    pub kind: &'static str,
    pub namespace: Option<String>,
    pub name: String,
}

impl Object {
    pub fn namespaced(resource: Resource, id: &Namespaced) -> Self {
        Self { kind: resource.kind, namespace: Some(id.namespace.clone()), name: id.name.clone() }
    }

    pub fn secret(id: &Namespaced) -> Self {
        Self::namespaced(Resource::SECRET, id)
    }

    pub fn target(id: &TargetId) -> Self {
        Self { kind: id.kind.resource().kind, namespace: None, name: id.name.clone() }
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name),
            None => write!(f, "{} {}", self.kind, self.name),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Finding {
    Absent,
    Empty,
    Flawed(Flaw),
    Due { ends: Time },
    Requested,
    UnfinishedRotation,
    OtherIssuer,
    OtherAlgorithm(Algorithm),
    TooLongLived(Span),
    UnrecordedCa,
    RetiredCa,
    NotOurs,
    EmptyBundle,
    Placeholder,
    StaleBundle,
    LacksCa,
    SkipsVerify,
    OtherFailurePolicy,
    NoWebhook,
    OtherServer(Vec<Host>),
    NewLeaf,
    ServesOlderLeaf,
    Unwanted,
    Unreachable(String),
}

impl Finding {
    /// The `reason` of the JSON report.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Absent => "Absent",
            Self::Empty => "Empty",
            Self::Flawed(flaw) => flaw.code(),
            Self::Due { .. } => "Due",
            Self::Requested => "Requested",
            Self::UnfinishedRotation => "UnfinishedRotation",
            Self::OtherIssuer => "OtherIssuer",
            Self::OtherAlgorithm(_) => "OtherAlgorithm",
            Self::TooLongLived(_) => "TooLongLived",
            Self::UnrecordedCa => "UnrecordedCa",
            Self::RetiredCa => "RetiredCa",
            Self::NotOurs => "NotOurs",
            Self::EmptyBundle => "EmptyBundle",
            Self::Placeholder => "Placeholder",
            Self::StaleBundle => "StaleBundle",
            Self::LacksCa => "LacksCa",
            Self::SkipsVerify => "SkipsVerify",
            Self::OtherFailurePolicy => "OtherFailurePolicy",
            Self::NoWebhook => "NoWebhook",
            Self::OtherServer(_) => "OtherServer",
            Self::NewLeaf => "NewLeaf",
            Self::ServesOlderLeaf => "StaleLeaf",
            Self::Unwanted => "Requested",
            Self::Unreachable(_) => "Unreachable",
        }
    }
}

/// With no tense, so that it reads well both before and after the repair.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent => write!(f, "not found"),
            Self::Empty => write!(f, "no certificate in it"),
            Self::Flawed(flaw) => flaw.fmt(f),
            Self::Due { ends } => write!(f, "due for renewal, ending {ends}"),
            Self::Requested => write!(f, "rotation requested"),
            Self::UnfinishedRotation => write!(f, "leaf from an earlier CA"),
            Self::OtherIssuer => write!(f, "leaf not from --issuer-secret"),
            Self::OtherAlgorithm(wanted) => write!(f, "key not {wanted}"),
            Self::TooLongLived(wanted) => write!(f, "valid for more than {wanted}"),
            Self::UnrecordedCa => write!(f, "leaf's CA missing from the Secret"),
            Self::RetiredCa => write!(f, "retired CA still trusted"),
            Self::NotOurs => write!(f, "not made by hookcert"),
            Self::EmptyBundle => write!(f, "empty caBundle"),
            Self::Placeholder => write!(f, "placeholder in caBundle"),
            Self::StaleBundle => write!(f, "caBundle without the leaf's CA"),
            Self::LacksCa => write!(f, "caBundle without some of the CAs"),
            Self::SkipsVerify => write!(f, "insecureSkipTLSVerify set"),
            Self::OtherFailurePolicy => write!(f, "another failurePolicy"),
            Self::NoWebhook => write!(f, "calls no webhook or Service"),
            Self::OtherServer(hosts) => write!(f, "points at {}", list(hosts)),
            Self::NewLeaf => write!(f, "pods older than the leaf"),
            Self::ServesOlderLeaf => write!(f, "serves a stale leaf, which is still trusted"),
            Self::Unwanted => write!(f, "made by hookcert"),
            Self::Unreachable(cause) => write!(f, "could not reach it: {cause}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Well,
    /// It needs a write of ours.
    Pending,
    /// It needs someone else to act.
    Waiting,
    /// It is left alone.
    Skipped,
    /// Worth a look, but no reason to write or to fail.
    Noted,
}

#[derive(Clone, Debug)]
pub struct Assessment {
    pub object: Object,
    pub state: State,
    pub finding: Option<Finding>,
    /// The leaf or the CA that a Secret holds, or that a pod serves.
    pub certificate: Option<Cert>,
    /// The first expiry in that certificate's chain.
    pub ends: Option<Time>,
    /// How many entries of a target are selected.
    pub entries: usize,
    /// What a target trusts besides the wanted certificates.
    pub extras: Vec<Cert>,
}

impl Assessment {
    /// Well without a finding, and in `state` with one.
    pub fn new(object: Object, state: State, finding: Option<Finding>) -> Self {
        let state = if finding.is_some() { state } else { State::Well };
        Self { object, state, finding, certificate: None, ends: None, entries: 0, extras: Vec::new() }
    }
}
