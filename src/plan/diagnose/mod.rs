//! What is so: findings for each object, with no decision attached.

mod ca;
mod diagnosis;
mod keys;
mod selection;
mod serving;
mod tenant;

pub use ca::{CA_CERT, CA_KEY, holds_our_ca, stored_ca};
pub use diagnosis::{Diagnosis, diagnose};
pub use keys::KeySet;
pub use selection::Selected;
pub use serving::Leaf;
pub use tenant::Tenant;
