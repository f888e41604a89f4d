//! Why a run cannot go on, and what to do about it.

use crate::error::Error;
use crate::objects::{Namespaced, TargetId};
use crate::pki::Host;
use crate::report::Finding;
use crate::text::list;

/// Something that only the user can settle. The run fails with it, once it has repaired what it safely can.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// No name was given, and the entries point at these.
    SeveralServers(Vec<Host>),
    /// A target that was named outright calls none of the given names.
    NoSuchEntry { target: TargetId, points_at: Vec<Host> },
    /// A leaf is needed, and nothing says for which name.
    NoNames,
    /// An entry's URL has a host that no certificate can name.
    BadName(Host),
    /// A target has another injector's annotation.
    OtherInjector { target: TargetId, annotation: &'static str },
    /// The serving Secret has another issuer's annotation.
    OtherIssuer { secret: Namespaced, annotation: &'static str },
    /// The serving Secret holds something that is in use, here in words.
    OtherServersSecret { secret: Namespaced, holds: String },
    /// A Secret that needs a write is immutable.
    Immutable { secret: Namespaced, finding: Finding },
    /// The CA Secret holds something else than hookcert's CA.
    CaNameTaken(Namespaced),
    /// The issuer Secret cannot sign.
    BadIssuer { secret: Namespaced, finding: Finding },
    /// A working leaf would move to a new CA, and some caller would not follow.
    HeldBack { secret: Namespaced, finding: Finding, caller: UnpreparedCaller },
    /// The drop-in's `patch` found no CA.
    NothingToInject { secret: Namespaced, key: String },
}

/// A caller that this run cannot, or must not, make trust a new CA.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum UnpreparedCaller {
    /// The run sees no entry at all.
    Unseen,
    /// An entry for this name of the leaf is not selected.
    PassedOver(Host),
    /// An entry for this name is on the system's roots, so the leaf is a public one.
    OnSystemRoots(Host),
}

impl Refusal {
    pub fn error(&self) -> Error {
        let (cause, hint) = match self {
            Self::SeveralServers(hosts) => (
                format!("the targets point at several servers ({})", list(hosts)),
                "Say which one this Secret is for with --service or --host",
            ),
            Self::NoSuchEntry { target, points_at } => (
                format!("{target} has no entry for the given --service or --host: it points at {}", list(points_at)),
                "Correct the name, or leave this target out",
            ),
            Self::NoNames => {
                ("no target says which name the certificate must have".into(), "Give it with --service or --host")
            }
            Self::BadName(host) => (
                format!("an entry's url has the host \"{host}\", which no certificate can name"),
                "Correct the url, or choose other entries with --service or --host",
            ),
            Self::OtherServersSecret { secret, holds } => (
                format!("Secret {secret} holds {holds}, and will not be overwritten"),
                "Check --secret and --namespace, or pass --take-over to replace it",
            ),
            Self::OtherInjector { target, annotation } => (
                format!("{target} belongs to another injector: it has the annotation {annotation}"),
                "Remove that annotation, or pass --take-over",
            ),
            Self::OtherIssuer { secret, annotation } => (
                format!("Secret {secret} belongs to another issuer: it has the annotation {annotation}"),
                "Use `ensure --inject-only` to leave it to that issuer, or stop the issuer and pass --take-over",
            ),
            Self::Immutable { secret, finding } => (
                format!("Secret {secret} needs a change ({finding}) but is immutable"),
                "Delete it, or recreate it without `immutable: true`, and run again",
            ),
            Self::CaNameTaken(secret) => (
                format!("Secret {secret} holds data that is not hookcert's CA, and will not be overwritten"),
                "Choose another name with --ca-secret, or sign with that CA by passing it as --issuer-secret",
            ),
            Self::BadIssuer { secret, finding } => (
                format!("cannot sign with Secret {secret}: {finding}"),
                "It needs a valid CA certificate in tls.crt, allowed to sign for this webhook's name, and its \
                 unencrypted key in tls.key",
            ),
            Self::HeldBack { secret, finding, caller } => {
                let (cause, hint) = caller.explain();
                (format!("Secret {secret} needs a new CA ({finding}), but its certificate works and {cause}"), hint)
            }
            Self::NothingToInject { secret, key } => (
                format!("Secret {secret} is missing or has no CA under the key \"{key}\""),
                "Run `create` first, with the same --ca-name",
            ),
        };
        Error::new(cause).hint(hint)
    }
}

impl UnpreparedCaller {
    fn explain(&self) -> (String, &'static str) {
        match self {
            Self::Unseen => {
                ("no target that calls it was found, so nothing would trust that CA".into(), "Check the targets' names")
            }
            Self::OnSystemRoots(host) => (
                format!("the entry for {host} trusts the system's roots, as its other callers may"),
                "Have its issuer renew it, or pass --take-over",
            ),
            Self::PassedOver(host) => (
                format!("an entry for {host}, which this run passes over, would not trust that CA"),
                "Add that name with --service or --host",
            ),
        }
    }
}
