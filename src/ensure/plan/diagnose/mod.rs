//! What is so: findings for each object, with no decision attached.

mod ca;
mod diagnosis;
mod keys;
mod other_names;
mod selection;
mod serving;

pub use ca::{CA_CERT, CA_KEY, holds_our_ca, stored_ca};
pub use diagnosis::{Diagnosis, diagnose};
pub use keys::KeySet;
pub use other_names::OtherNames;
pub use selection::Selected;
pub use serving::Leaf;
