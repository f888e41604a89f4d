//! Reading and rolling Deployments, StatefulSets and DaemonSets.

use serde_json::json;

use super::api::Api;
use super::error::ApiError;
use super::request::{Address, Request};
use crate::objects::{Namespaced, Workload, WorkloadId};
use crate::plan::{Restart, roll_mark};

fn address<'a>(secret: &'a Namespaced, id: &'a WorkloadId) -> Address<'a> {
    Address { resource: id.resource, namespace: Some(&secret.namespace), name: &id.name }
}

impl Api {
    pub(super) async fn read_workload(
        &self,
        secret: &Namespaced,
        id: &WorkloadId,
    ) -> Result<Option<Workload>, ApiError> {
        self.get(address(secret, id)).await
    }

    pub(super) async fn restart(&self, secret: &Namespaced, restart: &Restart) -> Result<(), ApiError> {
        let patch = json!({
            "metadata": {"resourceVersion": restart.version},
            "spec": {"template": {"metadata": {"annotations": {roll_mark(secret): restart.fingerprint}}}},
        });
        self.send(Request::MergePatch, address(secret, &restart.workload), &patch).await
    }
}
