//! What `convert` tells the user: what it found, what it did, and the steps for a live cluster.

use std::collections::BTreeSet;

use crate::discover::{Inventory, ServerSetup, SourceKind};
use crate::objects::{INJECTOR_ANNOTATIONS, LAST_APPLIED, Object};
use crate::text::{command_line, list};

/// What was found of one server, and on what evidence.
pub fn found(input: &Inventory, setup: &ServerSetup) -> Vec<String> {
    let [cert, key, ca] = setup.keys.or_usual();
    let sources = setup.sources.iter().map(|source| {
        let how = match source.kind {
            SourceKind::Hookcert(_) => "hookcert's",
            SourceKind::Certgen(..) => "it has kube-webhook-certgen's arguments",
            SourceKind::Script(_) => "a script whose account may write the Secret or the targets",
            SourceKind::Certificate(_) => "cert-manager's",
            SourceKind::Rendered(_) => "rendered with data",
            SourceKind::ServiceCa => "it asks OpenShift",
        };
        format!("{} ({how})", input.objects[source.place])
    });
    let or_else = |text: String, otherwise: &str| if text.is_empty() { otherwise.into() } else { text };
    vec![
        format!("  called by  {}", list(setup.server.target_ids())),
        format!("  served by  {}", or_else(list(&setup.workloads), "nothing in the input")),
        format!("  Secret     {}: {}", setup.secret, setup.evidence),
        format!("  keys       {cert}, {key}, {ca} ({})", setup.keys_evidence),
        format!("  made by    {}", or_else(list(sources), "nothing in the input")),
    ]
}

/// `kubectl VERB` for one object, with its namespace where it has one. `home` is for an object that names none.
fn kubectl(verb: &str, object: &Object, home: &str, rest: &[String]) -> String {
    let group = object
        .api_version
        .rsplit_once('/')
        .map(|(group, _)| group)
        .filter(|group| !group.ends_with("k8s.io") && *group != "batch");
    let kind = [Some(&*object.kind.to_lowercase()), group].into_iter().flatten().collect::<Vec<_>>().join(".");
    let is_namespaced = !object.kind.starts_with("Cluster") && !matches!(object.body, crate::objects::Body::Target(_));
    let namespace = if object.namespace.is_empty() { home } else { &object.namespace };
    let scope = ["-n".to_owned(), namespace.into()].into_iter().filter(|_| is_namespaced);
    let words = ["kubectl".into(), verb.into()].into_iter().chain(scope).chain([format!("{kind}/{}", object.name)]);
    format!("  {}", command_line(words.chain(rest.to_vec())))
}

/// Before the apply: kubectl deletes whatever it applied last and now finds missing, so it is made to
/// forget. It never removes an annotation after that, so the injectors' go here too.
pub fn forget(object: &Object, annotations: &[&str], home: &str) -> String {
    let annotations =
        annotations.iter().copied().filter(|key| INJECTOR_ANNOTATIONS.contains(key) || object.kind == "Service");
    kubectl(
        "annotate",
        object,
        home,
        &[LAST_APPLIED].into_iter().chain(annotations).map(|key| format!("{key}-")).collect::<Vec<_>>(),
    )
}

/// A Certificate may own the serving Secret, which must stay.
pub fn delete(object: &Object, home: &str) -> String {
    let orphan = (object.kind == "Certificate").then_some("--cascade=orphan");
    kubectl(
        "delete",
        object,
        home,
        &["--ignore-not-found"].into_iter().chain(orphan).map(String::from).collect::<Vec<_>>(),
    )
}

pub fn live_steps(before: &BTreeSet<String>, after: &[String]) -> Vec<String> {
    let mut lines = Vec::new();
    if !before.is_empty() {
        lines.push(
            "On a cluster that runs the old manifests, run this before the apply, so that it wipes nothing:".into(),
        );
        lines.extend(before.iter().cloned());
    }
    if !after.is_empty() {
        lines.push("After the apply, delete what it leaves behind:".into());
        lines.extend_from_slice(after);
    }
    lines
}
