//! What in the input makes a server's certificate today, and could make way for hookcert.

use super::inventory::{Inventory, Place};
use super::mounts::TLS;
use super::server::Server;
use super::settings::Settings;
use crate::objects::{Body, Certificate, Container, Namespaced, Role, Secret, Topic, Workload};

/// The annotation on a Service by which OpenShift is asked for a certificate.
pub const SERVICE_CA_REQUEST: &str = "service.beta.openshift.io/serving-cert-secret-name";

/// One object that makes the Secret, or fills the bundles.
pub struct Maker<'a> {
    pub place: Place,
    pub method: Method<'a>,
}

/// How it does that.
pub enum Method<'a> {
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
pub fn makers<'a>(input: &'a Inventory, server: &Server, secret: &Namespaced, serving: &[&Workload]) -> Vec<Maker<'a>> {
    let jobs = || input.workloads(&secret.namespace).filter(|(_, workload)| workload.is_job());
    let mut makers: Vec<_> =
        jobs().filter_map(|(place, job)| Some(Maker { place, method: known_job(job, secret)? })).collect();

    for place in input.users_of(Topic::Secret, &secret.namespace, &secret.name) {
        match &input.objects[place].body {
            Body::Certificate(it) if it.spec.secret_name == secret.name => {
                makers.push(Maker { place, method: Method::Certificate(it) });
            }
            Body::Service(it) if it.metadata.annotation(SERVICE_CA_REQUEST) == secret.name => {
                makers.push(Maker { place, method: Method::ServiceCa });
            }
            _ => {}
        }
    }
    let rendered = input.secret(secret).filter(|(_, secret)| secret.keys().next().is_some());
    // Beside a maker that leaves no doubt, a Job with wide rights is most likely there for something else.
    if makers.is_empty() && rendered.is_none_or(|(_, secret)| !holds_certificate(secret)) {
        let scripts = jobs().filter(|(_, job)| is_script(input, job, server, secret, serving));
        makers.extend(scripts.map(|(place, job)| Maker { place, method: Method::Script(job) }));
    }
    makers.extend(rendered.map(|(place, secret)| Maker { place, method: Method::Rendered(secret) }));
    makers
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

/// A Job that names this Secret to kube-webhook-certgen or to us, and does nothing else.
fn known_job<'a>(job: &'a Workload, secret: &Namespaced) -> Option<Method<'a>> {
    if job.pod_metadata.label("app.kubernetes.io/name") == "hookcert" {
        let settings = Settings::of(job.pod.containers.first()?, &secret.namespace);
        let is_ours =
            settings.words.first().is_some_and(|it| it == "ensure") && settings.value("--secret") == Some(&secret.name);
        return is_ours.then_some(Method::Hookcert(settings));
    }
    let names_it = |settings: &Settings| settings.value("--secret-name").is_none_or(|name| name == secret.name);
    let each =
        job.pod.all_containers().map(|container| certgen_settings(container, &secret.namespace).filter(names_it));
    each.collect::<Option<_>>().map(|settings| Method::Certgen(job, settings))
}

/// A hook for deletion or for a test, which runs when there is no server to serve.
pub fn is_farewell_or_test(workload: &Workload) -> bool {
    let hooks =
        ["helm.sh/hook", "argocd.argoproj.io/hook"].map(|key| workload.metadata.annotation(key).to_ascii_lowercase());
    let mut hooks = hooks.iter().flat_map(|list| list.split(',')).filter(|hook| !hook.is_empty()).peekable();
    hooks.peek().is_some() && hooks.all(|hook| hook.contains("delete") || hook.contains("test"))
}

/// A script need name nothing, as it may be in the image. So it is known by what its account may do.
fn is_script(input: &Inventory, job: &Workload, server: &Server, secret: &Namespaced, serving: &[&Workload]) -> bool {
    let repository = |container: &Container| {
        let name = container.image.split('@').next().unwrap_or_default();
        name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(name, |(name, _)| name).to_owned()
    };
    let own_images: Vec<_> = serving.iter().flat_map(|it| &it.pod.containers).map(repository).collect();
    let is_foreign = job.pod.all_containers().all(|container| {
        !own_images.contains(&repository(container)) && certgen_settings(container, &secret.namespace).is_none()
    });
    let grants = input.grants(job);
    let can_write = grants.iter().any(|grant| grant.writes_secret(secret))
        && grants.iter().any(|grant| server.targets().into_iter().any(|target| grant.writes_target(target)));

    // Any Job on the operator's account has those rights, so something else must point to certificates.
    let is_alone = input
        .users_of(Topic::Account, &secret.namespace, job.pod.account())
        .all(|place| input.objects[place].workload().is_none_or(Workload::is_job));
    let mut writing = grants.iter().filter(|grant| grant.writes_secret(secret));
    let has_own_role = is_alone && writing.all(|grant| grant.role.is_some_and(|(_, role)| is_certificate_role(role)));
    is_foreign && can_write && !is_farewell_or_test(job) && (has_own_role || speaks_of_certificates(job, secret))
}

fn speaks_of_certificates(job: &Workload, secret: &Namespaced) -> bool {
    let texts = job.pod.all_containers().flat_map(|container| {
        let mounts = container.volume_mounts.iter().map(|mount| mount.mount_path.clone());
        let words = container.command.iter().chain(&container.args).chain([&container.image, &container.name]);
        words.cloned().chain(mounts).chain(container.env.iter().map(ToString::to_string))
    });
    let mut texts = texts.chain([job.metadata.name.clone()]).map(|text| text.to_ascii_lowercase());
    texts.any(|text| TLS.iter().chain(&["cabundle", &secret.name]).any(|stem| text.contains(stem)))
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
