//! What the user wants, validated.

mod arguments;
mod desired;
pub mod names;
mod policy;
mod template;

pub use desired::{CaSource, DEFAULT_TIMEOUT, DEFAULT_VALIDITY, KeyNames, Selector, Spec, TRACKING_LABELS};
pub use policy::{OtherManagers, OtherServersSecret, Policy, Rotation, WithoutLeaf};
pub use template::{CaChoice, SpecTemplate, validate_hold};
