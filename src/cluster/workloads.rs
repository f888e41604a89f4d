//! Reading and rolling Deployments, StatefulSets and DaemonSets.

use serde::Deserialize;
use serde_json::{Value, json};

use super::api::{Address, Verb};
use super::wire::Metadata;
use super::{Api, ApiError};
use crate::plan::{Restart, Workload};
use crate::spec::{Namespaced, WorkloadId};
use crate::text::hash;

#[derive(Deserialize)]
struct WireWorkload {
    metadata: Metadata,
    spec: Value,
    #[serde(default)]
    status: Value,
}

/// On a pod template: the fingerprint of the leaf that it was rolled for. A workload may mount several Secrets.
fn rolled_for(secret: &Namespaced) -> String {
    format!("hookcert/leaf-{:08x}", hash(&secret.name))
}

fn address<'a>(secret: &'a Namespaced, id: &'a WorkloadId) -> Address<'a> {
    Address { resource: id.resource, namespace: Some(&secret.namespace), name: &id.name }
}

impl Api {
    pub(super) async fn read_workload(
        &self,
        secret: &Namespaced,
        id: &WorkloadId,
    ) -> Result<Option<Workload>, ApiError> {
        let workload = self.get(address(secret, id)).await?;
        Ok(workload.map(|WireWorkload { metadata, spec, status }| Workload {
            created: metadata.created(),
            version: metadata.resource_version,
            has_ready_pods: ["readyReplicas", "numberReady"].iter().any(|field| status[field].as_u64() > Some(0)),
            rolled_for: spec["template"]["metadata"]["annotations"][rolled_for(secret)].as_str().map(String::from),
        }))
    }

    pub(super) async fn restart(&self, secret: &Namespaced, restart: &Restart) -> Result<(), ApiError> {
        let patch = json!({
            "metadata": {"resourceVersion": restart.version},
            "spec": {"template": {"metadata": {"annotations": {rolled_for(secret): restart.fingerprint}}}},
        });
        self.send(Verb::MergePatch, address(secret, &restart.workload), &patch).await
    }
}
