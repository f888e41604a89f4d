//! The only code that talks.

mod api;
mod client;
mod clock;
mod error;
mod events;
mod kubeconfig;
mod observe;
mod probe;
mod request;
mod secrets;
mod targets;
mod tls;
mod workloads;

pub use api::{Api, PARALLEL, back_off};
pub use error::ApiError;
pub use kubeconfig::Access;
pub use tls::install_tls_provider;
