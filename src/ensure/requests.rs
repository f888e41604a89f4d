//! The planner's reads and writes, as requests.

use super::plan::{Observed, Read, Write};
use crate::cluster::{Api, ApiError};
use crate::spec::Spec;

/// One read after another, since the order matters.
pub async fn observe(api: &Api, spec: &Spec) -> Result<Observed, ApiError> {
    let mut observed = Observed::default();
    for read in Read::ORDER {
        match read {
            Read::Targets => (observed.targets, observed.absent) = api.read_targets(spec).await?,
            Read::Workloads => {
                for id in &spec.restart {
                    observed.workloads.push((id.clone(), api.read_workload(&spec.secret.namespace, id).await?));
                }
            }
            Read::ServingSecret => observed.serving = api.read_secret(&spec.secret).await?,
            Read::CaSecret => {
                if let Some(id) = spec.ca.secret() {
                    observed.ca = api.read_secret(id).await?;
                }
            }
        }
    }
    Ok(observed)
}

pub async fn write(api: &Api, spec: &Spec, write: &Write) -> Result<(), ApiError> {
    match write {
        Write::Target(injection) => api.inject(injection, spec.prefers_update).await,
        Write::Secret(write) => api.write_secret(write).await,
        Write::Workload(restart) => api.restart(&spec.secret.namespace, restart).await,
    }
}
