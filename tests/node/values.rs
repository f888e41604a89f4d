//! The chart's recipes for unusual clusters and webhooks.

use harness::tools::{HELM_3, HELM_4};
use harness::{eventually, until};

use crate::helm::Release;
use crate::site::Site;

#[test]
fn with_no_pod_network_no_automounted_token_and_someone_elses_account() {
    let release = Release::new("cni", HELM_4);
    let site = &release.site;
    site.kubectl("label namespace cni pod-security.kubernetes.io/enforce=privileged --overwrite");
    site.kubectl("create serviceaccount theirs");
    // Only on the node's own network is the API server at localhost.
    release.helm(
        "install NAME CHART --wait --set hookcert.hostNetwork=true,hookcert.dnsPolicy=Default \
         --set hookcert.env[0].name=KUBERNETES_SERVICE_HOST,hookcert.env[0].value=localhost \
         --set hookcert.tolerations[0].operator=Exists,hookcert.automountServiceAccountToken=false \
         --set hookcert.serviceAccount.create=false,hookcert.serviceAccount.name=theirs",
    );
    site.await_admission("cni-shop");
    assert_eq!(site.run_cron_job("cni-shop-tls-hookcert").0["exitCode"], 0);
}

#[test]
fn a_chart_that_ships_an_object_which_its_webhook_guards_installs_at_once() {
    let release = Release::new("guarded", HELM_4);
    let policy = "    failurePolicy: {{ .Release.IsInstall | ternary \"Ignore\" \"Fail\" }}\n    sideEffects:";
    let rule =
        "      - {apiGroups: [coordination.k8s.io], apiVersions: [v1], operations: ['*'], resources: [leases]}\n";
    release.edit("webhook.yaml", |text| text.replace("    sideEffects:", policy) + rule);
    // Helm applies the kinds that it does not know, as a custom resource's, after the webhook configurations.
    let lease = "{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: a, labels: {shop.example/checked: 'true'}}}";
    release.edit("guarded.yaml", |_| format!("---\n# guarded\n{lease}"));
    for step in ["install", "upgrade"] {
        release.helm(&format!("{step} NAME CHART --wait --set hookcert.failurePolicy=Fail"));
        assert_eq!(
            release.site.get("validatingwebhookconfiguration/guarded-shop")["webhooks"][0]["failurePolicy"],
            "Fail"
        );
        release.site.await_admission("guarded-shop");
    }
}

#[test]
fn a_webhook_on_every_resource_is_installed_upgraded_and_repaired_under_the_two_selectors() {
    let (release, user) = (Release::new("every", HELM_3), Site::new("every-user"));
    // The condition only keeps it away from the other tests' objects.
    let scope = "    namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [every]}]}
    objectSelector: {matchExpressions: [{key: app.kubernetes.io/name, operator: NotIn, values: [hookcert]}]}
    rules: [{apiGroups: ['*'], apiVersions: ['*'], operations: ['*'], resources: ['*/*']}]
    matchConditions:
      - name: own
        expression: has(request.name) && request.name.startsWith('every') || has(request.namespace) && request.namespace.startsWith('every')
";
    release.edit("webhook.yaml", |text| format!("{}{scope}", text.split("    namespaceSelector:").next().unwrap()));
    let break_it = || {
        release.site.set_bundle("every-shop", "\n");
        until("the webhook to break", || {
            user.try_kubectl("create clusterrole every --verb get --resource pods --dry-run=server", "").is_err()
        });
    };
    release.helm("install NAME CHART --wait --set hookcert.cronJob.schedule=@yearly");
    eventually("an admitted request", || user.request());
    break_it();
    release.helm("upgrade NAME CHART --wait --reuse-values");
    eventually("an admitted request", || user.request());
    break_it();
    release.site.kubectl("delete secret every-shop-tls");
    assert_eq!(release.site.run_cron_job("every-shop-tls-hookcert").0["exitCode"], 0);
    eventually("an admitted request", || user.request());
    release.helm("uninstall NAME");
}
