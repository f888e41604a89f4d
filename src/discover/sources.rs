//! What in the input makes a server's certificate today, and could make way for hookcert.

use super::inventory::{Grant, Inventory, Place};
use super::mounts::TLS;
use super::server::Server;
use super::settings::Settings;
use crate::objects::{Body, Certificate, Container, Namespaced, ReferenceKind, Role, Secret, Workload};

/// The annotation on a Service by which OpenShift is asked for a certificate.
pub const SERVICE_CA_REQUEST: &str = "service.beta.openshift.io/serving-cert-secret-name";

/// One object of the input that makes the server's Secret today, or fills its bundles.
pub struct CertificateSource<'a> {
    pub place: Place,
    pub kind: SourceKind<'a>,
}

/// How it does that.
pub enum SourceKind<'a> {
    /// A Job or a CronJob of ours, with its arguments.
    Hookcert(Settings),
    /// A Job with kube-webhook-certgen's arguments, one set for each container.
    Certgen(&'a Workload, Vec<Settings>),
    Script(&'a Workload),
    Certificate(&'a Certificate),
    /// The Secret itself, with data.
    Rendered(&'a Secret),
    /// A Service that asks OpenShift for it.
    ServiceCa,
}

/// `serving` are the server's own workloads.
pub fn sources<'a>(
    input: &'a Inventory,
    server: &Server,
    secret: &Namespaced,
    serving: &[&Workload],
) -> Vec<CertificateSource<'a>> {
    let jobs = || input.workloads(&secret.namespace).filter(|(_, workload)| workload.is_job());
    let mut sources: Vec<_> =
        jobs().filter_map(|(place, job)| Some(CertificateSource { place, kind: known_job(job, secret)? })).collect();

    for place in input.users_of(ReferenceKind::Secret, &secret.namespace, &secret.name) {
        match &input.objects[place].body {
            Body::Certificate(it) if it.spec.secret_name == secret.name => {
                sources.push(CertificateSource { place, kind: SourceKind::Certificate(it) });
            }
            Body::Service(it) if it.metadata.annotation(SERVICE_CA_REQUEST) == secret.name => {
                sources.push(CertificateSource { place, kind: SourceKind::ServiceCa });
            }
            _ => {}
        }
    }
    let rendered = input.secret(secret).filter(|(_, secret)| secret.keys().next().is_some());
    // Beside a source that leaves no doubt, a Job with wide permissions is most likely there for something else.
    if sources.is_empty() && rendered.is_none_or(|(_, secret)| !holds_certificate(secret)) {
        let scripts = jobs().filter(|(_, job)| is_script(input, job, server, secret, serving));
        sources.extend(scripts.map(|(place, job)| CertificateSource { place, kind: SourceKind::Script(job) }));
    }
    sources.extend(rendered.map(|(place, secret)| CertificateSource { place, kind: SourceKind::Rendered(secret) }));
    sources
}

fn holds_certificate(secret: &Secret) -> bool {
    secret.keys().any(|key| !crate::pki::pem::lenient_certificates(secret.get(key)).is_empty())
}

/// By its arguments, since forks and mirrors use other images.
pub fn certgen_settings(container: &Container, namespace: &str) -> Option<Settings> {
    let settings = Settings::of(container, namespace);
    let mut words = container.command.iter().chain(&container.args);
    let has_arguments =
        words.any(|word| word == "create" || word == "patch") && settings.value("--secret-name").is_some();
    (has_arguments || container.image.contains("webhook-certgen")).then_some(settings)
}

/// The arguments of a Job or a CronJob of ours for this Secret, whichever command it runs.
pub fn own_settings(job: &Workload, secret: &Namespaced) -> Option<Settings> {
    let settings = Settings::of(job.pod.containers.first().filter(|_| is_ours(job))?, &secret.namespace);
    (settings.value("--secret") == Some(&secret.name)).then_some(settings)
}

/// The arguments of any Job or CronJob of ours.
pub fn own_arguments(job: &Workload) -> Option<&[String]> {
    if is_ours(job) { Some(&job.pod.containers.first()?.args) } else { None }
}

fn is_ours(job: &Workload) -> bool {
    job.is_job() && job.pod_metadata.label("app.kubernetes.io/name") == "hookcert"
}

/// A Job that names this Secret to kube-webhook-certgen or to us, and does nothing else.
fn known_job<'a>(job: &'a Workload, secret: &Namespaced) -> Option<SourceKind<'a>> {
    if is_ours(job) {
        let ensures = |settings: &Settings| settings.words.first().is_some_and(|it| it == "ensure");
        return own_settings(job, secret).filter(ensures).map(SourceKind::Hookcert);
    }
    let names_it = |settings: &Settings| settings.value("--secret-name").is_none_or(|name| name == secret.name);
    let each =
        job.pod.all_containers().map(|container| certgen_settings(container, &secret.namespace).filter(names_it));
    each.collect::<Option<_>>().map(|settings| SourceKind::Certgen(job, settings))
}

/// A hook for deletion or for a test, which runs when there is no server to serve.
pub fn is_delete_or_test_hook(workload: &Workload) -> bool {
    let hooks =
        ["helm.sh/hook", "argocd.argoproj.io/hook"].map(|key| workload.metadata.annotation(key).to_ascii_lowercase());
    let mut hooks = hooks.iter().flat_map(|list| list.split(',')).filter(|hook| !hook.is_empty()).peekable();
    hooks.peek().is_some() && hooks.all(|hook| hook.contains("delete") || hook.contains("test"))
}

/// The manifest may not show the script, which can be in the image. So the Job is known by what its account may do.
fn is_script(input: &Inventory, job: &Workload, server: &Server, secret: &Namespaced, serving: &[&Workload]) -> bool {
    let own_images: Vec<_> = serving.iter().flat_map(|it| &it.pod.containers).map(Container::repository).collect();
    let is_foreign = job.pod.all_containers().all(|container| {
        !own_images.contains(&container.repository()) && certgen_settings(container, &secret.namespace).is_none()
    });
    let grants = input.grants(job);
    let writes_secret = grants.iter().any(|grant| grant.writes_secret(secret));
    let writes_target = grants.iter().any(|grant| server.targets().into_iter().any(|it| grant.writes_target(it)));

    // Any Job on the operator's account has those permissions, so something else must point to certificates.
    let is_alone = input
        .users_of(ReferenceKind::Account, &secret.namespace, job.pod.account())
        .all(|place| input.objects[place].workload().is_none_or(Workload::is_job));
    let mut writing = grants.iter().filter(|grant| grant.writes_secret(secret));
    let has_own_role = is_alone && writing.all(|grant| grant.role.is_some_and(|(_, role)| is_certificate_role(role)));
    let containers = || job.pod.all_containers();
    // A flag, a variable or a file about TLS is something that any Job may have.
    let is_command =
        |word: &&String| !word.starts_with('-') && !word.starts_with("/etc/") && !word.contains([' ', '=']);
    let commands = containers().flat_map(|it| {
        let before_flags = it.command.iter().chain(&it.args).take_while(|word| !word.starts_with("--"));
        before_flags.chain(it.volume_mounts.iter().map(|mount| &mount.mount_path)).filter(is_command)
    });
    let names = containers().flat_map(|it| [&it.image, &it.name]).chain([&job.metadata.name]).chain(commands);
    let is_named = names.map(|name| name.to_ascii_lowercase()).any(|name| TLS.iter().any(|stem| name.contains(stem)));
    let script = script_of(job);
    let says = |words: &[&str]| words.iter().any(|word| script.contains(word));
    let makes_one = says(&["openssl ", "cfssl", "secret tls"]);
    let is_for_certificates = match (writes_secret, writes_target) {
        (true, true) => has_own_role || is_named || makes_one || says(&["cabundle", &secret.name]),
        // The work may be split between two Jobs.
        (true, false) => makes_one && says(&[&secret.name]),
        (false, true) => says(&["cabundle"]) && server.targets().iter().any(|target| says(&[&target.id.name])),
        (false, false) => false,
    };
    is_foreign && !is_delete_or_test_hook(job) && is_for_certificates
}

/// All that its containers are told, in lower case.
fn script_of(job: &Workload) -> String {
    let parts = job.pod.all_containers().flat_map(|it| {
        it.command.iter().chain(&it.args).cloned().chain(it.env.iter().map(|variable| variable["value"].to_string()))
    });
    parts.collect::<Vec<_>>().join(" ").to_ascii_lowercase()
}

/// Whether it speaks of a bundle and may write one of this server's. It may as well mean another's.
pub fn may_inject(input: &Inventory, job: &Workload, server: &Server) -> bool {
    let writes_target = |grant: &Grant| server.targets().into_iter().any(|target| grant.writes_target(target));
    job.is_job() && script_of(job).contains("cabundle") && input.grants(job).iter().any(writes_target)
}

/// Whether it lets its holder write, and reaches nothing but Secrets, targets and signing requests.
pub fn is_certificate_role(role: &Role) -> bool {
    let stems = [
        "secrets",
        "webhookconfigurations",
        "apiservices",
        "customresourcedefinitions",
        "certificatesigningrequests",
        "signers",
    ];
    let is_related = |resource: &String| stems.iter().any(|stem| resource.contains(stem));
    let writes = |verb: &String| !["get", "list", "watch"].contains(&&**verb);
    role.rules.iter().all(|rule| rule.resources.as_ref().is_some_and(|resources| resources.iter().all(is_related)))
        && role.rules.iter().any(|rule| rule.verbs.iter().any(writes))
}
