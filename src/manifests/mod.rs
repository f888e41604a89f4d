//! Reading a user's YAML, and printing ours.

mod advice;
mod arguments;
mod deadlock;
mod discover;
mod input;
mod jobs;
mod rbac;

use anyhow::Result;
use serde_json::{Value, json};

pub use discover::{Found, Given};
pub use input::Input;

use crate::pki::Span;
use crate::spec::{Signer, Spec};
use crate::text::{hash, shorten};

/// The CronJob controller needs the rest of 63 characters for its Jobs.
pub const MAX_NAME: usize = 52;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Flavor {
    Kubectl,
    Argocd,
}

/// How hookcert is to run in a cluster.
pub struct Install {
    pub spec: Spec,
    pub name: String,
    pub image: String,
    pub flavor: Flavor,
    pub ships_secrets: bool,
    pub hold: Span,
    pub timeout: Span,
}

pub fn default_name(secret: &str) -> String {
    let name = format!("{secret}-hookcert").replace('.', "-");
    if name.len() <= MAX_NAME { name } else { format!("{}-{:08x}", shorten(&name, MAX_NAME - 9), hash(secret)) }
}

impl Install {
    /// The YAML to add to `input`, and warnings about `input` itself.
    pub fn additions_to(&self, input: &Input) -> Result<(String, Vec<String>)> {
        let mut warnings = [self.advice(input), self.deadlocks(input)].concat();
        let mut yaml = String::new();
        // The Job comes last, so that `kubectl apply` has sent everything else when it starts.
        for object in [self.rbac(), self.empty_secrets(), vec![self.cron_job(), self.job()]].concat() {
            match input.twin_of(&object) {
                Some(twin) if *twin == object || twin["kind"] == "Secret" => continue,
                Some(twin) => warnings.push(format!("the input has another {}: replace it", input::describe(twin))),
                None => {}
            }
            let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
            yaml += &format!("---\n{}", serde_saphyr::to_string_with_options(&object, options)?);
        }
        Ok((yaml, warnings))
    }

    fn labels(&self) -> Value {
        json!({"app.kubernetes.io/name": "hookcert", "app.kubernetes.io/component": self.name})
    }

    /// `fields` follow the metadata.
    fn object(&self, api_version: &str, kind: &str, namespace: Option<&str>, name: &str, fields: Value) -> Value {
        let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
        if let Some(namespace) = namespace {
            object["metadata"]["namespace"] = json!(namespace);
        }
        object["metadata"]["labels"] = self.labels();
        for (key, value) in fields.as_object().into_iter().flatten() {
            object[key] = value.clone();
        }
        object
    }

    /// With no `data`, which each apply would empty, and no `type`, which an existing Secret cannot change.
    fn empty_secrets(&self) -> Vec<Value> {
        let ca = if let Signer::Own(ca) = &self.spec.signer { Some(ca) } else { None };
        let shipped = [&self.spec.secret].into_iter().chain(ca).filter(|_| self.ships_secrets);
        let secret = |id: &crate::spec::Namespaced| {
            let mut secret = self.object("v1", "Secret", Some(&id.namespace), &id.name, json!({}));
            self.spec.labels.iter().for_each(|(key, value)| secret["metadata"]["labels"][key] = json!(value));
            secret
        };
        shipped.map(secret).collect()
    }
}
