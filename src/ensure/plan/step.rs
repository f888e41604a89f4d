//! The steps of a plan. They hold no new key yet.

use super::diagnose::KeySet;
use crate::objects::{Injection, ObjectId, Restart, SecretEdit};
use crate::pki::{Algorithm, Authority, Cert, Profile};
use crate::report::Finding;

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
