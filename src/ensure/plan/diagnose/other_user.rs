//! Whether a certificate that has none of our names is in use elsewhere, as after a mistyped `--secret`.

use std::collections::BTreeSet;

use super::selection::Selection;
use crate::ensure::plan::observed::{Observed, Presence};
use crate::objects::{Namespaced, Secret};
use crate::pki::{BasicConstraints, Cert, CertSign, Host};
use crate::spec::{Spec, names};

/// Who may depend on the stored certificate.
pub enum OtherUser {
    /// A host outside the cluster, or a Service that exists.
    Server(Host),
    /// It is a CA, so whatever it signed.
    Ca,
    /// These Services, if they exist, which has yet to be asked.
    Unasked(Vec<Namespaced>),
    /// This Service, if it exists, which we may not ask.
    Hidden(Namespaced),
}

/// `stored` is in date, and has its key.
pub fn of(spec: &Spec, observed: &Observed, selection: &Selection, stored: &Cert) -> Option<OtherUser> {
    let extensions = &stored.extensions;
    if selection.required.iter().any(|host| stored.covers(host)) {
        return None;
    }
    // `openssl req -x509` makes any certificate a CA, but states no key usage.
    if extensions.basic_constraints == BasicConstraints::Ca
        && extensions.cert_sign == CertSign::Allowed
        && extensions.names.is_empty()
    {
        return Some(OtherUser::Ca);
    }
    if selection.required.is_empty()
        || stored.is_from_our_ca()
        || observed.serving.as_ref().is_some_and(Secret::is_ours)
    {
        return None;
    }
    let (services, outside) = sort_names(&extensions.names, spec, selection);
    let with = |presence| services.iter().filter(move |service| observed.services.get(service).copied() == presence);
    let living = outside.or(with(Some(Presence::Exists)).next().map(Namespaced::service_host));
    let unasked = Some(with(None).cloned().collect::<Vec<_>>()).filter(|services| !services.is_empty());
    let hidden = with(Some(Presence::Hidden)).next().cloned();
    living.map(OtherUser::Server).or(unasked.map(OtherUser::Unasked)).or(hidden.map(OtherUser::Hidden))
}

/// The other Services that these names stand for, and a name that leads out of the cluster.
fn sort_names(hosts: &[Host], spec: &Spec, selection: &Selection) -> (BTreeSet<Namespaced>, Option<Host>) {
    let home = &spec.secret.namespace;
    let ours: Vec<_> = selection.required.iter().filter_map(Namespaced::of_service_host).collect();
    let spelled_out: Vec<_> = hosts.iter().filter_map(Namespaced::of_service_host).chain(ours.clone()).collect();
    let (mut services, mut outside, mut address) = (BTreeSet::new(), None, None);
    for host in hosts.iter().filter(|host| host.is_well_formed()) {
        let name = match host {
            Host::Dns(name) => name,
            Host::Ip(ip) => {
                address = address.or(Some(host).filter(|_| !ip.is_loopback() && !ip.is_unspecified()));
                continue;
            }
        };
        let named = |name: &str| spelled_out.iter().find(|service| service.name == name).cloned();
        match name.split('.').collect::<Vec<_>>()[..] {
            ["localhost", ..] => {}
            [name] => _ = services.insert(named(name).unwrap_or(Namespaced::new(home, name))),
            [name, namespace] if namespace == home || spelled_out.contains(&Namespaced::new(namespace, name)) => {
                services.insert(Namespaced::new(namespace, name));
            }
            ref labels if labels.contains(&"svc") || name.ends_with(".cluster.local") => {
                services.extend(Namespaced::of_service_host(host));
            }
            _ => outside = outside.or(Some(host)),
        }
    }
    // Beside a Service's name, an address is that Service's.
    let outside = outside.or(address.filter(|_| services.is_empty())).cloned();
    services.retain(|service| !ours.contains(service) && names::dns_label(&service.name).is_ok());
    (services, outside)
}
