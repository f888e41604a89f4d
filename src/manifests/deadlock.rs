//! Whether a webhook, while it is broken, would block the Job that repairs it.

use serde_json::{Value, json};

use super::input::{items, text};
use super::{Input, Install};
use crate::text::list;

const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

impl Install {
    pub(super) fn deadlocks(&self, input: &Input) -> Vec<String> {
        let namespace = &self.spec.secret.namespace;
        let declared = input.find("Namespace", "", namespace).map(|it| &it["metadata"]["labels"]);
        let mut namespace_labels = declared.filter(|labels| labels.is_object()).cloned().unwrap_or_default();
        namespace_labels[NAMESPACE_NAME] = json!(namespace);

        // What must be created before there is a certificate. The scheduler's Binding has no
        // labels, so an objectSelector that spares the pod can still catch it.
        let needs = [
            ("batch", "jobs", self.labels()),
            ("", "pods", self.pod_labels()),
            ("", "pods/binding", Value::Null),
            ("", "secrets", json!(self.spec.labels)),
        ];
        let warning = |call: super::discover::Call| {
            let webhook = call.webhook;
            let applies =
                webhook["failurePolicy"] != "Ignore" && selects(&webhook["namespaceSelector"], &namespace_labels);
            let is_caught = |(group, resource, labels): &&(&str, &str, Value)| {
                items(&webhook["rules"]).iter().any(|rule| covers_create(rule, group, resource))
                    && selects(&webhook["objectSelector"], labels)
            };
            let caught: Vec<_> = needs.iter().filter(is_caught).map(|need| need.1).collect();
            let unless = if items(&webhook["matchConditions"]).is_empty() {
                ""
            } else {
                ", unless its matchConditions spare them"
            };
            (applies && !caught.is_empty()).then(|| {
                format!(
                    "the webhook {} of {} guards {} in {namespace}{unless}. While it is broken, it blocks the Job that \
                     would repair it. Give it namespaceSelector: {{matchExpressions: [{{key: {NAMESPACE_NAME}, \
                     operator: NotIn, values: [{namespace}]}}]}}",
                    text(&webhook["name"]),
                    call.target,
                    list(caught)
                )
            })
        };
        input.calls_of(&self.spec).into_iter().filter_map(warning).collect()
    }
}

fn covers_create(rule: &Value, group: &str, resource: &str) -> bool {
    let fits = |pattern: &str, wanted: &str| pattern == "*" || pattern == wanted;
    let lists = |field: &str, wanted| items(&rule[field]).iter().any(|pattern| fits(text(pattern), wanted));
    let (name, subresource) = resource.split_once('/').unwrap_or((resource, ""));
    let is_resource = |pattern: &Value| {
        let (of_name, of_subresource) = text(pattern).split_once('/').unwrap_or((text(pattern), ""));
        fits(of_name, name) && fits(of_subresource, subresource)
    };
    rule["scope"] != "Cluster"
        && lists("operations", "CREATE")
        && lists("apiGroups", group)
        && lists("apiVersions", "v1")
        && items(&rule["resources"]).iter().any(is_resource)
}

/// A label selector. An absent one selects everything.
fn selects(selector: &Value, labels: &Value) -> bool {
    let holds = |expression: &Value| {
        let label = labels.get(text(&expression["key"]));
        let is_listed = label.is_some_and(|label| items(&expression["values"]).contains(label));
        match text(&expression["operator"]) {
            "In" => is_listed,
            "NotIn" => !is_listed,
            "Exists" => label.is_some(),
            _ => label.is_none(),
        }
    };
    selector["matchLabels"].as_object().into_iter().flatten().all(|(key, value)| labels.get(key) == Some(value))
        && items(&selector["matchExpressions"]).iter().all(holds)
}
