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
    app.run("cleanup --dry-run").is_quiet().says("would delete");
    assert_eq!(app.run("cleanup").succeeds().written(), ["secrets/tls", "secrets/tls-ca"]);
    assert_eq!((secrets(&app).len(), events(&app).len()), (0, 1));
    app.run("cleanup").is_quiet().says("not found");
    app.run_line("cleanup --secret tls -n nowhere --crd gone.example").is_quiet();
}

#[test]
fn an_adopted_secret_and_an_issuer_stay() {
    let app = applied();
    put_foreign(&app, &Draft::ca("theirs").self_signed(), Draft::leaf(&app.host()));
    app.run("rotate").succeeds();
    app.run("cleanup --inject-only").succeeds();
    app.run("cleanup --issuer-secret tls-ca").is_quiet().says("not made by hookcert");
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
