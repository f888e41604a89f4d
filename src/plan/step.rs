//! The steps of a plan, and the writes that they become once their keys are made.

use std::collections::BTreeMap;

use anyhow::Result;

use super::restart::REPLACED;
use super::serving::Keys;
use super::signing::{CA_CERT, CA_KEY};
use super::{Finding, Object};
use crate::pki::{Algorithm, Authority, Cert, Host, Span, Time, pem};
use crate::spec::{DEFAULT_VALIDITY, MANAGED_BY, Namespaced, Spec, TargetId, WorkloadId};

const TLS_TYPE: &str = "kubernetes.io/tls";

#[derive(Clone)]
pub struct Step {
    pub object: Object,
    pub finding: Finding,
    pub action: Action,
}

#[derive(Clone)]
pub enum Action {
    Inject(Injection),
    StoreCa(Slot, Algorithm),
    StoreLeaf(Slot, LeafOrder),
    /// Writes `ca.crt` alone.
    Record {
        slot: Slot,
        key: String,
        bundle: Vec<Cert>,
    },
    Restart(Restart),
}

/// A Secret to write, at the version that was read. With no version it is created.
#[derive(Clone)]
pub struct Slot {
    pub id: Namespaced,
    pub version: Option<String>,
}

#[derive(Clone)]
pub struct Injection {
    pub target: TargetId,
    pub version: String,
    pub edits: Vec<EntryEdit>,
}

#[derive(Clone)]
pub struct EntryEdit {
    pub index: usize,
    pub bundle: Option<Vec<Cert>>,
    pub starts_verifying: bool,
    pub failure_policy: Option<String>,
}

#[derive(Clone)]
pub struct LeafOrder {
    /// `None` for a one-time CA.
    pub authority: Option<Authority>,
    pub names: Vec<Host>,
    pub algorithm: Algorithm,
    pub keys: Keys,
    pub bundle: Vec<Cert>,
    /// The API servers may not have seen its CA yet, so they get a moment first.
    pub needs_settling: bool,
    /// The stored leaf is missing or broken, so a webhook that blocks step 3 may be waiting for this one.
    pub is_urgent: bool,
    /// Pods may be serving an earlier leaf.
    pub replaces: bool,
}

#[derive(Clone)]
pub struct Restart {
    pub workload: WorkloadId,
    pub version: String,
    pub fingerprint: String,
}

#[derive(Clone)]
pub enum Write {
    Target(Injection),
    Secret(SecretWrite),
    Workload(Restart),
}

/// Keys and annotations to set. The type and the labels apply only to a new Secret.
#[derive(Clone)]
pub struct SecretWrite {
    pub slot: Slot,
    pub secret_type: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub data: BTreeMap<String, Vec<u8>>,
}

impl SecretWrite {
    fn new<const N: usize>(spec: &Spec, slot: &Slot, data: [(&str, Vec<u8>); N]) -> Self {
        let data: BTreeMap<_, _> = data.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
        let fitting = if data.contains_key(CA_CERT) && data.contains_key(CA_KEY) { TLS_TYPE } else { "Opaque" };
        let secret_type = spec.secret_type.clone().unwrap_or_else(|| fitting.into());
        let mut labels = spec.labels.clone();
        labels.insert(MANAGED_BY.0.into(), MANAGED_BY.1.into());
        Self { slot: slot.clone(), secret_type, labels, annotations: BTreeMap::new(), data }
    }
}

impl Action {
    /// Makes the keys that the step calls for: the only part of planning that is not a pure function.
    pub fn realize(&self, spec: &Spec, now: Time) -> Result<Write> {
        let life = |given: Option<Span>| given.unwrap_or(DEFAULT_VALIDITY);
        let new_ca = |algorithm| Authority::generate(algorithm, now, life(spec.ca_validity));
        Ok(match self {
            Self::Inject(injection) => Write::Target(injection.clone()),
            Self::Restart(restart) => Write::Workload(restart.clone()),
            Self::Record { slot, key, bundle } => {
                Write::Secret(SecretWrite::new(spec, slot, [(key, pem::encode_certificates(bundle))]))
            }
            Self::StoreCa(slot, algorithm) => {
                let ca = new_ca(*algorithm)?;
                let data = [(CA_CERT, pem::encode_certificates([&ca.cert])), (CA_KEY, ca.key_pem())];
                Write::Secret(SecretWrite::new(spec, slot, data))
            }
            Self::StoreLeaf(slot, order) => {
                let ca = order.authority.clone().map_or_else(|| new_ca(order.algorithm), Ok)?;
                let (leaf, key) = ca.issue(&order.names, order.algorithm, now, life(spec.validity))?;
                let bundle = super::distinct(order.bundle.iter().chain([ca.root()]));
                let data = [
                    (&*order.keys.cert, pem::encode_certificates([&leaf].into_iter().chain(&ca.intermediates()))),
                    (&*order.keys.key, if order.authority.is_some() { key.pkcs8_pem() } else { key.sec1_pem()? }),
                    (&*order.keys.ca, pem::encode_certificates(&bundle)),
                ];
                let mut write = SecretWrite::new(spec, slot, data);
                write.annotations.extend(order.replaces.then(|| (REPLACED.into(), leaf.fingerprint())));
                Write::Secret(write)
            }
        })
    }
}
