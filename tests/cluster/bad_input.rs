//! Flags that cannot work, and text that must stay text.

use harness::certs::{Draft, common_name};
use harness::{Running, objects};
use serde_json::json;

use crate::support::*;

#[test]
fn bad_usage_exits_2_before_any_request_and_says_what_to_write() {
    let app = bare();
    let long = format!("--secret {}", "a".repeat(252));
    let flags = [
        ("--secret Upper", "lower-case"),
        ("--secret ../other", "lower-case"),
        (&long, "--ca-secret"),
        ("-n a.b", "at most 63"),
        ("--validating a,,b", "lower-case"),
        ("--service webhook.shop.svc", "--host takes DNS names"),
        ("--service a/b/c", "NS/NAME"),
        ("--host https://a.example", "--host"),
        ("--host a..example", "--host"),
        ("--host a.example:443", "--host"),
        ("--validity 90", "--validity"),
        ("--validity 0s", "at least 1s"),
        ("--validity 99999999999y", "--validity"),
        ("--validity 30d --renew-before 30d", "less than --validity"),
        ("--hold 2m", "less than --timeout"),
        ("--key-algorithm rsa-1024", "rsa-2048"),
        ("--label team", "KEY=VALUE"),
        ("--label app.kubernetes.io/managed-by=me", "leave that label out"),
        ("--selector =", "as for kubectl"),
        ("--kinds crd", "--selector"),
        ("--cert-name tls.key", "three different keys"),
        ("--key-name a/b", "a key of a Secret"),
        ("--ca-secret tls", "a Secret of its own"),
        ("--issuer-secret a --ca-secret b", "cannot be used with"),
        ("--inject-only --validity 1y", "cannot be used with"),
        ("--restart pod/a", "--restart"),
        ("--restart deployment", "--restart"),
        ("--probe", "name a target"),
        ("--mutatin a", "--mutating"),
        ("-o yaml", "json"),
    ];
    let lines = [
        ("ensure --service a", "--secret"),
        ("ensure --secret tls", "nothing says which name"),
        ("rotate --secret tls --service a --ca", "name the targets"),
        ("rotate --secret tls --mutating a --inject-only", "ask its issuer"),
        ("rotate --secret tls --mutating a --revoke --issuer-secret b", "cannot be used with"),
        ("manifests --secret tls --service a --image /hookcert:1", "REGISTRY/REPOSITORY"),
        ("", "Usage"),
    ];
    let flags = flags.map(|(flags, text)| (format!("ensure --secret tls --service a {flags}"), text));
    for (line, text) in flags.into_iter().chain(lines.map(|(line, text)| (line.into(), text))) {
        let output = app.run_line(&line).exits(2).says(text);
        assert!(output.requests.is_empty() && output.stdout.is_empty(), "{line}: {output}");
    }
    offline("ensure --secret tls").exits(2);
}

#[test]
fn control_characters_never_reach_the_terminal() {
    let app = installed();
    let hostile = "\u{1b}[2J\u{9b}\u{202e}\nINFO forged";
    app.set_bundles(recorded(&app) + &Draft::ca("").with(|it| it.subject = common_name(hostile)).self_signed().pem());
    let argument = |it: &mut std::process::Command| _ = it.arg(hostile.replace('\n', ""));
    for output in [
        app.run("check").succeeds(),
        app.run("check -o json").succeeds(),
        Running::start(hookcert(), "check --secret", None, None, argument).finish().exits(2),
        Running::start(hookcert(), "check --secret a --kubeconfig", None, None, argument).finish().exits(1),
    ] {
        let text = output.says("forged").to_string();
        assert!(!text.contains(['\u{1b}', '\u{9b}', '\u{202e}']) && !text.contains("\nINFO forged"), "{text:?}");
    }
}

#[test]
fn a_selector_stays_text_in_the_url() {
    let app = bare();
    let mut configuration =
        objects::configuration("Validating", &app.name, &[objects::webhook("a", &app.name, &app.client_config())]);
    configuration["metadata"]["labels"] = json!({"shop.example/app": app.name});
    app.add(&configuration);
    let selector = format!("shop.example/app in ({}, other),!legacy", app.name);
    let kubeconfig = Some(app.kube.kubeconfig(&app.name));
    Running::start(hookcert(), "ensure --secret tls --selector", kubeconfig, None, |it| _ = it.arg(selector))
        .finish()
        .succeeds();
    app.assert_admits(&app.stored());
}

#[test]
fn a_reader_that_has_gone_is_no_failure() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = Running::start(hookcert(), "completion bash", None, None, |it| _ = it.stdout(writer)).finish();
    assert_eq!(output.succeeds().stderr, "");
}
