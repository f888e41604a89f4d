//! An object of any kind, as a manifest holds it.

use serde::Deserialize;
use serde_json::Value;

use super::certificate::Certificate;
use super::kinds::Kind;
use super::rbac::{Binding, Role};
use super::secret::Secret;
use super::service::Service;
use super::target::{RawTarget, Target, TargetReader};
use super::workload::Workload;

/// One object, with the references that it makes to others.
pub struct Object {
    pub api_version: String,
    pub kind: String,
    /// Empty for an object of the cluster, and for one that goes wherever `kubectl -n` says.
    pub namespace: String,
    pub name: String,
    pub body: Body,
    pub references: Vec<ObjectReference>,
    /// The paths of PEM files in a ConfigMap's text.
    pub paths: Vec<String>,
    /// It has an annotation of Argo CD's.
    pub is_for_argo: bool,
}

/// The kinds that hookcert looks into.
pub enum Body {
    Target(Box<Target>),
    Service(Box<Service>),
    Workload(Box<Workload>),
    Secret(Box<Secret>),
    Role(Box<Role>),
    Binding(Box<Binding>),
    Certificate(Box<Certificate>),
    /// A Namespace, with its labels.
    Namespace(Value),
    /// It is of one of these kinds, and a field has the wrong type.
    Unreadable,
    Other,
}

/// What a reference is to. These kinds may be removed, and so must be known to be unused.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum ReferenceKind {
    Account,
    ConfigMap,
    Issuer,
    Secret,
}

/// A name that stands where any kind of object, known or not, would refer to another.
pub struct ObjectReference {
    pub refers_to: ReferenceKind,
    pub name: String,
    /// The `key` beside it.
    pub key: Option<String>,
}

impl Object {
    /// `None` for a value that is no Kubernetes object.
    pub fn parse(value: &Value, targets: &mut TargetReader) -> Option<Self> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let (api_version, kind, metadata) = (text(&value["apiVersion"]), value["kind"].as_str()?, &value["metadata"]);
        let group = api_version.rsplit_once('/').map_or("", |(group, _)| group);
        let target = Kind::ALL.into_iter().find(|it| (it.resource().group, it.resource().kind) == (group, kind));
        let body = match (target, group, kind) {
            (Some(kind), ..) => RawTarget::deserialize(value).map(|raw| Body::Target(targets.read(kind, raw).into())),
            (_, "", "Service") => Box::deserialize(value).map(Body::Service),
            (_, "", "Secret") => Box::deserialize(value).map(Body::Secret),
            (_, "", "Namespace") => Ok(Body::Namespace(metadata["labels"].clone())),
            (_, "rbac.authorization.k8s.io", "Role" | "ClusterRole") => Box::deserialize(value).map(Body::Role),
            (_, "rbac.authorization.k8s.io", _) => Box::deserialize(value).map(Body::Binding),
            (_, "cert-manager.io", "Certificate") => Box::deserialize(value).map(Body::Certificate),
            _ if Workload::template(value).is_some() => Workload::parse(value).map(|it| Body::Workload(it.into())),
            _ => Ok(Body::Other),
        };
        let mut references = Vec::new();
        if target.is_none() {
            collect_references(value, "", &mut references);
        }
        // An ExternalSecret or a SealedSecret, say, fills a Secret of its own name unless it gives another.
        if kind.ends_with("Secret") && kind != "Secret" {
            let names =
                ["/spec/target/name", "/spec/destination/name", "/spec/template/metadata/name", "/metadata/name"];
            let name = names.iter().find_map(|pointer| value.pointer(pointer));
            name.into_iter().for_each(|name| collect_references(name, "secret", &mut references));
        }
        let texts = value["data"].as_object().filter(|_| kind == "ConfigMap").into_iter().flatten();
        let is_gap = |it: char| it.is_whitespace() || "\"'=:,;".contains(it);
        let words = texts.filter_map(|(_, text)| text.as_str()).flat_map(|text| text.split(is_gap));
        let paths = words
            .filter(|it| it.starts_with('/') && [".crt", ".cert", ".key", ".pem"].iter().any(|end| it.ends_with(end)));
        let mut annotations = metadata["annotations"].as_object().into_iter().flatten();
        Some(Self {
            is_for_argo: annotations.any(|(key, _)| key.starts_with("argocd.argoproj.io/")),
            api_version,
            kind: kind.into(),
            namespace: text(&metadata["namespace"]),
            name: text(&metadata["name"]),
            body: body.unwrap_or(Body::Unreadable), // serde's message may quote a Secret
            references,
            paths: paths.map(String::from).collect(),
        })
    }

    pub fn may_be_in(&self, namespace: &str) -> bool {
        self.namespace.is_empty() || namespace.is_empty() || self.namespace == namespace
    }

    pub fn workload(&self) -> Option<&Workload> {
        if let Body::Workload(workload) = &self.body { Some(workload) } else { None }
    }
}

impl std::fmt::Display for Object {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}

/// As in `secretName: a`, `issuerRef: {name: a}` and `secrets: [a]`. `field` is the key that `value` stands under.
fn collect_references(value: &Value, field: &str, references: &mut Vec<ObjectReference>) {
    let refers_to = || {
        let kinds = [
            ("serviceaccount", ReferenceKind::Account),
            ("configmap", ReferenceKind::ConfigMap),
            ("issuer", ReferenceKind::Issuer),
            ("secret", ReferenceKind::Secret),
        ];
        let field = field.to_ascii_lowercase();
        kinds.into_iter().find(|(word, _)| field.contains(word)).map(|(_, refers_to)| refers_to)
    };
    let mut reference = |name: &str, key: &Value| {
        let key = key.as_str().map(String::from);
        references.extend(refers_to().map(|refers_to| ObjectReference { refers_to, name: name.into(), key }));
    };
    match value {
        Value::String(name) if name.len() <= 253 => reference(name, &Value::Null),
        Value::Array(items) => items.iter().for_each(|item| collect_references(item, field, references)),
        Value::Object(fields) => {
            value["name"].as_str().into_iter().for_each(|name| reference(name, &value["key"]));
            fields.iter().for_each(|(field, value)| collect_references(value, field, references));
        }
        _ => {}
    }
}
