//! The only code that talks.

mod api;
mod connect;
mod error;
mod events;
mod handshake;
mod probe;
mod secrets;
mod targets;
mod wire;
mod workloads;

pub use api::{Api, back_off};
pub use connect::Access;
pub use error::ApiError;

use crate::plan::{Observed, Write};
use crate::spec::Spec;

/// How many requests or handshakes are in flight at once.
pub const PARALLEL: usize = 8;

impl Api {
    /// One after another, since the order matters: see `Observed`.
    pub async fn observe(&self, spec: &Spec) -> Result<Observed, ApiError> {
        let mut observed = Observed::default();
        (observed.targets, observed.absent) = self.read_targets(spec).await?;
        for id in &spec.restart {
            observed.workloads.push((id.clone(), self.read_workload(&spec.secret, id).await?));
        }
        observed.serving = self.read_secret(&spec.secret).await?;
        if let Some(id) = spec.signer.secret() {
            observed.signer = self.read_secret(id).await?;
        }
        Ok(observed)
    }

    pub async fn write(&self, spec: &Spec, write: &Write) -> Result<(), ApiError> {
        match write {
            Write::Target(injection) => self.inject(injection, spec.prefers_update).await,
            Write::Secret(write) => self.write_secret(write).await,
            Write::Workload(restart) => self.restart(&spec.secret, restart).await,
        }
    }
}
