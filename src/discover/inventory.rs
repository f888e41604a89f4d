//! The objects of a user's manifests, indexed.

use std::collections::HashMap;

use crate::objects::{Binding, Body, Namespaced, Object, Resource, Role, Secret, Service, Target, Topic, Workload};

/// An object's position among all of the input.
pub type Place = usize;

/// Everything in the input. An object with no namespace may be in any.
pub struct Inventory {
    pub objects: Vec<Object>,
    by_name: HashMap<String, Vec<Place>>,
    /// Who refers to each name.
    users: HashMap<(Topic, String), Vec<Place>>,
    /// The bindings of each account, by its name alone.
    bindings: HashMap<String, Vec<Place>>,
    workloads: Vec<Place>,
}

/// A role, as one binding gives it to an account.
pub struct Grant<'a> {
    pub place: Place,
    pub binding: &'a Binding,
    /// `None` where the input does not have it.
    pub role: Option<(Place, &'a Role)>,
}

impl Grant<'_> {
    /// `namespace` is `None` for an object of the cluster.
    pub fn allows_write(&self, resource: Resource, namespace: Option<&str>, name: &str) -> bool {
        let own = &self.binding.metadata.namespace;
        let reaches =
            self.binding.kind == "ClusterRoleBinding" || namespace.is_some_and(|it| own.is_empty() || own == it);
        let is_admin = self.binding.role_ref.kind == "ClusterRole" && self.binding.role_ref.name == "cluster-admin";
        reaches && self.role.map_or(is_admin, |(_, role)| role.allows(&["create", "update", "patch"], resource, name))
    }

    pub fn writes_secret(&self, id: &Namespaced) -> bool {
        self.allows_write(Resource::SECRET, Some(&id.namespace), &id.name)
    }

    pub fn writes_target(&self, target: &Target) -> bool {
        self.allows_write(target.id.kind.resource(), None, &target.id.name)
    }
}

impl Inventory {
    pub fn new(objects: Vec<Object>) -> Self {
        let (by_name, users, bindings, workloads) = Default::default();
        let mut inventory = Self { objects: Vec::new(), by_name, users, bindings, workloads };
        for (place, object) in objects.iter().enumerate() {
            inventory.by_name.entry(object.name.clone()).or_default().push(place);
            let mut mentions: Vec<_> = object.mentions.iter().map(|it| (it.topic, &*it.name)).collect();
            match &object.body {
                Body::Workload(workload) => {
                    inventory.workloads.push(place);
                    mentions.push((Topic::Account, workload.pod.account()));
                }
                Body::Binding(binding) => {
                    for subject in binding.subjects.iter().filter(|subject| subject.kind == "ServiceAccount") {
                        inventory.bindings.entry(subject.name.clone()).or_default().push(place);
                    }
                }
                _ => {}
            }
            mentions
                .into_iter()
                .for_each(|(topic, name)| inventory.users.entry((topic, name.into())).or_default().push(place));
        }
        Self { objects, ..inventory }
    }

    pub fn find(&self, kind: &str, namespace: &str, name: &str) -> Option<Place> {
        let is_it = |place: &Place| self.objects[*place].kind == kind && self.objects[*place].may_be_in(namespace);
        self.by_name.get(name)?.iter().copied().find(is_it)
    }

    pub fn service(&self, id: &Namespaced) -> Option<(Place, &Service)> {
        let place = self.find("Service", &id.namespace, &id.name)?;
        if let Body::Service(service) = &self.objects[place].body { Some((place, service)) } else { None }
    }

    pub fn secret(&self, id: &Namespaced) -> Option<(Place, &Secret)> {
        let place = self.find("Secret", &id.namespace, &id.name)?;
        if let Body::Secret(secret) = &self.objects[place].body { Some((place, secret)) } else { None }
    }

    pub fn targets(&self) -> impl Iterator<Item = (Place, &Target)> {
        let objects = self.objects.iter().enumerate();
        objects.filter_map(
            |(place, object)| if let Body::Target(target) = &object.body { Some((place, &**target)) } else { None },
        )
    }

    /// With an empty namespace, those of any.
    pub fn workloads(&self, namespace: &str) -> impl Iterator<Item = (Place, &Workload)> {
        let here = self.workloads.iter().filter(move |&&place| self.objects[place].may_be_in(namespace));
        here.filter_map(|&place| Some((place, self.objects[place].workload()?)))
    }

    /// The objects in this namespace that refer to this name.
    pub fn users_of(&self, topic: Topic, namespace: &str, name: &str) -> impl Iterator<Item = Place> {
        let users = self.users.get(&(topic, name.into())).into_iter().flatten();
        users.copied().filter(move |&place| self.objects[place].may_be_in(namespace))
    }

    /// What the account of this workload may do.
    pub fn grants(&self, workload: &Workload) -> Vec<Grant<'_>> {
        let (home, account) = (&workload.metadata.namespace, workload.pod.account());
        let grant = |&place: &Place| {
            let Body::Binding(binding) = &self.objects[place].body else { return None };
            let is_here = |namespace: &String| namespace.is_empty() || home.is_empty() || namespace == home;
            binding.subjects.iter().find(|subject| subject.name == account && is_here(&subject.namespace))?;
            let role = self.find(&binding.role_ref.kind, &binding.metadata.namespace, &binding.role_ref.name);
            let role = role.and_then(|place| {
                if let Body::Role(role) = &self.objects[place].body { Some((place, &**role)) } else { None }
            });
            Some(Grant { place, binding, role })
        };
        self.bindings.get(account).into_iter().flatten().filter_map(grant).collect()
    }
}
