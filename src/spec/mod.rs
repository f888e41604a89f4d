//! What the user wants, validated.

mod destination;
mod kinds;
pub mod names;

use std::collections::BTreeMap;
use std::fmt;

pub use destination::Destination;
pub use kinds::{INJECTOR_MARKS, Kind, Resource, TargetId, WorkloadId};

use crate::pki::{Algorithm, Host, Span};

/// Long, because a one-shot cannot promise that it will run again.
pub const DEFAULT_VALIDITY: Span = Span::years(10);
pub const DEFAULT_TIMEOUT: Span = Span(120);
pub const DEFAULT_CLUSTER_DOMAIN: &str = "cluster.local";
/// The label on every Secret that hookcert creates.
pub const MANAGED_BY: (&str, &str) = ("app.kubernetes.io/managed-by", "hookcert");

/// An `Option` is `Some` only where the user gave the flag: a default never causes a reissue.
#[derive(Clone, Debug, Default)]
pub struct Spec {
    pub secret: Namespaced,
    pub signer: Signer,
    pub targets: Vec<TargetId>,
    pub selector: Option<Selector>,
    pub skip_missing: bool,
    pub services: Vec<Namespaced>,
    pub hosts: Vec<Host>,
    /// Put into a new leaf, but not worth a reissue.
    pub optional_hosts: Vec<Host>,
    pub cluster_domain: Option<String>,
    pub take_over: bool,
    pub validity: Option<Span>,
    pub ca_validity: Option<Span>,
    pub renew_before: Option<Span>,
    pub overlap: Option<Span>,
    pub algorithm: Option<Algorithm>,
    pub keys: KeyNames,
    pub labels: BTreeMap<String, String>,
    pub secret_type: Option<String>,
    pub restart: Vec<WorkloadId>,
    pub probe: bool,
    pub failure_policy: Option<String>,
    /// Write targets by update, and by patch only where that is forbidden.
    pub prefers_update: bool,
    pub goal: Goal,
}

impl Spec {
    pub fn names_targets(&self) -> bool {
        !self.targets.is_empty() || self.selector.is_some()
    }

    pub fn names_hosts(&self) -> bool {
        !self.services.is_empty() || !self.hosts.is_empty()
    }

    /// `NAME.NS.svc` first, then the other names by which a pod may call the Service.
    pub fn names_of(&self, service: &Namespaced) -> [Host; 4] {
        let Namespaced { namespace, name } = service;
        let domain = self.cluster_domain.as_deref().unwrap_or(DEFAULT_CLUSTER_DOMAIN);
        [
            service.service_host(),
            Host::dns(name),
            Host::dns(&format!("{name}.{namespace}")),
            Host::dns(&format!("{name}.{namespace}.svc.{domain}")),
        ]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Goal {
    #[default]
    Ensure,
    RotateLeaf,
    RotateCa,
    Revoke,
    /// `check --wait`: it is enough that each entry accepts the stored leaf.
    Gate,
    /// kube-webhook-certgen's `patch`: every entry is selected, whatever it points at.
    PatchAll,
}

impl Goal {
    pub fn rotates(self) -> bool {
        matches!(self, Self::RotateLeaf | Self::RotateCa | Self::Revoke)
    }
}

/// Who signs a new leaf.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Signer {
    /// hookcert's own CA, in this Secret.
    Own(Namespaced),
    /// The user's CA, in this Secret.
    Issuer(Namespaced),
    /// A CA whose key is dropped after one leaf, as kube-webhook-certgen has it.
    OneTime,
    /// Something else writes the serving Secret.
    #[default]
    Nobody,
}

impl Signer {
    pub fn secret(&self) -> Option<&Namespaced> {
        match self {
            Self::Own(secret) | Self::Issuer(secret) => Some(secret),
            Self::OneTime | Self::Nobody => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Selector {
    pub labels: String,
    pub kinds: Vec<Kind>,
}

#[derive(Clone, Debug, Default)]
pub struct KeyNames {
    pub cert: Option<String>,
    pub key: Option<String>,
    pub ca: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Namespaced {
    pub namespace: String,
    pub name: String,
}

impl Namespaced {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    /// Where the CA of the serving Secret with this name is kept, unless `--ca-secret` says otherwise.
    pub fn default_ca(&self) -> Self {
        Self::new(&self.namespace, &format!("{}-ca", self.name))
    }

    /// The name that the API server expects of the Service with this name.
    pub fn service_host(&self) -> Host {
        Host::dns(&format!("{}.{}.svc", self.name, self.namespace))
    }
}

impl fmt::Display for Namespaced {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}
