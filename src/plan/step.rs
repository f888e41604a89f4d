//! The steps of a plan. They hold no new key yet.

use std::collections::BTreeMap;

use super::diagnose::KeySet;
use super::finding::Finding;
use super::restart::Restart;
use crate::objects::{Entry, Namespaced, ObjectId, TargetId};
use crate::pki::{Algorithm, Authority, Cert, Profile};

/// One write, why it is needed, and when it may be made.
#[derive(Clone)]
pub struct Step {
    pub object: ObjectId,
    pub finding: Finding,
    pub action: Action,
    pub precondition: Precondition,
    /// The API servers may not have seen the bundles that it relies on, so they get a moment first.
    pub waits_for_caches: bool,
    /// Tried in turn where the object would grow too large. The step has failed even if one lands.
    pub fallbacks: Vec<Action>,
}

/// What must have become of the earlier steps of a pass.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Precondition {
    None,
    AllLanded,
    /// Each landed, or was stopped by a webhook that may be waiting for this very step.
    AllLandedOrBlocked,
}

/// What a step writes. Each carries the version that was read, and fails if that has changed.
#[derive(Clone)]
pub enum Action {
    Inject(Injection),
    Store(SecretEdit, Content),
    Restart(Restart),
}

/// Changes to a target's entries, made in one write.
#[derive(Clone)]
pub struct Injection {
    pub target: TargetId,
    pub version: String,
    pub edits: Vec<EntryEdit>,
}

/// Changes to one entry. `None` leaves a field as it is.
#[derive(Clone)]
pub struct EntryEdit {
    pub index: usize,
    pub bundle: Option<Vec<Cert>>,
    /// Clears `insecureSkipTLSVerify`, which the API server refuses beside a bundle.
    pub starts_verifying: bool,
    pub failure_policy: Option<String>,
}

impl EntryEdit {
    pub fn new(entry: &Entry, bundle: Option<Vec<Cert>>) -> Self {
        Self { index: entry.index, bundle, starts_verifying: entry.skips_verify, failure_policy: None }
    }
}

/// Which Secret to write, and the changes to its metadata.
#[derive(Clone, Default)]
pub struct SecretEdit {
    pub id: Namespaced,
    /// With none, the Secret is created.
    pub version: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    /// The UIDs of the owner references to remove.
    pub disowned: Vec<String>,
}

impl SecretEdit {
    pub fn changes_metadata(&self) -> bool {
        !self.labels.is_empty() || !self.annotations.is_empty() || !self.disowned.is_empty()
    }
}

/// The data that goes into a Secret.
#[derive(Clone)]
pub enum Content {
    Unchanged,
    /// `ca.crt` alone, under this key.
    Cas(String, Vec<Cert>),
    NewCa(Algorithm),
    NewLeaf(Box<LeafOrder>),
}

/// A leaf to issue, and what is stored beside it.
#[derive(Clone)]
pub struct LeafOrder {
    /// `None` for a one-time CA.
    pub authority: Option<Authority>,
    pub profile: Profile,
    pub keys: KeySet,
    pub cas: Vec<Cert>,
    /// Pods may be serving an earlier leaf.
    pub replaces: bool,
}
