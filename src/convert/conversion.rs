//! `convert`: the whole input, with every server that the evidence allows moved to hookcert.

use std::collections::BTreeSet;

use super::options::Options;
use super::plan::blockers::{existing, twin_of};
use super::plan::choice::chosen_servers;
use super::plan::groups::{Group, groups};
use super::plan::removals::removals;
use super::plan::{advice, deadlock};
use super::summary;
use crate::discover::{Place, SERVICE_CA_REQUEST, ServerSetup, SourceKind, own_settings};
use crate::error::{Error, Result};
use crate::objects::{Body, INJECT_FROM_CERTIFICATE, INJECTOR_ANNOTATIONS, Kind, Workload};
use crate::yaml::Input;
use crate::yaml::edit::{self, Changes, Edit};

/// What `convert` has to say.
#[derive(Default)]
pub struct Conversion {
    /// `None` where no server is or becomes converted.
    pub yaml: Option<String>,
    /// For stderr, line by line.
    pub summary: Vec<String>,
    pub warnings: Vec<String>,
}

pub fn convert(input: &Input, options: &Options) -> Result<Conversion> {
    if let Some(file) = input.files.iter().find(|file| file.is_damaged) {
        let line = file.text.split('\u{fffd}').next().unwrap_or_default().matches('\n').count() + 1;
        let cause = format!("{}:{line}: this is not UTF-8, and could not be printed again as it is", file.name);
        return Err(Error::new(cause).hint("Save it as UTF-8"));
    }
    if let Some(error) = input.unreadable().next() {
        return Err(error);
    }
    let inventory = &input.inventory;
    let chosen = chosen_servers(inventory, options)?;
    let (groups, refusals) = groups(inventory, &chosen, options)?;

    let mut work =
        Work { input, options, changes: Changes::default(), conversion: Conversion::default(), needs_adopt: false };
    groups.iter().try_for_each(|group| work.add(group))?;
    for (host, Error { cause, hint, .. }) in &refusals {
        work.conversion.summary.extend([format!("{host}: left as it is"), format!("  {cause}")]);
        work.conversion.summary.extend(hint.iter().map(|hint| format!("  hint: {hint}")));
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
    options: &'a Options,
    changes: Changes,
    conversion: Conversion,
    /// Some server is converted now, and was not before.
    needs_adopt: bool,
}

impl Work<'_> {
    fn add(&mut self, Group { setups, install }: &Group) -> Result<()> {
        let (inventory, home) = (&self.input.inventory, &install.spec.secret.namespace);
        let is_new = existing(setups).next().is_none();
        for setup in setups {
            let state = if is_new { "converted" } else { "converted already" };
            self.conversion.summary.push(format!("{}: {state}", setup.server.host));
            self.conversion.summary.extend(summary::found(inventory, setup));
            self.strip(setup);
        }
        // Before all else, and so before the targets.
        for object in install.guard().iter().filter(|object| twin_of(inventory, object).is_none()) {
            *self.changes.added.entry(None).or_default() += &edit::to_yaml_with_blocks(object)?;
        }
        self.needs_adopt |= is_new;
        if is_new {
            let is_kept = |place| setups[0].sources.iter().all(|source| source.place != place);
            let objects =
                install.objects().into_iter().filter(|object| !twin_of(inventory, object).is_some_and(is_kept));
            for object in objects {
                // A Role for an issuer or a Service elsewhere must wait for that Namespace too.
                let namespaces = [home, object["metadata"]["namespace"].as_str().unwrap_or(home)];
                let after = namespaces.into_iter().filter_map(|name| inventory.find("Namespace", "", name)).max();
                *self.changes.added.entry(after).or_default() += &edit::to_yaml(&object)?;
            }
            self.conversion.warnings.extend(self.options.image_warning());
        }
        let jobs = inventory.workloads(home).filter(|(_, job)| own_settings(job, &install.spec.secret).is_some());
        for (place, job) in jobs.filter(|_| self.options.image.is_some()) {
            self.changes.edited.insert(place, vec![Edit::Set(image_pointer(job), install.image.clone())]);
        }
        self.conversion.warnings.extend(advice::warnings(inventory, setups, install));
        self.conversion.warnings.extend(deadlock::warnings(inventory, setups, install));
        Ok(())
    }

    /// Takes out of the targets what would overwrite our bundles, or call another injector.
    fn strip(&mut self, setup: &ServerSetup) {
        let inventory = &self.input.inventory;
        for (place, target) in inventory.targets() {
            let entries: Vec<_> =
                setup.server.callers.iter().filter(|(it, _)| std::ptr::eq(*it, target)).map(|(_, it)| it).collect();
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
            let annotations: Vec<_> = INJECTOR_ANNOTATIONS
                .into_iter()
                .filter(|mark| target.metadata.annotations.contains_key(*mark))
                .collect();
            self.remove_annotations(place, &annotations, target.metadata.annotations.len());
        }
        for source in &setup.sources {
            if let (SourceKind::ServiceCa, Body::Service(service)) =
                (&source.kind, &inventory.objects[source.place].body)
            {
                self.remove_annotations(source.place, &[SERVICE_CA_REQUEST], service.metadata.annotations.len());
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

    /// A CRD with no conversion webhook may be annotated too, for a Certificate that now goes.
    fn unannotate_idle_targets(&mut self, removed: &BTreeSet<Place>) {
        let inventory = &self.input.inventory;
        for (place, target) in inventory.targets().filter(|(_, target)| target.entries.is_empty()) {
            let source = target.metadata.annotation(INJECT_FROM_CERTIFICATE).split_once('/');
            let certificate = source.and_then(|(namespace, name)| inventory.find("Certificate", namespace, name));
            if certificate.is_some_and(|certificate| removed.contains(&certificate)) {
                self.remove_annotations(place, &[INJECT_FROM_CERTIFICATE], target.metadata.annotations.len());
            }
        }
    }

    fn remove_obsolete(&mut self, groups: &[Group]) {
        let inventory = &self.input.inventory;
        let found = removals(inventory, groups);
        let home = self.options.spec.namespace.as_ref().unwrap_or(&groups[0].install.spec.secret.namespace);
        self.unannotate_idle_targets(&found.places);
        let objects = || found.places.iter().map(|&place| &inventory.objects[place]);
        let after: Vec<_> =
            objects().filter(|object| object.kind != "Secret").map(|object| summary::delete(object, home)).collect();
        let lines = &mut self.conversion.summary;
        lines.extend((!found.places.is_empty()).then(|| "Removed:".into()));
        lines.extend(objects().map(|object| format!("  {object}")));
        lines.extend(summary::live_steps(self.needs_adopt, &after));
        self.changes.removed.extend(&found.places);
        self.conversion.warnings.extend(found.warnings);
    }
}

fn image_pointer(job: &Workload) -> String {
    let template = if job.kind == "CronJob" { "/spec/jobTemplate/spec/template" } else { "/spec/template" };
    format!("{template}/spec/containers/0/image")
}
