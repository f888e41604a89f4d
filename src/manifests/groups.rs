//! Which servers `convert` moves, in groups that share a Secret, and why it leaves the others.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};

use super::carry;
use super::choice::{check_names, explain_rival};
use super::hindrance::hindrance;
use super::install::Install;
use super::request::{Request, Unsettled};
use crate::discover::{Hints, Inventory, Method, Server, Site, servers, survey};
use crate::objects::{Namespaced, TargetId};
use crate::pki::Host;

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
    let is_seen = |id: &&TargetId| chosen.iter().flat_map(|it| &it.callers).any(|(target, _)| target.id == **id);
    if let Some(id) = request.targets.iter().flatten().find(|id| !is_seen(id)).filter(|_| by_secret.len() > 1) {
        bail!(Unsettled(format!("nothing says which server {id} calls. Add its file, or choose one with --service")));
    }
    let mut groups = Vec::new();
    for sites in by_secret.into_values() {
        let mut install = carry::install(input, &sites, chosen, request)?;
        // Each loses its bundle, so it is named even beside a selector, which may miss it.
        let targets = install.spec.targets.drain(..).chain(sites.iter().flat_map(|site| site.server.target_ids()));
        install.spec.targets = targets.collect::<BTreeSet<_>>().into_iter().collect();
        groups.push(Group { sites, install });
    }
    let mut leave = |group: Group<'a>, cause: &str| {
        refusals.extend(group.sites.iter().map(|site| (site.server.host.clone(), cause.into())));
        group.sites.into_iter().map(|site| site.server)
    };
    for group in std::mem::take(&mut groups) {
        match hindrance(input, &group.sites, &group.install) {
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
