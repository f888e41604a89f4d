//! Name constraints (RFC 5280 4.2.1.10), as Go applies them.

use std::net::IpAddr;

use x509_parser::prelude::{GeneralName, GeneralSubtree, NameConstraints};

use super::Host;

#[derive(Default)]
pub struct Constraints {
    permitted: Subtrees,
    excluded: Subtrees,
    pub limits_email_or_uri: bool,
    /// Directory names, for example. Go ignores them, or rejects the CA if they are critical.
    pub has_unknown_forms: bool,
}

#[derive(Default)]
struct Subtrees {
    domains: Vec<String>,
    /// An address followed by its mask.
    networks: Vec<Vec<u8>>,
}

impl Constraints {
    pub fn of(extension: &NameConstraints) -> Self {
        let mut constraints = Self::default();
        constraints.permitted = constraints.read(extension.permitted_subtrees.as_deref());
        constraints.excluded = constraints.read(extension.excluded_subtrees.as_deref());
        constraints
    }

    fn read(&mut self, list: Option<&[GeneralSubtree]>) -> Subtrees {
        let mut subtrees = Subtrees::default();
        for subtree in list.unwrap_or_default() {
            match subtree.base {
                GeneralName::DNSName(domain) => subtrees.domains.push(domain.to_ascii_lowercase()),
                GeneralName::IPAddress(network) => subtrees.networks.push(network.to_vec()),
                GeneralName::RFC822Name(_) | GeneralName::URI(_) => self.limits_email_or_uri = true,
                _ => self.has_unknown_forms = true,
            }
        }
        subtrees
    }

    pub fn allow(&self, host: &Host) -> bool {
        let unlimited = match host {
            Host::Dns(_) => self.permitted.domains.is_empty(),
            Host::Ip(_) => self.permitted.networks.is_empty(),
        };
        (unlimited || self.permitted.contain(host)) && !self.excluded.contain(host)
    }
}

impl Subtrees {
    fn contain(&self, host: &Host) -> bool {
        let in_network = |address: &[u8]| self.networks.iter().any(|network| is_in_network(address, network));
        match host {
            Host::Dns(name) => self.domains.iter().any(|domain| is_in_domain(name, domain)),
            Host::Ip(IpAddr::V4(address)) => in_network(&address.octets()),
            Host::Ip(IpAddr::V6(address)) => in_network(&address.octets()),
        }
    }
}

/// A leading dot admits subdomains only.
fn is_in_domain(name: &str, domain: &str) -> bool {
    name.strip_suffix(domain)
        .is_some_and(|front| domain.is_empty() || domain.starts_with('.') || front.is_empty() || front.ends_with('.'))
}

fn is_in_network(address: &[u8], network: &[u8]) -> bool {
    let (base, mask) = network.split_at(network.len() / 2);
    base.len() == address.len() && address.iter().zip(base).zip(mask).all(|((a, b), m)| a & m == b & m)
}
