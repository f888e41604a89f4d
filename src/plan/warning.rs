//! What is worth saying, and is no reason to write or to fail.

use std::fmt;

use super::diagnose::KeySet;
use super::refusal::Refusal;
use crate::objects::{Namespaced, TargetId};
use crate::pki::{Host, Span, Time};
use crate::text::list;

/// A warning of a run. Its code is a public interface, and its text is not.
pub enum Warning {
    /// `check` was given no target.
    NoTarget,
    ShortValidity(Span),
    /// The Secrets are to bear this label, by which Argo CD tracks.
    TrackingLabel(&'static str),
    /// No target has these labels.
    EmptySelector(String),
    /// The Secret is not in the namespace of this Service.
    OtherNamespace {
        service: Namespaced,
        secret: Namespaced,
    },
    /// This field manager applies manifests, and owns a `caBundle`.
    AppliedBundle {
        target: TargetId,
        applier: String,
    },
    /// The entry for this host is left with no bundle.
    LeftOnSystemRoots {
        target: TargetId,
        host: Host,
    },
    /// The entry for this host gets its first bundle.
    ReplacesSystemRoots {
        target: TargetId,
        host: Host,
    },
    /// The target's bundles together take so many bytes.
    GrowingBundle {
        target: TargetId,
        bytes: usize,
    },
    /// A replacement that is left to a later run.
    Postponed(Refusal),
    Secret(Namespaced, SecretWarning),
}

/// A warning about the serving Secret.
pub enum SecretWarning {
    /// Part of its chain, which is taken as good.
    Unchecked(&'static str),
    /// The leaf is its own anchor for want of its CA, which belongs under this key.
    PinnedLeaf(String),
    UnusualKeys(KeySet),
    /// The leaf is past its time for renewal, and this run will not renew it.
    NotRenewed {
        ends: Time,
        remedy: &'static str,
    },
    /// cert-manager's leaf is past its time for renewal.
    IssuerGone {
        ends: Time,
    },
    LacksName(Host),
    /// It holds a CA and no leaf.
    NoLeaf,
    /// The leaf that is replaced is for this Service, which we may not look for.
    HiddenService(Namespaced),
    /// The new leaf lacks these names of the old one.
    ShedNames(Vec<String>),
    /// The new leaf has another CA, and these names, whose callers are out of sight.
    UnseenCallers(Vec<Host>),
    /// The old leaf came from an issuer Secret, and this run was given none.
    OwnCaAgain,
    /// The old leaf could be a client's, and had this subject.
    OtherSubject(String),
    /// This key seems to hold a copy of the old leaf.
    StaleKey(String),
}

impl Warning {
    /// An item of the JSON report's `warningCodes`.
    pub fn code(&self) -> &'static str {
        match self {
            Self::NoTarget => "NoTarget",
            Self::ShortValidity(_) => "ShortValidity",
            Self::TrackingLabel(_) => "TrackingLabel",
            Self::EmptySelector(_) => "EmptySelector",
            Self::OtherNamespace { .. } => "OtherNamespace",
            Self::AppliedBundle { .. } => "AppliedBundle",
            Self::LeftOnSystemRoots { .. } => "LeftOnSystemRoots",
            Self::ReplacesSystemRoots { .. } => "ReplacesSystemRoots",
            Self::GrowingBundle { .. } => "GrowingBundle",
            Self::Postponed(Refusal::OtherServersSecret { .. }) => "OtherServersSecret",
            Self::Postponed(_) => "Postponed",
            Self::Secret(_, SecretWarning::Unchecked(_)) => "Unchecked",
            Self::Secret(_, SecretWarning::PinnedLeaf(_)) => "PinnedLeaf",
            Self::Secret(_, SecretWarning::UnusualKeys(_)) => "UnusualKeys",
            Self::Secret(_, SecretWarning::NotRenewed { .. }) => "NotRenewed",
            Self::Secret(_, SecretWarning::IssuerGone { .. }) => "IssuerGone",
            Self::Secret(_, SecretWarning::LacksName(_)) => "LacksName",
            Self::Secret(_, SecretWarning::NoLeaf) => "NoLeaf",
            Self::Secret(_, SecretWarning::HiddenService(_)) => "HiddenService",
            Self::Secret(_, SecretWarning::ShedNames(_)) => "ShedNames",
            Self::Secret(_, SecretWarning::UnseenCallers(_)) => "UnseenCallers",
            Self::Secret(_, SecretWarning::OwnCaAgain) => "OwnCaAgain",
            Self::Secret(_, SecretWarning::OtherSubject(_)) => "OtherSubject",
            Self::Secret(_, SecretWarning::StaleKey(_)) => "StaleKey",
        }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoTarget => write!(
                f,
                "no target was judged, only the Secret. Name the targets with --mutating, --validating, --crd, \
                 --api-service or --selector"
            ),
            Self::ShortValidity(validity) => write!(
                f,
                "a validity of {validity} is under a minute: the certificate may expire before a pod has loaded it"
            ),
            Self::TrackingLabel(label) => write!(
                f,
                "with the label {label}, an Argo CD that tracks by label takes the Secrets for its own, and prunes them. \
                 Leave that label out"
            ),
            Self::EmptySelector(labels) => write!(f, "no target has the labels {labels}"),
            Self::OtherNamespace { service, secret } => {
                write!(f, "the pods of Service {service} cannot mount Secret {secret}. Check --namespace")
            }
            Self::AppliedBundle { target, applier } => write!(
                f,
                "{target}: its caBundle is also set by \"{applier}\", so the next apply will wipe it or fail on a \
                 conflict. Delete caBundle from the manifest"
            ),
            Self::LeftOnSystemRoots { target, host } => write!(
                f,
                "{target}: the entry for {host} is left on the API server's system roots, which hookcert cannot \
                 check. If its CA is a private one, add the root to the Secret"
            ),
            Self::ReplacesSystemRoots { target, host } => write!(
                f,
                "{target}: a first caBundle for {host} takes the place of the API server's system roots, so a \
                 certificate from a public CA will not be trusted there"
            ),
            Self::GrowingBundle { target, bytes } => write!(
                f,
                "{target}: its bundles take {} kB, grow with each CA, and cannot pass about 1,500 kB. Drop old CAs \
                 with --overlap",
                bytes / 1000
            ),
            Self::Postponed(Refusal::OtherServersSecret { secret, holds }) => {
                write!(f, "Secret {secret} holds {holds}, and is kept as it is. Check the Secret's name and the hosts")
            }
            Self::Postponed(refusal) => refusal.fmt(f),
            Self::Secret(secret, warning) => write!(f, "Secret {secret}: {warning}"),
        }
    }
}

impl fmt::Display for SecretWarning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unchecked(what) => write!(f, "hookcert cannot check {what}, and takes the certificate as good"),
            Self::PinnedLeaf(key) => write!(
                f,
                "its CA is nowhere to be found, so the leaf itself is trusted, and the next one will not be. Have its \
                 issuer add the CA as {key}"
            ),
            Self::UnusualKeys(KeySet { cert, key, ca }) if cert == key => write!(
                f,
                "if it is lost, it comes back with other key names than {cert} and {ca}, and the key in a file of its own"
            ),
            Self::UnusualKeys(KeySet { cert, key, ca }) => write!(
                f,
                "if it is lost, it comes back with other key names. Pass --cert-name {cert} --key-name {key} --ca-name {ca}"
            ),
            Self::NotRenewed { ends, remedy } => write!(f, "the certificate ends at {ends}. {remedy}"),
            Self::IssuerGone { ends } => write!(
                f,
                "the certificate ends at {ends}, and is past its time for renewal, so cert-manager may be gone. If it \
                 is, pass --take-over"
            ),
            Self::LacksName(host) => write!(f, "the certificate lacks the name {host}, and is left as it is"),
            Self::NoLeaf => write!(f, "it holds only a CA, so hookcert could verify no leaf"),
            Self::HiddenService(service) => write!(
                f,
                "its certificate is for Service {service}, which hookcert may not read, and is replaced. If that \
                 Service exists, its callers must trust the new CA"
            ),
            Self::ShedNames(names) => write!(f, "the new leaf no longer has the names {}", names.join(", ")),
            Self::UnseenCallers(hosts) => write!(
                f,
                "the new leaf has another CA, and also serves {}. Whatever calls it by those names must trust the \
                 Secret's CAs too",
                list(hosts)
            ),
            Self::OwnCaAgain => write!(
                f,
                "the old leaf came from your CA, and the new one comes from hookcert's. To keep yours, pass --issuer-secret"
            ),
            Self::OtherSubject(subject) => write!(
                f,
                "the new leaf keeps clientAuth but not the subject \"{subject}\", which a server may know this client by"
            ),
            Self::StaleKey(key) => {
                write!(f, "its key {key} is not renewed with the leaf. Make it again from the new one")
            }
        }
    }
}
