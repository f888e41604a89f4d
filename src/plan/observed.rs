//! What one pass read from the cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::pki::{Cert, Time, pem};
use crate::spec::{Destination, MANAGED_BY, TargetId, WorkloadId};

/// Read in the order of its fields. With the version checks on every write, that order is what
/// stops a slow run from undoing a faster one.
#[derive(Clone, Default)]
pub struct Observed {
    pub targets: Vec<Target>,
    /// Named outright, and not there.
    pub absent: Vec<TargetId>,
    pub workloads: Vec<(WorkloadId, Option<Workload>)>,
    pub serving: Option<Secret>,
    /// The CA Secret or the issuer Secret.
    pub signer: Option<Secret>,
}

#[derive(Clone)]
pub struct Target {
    pub id: TargetId,
    pub version: String,
    pub entries: Vec<Entry>,
    /// The annotation by which another injector claims it.
    pub injector: Option<&'static str>,
    /// A field manager that applies manifests, and owns a `caBundle`.
    pub applier: Option<String>,
}

/// One webhook of a configuration, a CRD's conversion webhook, or an APIService.
#[derive(Clone)]
pub struct Entry {
    /// Its place in `webhooks`.
    pub index: usize,
    pub to: Destination,
    pub bundle: Bundle,
    pub skips_verify: bool,
    pub failure_policy: Option<String>,
}

#[derive(Clone)]
pub struct Bundle {
    pub certs: Arc<[Cert]>,
    pub is_empty: bool,
}

impl Bundle {
    pub fn parse(text: &[u8]) -> Self {
        Self { certs: pem::bundle(text).into(), is_empty: text.is_empty() }
    }
}

#[derive(Clone)]
pub struct Workload {
    pub version: String,
    pub created: Time,
    pub has_ready_pods: bool,
    /// The fingerprint of the leaf that it was last rolled for.
    pub rolled_for: Option<String>,
}

/// It has no `Debug`, so that its data cannot be printed.
#[derive(Clone, Default)]
pub struct Secret {
    pub version: String,
    pub created: Time,
    pub immutable: bool,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub data: BTreeMap<String, Vec<u8>>,
}

impl Secret {
    /// Empty where the key is absent.
    pub fn get(&self, key: &str) -> &[u8] {
        self.data.get(key).map_or(&[], Vec::as_slice)
    }

    pub fn has(&self, key: &str) -> bool {
        !self.get(key).trim_ascii().is_empty()
    }

    pub fn is_ours(&self) -> bool {
        self.labels.get(MANAGED_BY.0).is_some_and(|manager| manager == MANAGED_BY.1)
    }
}
