//! What identifies a certificate as hookcert's. All of it is part of the stored format.

use super::time::Span;

pub const ORGANIZATION: &str = "hookcert";
pub const CA_PREFIX: &str = "hookcert CA ";
pub const LEAF_PREFIX: &str = "hookcert leaf ";

/// The API server forgives no clock skew.
const MAX_BACKDATING: Span = Span(3600);

pub fn backdating(lifetime: Span) -> Span {
    lifetime.tenth().min(MAX_BACKDATING)
}

/// Recovers `backdating` from the whole span of one of our certificates.
pub fn backdating_of(whole: Span) -> Span {
    Span(whole.0 / 11).min(MAX_BACKDATING)
}

/// Whether a distinguished name is ours, with a common name that starts so.
pub fn is_on(name: &str, prefix: &str) -> bool {
    name.starts_with(&format!("O={ORGANIZATION}, CN={prefix}"))
}
