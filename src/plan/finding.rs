//! What is the matter with an object. The text report, the JSON and the Event all read this.

use std::fmt;

use crate::pki::{Flaw, Host};
use crate::text::list;

/// Why an object is not as it should be, or why it is left alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Finding {
    Absent,
    /// A Secret with no certificate and no key.
    Empty,
    Flawed(Flaw),
    /// A certificate that works must be replaced all the same, by one of `decide`'s rules.
    Rule {
        code: &'static str,
        message: String,
    },
    /// `ca.crt` lacks the anchor of the leaf beside it.
    UnrecordedCa,
    RetiredCa,
    /// A label, an annotation or an owner is not as the flags say.
    OtherMetadata,
    NotOurs,
    /// A Secret that a target still depends on.
    InUse,
    EmptyBundle,
    /// A bundle from which the API server reads no certificate.
    Placeholder,
    /// The entry refuses the stored leaf.
    StaleBundle,
    /// The entry lacks a CA that is about to be used, or that a pod may still need.
    LacksCa,
    SkipsVerify,
    /// A URL entry with no bundle, which is left so.
    SystemRoots,
    OtherFailurePolicy,
    /// A target that bears another injector's mark.
    OtherInjector(&'static str),
    NoWebhook,
    /// A target with no selected entry, and where it points.
    OtherServer(Vec<Host>),
    /// A workload that has not been rolled for the stored leaf.
    NewLeaf,
    ServesOlderLeaf,
    /// A Secret that `cleanup` deletes.
    Unwanted,
    /// A server that gave no handshake, and why.
    Unreachable(String),
}

impl Finding {
    /// The `reason` of the JSON report.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Absent => "Absent",
            Self::Empty => "Empty",
            Self::Flawed(flaw) => flaw.code(),
            Self::Rule { code, .. } => code,
            Self::UnrecordedCa => "UnrecordedCa",
            Self::RetiredCa => "RetiredCa",
            Self::OtherMetadata => "OtherMetadata",
            Self::NotOurs => "NotOurs",
            Self::InUse => "InUse",
            Self::EmptyBundle => "EmptyBundle",
            Self::Placeholder => "Placeholder",
            Self::StaleBundle => "StaleBundle",
            Self::LacksCa => "LacksCa",
            Self::SkipsVerify => "SkipsVerify",
            Self::OtherFailurePolicy => "OtherFailurePolicy",
            Self::SystemRoots => "SystemRoots",
            Self::OtherInjector(_) => "OtherInjector",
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
            Self::Rule { message, .. } => f.write_str(message),
            Self::UnrecordedCa => write!(f, "leaf's CA missing from the Secret"),
            Self::RetiredCa => write!(f, "retired CA still trusted"),
            Self::NotOurs => write!(f, "not made by hookcert"),
            Self::OtherMetadata => write!(f, "other labels, annotations or owners than the flags ask for"),
            Self::InUse => write!(f, "a target still calls its server"),
            Self::SystemRoots => write!(f, "no caBundle, so it trusts the API server's system roots"),
            Self::OtherInjector(mark) => write!(f, "has the annotation {mark}"),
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
