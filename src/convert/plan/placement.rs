//! Where hookcert's pods can run, and how they reach their image and the API server.

use serde_json::{Value, json};

use crate::discover::{Inventory, ServerSetup, SourceKind};
use crate::install::PodOptions;
use crate::objects::{Container, ReferenceKind};

/// Each field from the flags, else the old Job, else the server: where the server can run, so can we.
pub fn pod_options(input: &Inventory, setups: &[ServerSetup], flags: &PodOptions) -> PodOptions {
    let old_jobs = setups.iter().flat_map(|setup| &setup.sources).filter_map(|source| match source.kind {
        SourceKind::Certgen(job, _) | SourceKind::Script(job) => Some(job),
        _ => None,
    });
    let mut options = flags.clone();
    let mut pull_secrets =
        options.fields.get("imagePullSecrets").and_then(Value::as_array).cloned().unwrap_or_default();
    for workload in old_jobs.chain(setups.iter().flat_map(|setup| setup.workloads.iter().copied())) {
        let pod = &workload.pod;
        let node_affinity = pod.affinity.get("nodeAffinity").map(|it| json!({"nodeAffinity": it}));
        let fields = [
            ("nodeSelector", Some(pod.node_selector.clone()).filter(|it| *it != json!({"kubernetes.io/os": "linux"}))),
            ("tolerations", Some(pod.tolerations.clone())),
            ("affinity", node_affinity),
            ("priorityClassName", Some(pod.priority_class_name.clone())),
            ("hostNetwork", pod.host_network.then_some(json!(true))),
            ("dnsPolicy", pod.host_network.then(|| pod.dns_policy.clone())),
            ("dnsConfig", pod.host_network.then(|| pod.dns_config.clone())),
        ];
        for (field, value) in fields {
            if let Some(value) = value.filter(|it| ![json!(null), json!(""), json!([]), json!({})].contains(it)) {
                options.fields.entry(field).or_insert(value);
            }
        }
        for variable in pod.containers.iter().flat_map(way_to_api_server) {
            if options.env.iter().all(|known| known["name"] != variable["name"]) {
                options.env.push(variable.clone());
            }
        }
        let account = input.find("ServiceAccount", &workload.metadata.namespace, pod.account());
        let of_account = account
            .iter()
            .flat_map(|&place| &input.objects[place].references)
            .filter(|it| it.refers_to == ReferenceKind::Secret);
        let own = pod.image_pull_secrets.as_array().into_iter().flatten().cloned();
        for secret in own.chain(of_account.map(|it| json!({"name": it.name}))) {
            if !pull_secrets.contains(&secret) {
                pull_secrets.push(secret);
            }
        }
    }
    if !pull_secrets.is_empty() {
        options.fields.insert("imagePullSecrets".into(), pull_secrets.into());
    }
    options
}

/// The variables that name it where there is no Service network, after those that they refer to.
fn way_to_api_server(container: &Container) -> Vec<&Value> {
    let mut needed: Vec<&Value> = Vec::new();
    for variable in container.env.iter().rev() {
        let name = variable["name"].as_str().unwrap_or_default();
        let refers = |later: &&Value| later["value"].as_str().is_some_and(|it| it.contains(&format!("$({name})")));
        if name.starts_with("KUBERNETES_SERVICE_") || needed.iter().any(refers) {
            needed.insert(0, variable);
        }
    }
    needed
}
