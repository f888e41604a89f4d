//! Finding the targets, the Service and the mounted Secret in a user's manifests.
//! An error here names the flag that settles the matter.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::Input;
use super::input::{items, name_of, pod_of, text};
use crate::pki::Host;
use crate::spec::names::{self, Reference};
use crate::spec::{Destination, INJECTOR_MARKS, Kind, Namespaced, Spec, TargetId};
use crate::text::list;

/// What the flags already say.
pub struct Given {
    pub namespace: Option<String>,
    pub secret: Option<String>,
    pub targets: Option<Vec<TargetId>>,
    pub services: Vec<Reference>,
    pub hosts: Vec<Host>,
    pub take_over: bool,
}

pub struct Found {
    pub namespace: Option<String>,
    pub secret: String,
    pub targets: Vec<TargetId>,
    pub services: Vec<Reference>,
    pub hosts: Vec<Host>,
}

/// One webhook, conversion webhook or APIService of the input.
pub(super) struct Call<'a> {
    pub target: TargetId,
    pub object: &'a Value,
    pub webhook: &'a Value,
    pub client_config: &'a Value,
    pub to: Destination,
}

impl Input {
    pub(super) fn calls(&self) -> Vec<Call<'_>> {
        let mut calls = Vec::new();
        for object in self.objects() {
            let is_it = |kind: &Kind| {
                object["kind"] == kind.resource().kind && text(&object["apiVersion"]).starts_with(kind.resource().group)
            };
            let Some(kind) = Kind::ALL.into_iter().find(is_it) else { continue };
            for index in 0..if kind.is_admission() { items(&object["webhooks"]).len() } else { 1 } {
                let Some(client_config) = object.pointer(&kind.client_config(index)) else { continue };
                let to = match &client_config["service"] {
                    Value::Null => Destination::url(text(&client_config["url"])),
                    it => Some(Destination::service(Namespaced::new(text(&it["namespace"]), text(&it["name"])), None)),
                };
                let (target, webhook) = (TargetId { kind, name: name_of(object).into() }, &object["webhooks"][index]);
                calls.extend(to.map(|to| Call { target, object, webhook, client_config, to }));
            }
        }
        calls
    }

    /// The calls that a run with this spec will manage.
    pub(super) fn calls_of(&self, spec: &Spec) -> Vec<Call<'_>> {
        let names: Vec<_> = spec.services.iter().flat_map(|it| spec.names_of(it)).chain(spec.hosts.clone()).collect();
        let targets: HashSet<_> = spec.targets.iter().collect();
        let is_managed = |call: &Call| {
            (spec.selector.is_some() || targets.contains(&call.target))
                && names.iter().any(|it| it.covers(&call.to.host))
        };
        self.calls().into_iter().filter(is_managed).collect()
    }

    pub fn discover(&self, given: Given) -> Result<Found, String> {
        let calls = chosen_calls(self.calls(), &given)?;
        calls.iter().try_for_each(|call| check_call(call, given.take_over))?;
        let servers: BTreeSet<_> = calls.iter().filter_map(|call| call.to.service.as_ref()).collect();
        let namespaces: BTreeSet<_> = servers.iter().map(|service| &service.namespace).collect();
        let namespace = match (given.namespace, namespaces.len()) {
            (None, 2..) => {
                return Err(format!(
                    "the Services are in several namespaces ({}). Choose with --namespace",
                    list(namespaces)
                ));
            }
            (given, _) => given.or(namespaces.first().map(ToString::to_string)),
        };
        let (mut services, mut hosts) = (given.services, given.hosts);
        services.retain(|named| servers.iter().all(|server| !is_named(server, named)));
        services.extend(
            servers.iter().map(|it| Reference { namespace: Some(it.namespace.clone()), name: it.name.clone() }),
        );
        if services.is_empty() && hosts.is_empty() {
            hosts.extend(calls.first().map(|call| call.to.host.clone()));
        }
        let secret = match given.secret {
            Some(secret) => secret,
            None => self.mounted_secret(namespace.as_deref().unwrap_or_default(), &servers)?,
        };
        let targets = calls.iter().map(|call| call.target.clone()).filter(|_| given.targets.is_none()).collect();
        Ok(Found { namespace, secret, targets, services, hosts })
    }

    fn mounted_secret(&self, namespace: &str, servers: &BTreeSet<&Namespaced>) -> Result<String, String> {
        let services = servers.iter().filter_map(|id| self.find("Service", &id.namespace, &id.name));
        let selectors: Vec<_> = services.filter_map(|service| service["spec"]["selector"].as_object()).collect();
        let is_server = |pod: &&Value| {
            let labels = &pod["metadata"]["labels"];
            selectors.is_empty() || selectors.iter().any(|it| it.iter().all(|(key, value)| labels[key] == *value))
        };
        let pods = self.in_namespace(namespace).map(pod_of).filter(is_server);
        let mut mounted: BTreeSet<_> = pods.flat_map(secret_volumes).map(|(name, _)| name).collect();
        for secret in self.in_namespace(namespace).filter(|it| it["kind"] == "Secret" && holds_something_else(it)) {
            mounted.remove(name_of(secret));
        }
        match (mounted.first(), mounted.len()) {
            (Some(name), 1) => names::object(name).map_err(|rule| format!("bad Secret name \"{name}\": {rule}")),
            (None, _) => Err("no pod behind the webhook mounts a Secret. Mount one, or name it with --secret".into()),
            _ => Err(format!("the webhook's pods mount several Secrets ({}). Choose with --secret", list(mounted))),
        }
    }
}

fn is_named(service: &Namespaced, reference: &Reference) -> bool {
    reference.resolve(&service.namespace) == *service
}

fn chosen_calls<'a>(mut calls: Vec<Call<'a>>, given: &Given) -> Result<Vec<Call<'a>>, String> {
    if let Some(targets) = given.targets.as_ref().filter(|targets| !targets.is_empty()) {
        calls.retain(|call| targets.contains(&call.target));
    }
    let all: BTreeSet<_> = calls.iter().map(|call| call.to.host.clone()).collect();
    let names_any = !given.services.is_empty() || !given.hosts.is_empty();
    if !names_any && all.len() > 1 {
        return Err(format!("the input calls several servers ({}). Choose with --service or --host", list(all)));
    }
    calls.retain(|Call { to, .. }| {
        let by_service = to.service.iter().any(|service| given.services.iter().any(|named| is_named(service, named)));
        !names_any || by_service || given.hosts.iter().any(|host| host.covers(&to.host))
    });
    match (calls.is_empty() && given.targets.is_none(), all.is_empty()) {
        (false, _) => Ok(calls),
        (true, false) => Err(format!("nothing in the input calls that --service or --host. It calls {}", list(all))),
        (true, true) => {
            Err("the input has no webhook configuration, CRD with a conversion webhook, or APIService. Add \
                             the file that has them, or name them with --mutating, --validating, --crd or --api-service"
                .into())
        }
    }
}

/// These names become arguments and RBAC rules, so they get the same checks as flags.
fn check_call(call: &Call, take_over: bool) -> Result<(), String> {
    let target = &call.target;
    names::object(&target.name).map_err(|rule| format!("{target} has a bad name: {rule}"))?;
    for name in call.to.service.iter().flat_map(|service| [&service.namespace, &service.name]) {
        names::dns_label(name).map_err(|rule| format!("{target} has \"{name}\" in its service: {rule}"))?;
    }
    let is_marked = |mark: &&&str| !matches!(text(&call.object["metadata"]["annotations"][mark]), "" | "false");
    match INJECTOR_MARKS.iter().find(is_marked) {
        Some(mark) if !take_over => Err(format!("{target} has the annotation {mark}. Delete it, or pass --take-over")),
        _ => Ok(()),
    }
}

/// Each Secret that a pod mounts, with its `items`.
pub(super) fn secret_volumes(pod: &Value) -> impl Iterator<Item = (&str, &[Value])> {
    let sources = items(&pod["spec"]["volumes"]).iter().flat_map(|volume| {
        let projected = items(&volume["projected"]["sources"]).iter().map(|source| (&source["secret"], "name"));
        projected.chain([(&volume["secret"], "secretName")])
    });
    sources.filter_map(|(source, field)| Some((source[field].as_str()?, items(&source["items"]))))
}

pub(super) fn keys_of(secret: &Value) -> impl Iterator<Item = &String> {
    ["data", "stringData"].into_iter().filter_map(|field| secret[field].as_object()).flat_map(|data| data.keys())
}

/// A password, say: it has keys, and none looks like a certificate's.
fn holds_something_else(secret: &Value) -> bool {
    keys_of(secret).next().is_some()
        && !keys_of(secret).any(|key| ["crt", "cert", "pem"].iter().any(|it| key.contains(it)))
}
