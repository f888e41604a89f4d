//! Reading and rolling Deployments, StatefulSets and DaemonSets.

use serde::Deserialize;
use serde_json::{Value, json};

use super::api::{Address, Verb};
use super::wire::Metadata;
use super::{Api, ApiError};
use crate::plan::{ROLLED_FOR, Restart, Workload};
use crate::spec::WorkloadId;

#[derive(Deserialize)]
struct WireWorkload {
    metadata: Metadata,
    spec: Value,
    #[serde(default)]
    status: Value,
}

fn address<'a>(namespace: &'a str, id: &'a WorkloadId) -> Address<'a> {
    Address { resource: id.resource, namespace: Some(namespace), name: &id.name }
}

impl Api {
    pub(super) async fn read_workload(&self, namespace: &str, id: &WorkloadId) -> Result<Option<Workload>, ApiError> {
        let workload = self.get(address(namespace, id)).await?;
        Ok(workload.map(|WireWorkload { metadata, spec, status }| Workload {
            created: metadata.created(),
            version: metadata.resource_version,
            has_ready_pods: ["readyReplicas", "numberReady"].iter().any(|field| status[field].as_u64() > Some(0)),
            rolled_for: spec["template"]["metadata"]["annotations"][ROLLED_FOR].as_str().map(String::from),
        }))
    }

    pub(super) async fn restart(&self, namespace: &str, restart: &Restart) -> Result<(), ApiError> {
        let patch = json!({
            "metadata": {"resourceVersion": restart.version},
            "spec": {"template": {"metadata": {"annotations": {ROLLED_FOR: restart.fingerprint}}}},
        });
        self.send(Verb::MergePatch, address(namespace, &restart.workload), &patch).await
    }
}
