//! Reading the four kinds of target, and writing their bundles.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use serde_json::{Value, json};

use super::api::{Address, Verb};
use super::wire::{Bytes, ManagedFields, Metadata, base64};
use super::{Api, ApiError};
use crate::pki::pem;
use crate::plan::{Bundle, Entry, Injection, Target};
use crate::spec::{Destination, INJECTOR_MARKS, Kind, Namespaced, Spec, TargetId};

/// Field managers that apply manifests without saying so, as server-side apply does.
const APPLIERS: [&str; 5] = ["kubectl-client-side-apply", "kubectl-replace", "helm", "argocd", "terraform"];

#[derive(Deserialize)]
struct WireTarget {
    metadata: Metadata,
    #[serde(default)]
    webhooks: Vec<Webhook>,
    #[serde(default)]
    spec: WireSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Webhook {
    client_config: ClientConfig,
    failure_policy: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClientConfig {
    service: Option<ServiceReference>,
    url: Option<String>,
    ca_bundle: Bytes,
}

#[derive(Deserialize)]
struct ServiceReference {
    namespace: String,
    name: String,
    port: Option<u16>,
}

/// A CRD's or an APIService's.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireSpec {
    conversion: Conversion,
    service: Option<ServiceReference>,
    ca_bundle: Bytes,
    #[serde(rename = "insecureSkipTLSVerify")]
    skips_verify: bool,
}

#[derive(Default, Deserialize)]
struct Conversion {
    webhook: Option<Webhook>,
}

/// Most targets hold the same bundle, which is then parsed and kept once.
#[derive(Default)]
struct Reader(HashMap<Bytes, Bundle>);

impl Reader {
    fn target(&mut self, kind: Kind, WireTarget { metadata, webhooks, spec }: WireTarget) -> Result<Target, ApiError> {
        let id = TargetId { kind, name: metadata.name };
        let webhooks = match kind {
            Kind::Mutating | Kind::Validating => webhooks,
            Kind::Crd => spec.conversion.webhook.into_iter().collect(),
            Kind::ApiService => {
                let client_config = ClientConfig { service: spec.service, url: None, ca_bundle: spec.ca_bundle };
                vec![Webhook { client_config, failure_policy: None }]
            }
        };
        let mut entries = Vec::new();
        for (index, Webhook { client_config, failure_policy }) in webhooks.into_iter().enumerate() {
            let to = match (client_config.service, client_config.url) {
                (Some(it), _) => Destination::service(Namespaced::new(&it.namespace, &it.name), it.port),
                (None, Some(url)) => Destination::url(&url).ok_or_else(|| {
                    ApiError::Failed(format!("{id} has a url with no valid host name ({url}). Correct it"))
                })?,
                (None, None) => continue,
            };
            let bundle =
                self.0.entry(client_config.ca_bundle).or_insert_with_key(|text| Bundle::parse(&text.0)).clone();
            entries.push(Entry { index, to, bundle, skips_verify: spec.skips_verify, failure_policy });
        }
        let is_marked = |mark: &&str| metadata.annotations.get(*mark).is_some_and(|value| value != "false");
        Ok(Target {
            id,
            version: metadata.resource_version,
            entries,
            injector: INJECTOR_MARKS.into_iter().find(is_marked),
            applier: metadata.managed_fields.into_iter().find(applies_a_bundle).map(|fields| fields.manager),
        })
    }
}

fn applies_a_bundle(fields: &ManagedFields) -> bool {
    let is_applier = fields.operation == "Apply" || APPLIERS.iter().any(|name| fields.manager.starts_with(name));
    is_applier && fields.fields_v1.as_ref().is_some_and(|owned| owned.get().contains("\"f:caBundle\""))
}

fn address(kind: Kind, name: &str) -> Address<'_> {
    Address { resource: kind.resource(), namespace: None, name }
}

impl Api {
    /// The targets that exist, and the named ones that do not.
    pub(super) async fn read_targets(&self, spec: &Spec) -> Result<(Vec<Target>, Vec<TargetId>), ApiError> {
        let (mut reader, mut found, mut absent) = (Reader::default(), BTreeMap::new(), Vec::new());
        let mut keep = |kind, wire| {
            let target = reader.target(kind, wire)?;
            found.insert(target.id.clone(), target);
            Ok(())
        };
        if let Some(selector) = &spec.selector {
            for &kind in &selector.kinds {
                self.list(address(kind, ""), &selector.labels, |wire| keep(kind, wire)).await?;
            }
        }
        for id in &spec.targets {
            match self.get(address(id.kind, &id.name)).await? {
                Some(wire) => keep(id.kind, wire)?,
                None => absent.push(id.clone()),
            }
        }
        Ok((found.into_values().collect(), absent))
    }

    /// By JSON patch or by update, whichever RBAC grants. Never by server-side apply, which would
    /// keep the target's owner from removing a webhook.
    pub(super) async fn inject(&self, injection: &Injection, prefers_update: bool) -> Result<(), ApiError> {
        let (at, version) = (address(injection.target.kind, &injection.target.name), &injection.version);
        let edits = edits(injection);
        let write = async |by_update| match by_update {
            true => self.update(at, version, |object| apply(&edits, object)).await,
            false => self.patch(at, version, &edits).await,
        };
        match write(prefers_update).await {
            Err(first @ ApiError::Forbidden(_)) => match write(!prefers_update).await {
                Err(ApiError::Forbidden(_)) => Err(first),
                result => result,
            },
            result => result,
        }
    }

    async fn patch(&self, at: Address<'_>, version: &str, edits: &[Edit]) -> Result<(), ApiError> {
        // A stale `replace` of the version gives 409, where a `test` would give a generic 422.
        let guard = json!({"op": "replace", "path": "/metadata/resourceVersion", "value": version});
        let add =
            |edit: &Edit| json!({"op": "add", "path": format!("{}/{}", edit.parent, edit.field), "value": edit.value});
        let result = self.send(Verb::JsonPatch, at, &[guard].into_iter().chain(edits.iter().map(add)).collect()).await;
        // So does a stale version together with an entry that has vanished.
        let is_invalid = matches!(result, Err(ApiError::Invalid(_)));
        if is_invalid && self.get_at_version(at, version).await.is_err_and(|error| error.is_race()) {
            return Err(ApiError::Conflict);
        }
        result
    }
}

struct Edit {
    /// A JSON pointer.
    parent: String,
    field: &'static str,
    value: Value,
}

fn edits(injection: &Injection) -> Vec<Edit> {
    let mut edits = Vec::new();
    for entry in &injection.edits {
        let mut set = |parent: &str, field, value| edits.push(Edit { parent: parent.into(), field, value });
        let client_config = injection.target.kind.client_config(entry.index);
        if let Some(bundle) = &entry.bundle {
            set(&client_config, "caBundle", base64(&pem::encode_certificates(bundle)));
        }
        if entry.starts_verifying {
            set(&client_config, "insecureSkipTLSVerify", json!(false));
        }
        if let Some(policy) = &entry.failure_policy {
            set(&format!("/webhooks/{}", entry.index), "failurePolicy", json!(policy));
        }
    }
    edits
}

fn apply(edits: &[Edit], object: &mut Value) {
    for edit in edits {
        if let Some(Value::Object(parent)) = object.pointer_mut(&edit.parent) {
            parent.insert(edit.field.into(), edit.value.clone());
        }
    }
}
