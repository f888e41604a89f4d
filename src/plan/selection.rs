//! Which entries are this Secret's, and which names they call for.

use std::collections::BTreeSet;

use super::{Entry, Observed, Refusal, Target};
use crate::pki::{Cert, Host};
use crate::spec::{Goal, Spec};

pub struct Selection<'a> {
    /// Every present target with its selected entries, webhook configurations first.
    pub targets: Vec<(&'a Target, Vec<&'a Entry>)>,
    /// A leaf that lacks one of these is reissued.
    pub required: BTreeSet<Host>,
    /// A new leaf gets these too.
    pub optional: BTreeSet<Host>,
    /// Where the entries that are not selected point.
    pub passed_over: BTreeSet<Host>,
}

impl<'a> Selection<'a> {
    pub fn of(spec: &Spec, observed: &'a Observed) -> Result<Self, Refusal> {
        let service_hosts = spec.services.iter().map(|service| service.service_host());
        let mut selection = Self {
            targets: Vec::new(),
            required: service_hosts.chain(spec.hosts.iter().cloned()).collect(),
            optional: spec.services.iter().flat_map(|service| spec.names_of(service)).collect(),
            passed_over: BTreeSet::new(),
        };
        let given: Vec<Host> = selection.required.union(&selection.optional).cloned().collect();
        let is_selected = |entry: &&Entry| given.is_empty() || given.iter().any(|name| name.covers(&entry.to.host));

        for target in &observed.targets {
            let (selected, others): (Vec<_>, Vec<_>) = target.entries.iter().partition(is_selected);
            if selected.is_empty() && !others.is_empty() && !spec.skip_missing && spec.targets.contains(&target.id) {
                return Err(Refusal::NoSuchEntry { target: target.id.clone(), points_at: hosts_of(target) });
            }
            if let Some(mark) = target.injector.filter(|_| !selected.is_empty() && !spec.take_over) {
                return Err(Refusal::OtherInjector { target: target.id.clone(), mark });
            }
            for entry in &selected {
                selection.required.insert(entry.to.host.clone());
                selection.optional.extend(entry.to.service.iter().flat_map(|service| spec.names_of(service)));
            }
            selection.passed_over.extend(others.iter().map(|entry| entry.to.host.clone()));
            selection.targets.push((target, selected));
        }
        if given.is_empty() && selection.required.len() > 1 && spec.goal != Goal::PatchAll {
            return Err(Refusal::SeveralServers(selection.required.into_iter().collect()));
        }
        selection.optional.extend(spec.optional_hosts.iter().cloned());
        selection.targets.sort_by_key(|(target, _)| &target.id);
        Ok(selection)
    }

    pub fn entries(&self) -> impl Iterator<Item = &'a Entry> {
        self.targets.iter().flat_map(|(_, entries)| entries.iter().copied())
    }

    /// Every certificate that a selected entry trusts, once each.
    pub fn trusted(&self) -> Vec<Cert> {
        super::distinct(self.entries().flat_map(|entry| entry.bundle.certs.iter()))
    }

    /// The names of `leaf` that someone outside this run depends on.
    pub fn others_served_by<'s>(&'s self, leaf: &'s Cert) -> impl Iterator<Item = &'s Host> {
        self.passed_over.iter().filter(|host| leaf.covers(host))
    }
}

pub fn hosts_of(target: &Target) -> Vec<Host> {
    target.entries.iter().map(|entry| entry.to.host.clone()).collect::<BTreeSet<_>>().into_iter().collect()
}
