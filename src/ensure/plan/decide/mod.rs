//! What to do: keep the leaf, renew it, move to a new CA, wait or refuse.

mod case;
mod decision;
mod profile;
mod rules;
#[cfg(test)]
mod tests;

pub use case::{Baseline, Case, is_ca_proven};
pub use decision::{Course, Decision, decide};
