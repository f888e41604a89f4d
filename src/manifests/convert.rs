//! `convert`: the whole input, with every server that the evidence allows moved to hookcert.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};

use super::choice::{check_names, chosen_servers, explain_rival};
use super::edit::{self, Changes, Edit};
use super::generate::twin_of;
use super::input::Input;
use super::install::Install;
use super::obsolete::obsolete;
use super::request::{Request, Unsettled};
use super::{account, advice, carry, deadlock};
use crate::discover::{Hints, Inventory, Method, Place, SERVICE_CA_REQUEST, Server, Site, is_of_ca, servers, survey};
use crate::objects::{INJECTOR_MARKS, Kind, Namespaced, Workload};
use crate::pki::Host;
use crate::text::list;

/// What `convert` has to say.
#[derive(Default)]
pub struct Conversion {
    /// `None` where no server is or becomes converted.
    pub yaml: Option<String>,
    /// For stderr, line by line.
    pub account: Vec<String>,
    pub warnings: Vec<String>,
}

/// The servers that share one Secret, and so one install.
struct Group<'a> {
    sites: Vec<Site<'a>>,
    install: Install,
}

/// Why each server that stays as it is does so.
type Refusals = BTreeMap<Host, String>;

pub fn convert(input: &Input, request: &Request) -> Result<Conversion> {
    if let Some(file) = input.files.iter().find(|file| file.is_damaged) {
        let line = file.text.split('\u{fffd}').next().unwrap_or_default().matches('\n').count() + 1;
        bail!("{}:{line}: this is not UTF-8, and could not be printed again as it is. Save it as UTF-8", file.name);
    }
    input.unreadable().try_for_each(|cause| Err(anyhow::Error::msg(cause)))?;
    let inventory = &input.inventory;
    let chosen = chosen_servers(inventory, request).map_err(anyhow::Error::msg)?;
    let (groups, refusals) = groups(inventory, &chosen, request)?;

    let mut work = Work {
        input,
        request,
        changes: Changes::default(),
        conversion: Conversion::default(),
        before: BTreeSet::new(),
    };
    groups.iter().try_for_each(|group| work.add(group))?;
    for (host, cause) in &refusals {
        work.conversion.account.extend([format!("{host}: left as it is"), format!("  {cause}")]);
    }
    if !groups.is_empty() {
        work.remove_obsolete(&groups);
        work.conversion.yaml = Some(edit::render(input, &work.changes)?);
    }
    Ok(work.conversion)
}

fn groups<'a>(input: &'a Inventory, chosen: &[Server<'a>], request: &Request) -> Result<(Vec<Group<'a>>, Refusals)> {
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
    // Leaving one group as it is can tie down another.
    let all = servers(input.targets().map(|(_, target)| target));
    while let Some((index, cause)) = groups
        .iter()
        .enumerate()
        .find_map(|(index, group)| Some((index, hindrance(input, group, &groups, &all, request)?)))
    {
        refusals.extend(groups.remove(index).sites.iter().map(|site| (site.server.host.clone(), cause.clone())));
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

/// Why this group cannot be converted without harm, given the groups that are to be.
fn hindrance(input: &Inventory, group: &Group, groups: &[Group], all: &[Server], request: &Request) -> Option<String> {
    let Group { sites, install } = group;
    let is_converted = |server: &&Server| {
        groups
            .iter()
            .flat_map(|group| &group.sites)
            .any(|site| site.server.host == server.host && site.server.callers.len() == server.callers.len())
    };
    let makers = || sites.iter().flat_map(|site| &site.makers);
    for other in all.iter().filter(|server| !is_converted(server)) {
        let is_shared = |target: &&crate::objects::Target| install.spec.targets.contains(&target.id);
        let patches_all = makers().any(|maker| matches!(maker.method, Method::Certgen(..) | Method::Script(_)));
        let shared =
            other.targets().into_iter().filter(is_shared).find(|target| patches_all || target.injector().is_some());
        let namespace = other.service.as_ref().map_or("", |service| &service.namespace);
        let theirs = survey(input, other, &Hints { namespace, secret: None, keys: &request.keys }).ok();
        let shares_maker = theirs.is_some_and(|it| {
            it.secret == install.spec.secret || it.makers.iter().any(|it| makers().any(|own| own.place == it.place))
        });
        if shared.is_some() || shares_maker {
            return Some(format!(
                "whatever makes its certificate also works for {}, which is not converted. Convert both, with no \
                 --service, --host or target that leaves one out",
                other.host
            ));
        }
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
fn existing<'a>(sites: &'a [Site]) -> impl Iterator<Item = (Place, &'a crate::discover::Settings)> {
    sites[0].makers.iter().filter_map(|maker| {
        if let Method::Hookcert(settings) = &maker.method { Some((maker.place, settings)) } else { None }
    })
}

/// Our objects in the input may have been edited, so they are never rewritten but for the image.
fn outdated(Group { sites, install }: &Group) -> Option<String> {
    let container = crate::objects::Container::with_arguments(install.arguments());
    let has = |wanted: &&_| existing(sites).flat_map(|(_, settings)| &settings.all).any(|setting| setting == *wanted);
    let wanted = crate::discover::Settings::of(&container, "").all;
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

/// A conversion as it is put together.
struct Work<'a> {
    input: &'a Input,
    request: &'a Request<'a>,
    changes: Changes,
    conversion: Conversion,
    /// The commands to run before the apply.
    before: BTreeSet<String>,
}

impl Work<'_> {
    fn add(&mut self, Group { sites, install }: &Group) -> Result<()> {
        let (inventory, home) = (&self.input.inventory, &install.spec.secret.namespace);
        let is_new = existing(sites).next().is_none();
        for site in sites {
            let state = if is_new { "converted" } else { "converted already" };
            self.conversion.account.push(format!("{}: {state}", site.server.host));
            self.conversion.account.extend(account::found(inventory, site));
            self.strip(site);
        }
        if is_new {
            let is_kept = |place| sites[0].makers.iter().all(|maker| maker.place != place);
            let objects =
                install.objects().into_iter().filter(|object| !twin_of(inventory, object).is_some_and(is_kept));
            let yaml: String = objects.map(|object| edit::to_yaml(&object)).collect::<Result<_>>()?;
            *self.changes.added.entry(inventory.find("Namespace", "", home)).or_default() += &yaml;
            self.conversion.warnings.extend(self.request.image_warning());
        }
        let jobs = inventory
            .workloads(home)
            .filter(|(_, it)| it.is_job() && it.metadata.label("app.kubernetes.io/name") == "hookcert");
        for (place, job) in jobs.filter(|_| !is_new && self.request.image.is_some()) {
            self.changes.edited.insert(place, vec![Edit::Set(image_pointer(job), install.image.clone())]);
        }
        self.conversion.warnings.extend(advice::hazards(inventory, sites, install));
        self.conversion.warnings.extend(deadlock::warnings(inventory, sites, install));
        Ok(())
    }

    /// Takes out of the targets what would overwrite our bundles, or call another injector.
    fn strip(&mut self, site: &Site) {
        let (inventory, home) = (&self.input.inventory, &site.secret.namespace);
        for (place, target) in inventory.targets() {
            let entries: Vec<_> =
                site.server.callers.iter().filter(|(it, _)| std::ptr::eq(*it, target)).map(|(_, it)| it).collect();
            if entries.is_empty() {
                continue;
            }
            let is_old_crd = target.id.kind == Kind::Crd && inventory.objects[place].api_version.ends_with("beta1");
            let holder = |index| {
                if is_old_crd {
                    "/spec/conversion/webhookClientConfig".into()
                } else {
                    target.id.kind.client_config(index)
                }
            };
            let fields = entries.iter().flat_map(|entry| {
                ["caBundle", "insecureSkipTLSVerify"].map(|it| format!("{}/{it}", holder(entry.index)))
            });
            self.changes.edited.entry(place).or_default().extend(fields.map(Edit::Remove));
            let marks: Vec<_> =
                INJECTOR_MARKS.into_iter().filter(|mark| target.metadata.annotations.contains_key(*mark)).collect();
            self.remove_annotations(place, &marks, target.metadata.annotations.len());
            if site.makers.iter().all(|maker| !matches!(maker.method, Method::Hookcert(_))) {
                self.before.insert(account::forget(&inventory.objects[place], &marks, home));
            }
        }
        for maker in &site.makers {
            let object = &inventory.objects[maker.place];
            match (&maker.method, &object.body) {
                (Method::ServiceCa, crate::objects::Body::Service(service)) => {
                    self.remove_annotations(maker.place, &[SERVICE_CA_REQUEST], service.metadata.annotations.len());
                }
                (Method::Rendered(_), _) if self.request.ships_secrets => _ = self.before.insert(account::forget(object, &[], home)),
                (Method::Rendered(_), _) => self.conversion.warnings.push(format!(
                    "{object} is no longer in the manifests, and must stay in the cluster. If your tool prunes, exempt it first"
                )),
                _ => {}
            }
        }
    }

    /// `count` is how many annotations the object has.
    fn remove_annotations(&mut self, place: Place, keys: &[&str], count: usize) {
        let each = keys.iter().map(|key| format!("/metadata/annotations/{}", key.replace('/', "~1")));
        let pointers: Vec<_> =
            if !keys.is_empty() && keys.len() == count { vec!["/metadata/annotations".into()] } else { each.collect() };
        let edits = self.changes.edited.entry(place).or_default();
        for pointer in pointers {
            if !edits.iter().any(|edit| matches!(edit, Edit::Remove(known) if *known == pointer)) {
                edits.push(Edit::Remove(pointer));
            }
        }
    }

    fn remove_obsolete(&mut self, groups: &[Group]) {
        let inventory = &self.input.inventory;
        let found = obsolete(inventory, &groups.iter().flat_map(|group| &group.sites).collect::<Vec<_>>());
        let home = self.request.namespace.as_ref().unwrap_or(&groups[0].install.spec.secret.namespace);
        let objects = || found.places.iter().map(|&place| &inventory.objects[place]);
        let after: Vec<_> =
            objects().filter(|object| object.kind != "Secret").map(|object| account::delete(object, home)).collect();
        let lines = &mut self.conversion.account;
        lines.extend((!found.places.is_empty()).then(|| "Removed:".into()));
        lines.extend(objects().map(|object| format!("  {object}")));
        lines.extend(account::live_steps(&self.before, &after));
        self.changes.removed.extend(&found.places);
        self.conversion.warnings.extend(found.doubts);
    }
}

fn image_pointer(job: &Workload) -> String {
    let template = if job.kind == "CronJob" { "/spec/jobTemplate/spec/template" } else { "/spec/template" };
    format!("{template}/spec/containers/0/image")
}
