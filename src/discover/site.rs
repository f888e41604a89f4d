//! All that the input says of one server.

use std::fmt;

use super::inventory::Inventory;
use super::makers::{Maker, Method, makers};
use super::mounts::{Evidence, Mount, TLS, mounts};
use super::server::Server;
use super::settings::Settings;
use super::{keys, rival};
use crate::objects::{Certificate, INJECT_FROM_CERTIFICATE, Namespaced, Secret, Topic, Workload};
use crate::pki::{Host, pem};
use crate::spec::{KeyNames, names};
use crate::text::list;

/// What the flags already say.
pub struct Hints<'a> {
    pub namespace: &'a str,
    pub secret: Option<&'a str>,
    pub keys: &'a KeyNames,
}

/// A server whose Secret is known.
pub struct Site<'a> {
    pub server: Server<'a>,
    pub workloads: Vec<&'a Workload>,
    pub secret: Namespaced,
    pub evidence: Evidence,
    /// The Secret's volumes in those workloads.
    pub mounts: Vec<Mount<'a>>,
    pub keys: KeyNames,
    /// What the key names rest on.
    pub keys_evidence: &'static str,
    pub makers: Vec<Maker<'a>>,
    /// Why something in the input seems to manage the certificate itself.
    pub rival: Option<String>,
}

/// Why a server's Secret is not known.
pub enum Obstacle {
    NoPods,
    NoCertificate {
        /// The first of the server's workloads.
        workload: String,
        /// The Secrets that it does mount.
        others: Vec<String>,
        rival: Option<String>,
    },
    SeveralSecrets(Vec<String>),
    BadName(String),
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoPods => write!(
                f,
                "no pod behind the webhook mounts a Secret, as far as the input shows. Add the file that has its \
                 Service and its workload, or name the Secret with --secret"
            ),
            Self::NoCertificate { workload, others, rival } => {
                write!(
                    f,
                    "{workload} mounts no certificate. Add a volume such as {{name: tls, secret: {{secretName: \
                     webhook-tls}}}}, mount it at /tls, and point the server at it with its own flags, such as \
                     --tls-cert-file=/tls/tls.crt and --tls-private-key-file=/tls/tls.key"
                )?;
                if !others.is_empty() {
                    write!(
                        f,
                        ". If it serves from one of the Secrets that it has ({}), name that with --secret",
                        list(others)
                    )?;
                }
                rival
                    .iter()
                    .try_for_each(|sign| write!(f, ". It also manages its certificate itself: {sign}. Turn that off"))
            }
            Self::SeveralSecrets(names) => {
                write!(f, "the webhook's pods mount several Secrets ({}). Choose with --secret", list(names))
            }
            Self::BadName(rule) => f.write_str(rule),
        }
    }
}

pub fn survey<'a>(input: &'a Inventory, server: &Server<'a>, hints: &Hints) -> Result<Site<'a>, Obstacle> {
    let id = server.service.clone().or_else(|| Namespaced::of_service_host(&server.host));
    let service = id.as_ref().and_then(|id| input.service(id)).map(|(_, service)| service);
    let servers = input.workloads(hints.namespace).map(|(_, workload)| workload).filter(|workload| !workload.is_job());
    let workloads: Vec<_> = match service.filter(|service| !service.spec.selector.is_empty()) {
        Some(service) => servers.filter(|workload| service.selects(&workload.pod_metadata.labels)).collect(),
        // With no selector to go by, a lone workload is the server.
        None => Some(servers.collect::<Vec<_>>()).filter(|all| all.len() == 1).unwrap_or_default(),
    };
    let mut mounts = mounts(service, &server.ports(), &workloads);
    for mount in &mut mounts {
        let secret = Namespaced::new(hints.namespace, mount.secret);
        let named = maker_evidence(input, server, &secret, &workloads).map(Evidence::Maker);
        let is_something_else = input.secret(&secret).is_some_and(|(_, secret)| holds_something_else(secret))
            || mount.evidence < Evidence::DefaultFolder && input.certificate_of(&secret).is_some_and(is_for_names);
        mount.evidence = match named {
            _ if hints.secret == Some(mount.secret) => Evidence::Flag,
            Some(named) => named.max(mount.evidence.clone()),
            None if is_something_else => Evidence::OtherUse(String::new()),
            None => mount.evidence.clone(),
        };
    }
    let (name, evidence) = match hints.secret {
        Some(name) => (name, Evidence::Flag),
        None => choose(&mounts)
            .map_err(|obstacle| obstacle.unwrap_or_else(|| lacking(input, server, &workloads, &mounts)))?,
    };
    names::object(name).map_err(|rule| Obstacle::BadName(format!("bad Secret name \"{name}\": {rule}")))?;
    let secret = Namespaced::new(hints.namespace, name);
    mounts.retain(|mount| mount.secret == secret.name);

    let makers = makers(input, server, &secret, &workloads);
    let (keys, keys_evidence) = key_names(input, &secret, &mounts, &makers, hints.keys);
    let rival = rival::rival(input, server, Some(&secret), &workloads, &makers);
    Ok(Site { server: server.clone(), workloads, secret, evidence, mounts, keys, keys_evidence, makers, rival })
}

impl Site<'_> {
    /// Why this Secret may not be served at all, unless it is plain that it is.
    pub fn doubt(&self, input: &Inventory) -> Option<Obstacle> {
        let is_named = |workload: &Workload| {
            let settings = workload.pod.all_containers().flat_map(|it| Settings::of(it, &self.secret.namespace).all);
            let mut users = input.users_of(Topic::Secret, &self.secret.namespace, &self.secret.name);
            settings.filter_map(|it| it.value).any(|value| value == self.secret.name)
                || users.any(|place| input.objects[place].workload().is_some_and(|it| std::ptr::eq(it, workload)))
        };
        let is_unused = !self.workloads.is_empty() && !self.workloads.iter().any(|workload| is_named(workload));
        (is_unused || self.evidence == Evidence::None)
            .then(|| lacking(input, &self.server, &self.workloads, &self.mounts))
    }
}

/// The Secret with the strongest evidence. The error is `None` where there is no candidate.
fn choose<'a>(mounts: &[Mount<'a>]) -> Result<(&'a str, Evidence), Option<Obstacle>> {
    let best =
        mounts.iter().filter(|mount| mount.evidence.rank() > 0).max_by_key(|mount| &mount.evidence).ok_or(None)?;
    let mut equals: Vec<_> =
        mounts.iter().filter(|it| it.evidence.rank() == best.evidence.rank()).map(|it| it.secret).collect();
    equals.sort_unstable();
    equals.dedup();
    match equals[..] {
        [name] => Ok((name, best.evidence.clone())),
        _ => Err(Some(Obstacle::SeveralSecrets(equals.into_iter().map(String::from).collect()))),
    }
}

fn lacking(input: &Inventory, server: &Server, workloads: &[&Workload], mounts: &[Mount]) -> Obstacle {
    let Some(workload) = workloads.first() else { return Obstacle::NoPods };
    let others = mounts.iter().map(|mount| mount.secret.into()).collect();
    Obstacle::NoCertificate {
        workload: workload.to_string(),
        others,
        rival: rival::rival(input, server, None, workloads, &[]),
    }
}

/// How the input shows that this Secret is made for this very server.
fn maker_evidence(input: &Inventory, server: &Server, secret: &Namespaced, workloads: &[&Workload]) -> Option<String> {
    let covers = |name: &str| name.parse().is_ok_and(|name: Host| name.covers(&server.host));
    makers(input, server, secret, workloads).into_iter().find_map(|Maker { place, method }| {
        let is_for_server = match &method {
            Method::Certificate(certificate) => {
                let wanted = format!("/{}", certificate.metadata.name);
                let mut targets = server.callers.iter().map(|(target, _)| target);
                targets.any(|target| target.metadata.annotation(INJECT_FROM_CERTIFICATE).ends_with(&wanted))
                    || certificate.spec.dns_names.iter().any(|name| covers(name))
            }
            Method::Certgen(_, settings) => {
                settings.iter().filter_map(|it| it.value("--host")).any(|it| it.split(',').any(covers))
            }
            Method::Hookcert(settings) => {
                let is_own =
                    |name: &str| server.service.as_ref().is_some_and(|it| it.name == name || it.to_string() == name);
                settings.values("--service").any(is_own) || settings.values("--host").any(covers)
            }
            Method::Rendered(secret) => {
                secret.keys().any(|key| pem::chain(secret.get(key)).is_ok_and(|(leaf, _)| leaf.covers(&server.host)))
            }
            Method::ServiceCa => server.service.as_ref().is_some_and(|it| it.name == input.objects[place].name),
            Method::Script(_) => false,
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
    makers: &[Maker],
    given: &KeyNames,
) -> (KeyNames, &'static str) {
    let mut sources = vec![(given.clone(), "the flags name them")];
    let usual = KeyNames { cert: Some("tls.crt".into()), key: Some("tls.key".into()), ca: None };
    sources.extend(input.certificate_of(secret).map(|_| (usual, "the Certificate writes them")));
    sources.extend(mounts.iter().map(|mount| (keys::by_settings(mount), "the server's arguments name them")));
    for maker in makers {
        let flags = |settings: &Settings| {
            let flag = |name| settings.value(name).map(String::from);
            KeyNames { cert: flag("--cert-name"), key: flag("--key-name"), ca: flag("--ca-name") }
        };
        let stock = KeyNames { cert: Some("cert".into()), key: Some("key".into()), ca: Some("ca".into()) };
        match &maker.method {
            Method::Hookcert(settings) => sources.push((flags(settings), "hookcert's Job names them")),
            Method::Certgen(_, all) => {
                let creating = all.iter().filter(|settings| settings.value("--host").is_some());
                sources.extend(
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
        let paths =
            files.flat_map(|place| &input.objects[place].paths).chain(mount.settings.iter().flat_map(|it| &it.value));
        sources.push((
            keys::by_names(mount.files_among(paths.map(String::as_str))),
            "the server is given files of those names",
        ));
    }
    sources.extend(mounts.iter().map(|mount| (keys::by_names(mount.files()), "the volume names them")));
    let rendered = input.secret(secret).map(|(_, secret)| keys::by_names(secret.keys().map(|key| (key, key))));
    sources.extend(rendered.map(|keys| (keys, "the Secret in the input has them")));
    // Whatever else reads the CA from this Secret, as a ServiceMonitor does.
    let mentions =
        input.users_of(Topic::Secret, &secret.namespace, &secret.name).flat_map(|it| &input.objects[it].mentions);
    let read = mentions.filter(|it| it.name == secret.name).filter_map(|it| it.key.as_deref());
    let listed = mounts.iter().flat_map(|mount| &mount.items).map(|item| &*item.key);
    let ca = read.chain(listed).find(|key| keys::is_of_ca(key) && !key.to_ascii_lowercase().contains("key"));
    sources.push((KeyNames { ca: ca.map(String::from), ..KeyNames::default() }, ""));

    let evidence =
        sources.iter().find(|(keys, _)| keys.cert.is_some()).map_or("nothing names others", |(_, evidence)| evidence);
    let found = keys::first_known(&sources.into_iter().map(|(keys, _)| keys).collect::<Vec<_>>());
    let unusual = |given: &Option<String>, key: Option<String>, usual| given.clone().or(key.filter(|key| key != usual));
    let (cert, key) = (unusual(&given.cert, found.cert, "tls.crt"), unusual(&given.key, found.key, "tls.key"));
    (KeyNames { cert, key, ca: unusual(&given.ca, found.ca, "ca.crt") }, evidence)
}
