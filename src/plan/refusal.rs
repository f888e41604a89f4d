//! Why a run cannot go on, and what to do about it.

use std::fmt;

use super::Finding;
use crate::pki::{Flaw, Host};
use crate::spec::{Namespaced, TargetId};
use crate::text::list;

#[derive(Debug, PartialEq, Eq)]
pub enum Refusal {
    SeveralServers(Vec<Host>),
    NoSuchEntry { target: TargetId, points_at: Vec<Host> },
    NoNames,
    OtherInjector { target: TargetId, mark: &'static str },
    OtherIssuer { secret: Namespaced, mark: &'static str },
    Immutable { secret: Namespaced, finding: Finding },
    CaNameTaken(Namespaced),
    BadIssuer { secret: Namespaced, flaw: Flaw },
    HeldBack { secret: Namespaced, finding: Finding, hold: Hold },
    NothingToInject { secret: Namespaced, key: String },
}

/// Why a working leaf must stay with its CA in this run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hold {
    NoTargets,
    PassedOver(Host),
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
            Self::HeldBack { secret, finding, hold } => {
                write!(f, "Secret {secret} needs a new CA ({finding}), but its leaf works and ")?;
                match hold {
                    Hold::NoTargets => {
                        write!(
                            f,
                            "no target that calls it was found, so nothing would trust that CA. Check the targets' names"
                        )
                    }
                    Hold::PassedOver(host) => write!(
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
