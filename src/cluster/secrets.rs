//! Reading, writing and deleting Secrets.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::api::{Address, Verb};
use super::wire::{Bytes, Metadata, base64};
use super::{Api, ApiError};
use crate::plan::{Secret, SecretWrite};
use crate::spec::{Namespaced, Resource};

#[derive(Deserialize)]
struct WireSecret {
    metadata: Metadata,
    #[serde(default)]
    immutable: bool,
    #[serde(default)]
    data: BTreeMap<String, Bytes>,
}

impl Api {
    pub async fn read_secret(&self, id: &Namespaced) -> Result<Option<Secret>, ApiError> {
        let secret = self.get(Address::of(Resource::SECRET, id)).await?;
        Ok(secret.map(|WireSecret { metadata, immutable, data }| Secret {
            created: metadata.created(),
            version: metadata.resource_version,
            immutable,
            labels: metadata.labels,
            annotations: metadata.annotations,
            data: data.into_iter().map(|(key, value)| (key, value.0)).collect(),
        }))
    }

    pub(super) async fn write_secret(&self, write: &SecretWrite) -> Result<(), ApiError> {
        let at = Address::of(Resource::SECRET, &write.slot.id);
        let edit = |secret: &mut Value| {
            for (key, value) in &write.data {
                secret["data"][key] = base64(value);
            }
            for (key, value) in &write.annotations {
                secret["metadata"]["annotations"][key] = json!(value);
            }
        };
        if let Some(version) = &write.slot.version {
            return self.update(at, version, edit).await;
        }
        // No owner: a Secret that is collected with its Job takes the webhook down.
        let mut secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": at.name, "labels": write.labels},
            "type": write.secret_type,
        });
        edit(&mut secret);
        self.send(Verb::Create, at, &secret).await
    }

    pub async fn delete_secret(&self, id: &Namespaced, version: &str) -> Result<(), ApiError> {
        let options =
            json!({"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": {"resourceVersion": version}});
        self.send(Verb::Delete, Address::of(Resource::SECRET, id), &options).await
    }
}
