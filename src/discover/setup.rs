//! All that the input says of one server.

use super::inventory::Inventory;
use super::mounts::{Mount, MountEvidence, TLS, mounts};
use super::server::Server;
use super::settings::Settings;
use super::sources::{CertificateSource, SourceKind, sources};
use super::{keys, self_managed};
use crate::error::{Error, Result};
use crate::objects::{Certificate, INJECT_FROM_CERTIFICATE, Namespaced, ReferenceKind, Secret, Workload};
use crate::pki::{Host, pem};
use crate::spec::{KeyNames, names};
use crate::text::list;

/// What the flags already say.
pub struct Hints<'a> {
    pub namespace: &'a str,
    pub secret: Option<&'a str>,
    pub keys: &'a KeyNames,
}

/// How the input sets up one server: its workloads, its Secret and keys, and what makes its certificate today.
pub struct ServerSetup<'a> {
    pub server: Server<'a>,
    pub workloads: Vec<&'a Workload>,
    pub secret: Namespaced,
    pub evidence: MountEvidence,
    /// The Secret's volumes in those workloads.
    pub mounts: Vec<Mount<'a>>,
    pub keys: KeyNames,
    /// What the key names rest on.
    pub keys_evidence: &'static str,
    pub sources: Vec<CertificateSource<'a>>,
    /// Why something in the input seems to manage the certificate itself.
    pub self_managed: Option<String>,
}

pub fn setup_of<'a>(input: &'a Inventory, server: &Server<'a>, hints: &Hints) -> Result<ServerSetup<'a>> {
    let id = server.service.clone().or_else(|| Namespaced::of_service_host(&server.host));
    let service = id.as_ref().and_then(|id| input.service(id)).map(|(_, service)| service);
    let servers = input.workloads(hints.namespace).map(|(_, workload)| workload).filter(|workload| !workload.is_job());
    let workloads: Vec<_> = match service.filter(|service| !service.spec.selector.is_empty()) {
        Some(service) => servers.filter(|workload| service.selects(&workload.pod_metadata.labels)).collect(),
        None => {
            // With no selector to go by, a lone workload is the server.
            let all: Vec<_> = servers.collect();
            if all.len() == 1 { all } else { Vec::new() }
        }
    };
    let mut mounts = mounts(service, &server.ports(), &workloads);
    for mount in &mut mounts {
        let secret = Namespaced::new(hints.namespace, mount.secret);
        let named = source_evidence(input, server, &secret, &workloads).map(MountEvidence::Source);
        let is_something_else = input.secret(&secret).is_some_and(|(_, secret)| holds_something_else(secret))
            || mount.evidence < MountEvidence::DefaultFolder && input.certificate_of(&secret).is_some_and(is_for_names);
        mount.evidence = match named {
            _ if hints.secret == Some(mount.secret) => MountEvidence::Flag,
            Some(named) => named.max(mount.evidence.clone()),
            None if is_something_else => MountEvidence::OtherUse(String::new()),
            None => mount.evidence.clone(),
        };
    }
    let (name, evidence) = match hints.secret {
        Some(name) => (name, MountEvidence::Flag),
        None => choose(&mounts)?.ok_or_else(|| no_certificate(input, server, &workloads, &mounts))?,
    };
    names::object(name).map_err(|rule| Error::new(format!("bad Secret name \"{name}\": {rule}")))?;
    let secret = Namespaced::new(hints.namespace, name);
    mounts.retain(|mount| mount.secret == secret.name);

    let sources = sources(input, server, &secret, &workloads);
    let (keys, keys_evidence) = key_names(input, &secret, &mounts, &sources, hints.keys);
    let self_managed = self_managed::self_managed(input, server, Some(&secret), &workloads, &sources);
    Ok(ServerSetup {
        server: server.clone(),
        workloads,
        secret,
        evidence,
        mounts,
        keys,
        keys_evidence,
        sources,
        self_managed,
    })
}

impl ServerSetup<'_> {
    /// Fails unless it is plain that the server uses this Secret.
    pub fn check_served(&self, input: &Inventory) -> Result<()> {
        let is_named = |workload: &Workload| {
            let settings = workload.pod.all_containers().flat_map(|it| Settings::of(it, &self.secret.namespace).all);
            let mut users = input.users_of(ReferenceKind::Secret, &self.secret.namespace, &self.secret.name);
            settings.filter_map(|it| it.value).any(|value| value == self.secret.name)
                || users.any(|place| input.objects[place].workload().is_some_and(|it| std::ptr::eq(it, workload)))
        };
        let is_unused = !self.workloads.is_empty() && !self.workloads.iter().any(|workload| is_named(workload));
        if is_unused || self.evidence == MountEvidence::None {
            return Err(no_certificate(input, &self.server, &self.workloads, &self.mounts));
        }
        Ok(())
    }
}

/// The Secret with the strongest evidence. `None` where there is no candidate.
fn choose<'a>(mounts: &[Mount<'a>]) -> Result<Option<(&'a str, MountEvidence)>> {
    let candidates = mounts.iter().filter(|mount| mount.evidence.rank() > 0);
    let Some(best) = candidates.max_by_key(|mount| &mount.evidence) else { return Ok(None) };
    let mut equals: Vec<_> =
        mounts.iter().filter(|it| it.evidence.rank() == best.evidence.rank()).map(|it| it.secret).collect();
    equals.sort_unstable();
    equals.dedup();
    match equals[..] {
        [name] => Ok(Some((name, best.evidence.clone()))),
        _ => Err(Error::new(format!("the webhook's pods mount several Secrets ({})", list(equals)))
            .hint("Choose with --secret")),
    }
}

fn no_certificate(input: &Inventory, server: &Server, workloads: &[&Workload], mounts: &[Mount]) -> Error {
    let Some(workload) = workloads.first() else {
        return Error::new("no pod behind the webhook mounts a Secret, as far as the input shows")
            .hint("Add the file that has its Service and its workload, or name the Secret with --secret");
    };
    let mut hint = String::from(
        "Add a volume such as {name: tls, secret: {secretName: webhook-tls}}, mount it at /tls, and point the server at \
         it with its own flags, such as --tls-cert-file=/tls/tls.crt and --tls-private-key-file=/tls/tls.key",
    );
    if !mounts.is_empty() {
        let others = list(mounts.iter().map(|mount| mount.secret));
        hint += &format!(". If it serves from one of the Secrets that it has ({others}), name that with --secret");
    }
    if let Some(sign) = self_managed::self_managed(input, server, None, workloads, &[]) {
        hint += &format!(". It also manages its certificate itself: {sign}. Turn that off");
    }
    Error::new(format!("{workload} mounts no certificate")).hint(hint)
}

/// How the input shows that this Secret is made for this very server.
fn source_evidence(input: &Inventory, server: &Server, secret: &Namespaced, workloads: &[&Workload]) -> Option<String> {
    let covers = |name: &str| name.parse().is_ok_and(|name: Host| name.covers(&server.host));
    sources(input, server, secret, workloads).into_iter().find_map(|CertificateSource { place, kind }| {
        let is_for_server = match &kind {
            SourceKind::Certificate(certificate) => {
                let wanted = format!("/{}", certificate.metadata.name);
                let mut targets = server.callers.iter().map(|(target, _)| target);
                targets.any(|target| target.metadata.annotation(INJECT_FROM_CERTIFICATE).ends_with(&wanted))
                    || certificate.spec.dns_names.iter().any(|name| covers(name))
            }
            SourceKind::Certgen(_, settings) => {
                settings.iter().filter_map(|it| it.value("--host")).any(|it| it.split(',').any(covers))
            }
            SourceKind::Hookcert(settings) => {
                let is_own =
                    |name: &str| server.service.as_ref().is_some_and(|it| it.name == name || it.to_string() == name);
                settings.values("--service").any(is_own) || settings.values("--host").any(covers)
            }
            SourceKind::Rendered(secret) => {
                secret.keys().any(|key| pem::chain(secret.get(key)).is_ok_and(|(leaf, _)| leaf.covers(&server.host)))
            }
            SourceKind::ServiceCa => server.service.as_ref().is_some_and(|it| it.name == input.objects[place].name),
            SourceKind::Script(_) => false,
        };
        is_for_server.then(|| format!("{} is for this server", input.objects[place]))
    })
}

/// Whether it gives names, and no variable that a later tool would fill in.
fn is_for_names(certificate: &Certificate) -> bool {
    let names = &certificate.spec.dns_names;
    !names.is_empty() && names.iter().all(|name| name.parse::<Host>().is_ok())
}

/// A password or a CA, say: it has keys, and none looks like a leaf's.
fn holds_something_else(secret: &Secret) -> bool {
    let is_tls = |key: &str| TLS.iter().any(|stem| key.to_ascii_lowercase().contains(stem)) && !keys::is_of_ca(key);
    secret.keys().next().is_some() && !secret.keys().any(is_tls)
}

/// The key names that differ from a new Secret's, and what the certificate's rests on.
fn key_names(
    input: &Inventory,
    secret: &Namespaced,
    mounts: &[Mount],
    sources: &[CertificateSource],
    given: &KeyNames,
) -> (KeyNames, &'static str) {
    let mut candidates = vec![(given.clone(), "the flags name them")];
    let usual = KeyNames { cert: Some("tls.crt".into()), key: Some("tls.key".into()), ca: None };
    candidates.extend(input.certificate_of(secret).map(|_| (usual, "the Certificate writes them")));
    candidates.extend(mounts.iter().map(|mount| (keys::by_settings(mount), "the server's arguments name them")));
    for source in sources {
        let flags = |settings: &Settings| {
            let flag = |name| settings.value(name).map(String::from);
            KeyNames { cert: flag("--cert-name"), key: flag("--key-name"), ca: flag("--ca-name") }
        };
        let stock = KeyNames { cert: Some("cert".into()), key: Some("key".into()), ca: Some("ca".into()) };
        match &source.kind {
            SourceKind::Hookcert(settings) => candidates.push((flags(settings), "hookcert's Job names them")),
            SourceKind::Certgen(_, all) => {
                let creating = all.iter().filter(|settings| settings.value("--host").is_some());
                candidates.extend(
                    creating.map(|it| (keys::first_known(&[flags(it), stock.clone()]), "the old Job writes them")),
                );
            }
            _ => {}
        }
    }
    for mount in mounts {
        let files = mount
            .workload
            .pod
            .sources("configMap")
            .filter_map(|it| input.find("ConfigMap", &secret.namespace, it.name));
        let values = mount.settings.iter().filter(|it| !keys::is_for_something_else(it)).flat_map(|it| &it.value);
        let paths = files.flat_map(|place| &input.objects[place].paths).chain(values);
        candidates.push((
            keys::by_names(mount.files_among(paths.map(String::as_str))),
            "the server is given files of those names",
        ));
    }
    candidates.extend(mounts.iter().map(|mount| (keys::by_names(mount.files()), "the volume names them")));
    let rendered = input.secret(secret).map(|(_, secret)| keys::by_names(secret.keys().map(|key| (key, key))));
    candidates.extend(rendered.map(|keys| (keys, "the Secret in the input has them")));
    // Whatever else reads the CA from this Secret, as a ServiceMonitor does.
    let references = input
        .users_of(ReferenceKind::Secret, &secret.namespace, &secret.name)
        .flat_map(|it| &input.objects[it].references);
    let read = references.filter(|it| it.name == secret.name).filter_map(|it| it.key.as_deref());
    let listed = mounts.iter().flat_map(|mount| &mount.items).map(|item| &*item.key);
    let ca = read.chain(listed).find(|key| keys::is_of_ca(key) && !key.to_ascii_lowercase().contains("key"));
    candidates.push((KeyNames { ca: ca.map(String::from), ..KeyNames::default() }, ""));

    let evidence =
        candidates.iter().find(|(keys, _)| keys.cert.is_some()).map_or("the defaults", |(_, evidence)| evidence);
    let mut found = keys::first_known(&candidates.into_iter().map(|(keys, _)| keys).collect::<Vec<_>>());
    found.ca.take_if(|ca| ca != "ca" && mounts.iter().any(|mount| keys::client_ca_keys(mount).contains(ca)));
    let unusual = |given: &Option<String>, key: Option<String>, usual| given.clone().or(key.filter(|key| key != usual));
    let (cert, key) = (unusual(&given.cert, found.cert, "tls.crt"), unusual(&given.key, found.key, "tls.key"));
    (KeyNames { cert, key, ca: unusual(&given.ca, found.ca, "ca.crt") }, evidence)
}
