//! `cleanup` deletes the Secrets that hookcert created, and no others.

use harness::certs::Draft;
use harness::{App, Fault};
use serde_json::json;

use crate::support::*;

fn secrets(app: &App) -> Vec<String> {
    let list = app.kube.get(app.secret_path("").trim_end_matches('/'));
    list["items"].as_array().unwrap().iter().map(|it| it["metadata"]["name"].as_str().unwrap().into()).collect()
}

#[test]
fn both_secrets_go_and_absence_is_success() {
    let app = installed();
    app.run("cleanup --dry-run").is_quiet().prints("would delete");
    assert_eq!(app.run("cleanup").succeeds().written(), ["secrets/tls", "secrets/tls-ca"]);
    assert_eq!((secrets(&app).len(), events(&app).len()), (0, 2));
    app.run("cleanup").is_quiet().prints("not found");
    app.run_line("cleanup --secret tls -n nowhere --crd gone.example").is_quiet();
}

#[test]
fn an_adopted_secret_and_an_issuer_stay() {
    let app = applied();
    put_foreign(&app, &Draft::ca("theirs").self_signed(), Draft::leaf(&app.host()));
    app.run("rotate").succeeds();
    app.run("cleanup --inject-only").succeeds();
    app.run("cleanup --issuer-secret tls-ca").is_quiet().prints("not made by hookcert");
    assert_eq!(secrets(&app), ["tls", "tls-ca"]);
    app.run("cleanup").succeeds();
    assert_eq!(secrets(&app), ["tls"]);
}

#[test]
fn a_secret_that_changes_hands_meanwhile_stays() {
    let app = installed();
    let (kube, path) = (app.kube.clone(), app.secret_path("tls"));
    let run = app.start("cleanup", move |seen, _| {
        if seen.is_write() {
            kube.patch(&path, json!({"metadata": {"labels": null}}));
        }
        Fault::None
    });
    run.finish().succeeds();
    assert_eq!(secrets(&app), ["tls"]);
}

#[test]
fn another_servers_secret_under_the_cas_name_stays() {
    for flags in ["", "--cert-name cert --key-name key"] {
        let app = bare();
        app.run_line(&format!("ensure --secret tls-ca --service other {flags}")).succeeds();
        app.run_line("cleanup --secret tls").is_quiet();
        assert_eq!(secrets(&app), ["tls-ca", "tls-ca-ca"]);
    }
}

#[test]
fn if_unused_deletes_nothing_while_a_target_calls_the_server() {
    let app = installed();
    app.run_line("cleanup --secret tls --if-unused").exits(2).says("name them");
    let paths =
        ["mutating", "validating"].map(|kind| format!("/apis/{ADMISSION}/v1/{kind}webhookconfigurations/{}", app.name));
    app.kube.delete(&paths[0]);
    assert_eq!(app.run("cleanup --if-unused -o json").is_quiet().json()["objects"][0]["reason"], "InUse");

    app.kube
        .patch(&paths[1], json!([{"op": "add", "path": "/webhooks/0/clientConfig/service/name", "value": "other"}]));
    app.run("cleanup --if-unused").succeeds().writes(2);
    assert!(events(&app).iter().any(|event| event["message"].as_str().unwrap().starts_with("deleted Secret")));
}

#[test]
fn a_proxys_page_is_no_deletion() {
    let app = installed();
    let page = |seen: &harness::Seen, _: &[_]| if seen.method == "DELETE" { Fault::Status(200) } else { Fault::None };
    app.start("cleanup", page).finish().exits(1).says("not one that a Kubernetes API server gives");
    assert_eq!(secrets(&app), ["tls", "tls-ca"]);
}
