//! PEM, verifying and issuing. Knows no Kubernetes, clock or I/O.

mod authority;
mod cert;
mod constraints;
mod flaw;
mod host;
mod issue;
mod key;
pub mod pem;
mod signature;
#[cfg(test)]
mod tests;
mod time;
mod verify;

pub use authority::Authority;
pub use cert::Cert;
pub use flaw::Flaw;
pub use host::Host;
pub use key::{Algorithm, Key};
pub use time::{Span, Time};
pub use verify::{Chain, verify};
