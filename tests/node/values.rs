//! What the chart renders from its values.

use std::collections::BTreeSet;

use harness::tools;
use serde_json::{Value, json};

use crate::helm::{HELM_3, HELM_4, Release};
use crate::site::Site;

/// The same objects on both Helms, or the error.
fn render(site: &Site, values: &Value) -> Result<Vec<Value>, String> {
    let chart = tools::repository().join("manifests/helm/hookcert");
    let line = format!("template a {} --namespace {} --values -", chart.display(), site.name);
    let [old, new] = [HELM_3, HELM_4].map(|version| site.node.run(&tools::helm(version), &line, &values.to_string()));
    assert_eq!(old.is_ok(), new.is_ok(), "{old:?}\n{new:?}");
    let [old, new] = [old?, new?].map(|(yaml, _)| documents(&yaml));
    assert_eq!(old, new);
    Ok(new)
}

fn documents(yaml: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(yaml).unwrap()
}

fn of_kind<'a>(objects: &'a [Value], kind: &'a str) -> impl Iterator<Item = &'a Value> {
    objects.iter().filter(move |object| object["kind"] == kind)
}

fn scheduled_pod(objects: &[Value]) -> &Value {
    &of_kind(objects, "CronJob").next().unwrap()["spec"]["jobTemplate"]["spec"]["template"]
}

fn words(list: &Value) -> Vec<String> {
    serde_json::from_value(list.clone()).unwrap_or_else(|_| vec!["*".into()])
}

/// Each single right, however the rules group them.
fn rights(objects: &[Value]) -> BTreeSet<String> {
    let mut rights = BTreeSet::new();
    for role in objects.iter().filter(|object| object["rules"].is_array()) {
        for rule in role["rules"].as_array().unwrap() {
            for (verb, name) in words(&rule["verbs"])
                .iter()
                .flat_map(|verb| words(&rule["resourceNames"]).into_iter().map(move |name| (verb, name)))
            {
                rights.insert(format!(
                    "{} {verb} {} {} {name}",
                    role["metadata"]["namespace"], rule["apiGroups"], rule["resources"]
                ));
            }
        }
    }
    rights
}

#[test]
fn values_give_the_same_arguments_and_rights_as_the_flags_of_manifests() {
    let site = Site::new("flags");
    let cases = [
        (
            json!({
                "services": ["a", "other/b"], "hosts": ["c.example"], "mutating": ["d"], "validating": ["e", "1e3"],
                "crds": ["f.example"], "apiServices": ["v1.g"], "caSecret": "h", "takeOver": true, "certName": "i",
                "keyName": "j", "caName": "k", "secretLabels": {"l": "m"}, "clusterDomain": "n", "validity": "90d",
                "caValidity": "1y", "renewBefore": "9d", "overlap": "1d", "keyAlgorithm": "rsa-2048", "probe": true,
                "restart": ["deployment/o", "statefulset/p"], "timeoutSeconds": 60,
            }),
            "--service a,other/b --host c.example --mutating d --validating e,1e3 --crd f.example --api-service v1.g \
             --ca-secret h --take-over --cert-name i --key-name j --ca-name k --label l=m --cluster-domain n --validity 90d \
             --ca-validity 1y --renew-before 9d --overlap 1d --key-algorithm rsa-2048 --probe \
             --restart deployment/o,statefulset/p --timeout 1m",
        ),
        (
            json!({"services": ["a"], "selector": "b=c", "kinds": ["crd", "mutating"], "issuerSecret": "vault/d"}),
            "--service a --selector b=c --kinds crd,mutating --issuer-secret vault/d",
        ),
        (json!({"selector": "b=c", "injectOnly": true, "probe": true}), "--selector b=c --inject-only --probe"),
        (
            json!({"hosts": ["a.b.svc", "*.c.svc", "d.e.f.svc"], "validating": ["g"], "probe": true}),
            "--host a.b.svc,*.c.svc,d.e.f.svc --validating g --probe",
        ),
    ];
    let manifests = |flags: &str| documents(&site.hookcert(&format!("manifests --secret tls {flags}"), ""));
    for (mut values, flags) in cases {
        values["secret"] = json!("tls");
        let (chart, expected) = (render(&site, &values).unwrap(), manifests(flags));
        assert_eq!(rights(&chart), rights(&expected));
        let arguments = words(&scheduled_pod(&chart)["spec"]["containers"][0]["args"]);
        assert_eq!(manifests(&arguments[1..].join(" ")), expected);
    }
}

#[test]
fn values_for_the_pod_reach_every_job_and_pass_strict_validation() {
    let site = Site::new("pods");
    let digest = format!("sha256:{}", "a".repeat(64));
    let values = json!({
        "secret": format!("a.{}", "b".repeat(90)), "services": ["a"], "validating": ["a"], "cleanup": true,
        "global": {"imageRegistry": "mirror.example", "imagePullSecrets": ["one"]},
        "image": {"registry": "unused.example", "tag": "1.0", "digest": digest, "pullSecrets": ["two"]},
        "resources": {"limits": {"memory": "99Mi"}},
        "tolerations": [{"operator": "Exists"}],
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "zone"}]}},
        "priorityClassName": "high",
        "labels": {"team": "no"}, "annotations": {"note": "a: b\n---\nc"}, "podAnnotations": {"d": "e"},
        "networkPolicy": {"enabled": true},
    });
    let objects = render(&site, &values).unwrap();
    site.apply("--dry-run=server", &json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()).unwrap();
    for metadata in objects.iter().map(|object| &object["metadata"]) {
        assert_eq!(
            (&metadata["labels"]["team"], &metadata["annotations"]["note"]),
            (&json!("no"), &values["annotations"]["note"])
        );
    }
    assert_eq!(of_kind(&objects, "NetworkPolicy").count(), 3);

    let jobs = of_kind(&objects, "Job").map(|job| &job["spec"]);
    let jobs: Vec<_> = jobs.chain(of_kind(&objects, "CronJob").map(|it| &it["spec"]["jobTemplate"]["spec"])).collect();
    assert_eq!(jobs.len(), 4);
    for job in jobs {
        let (metadata, pod) = (&job["template"]["metadata"], &job["template"]["spec"]);
        assert_eq!(job["activeDeadlineSeconds"], 270);
        assert_eq!(
            (&metadata["labels"]["sidecar.istio.io/inject"], &metadata["annotations"]["d"]),
            (&json!("false"), &json!("e"))
        );
        assert_eq!(pod["containers"][0]["image"], format!("mirror.example/hookcert:1.0@{digest}"));
        assert_eq!(pod["containers"][0]["resources"]["limits"]["memory"], "99Mi");
        assert_eq!(pod["imagePullSecrets"], json!([{"name": "one"}, {"name": "two"}]));
        ["tolerations", "affinity", "priorityClassName"].iter().for_each(|field| assert_eq!(pod[field], values[field]));
    }
}

#[test]
fn bad_values_are_refused_by_name() {
    let site = Site::new("refused");
    for (values, text) in [
        (json!({}), "set `secret`"),
        (json!({"secret": "a", "validating": ["a"]}), "set `services` or `hosts`"),
        (json!({"secret": "a", "services": "a"}), "services"),
        (json!({"secret": "a", "services": ["a"], "mode": "hook"}), "mode"),
        (json!({"secret": "a", "services": ["a"], "validity": "90"}), "validity"),
        (json!({"secret": "a", "services": ["a"], "validatin": ["a"]}), "validatin"),
        (json!({"secret": "a", "services": ["a"], "probe": true}), "needs a target"),
    ] {
        assert!(render(&site, &values).unwrap_err().contains(text), "{values}");
    }
}

#[test]
fn a_parent_includes_the_template_once_for_each_server() {
    let release = Release::new("parent", HELM_3);
    let second = r#"{{ include "hookcert.resources" (dict "chart" .Subcharts.hookcert "secret" "second" "hosts" (list "a.example")
        "cleanup" false "cronJob" (dict "enabled" false) "mode" "job") }}"#;
    std::fs::write(release.chart.join("templates/second.yaml"), second).unwrap();
    let objects = documents(&release.helm("template NAME CHART"));
    let names =
        |kind| of_kind(&objects, kind).map(|it| it["metadata"]["name"].as_str().unwrap()).collect::<BTreeSet<_>>();
    let [first, cleanup, post, pre] =
        ["", "-cleanup", "-post", "-pre"].map(|end| format!("parent-shop-tls-hookcert{end}"));
    assert_eq!(names("Job"), [&*cleanup, &post, &pre, "second-hookcert-1"].into());
    assert_eq!(names("CronJob"), [&*first].into());

    // No schema sees these arguments.
    for (bad, text) in [(r#""restart" (list "sts/a")"#, "not \"sts/a\""), (r#""secrets" "a""#, "no value named")] {
        std::fs::write(release.chart.join("templates/second.yaml"), second.replace(r#""cleanup" false"#, bad)).unwrap();
        assert!(release.try_helm("template NAME CHART").unwrap_err().contains(text));
    }
}
