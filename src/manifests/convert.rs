//! `convert`: the whole input, with every server that the evidence allows moved to hookcert.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use super::choice::chosen_servers;
use super::edit::{self, Changes, Edit};
use super::generate::twin_of;
use super::groups::{Group, groups};
use super::hindrance::existing;
use super::input::Input;
use super::obsolete::obsolete;
use super::request::Request;
use super::{account, advice, deadlock};
use crate::discover::{Method, Place, SERVICE_CA_REQUEST, Site, own_settings};
use crate::objects::{INJECT_FROM_CERTIFICATE, INJECTOR_MARKS, Kind, Workload};

/// What `convert` has to say.
#[derive(Default)]
pub struct Conversion {
    /// `None` where no server is or becomes converted.
    pub yaml: Option<String>,
    /// For stderr, line by line.
    pub account: Vec<String>,
    pub warnings: Vec<String>,
}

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
            for object in objects {
                // A Role for an issuer or a Service elsewhere must wait for that Namespace too.
                let namespaces = [home, object["metadata"]["namespace"].as_str().unwrap_or(home)];
                let after = namespaces.into_iter().filter_map(|name| inventory.find("Namespace", "", name)).max();
                *self.changes.added.entry(after).or_default() += &edit::to_yaml(&object)?;
            }
            self.conversion.warnings.extend(self.request.image_warning());
        }
        let jobs = inventory.workloads(home).filter(|(_, job)| own_settings(job, &install.spec.secret).is_some());
        for (place, job) in jobs.filter(|_| self.request.image.is_some()) {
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

    /// A CRD with no conversion webhook may be marked too, for a Certificate that now goes.
    fn unmark_idle_targets(&mut self, removed: &BTreeSet<Place>, home: &str) {
        let inventory = &self.input.inventory;
        for (place, target) in inventory.targets().filter(|(_, target)| target.entries.is_empty()) {
            let source = target.metadata.annotation(INJECT_FROM_CERTIFICATE).split_once('/');
            let certificate = source.and_then(|(namespace, name)| inventory.find("Certificate", namespace, name));
            if certificate.is_some_and(|certificate| removed.contains(&certificate)) {
                self.remove_annotations(place, &[INJECT_FROM_CERTIFICATE], target.metadata.annotations.len());
                self.before.insert(account::forget(&inventory.objects[place], &[INJECT_FROM_CERTIFICATE], home));
            }
        }
    }

    fn remove_obsolete(&mut self, groups: &[Group]) {
        let inventory = &self.input.inventory;
        let found = obsolete(inventory, groups);
        let home = self.request.namespace.as_ref().unwrap_or(&groups[0].install.spec.secret.namespace);
        self.unmark_idle_targets(&found.places, home);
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
