//! What in a user's manifests would undo hookcert's work, or miss it.

use std::collections::BTreeSet;

use super::discover::{keys_of, secret_volumes};
use super::input::{describe, items, pod_of, text};
use super::{Input, Install};
use crate::text::list;

impl Install {
    pub(super) fn advice(&self, input: &Input) -> Vec<String> {
        let (spec, mut advice) = (&self.spec, Vec::new());
        let calls = input.calls_of(spec).into_iter().filter(|call| call.client_config.get("caBundle").is_some());
        for target in calls.map(|call| call.target).collect::<BTreeSet<_>>() {
            advice.push(format!(
                "{target} sets caBundle. Delete that line: each apply writes the placeholder back, and the webhook \
                 fails until the Job has run"
            ));
        }
        if input
            .find("Secret", &spec.secret.namespace, &spec.secret.name)
            .is_some_and(|it| keys_of(it).next().is_some())
        {
            advice.push(format!(
                "Secret {} is in the input with data, which each apply writes over the certificate. Delete it, or \
                 make it Opaque with no data",
                spec.secret
            ));
        }
        let keys = [(&spec.keys.cert, "tls.crt"), (&spec.keys.key, "tls.key"), (&spec.keys.ca, "ca.crt")];
        let written = keys.map(|(given, default)| given.as_deref().unwrap_or(default));
        for object in input.in_namespace(&spec.secret.namespace) {
            let pod = pod_of(object);
            if items(&pod["spec"]["containers"]).iter().any(|it| text(&it["image"]).contains("webhook-certgen")) {
                advice.push(format!("{} makes certificates too. Delete it, or the two will fight", describe(object)));
            }
            let mounted =
                secret_volumes(pod).filter(|(name, _)| *name == spec.secret.name).flat_map(|(_, items)| items);
            let unknown: Vec<_> = mounted.map(|item| text(&item["key"])).filter(|key| !written.contains(key)).collect();
            if !unknown.is_empty() {
                advice.push(format!(
                    "{} mounts the keys {}, but a new Secret will have {}. Pass --cert-name, --key-name and --ca-name",
                    describe(object),
                    list(unknown),
                    list(written)
                ));
            }
        }
        advice
    }
}
