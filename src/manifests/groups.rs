//! Which servers `convert` moves, in groups that share a Secret, and why it leaves the others.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};

use super::choice::{check_names, explain_rival};
use super::generate::twin_of;
use super::install::Install;
use super::request::{Request, Unsettled};
use super::{advice, carry};
use crate::discover::{Hints, Inventory, Method, Place, Server, Settings, Site, is_of_ca, servers, survey};
use crate::objects::{Container, Kind, Namespaced, Topic};
use crate::pki::Host;
use crate::text::list;

/// The servers that share one Secret, and so one install.
pub struct Group<'a> {
    pub sites: Vec<Site<'a>>,
    pub install: Install,
}

/// Why each server that stays as it is does so.
pub type Refusals = BTreeMap<Host, String>;

pub fn groups<'a>(
    input: &'a Inventory,
    chosen: &[Server<'a>],
    request: &Request,
) -> Result<(Vec<Group<'a>>, Refusals)> {
    let (mut by_secret, mut refusals) = (BTreeMap::<Namespaced, Vec<Site>>::new(), Refusals::new());
    for server in chosen {
        match site(input, server, chosen.len(), request) {
            Ok(site) => by_secret.entry(site.secret.clone()).or_default().push(site),
            Err(cause) => drop(refusals.insert(server.host.clone(), cause)),
        }
    }
    if request.name.is_some() && by_secret.len() > 1 {
        bail!(Unsettled(
            "--name fits one Secret, and the input has several. Leave it out, or choose with --service".into()
        ));
    }
    let mut groups = Vec::new();
    for sites in by_secret.into_values() {
        let install = carry::install(input, &sites, request)?;
        groups.push(Group { sites, install });
    }
    let mut leave = |group: Group<'a>, cause: &str| {
        refusals.extend(group.sites.iter().map(|site| (site.server.host.clone(), cause.into())));
        group.sites.into_iter().map(|site| site.server)
    };
    for group in std::mem::take(&mut groups) {
        match hindrance(input, &group) {
            Some(cause) => drop(leave(group, &cause)),
            None => groups.push(group),
        }
    }
    // A server that stays as it is ties down the groups that it depends on, and those may tie down others.
    let sites = groups.iter().flat_map(|group| &group.sites);
    let converted: BTreeSet<_> = sites.map(|site| (site.server.host.clone(), site.server.callers.len())).collect();
    let mut left = servers(input.targets().map(|(_, target)| target));
    left.retain(|server| !converted.contains(&(server.host.clone(), server.callers.len())));
    while let Some(other) = left.pop() {
        let namespace = other.service.as_ref().map_or("", |service| &service.namespace);
        let theirs = survey(input, &other, &Hints { namespace, secret: None, keys: &request.keys }).ok();
        let cause = format!(
            "whatever makes its certificate also works for {}, which is not converted. Convert both, with no --service, \
             --host or target that leaves one out",
            other.host
        );
        for group in groups.extract_if(.., |group| works_for(group, &other, theirs.as_ref())) {
            left.extend(leave(group, &cause));
        }
    }
    Ok((groups, refusals))
}

/// `count` is how many servers are chosen.
fn site<'a>(input: &'a Inventory, server: &Server<'a>, count: usize, request: &Request) -> Result<Site<'a>, String> {
    check_names(server)?;
    let service = server.service.clone().or_else(|| Namespaced::of_service_host(&server.host));
    let namespace = match service {
        Some(service) => Some(service.namespace),
        None => request.namespace.clone().filter(|_| request.secret.is_some() && request.names_hosts()),
    };
    let by_url =
        "it is called by URL, so nothing leads to its Secret. To convert it, pass --host, --secret and --namespace";
    let hints = Hints { namespace: &namespace.ok_or(by_url)?, secret: request.secret.as_deref(), keys: &request.keys };
    // Among several servers, --secret is for those that mount it.
    let named = survey(input, server, &hints).ok().filter(|site| count == 1 || !site.mounts.is_empty());
    let site = named
        .map_or_else(|| survey(input, server, &Hints { secret: None, ..hints }), Ok)
        .map_err(|it| it.to_string())?;
    match (site.doubt(input), site.rival.as_ref().filter(|_| !request.takes_over)) {
        (Some(obstacle), _) => Err(obstacle.to_string()),
        (None, Some(sign)) => Err(explain_rival(sign)),
        (None, None) => Ok(site),
    }
}

/// Whether what this group would lose also serves `other`.
fn works_for(Group { sites, install }: &Group, other: &Server, theirs: Option<&Site>) -> bool {
    let makers = || sites.iter().flat_map(|site| &site.makers).filter(|it| !matches!(it.method, Method::Hookcert(_)));
    let patches_all = makers().any(|maker| matches!(maker.method, Method::Certgen(..) | Method::Script(_)));
    let mut shared = other.callers.iter().filter(|(target, _)| install.spec.targets.contains(&target.id));
    shared.any(|(target, _)| patches_all || target.injector().is_some())
        || theirs.is_some_and(|it| {
            it.secret == install.spec.secret || it.makers.iter().any(|it| makers().any(|own| own.place == it.place))
        })
}

/// Why this group cannot be converted without harm.
fn hindrance(input: &Inventory, group: &Group) -> Option<String> {
    let Group { sites, install } = group;
    let (secret, makers) = (&install.spec.secret, || sites.iter().flat_map(|site| &site.makers));
    let wish = input.certificate_of(secret).map(|certificate| &certificate.spec);
    if wish.is_some_and(|wish| wish.keystores.or(wish.additional_output_formats).is_some()) {
        return Some(format!(
            "the Certificate of Secret {secret} asks for keystores or additionalOutputFormats, which hookcert does not \
             write. Let the server read tls.crt and tls.key, and remove that field"
        ));
    }
    let mut users = input.users_of(Topic::Secret, &secret.namespace, &secret.name).map(|place| &input.objects[place]);
    if let Some(ingress) = users.find(|user| user.kind == "Ingress") {
        return Some(format!(
            "{ingress} serves Secret {secret} too, to clients that would not trust hookcert. Give it its own"
        ));
    }
    let written = install.spec.keys.or_usual();
    let is_lost = |key: &&str| !written.contains(key) && !is_of_ca(key);
    let rendered =
        makers().find_map(|maker| if let Method::Rendered(secret) = maker.method { Some(secret) } else { None });
    let lost: Vec<_> = rendered.iter().flat_map(|secret| secret.keys()).filter(is_lost).collect();
    if !lost.is_empty() {
        return Some(format!(
            "Secret {} has the keys {}, which hookcert would not write. Move them to another Secret, or pass --cert-name \
             and --key-name",
            install.spec.secret,
            list(lost)
        ));
    }
    if written[0] == written[1] || written[..2].contains(&written[2]) {
        return Some(format!(
            "the server reads two things from the key {}. Pass --cert-name, --key-name and --ca-name",
            written[0]
        ));
    }
    let taken = install.objects().iter().filter(|it| it["kind"] != "Secret").find_map(|object| twin_of(input, object));
    match (existing(sites).next().is_some(), taken) {
        (true, _) => outdated(group),
        (false, Some(place)) => {
            Some(format!("the input already has {}. Choose another name with --name", input.objects[place]))
        }
        (false, None) => sites.iter().find_map(|site| advice::unknown_keys(site, &install.spec)),
    }
}

/// The Jobs and CronJobs of ours that the input has already, with their arguments.
pub fn existing<'a>(sites: &'a [Site]) -> impl Iterator<Item = (Place, &'a Settings)> {
    sites[0].makers.iter().filter_map(|maker| {
        if let Method::Hookcert(settings) = &maker.method { Some((maker.place, settings)) } else { None }
    })
}

/// Our objects in the input may have been edited, so they are never rewritten but for the image.
fn outdated(Group { sites, install }: &Group) -> Option<String> {
    let container = Container::with_arguments(install.arguments());
    let has = |wanted: &&_| existing(sites).flat_map(|(_, settings)| &settings.all).any(|setting| setting == *wanted);
    let wanted = Settings::of(&container, "").all;
    let has_selector = existing(sites).any(|(_, settings)| settings.value("--selector").is_some());
    let is_target = |name: &str| Kind::ALL.iter().any(|kind| name == format!("--{}", kind.flag()));
    let lacking =
        wanted.iter().filter(|it| !has(it) && it.name != "--ca-secret" && !(has_selector && is_target(&it.name)));
    let lacking: Vec<_> =
        lacking.map(|it| format!("{it} {}", it.value.as_deref().unwrap_or_default()).trim().to_owned()).collect();
    (!lacking.is_empty()).then(|| {
        format!(
            "it has hookcert's Job already, but without {}. Convert the original manifests again, or delete hookcert's \
             objects from these",
            list(lacking)
        )
    })
}
