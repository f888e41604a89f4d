//! Why a run cannot go on, and what to do about it.

use std::fmt;

use super::finding::Finding;
use crate::objects::{Namespaced, TargetId};
use crate::pki::{Flaw, Host};
use crate::text::list;

/// Something that only the user can settle. The run fails with it, once it has repaired what it safely can.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// No name was given, and the entries point at these.
    SeveralServers(Vec<Host>),
    /// A target that was named outright calls none of the given names.
    NoSuchEntry {
        target: TargetId,
        points_at: Vec<Host>,
    },
    NoNames,
    /// An entry's URL has a host that no certificate can name.
    BadName(Host),
    OtherInjector {
        target: TargetId,
        mark: &'static str,
    },
    OtherIssuer {
        secret: Namespaced,
        mark: &'static str,
    },
    /// The serving Secret holds something that is in use, here in words.
    OtherServersSecret {
        secret: Namespaced,
        holds: String,
    },
    Immutable {
        secret: Namespaced,
        finding: Finding,
    },
    CaNameTaken(Namespaced),
    BadIssuer {
        secret: Namespaced,
        flaw: Flaw,
    },
    /// A working leaf would move to a new CA, and some caller would not follow.
    HeldBack {
        secret: Namespaced,
        finding: Finding,
        caller: UnpreparedCaller,
    },
    NothingToInject {
        secret: Namespaced,
        key: String,
    },
}

/// A caller that this run cannot, or must not, make trust a new CA.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum UnpreparedCaller {
    /// No entry is in sight, so every caller is.
    Unseen,
    /// An entry for this name of the leaf is not selected.
    PassedOver(Host),
    /// An entry for this name is on the system's roots, so the leaf is a public one.
    OnSystemRoots(Host),
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SeveralServers(hosts) => write!(
                f,
                "the targets point at several servers ({}). Say which one this Secret is for with --service or --host",
                list(hosts)
            ),
            Self::NoSuchEntry { target, points_at } => write!(
                f,
                "{target} has no entry for the given --service or --host: it points at {}. Correct the name, or \
                 leave this target out",
                list(points_at)
            ),
            Self::NoNames => {
                write!(f, "no target says which name the certificate must have. Give it with --service or --host")
            }
            Self::BadName(host) => write!(
                f,
                "an entry's url has the host \"{host}\", which no certificate can name. Correct the url, or choose \
                 other entries with --service or --host"
            ),
            Self::OtherServersSecret { secret, holds } => write!(
                f,
                "Secret {secret} holds {holds}, and will not be overwritten. Check --secret and --namespace, or pass \
                 --take-over to replace it"
            ),
            Self::OtherInjector { target, mark } => write!(
                f,
                "{target} belongs to another injector: it has the annotation {mark}. Remove that annotation, or pass \
                 --take-over"
            ),
            Self::OtherIssuer { secret, mark } => write!(
                f,
                "Secret {secret} belongs to another issuer: it has the annotation {mark}. Use `ensure --inject-only` \
                 to leave it to that issuer, or stop the issuer and pass --take-over"
            ),
            Self::Immutable { secret, finding } => write!(
                f,
                "Secret {secret} needs a change ({finding}) but is immutable. Delete it, or recreate it without \
                 `immutable: true`, and run again"
            ),
            Self::CaNameTaken(secret) => write!(
                f,
                "Secret {secret} holds data that is not hookcert's CA, and will not be overwritten. Choose another \
                 name with --ca-secret, or sign with that CA by passing it as --issuer-secret"
            ),
            Self::BadIssuer { secret, flaw } => write!(
                f,
                "cannot sign with Secret {secret}: {flaw}. It needs a valid CA certificate in tls.crt, allowed to \
                 sign for this webhook's name, and its unencrypted key in tls.key"
            ),
            Self::HeldBack { secret, finding, caller } => {
                write!(f, "Secret {secret} needs a new CA ({finding}), but its leaf works and ")?;
                match caller {
                    UnpreparedCaller::Unseen => {
                        write!(
                            f,
                            "no target that calls it was found, so nothing would trust that CA. Check the targets' names"
                        )
                    }
                    UnpreparedCaller::OnSystemRoots(host) => write!(
                        f,
                        "the entry for {host} trusts the system's roots, as its other callers may. Have its issuer \
                         renew it, or pass --take-over"
                    ),
                    UnpreparedCaller::PassedOver(host) => write!(
                        f,
                        "an entry for {host}, which this run passes over, would not trust that CA. Add that name \
                         with --service or --host"
                    ),
                }
            }
            Self::NothingToInject { secret, key } => write!(
                f,
                "Secret {secret} is missing or has no CA under the key \"{key}\". Run `create` first, with the same \
                 --ca-name"
            ),
        }
    }
}

impl std::error::Error for Refusal {}
