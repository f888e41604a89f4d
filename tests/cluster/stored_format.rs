//! What the first release stored still opens, and is finished as that release would have.

use harness::{App, ControlPlane};
use serde_json::{Value, json};

use crate::support::*;

/// Puts one of the fixture's states into the cluster.
fn restore(app: &App, state: &Value, deployment: &str) {
    for secret in state["secrets"].as_array().unwrap() {
        let _ =
            app.kube.request("DELETE", &app.secret_path(secret["metadata"]["name"].as_str().unwrap()), &Value::Null);
        app.kube.create(secret);
    }
    app.set_bundles(harness::decode(&state["caBundle"]));
    app.kube.patch(deployment, json!({"spec": {"template": {"metadata": {"annotations": state["podAnnotations"]}}}}));
}

/// Commit 8a32633 wrote the fixture, with lifetimes of 100 years. Its keys protect nothing.
#[test]
fn format_1_opens_at_rest_and_in_the_middle_of_a_rotation() {
    let states: Value = serde_json::from_str(&read("tests/fixtures/format-1.json")).unwrap();
    let app = App::new(&ControlPlane::shared().kube, hookcert(), "format1");
    app.add(&app.configuration("Validating"));
    let (deployment, ensure) = (workload(&app, "Deployment"), "ensure --restart deployment/webhook");

    restore(&app, &states["at rest"], &deployment);
    let old = app.stored();
    assert_eq!(app.run(ensure).is_quiet().stderr, "");
    app.assert_admits(&old);

    for (state, writes) in [("new CA stored", 3), ("new CA trusted", 2)] {
        restore(&app, &states[state], &deployment);
        let ca = ca_of(&app);
        app.run(ensure).succeeds().writes(writes).says("certificate from an earlier CA");
        assert_eq!((ca_of(&app), certificates_in(&recorded(&app))), (ca, 2));
        [old.clone(), app.stored()].iter().for_each(|leaf| app.assert_admits(leaf));
    }
    app.run("cleanup").succeeds().writes(2);
}
