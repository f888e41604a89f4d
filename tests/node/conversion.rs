//! A running webhook is moved to hookcert by the steps that `convert` prints, and no request fails.

use serde_json::json;

use crate::earlier::{ask_for_injection, cert_manager_objects, issue, play_cert_manager};
use crate::images::HOOKCERT;
use crate::site::Site;

fn app_with_bundle(site: &Site, bundle: &str) -> String {
    let line = format!("    clientConfig:\n      caBundle: {}\n", harness::encode(bundle));
    site.read("examples/bundle/app.yaml").replace("    clientConfig:\n", &line)
}

/// An account with a certificate Job's permissions, and a Job for each of these containers.
fn old_jobs(site: &Site, containers: &[serde_json::Value]) -> String {
    let fixture = site.read("tests/fixtures/convert/certgen.yaml").replace("old-shop", &format!("old-{}", site.name));
    let is_right = |document: &&str| {
        document.contains("rbac.authorization") || document.starts_with("apiVersion: v1\nkind: ServiceAccount")
    };
    let permissions: String =
        fixture.split("---\n").filter(is_right).map(|document| format!("---\n{document}")).collect();
    containers.iter().cloned().fold(permissions, |yaml, mut container| {
        container["resources"] = json!({"limits": {"cpu": "100m", "memory": "32Mi"}});
        container["securityContext"] = json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
        let pod = json!({
            "serviceAccountName": format!("old-{}", site.name),
            "restartPolicy": "OnFailure",
            "securityContext": {"runAsNonRoot": true, "runAsUser": 2000, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [container],
        });
        let spec = json!({"spec": {"template": {"spec": pod}}});
        let job =
            harness::objects::object("batch/v1", "Job", Some(&site.name), container["name"].as_str().unwrap(), spec);
        format!("{yaml}---\n{job}\n")
    })
}

/// `old` is running. Afterwards nothing of `gone` is left, and the same leaf is served.
fn move_by_the_printed_steps(site: &Site, old: &str, gone: &[&str]) {
    site.await_admission(&site.name);
    let leaf = site.leaf("webhook-tls");
    let line = format!("convert --image {HOOKCERT} --hold 1s");
    let (new, steps) = site.node.run(&site.node.hookcert, &line, old).unwrap();
    let (before, after) = steps.split_once("After the apply").unwrap_or((&steps, ""));
    let run = |steps: &str| {
        for line in steps.lines().filter_map(|line| line.strip_prefix("  kubectl ")) {
            site.node.run(&site.node.kubectl, line, "").unwrap();
        }
    };
    site.under_requests(|| {
        run(before);
        site.apply("", &new).unwrap();
        run(after);
        site.await_absence("job/webhook-tls-hookcert");
        site.apply("", &new).unwrap();
    });
    gone.iter().for_each(|object| site.await_absence(object));
    let (end, log) = site.run_cron_job("webhook-tls-hookcert");
    assert!(end["exitCode"] == 0 && log.contains("0 changes"), "{log}");
    assert_eq!(site.leaf("webhook-tls"), leaf);
}

#[test]
fn from_a_script_job() {
    let site = Site::new("from-script");
    let script = json!({"name": "make-certs", "image": "pause:1", "command": ["/busybox", "true"]});
    let old = app_with_bundle(&site, "\n") + &old_jobs(&site, &[script]);
    site.apply("", &old).unwrap();
    // What the script would do, had its image openssl and kubectl.
    let (secret, ca) = issue(&site, "webhook", "webhook-tls");
    site.try_kubectl("create -f -", &secret.to_string()).unwrap();
    site.set_bundle(&site.name, &ca);
    move_by_the_printed_steps(
        &site,
        &old,
        &["job/make-certs", "clusterrole/old-from-script", "serviceaccount/old-from-script"],
    );
}

#[test]
fn from_certgen() {
    let site = Site::new("from-certgen");
    let container = |line: &str| {
        let line = format!("{line} --namespace=from-certgen --secret-name=webhook-tls");
        json!({"name": line.split(' ').next(), "image": HOOKCERT, "args": line.split(' ').collect::<Vec<_>>()})
    };
    let create = container("create --host=webhook.from-certgen.svc --cert-name=tls.crt --key-name=tls.key");
    let patch = container("patch --webhook-name=from-certgen --patch-mutating=false");
    let old = site.read("examples/bundle/app.yaml") + &old_jobs(&site, &[create, patch]);
    site.apply("", &old).unwrap();
    move_by_the_printed_steps(&site, &old, &["job/create", "job/patch", "role/old-from-certgen"]);
}

#[test]
fn from_rendered_certificates() {
    let site = Site::new("from-render");
    let (secret, ca) = issue(&site, "webhook", "webhook-tls");
    let old = format!("{}---\n{secret}\n", app_with_bundle(&site, &ca));
    site.apply("", &old).unwrap();
    move_by_the_printed_steps(&site, &old, &[]);
}

#[test]
fn from_cert_managers_objects() {
    let site = Site::new("from-manager");
    let old = ask_for_injection(&site, &app_with_bundle(&site, "\n"))
        + &cert_manager_objects(&site, "webhook", "webhook-tls");
    site.apply("", &old).unwrap();
    play_cert_manager(&site, "webhook", "webhook-tls", &site.name);
    move_by_the_printed_steps(&site, &old, &["certificate/serving", "issuer/own"]);
    assert!(site.get("validatingwebhookconfiguration/from-manager")["metadata"]["annotations"]["cert-manager.io/inject-ca-from"].is_null());
}
