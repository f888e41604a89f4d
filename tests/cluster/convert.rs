//! That what `convert` prints works on a cluster.

use harness::certs::{CLIENT_AUTH, oid};
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn each_converted_job_runs_under_its_own_account_and_the_webhook_works() {
    for (name, keys) in [
        ("cert-manager", ["tls.crt", "tls.key"]),
        ("certgen", ["cert", "key"]),
        ("script", ["tls.crt", "tls.key"]),
        ("rendered", ["server.pem", "server-key.pem"]),
    ] {
        let mut app = bare();
        let input = fixture(name)
            .replace("shop", &app.name)
            .replace("port: 443}}", &format!("port: {}}}}}", app.server.port()));
        let input = input.replace("webhook, port: 443}", &format!("webhook, port: {}}}", app.server.port()));
        let output = convert(input, "--hold 0s").succeeds().stdout;
        // The app has its own Namespace, and a Service that leads to its server.
        let is_applied =
            |it: &Value| !["Namespace", "Service", "Certificate", "Issuer"].contains(&it["kind"].as_str().unwrap());
        let (targets, rest): (Vec<_>, Vec<_>) = documents(&output).into_iter().filter(is_applied).partition(|it| {
            ["WebhookConfiguration", "Definition", "APIService"]
                .iter()
                .any(|end| it["kind"].as_str().unwrap().ends_with(end))
        });
        kubectl(
            &app,
            "apply --validate=true -f -",
            &json!({"apiVersion": "v1", "kind": "List", "items": rest}).to_string(),
        );
        targets.iter().for_each(|target| drop(app.add(target)));

        app.run_as("tls-hookcert");
        let run = app.run_line(&arguments_of(&our_job(&output))).succeeds();
        assert!(run.requests.iter().all(|seen| seen.status != Some(403)), "{run}");
        let pair = app.pair_under("tls", keys[0], keys[1]);
        app.assert_admits(&pair);
        assert_eq!(holds(&pair.cert, &oid(CLIENT_AUTH)), name == "cert-manager");
    }
}

#[test]
fn a_version_line_is_left_out_so_that_kubectl_reads_the_output() {
    let (app, yaml) = (bare(), fixture("script"));
    let note = "kind: ConfigMap\napiVersion: v1\nmetadata: {name: a}\ndata: {a: \"%YAML 1.1\"}\n";
    let plain = format!("---\n{yaml}---\n{note}");
    let marked = format!("# head\n{}", &plain.replace("---\n", "...\n%YAML 1.1\n---\n")[4..]);
    let [plain, marked] = [plain, marked].map(|input| convert(input, "").succeeds().stdout);
    let as_kubectl_reads = |output| kubectl(&app, "label --local -o json -f - a=b", output);
    assert_eq!(as_kubectl_reads(&marked), as_kubectl_reads(&plain));
    assert!(marked.contains("# head\n") && marked.contains(note), "{marked}");
}

#[test]
fn the_way_to_the_api_server_is_carried_whole() {
    let (app, dns) = (bare(), json!({"nameservers": ["10.0.0.1"]}));
    let env = json!([
        {"name": "A", "value": "api"}, {"name": "B", "value": "$(A).example"}, {"name": "KUBERNETES_SERVICE_HOST", "value": "$(B)"},
        {"name": "OTHER", "value": "a"},
    ]);
    let on_host = |field: &str, value: Value| {
        example(|it| {
            let pod = pod(it);
            (pod["hostNetwork"], pod["dnsPolicy"], pod["dnsConfig"]) = (json!(true), json!("None"), dns.clone());
            pod["containers"][0][field] = value;
        })
    };
    let job = our_job(&convert(on_host("env", env.clone()), "").succeeds().stdout);
    assert_eq!(job["spec"]["template"]["spec"]["containers"][0]["env"], json!(env.as_array().unwrap()[..3]));
    kubectl(&app, "create --dry-run=server -f -", &job.to_string().replace("shop", &app.name));
    convert(on_host("envFrom", json!([{"configMapRef": {"name": "a"}}])), "").succeeds().says("has envFrom");
}

#[test]
fn adopt_ends_the_warning_of_an_applied_bundle() {
    let app = installed();
    let mut manifest = app.configuration("Validating");
    let without = manifest.to_string();
    manifest["webhooks"][0]["clientConfig"]["caBundle"] = json!(harness::encode(recorded(&app) + "\n"));
    kubectl(&app, "apply -f -", &manifest.to_string());
    app.run("check -o json").succeeds().warns("AppliedBundle", "kubectl-client-side-apply");

    app.run("adopt").succeeds();
    kubectl(&app, "apply -f -", &without);
    assert_eq!(app.run("check -o json").succeeds().json()["warningCodes"], json!([]));
    app.assert_admits(&app.stored());
}
