//! What the user wants, validated.

mod arguments;
pub mod names;
mod policy;
mod wish;

pub use policy::{OtherManagers, OtherServersSecret, Policy, Rotation, WithoutLeaf};
pub use wish::{CaSource, DEFAULT_TIMEOUT, DEFAULT_VALIDITY, KeyNames, Selector, Spec, TRACKING_LABELS};
