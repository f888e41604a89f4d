//! What hookcert's Job takes over from the input: its targets, and the names and keys in use.

use std::ops::RangeInclusive;

use crate::error::{Error, Result};

use super::placement::pod_options;
use crate::convert::options::Options;
use crate::discover::{Inventory, Server, ServerSetup, SourceKind, client_ca_keys};
use crate::install::{Install, SYNC_WAVE};
use crate::objects::{Body, Metadata, Namespaced, ReferenceKind, TargetId, Workload};
use crate::pki::Host;
use crate::spec::{CaSource, Spec, TRACKING_LABELS, names};

/// `setups` share one Secret, and there is at least one. `chosen` are all the servers that the flags are for.
pub fn install(input: &Inventory, setups: &[ServerSetup], chosen: &[Server], options: &Options) -> Result<Install> {
    let secret = &setups[0].secret;
    let mut spec = options.spec.complete(secret.clone())?;
    spec.keys = setups.iter().map(|setup| setup.keys.clone()).find(|keys| *keys != spec.keys).unwrap_or(spec.keys);
    for key in spec.keys.or_usual() {
        names::secret_key(key)
            .map_err(|rule| Error::usage(format!("the server reads the key \"{key}\", but {rule}")))?;
    }
    leave_out_others(&mut spec, setups, chosen);
    let servers: Vec<_> = setups.iter().filter_map(|setup| setup.server.service.clone()).collect();
    // A bare --service means the Service of that name, whichever namespace the input has it in.
    spec.services.retain(|named| {
        servers.iter().all(|server| server.name != named.name || server == named) || named.namespace != secret.namespace
    });
    spec.services.extend(servers.into_iter().chain(sharing_services(input, setups)));
    for server in setups.iter().map(|setup| &setup.server) {
        if options.targets().is_none() {
            spec.targets.extend(server.target_ids());
        }
        add_host(&mut spec, server.host.clone());
    }
    let mut is_annotated =
        setups.iter().flat_map(|setup| &setup.server.callers).any(|(target, _)| target.injector().is_some());
    for setup in setups {
        setup.sources.iter().for_each(|source| carry_source(&source.kind, &mut spec));
        is_annotated |= setup
            .sources
            .iter()
            .any(|source| matches!(source.kind, SourceKind::Certificate(_) | SourceKind::ServiceCa));
        // A server that checks its callers against this Secret's CA is called with this Secret's leaf.
        let own_ca = setup.keys.or_usual()[2];
        spec.client_auth |= setup.mounts.iter().flat_map(client_ca_keys).any(|key| key == own_ca);
    }
    // The old CA's Secret outlives its Certificate, and hookcert never overwrites another's CA.
    if let CaSource::Own(ca) = &mut spec.ca
        && ca.name == format!("{}-ca", secret.name)
        && (input.certificate_of(ca).is_some() || input.secret(ca).is_some_and(|(_, it)| !it.is_blank()))
    {
        ca.name = format!("{}-hookcert-ca", secret.name);
    }
    if spec.ca == CaSource::None {
        (spec.client_auth, spec.labels, spec.annotations) = Default::default();
    }
    spec.services.sort();
    spec.services.dedup();
    spec.targets.sort();
    spec.targets.dedup();
    spec.hosts.sort();
    let install = options.install(spec, pod_options(input, setups, &options.pod), input)?;
    Ok(Install { takes_over: install.takes_over || is_annotated, waves: waves(setups), ..install })
}

/// What the flags name for the servers of other Secrets.
fn leave_out_others(spec: &mut Spec, setups: &[ServerSetup], chosen: &[Server]) {
    let own = || setups.iter().map(|setup| &setup.server);
    for other in chosen.iter().filter(|server| own().all(|it| it.host != server.host)) {
        let is_called_by = |server: &Server, id: &TargetId| server.callers.iter().any(|(target, _)| target.id == *id);
        spec.targets.retain(|id| !is_called_by(other, id) || own().any(|server| is_called_by(server, id)));
        spec.hosts.retain(|host| !host.covers(&other.host) || own().any(|server| host.covers(&server.host)));
        spec.services.retain(|named| other.service.as_ref().is_none_or(|service| service.name != named.name));
    }
}

/// The pods need the Secret in their own wave, and no bundle can be filled before its target's.
fn waves(setups: &[ServerSetup]) -> RangeInclusive<i32> {
    let wave = |metadata: &Metadata| metadata.annotation(SYNC_WAVE).parse().unwrap_or(0);
    let first = setups.iter().flat_map(|setup| &setup.workloads).map(|it| wave(&it.metadata)).min().unwrap_or(0);
    let targets = setups.iter().flat_map(|setup| &setup.server.callers).map(|(target, _)| wave(&target.metadata));
    first..=targets.fold(first, i32::max)
}

/// Unless the Services or the hosts already give the leaf this name.
fn add_host(spec: &mut Spec, host: Host) {
    if !spec.given_names().any(|name| name.covers(&host)) {
        spec.hosts.push(host);
    }
}

/// The Services of other workloads that mount the Secret, and so may serve its leaf too.
fn sharing_services(input: &Inventory, setups: &[ServerSetup]) -> Vec<Namespaced> {
    let Namespaced { namespace, name } = &setups[0].secret;
    let is_server =
        |workload: &&Workload| setups.iter().flat_map(|setup| &setup.workloads).any(|it| std::ptr::eq(*it, *workload));
    let has_key = |workload: &&Workload| {
        let key = setups[0].keys.or_usual()[1];
        let mut volumes = workload.pod.sources("secret").filter(|it| it.name == name);
        volumes.any(|it| it.items.is_empty() || it.items.iter().any(|item| item.key == key))
    };
    let users =
        input.users_of(ReferenceKind::Secret, namespace, name).filter_map(|place| input.objects[place].workload());
    let others: Vec<_> = users.filter(|it| !it.is_job() && !is_server(it)).filter(has_key).collect();
    let serves = |object: &&crate::objects::Object| matches!(&object.body, Body::Service(it) if others.iter().any(|other| it.selects(&other.pod_metadata.labels)));
    let services =
        input.objects.iter().filter(|object| !others.is_empty() && object.may_be_in(namespace)).filter(serves);
    services.filter(|it| names::dns_label(&it.name).is_ok()).map(|it| Namespaced::new(namespace, &it.name)).collect()
}

fn carry_source(kind: &SourceKind, spec: &mut Spec) {
    let mut hosts: Vec<&str> = Vec::new();
    match kind {
        SourceKind::Certgen(_, all) => {
            hosts.extend(all.iter().filter_map(|settings| settings.value("--host")).flat_map(|list| list.split(',')));
            let mut policies = all.iter().filter_map(|settings| settings.value("--patch-failure-policy"));
            let policy = policies.find(|policy| ["Ignore", "Fail"].contains(policy));
            spec.failure_policy = spec.failure_policy.take().or(policy.map(String::from));
        }
        SourceKind::Certificate(certificate) => {
            let requested = &certificate.spec;
            hosts.extend(requested.dns_names.iter().chain(&requested.ip_addresses).map(String::as_str));
            spec.client_auth |= requested.usages.iter().any(|usage| usage == "client auth");
            carry_metadata(&requested.secret_template.labels, &requested.secret_template.annotations, spec);
        }
        SourceKind::Rendered(secret) => {
            let key = spec.keys.or_usual()[0].to_owned();
            if let Ok((leaf, _)) = crate::pki::pem::chain(secret.get(&key)) {
                leaf.extensions
                    .names
                    .iter()
                    .filter(|it| it.is_well_formed())
                    .for_each(|name| add_host(spec, name.clone()));
            }
        }
        SourceKind::Hookcert(_) | SourceKind::Script(_) | SourceKind::ServiceCa => {}
    }
    hosts.into_iter().filter_map(|host| host.parse().ok()).for_each(|host| add_host(spec, host));
}

/// Not a label by which Argo CD would take the Secret for its own, and prune it.
fn carry_metadata(labels: &crate::objects::Labels, annotations: &crate::objects::Labels, spec: &mut Spec) {
    let valid = |pairs: &crate::objects::Labels, parse: fn(&str) -> Result<(String, String), String>| -> Vec<_> {
        pairs.iter().filter_map(|(key, value)| parse(&format!("{key}={value}")).ok()).collect()
    };
    for (key, value) in valid(labels, names::label).into_iter().filter(|(key, _)| !TRACKING_LABELS.contains(&&**key)) {
        spec.labels.entry(key).or_insert(value);
    }
    for (key, value) in valid(annotations, names::annotation) {
        spec.annotations.entry(key).or_insert(value);
    }
}
