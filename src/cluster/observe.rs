//! The planner's reads and writes, as requests.

use super::api::Api;
use super::error::ApiError;
use crate::plan::{Observed, Read, Write};
use crate::spec::Spec;

impl Api {
    /// One after another, since the order matters.
    pub async fn observe(&self, spec: &Spec) -> Result<Observed, ApiError> {
        let mut observed = Observed::default();
        for read in Read::ORDER {
            match read {
                Read::Targets => (observed.targets, observed.absent) = self.read_targets(spec).await?,
                Read::Workloads => {
                    for id in &spec.restart {
                        observed.workloads.push((id.clone(), self.read_workload(&spec.secret, id).await?));
                    }
                }
                Read::ServingSecret => observed.serving = self.read_secret(&spec.secret).await?,
                Read::CaSecret => {
                    if let Some(id) = spec.ca.secret() {
                        observed.ca = self.read_secret(id).await?;
                    }
                }
            }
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
