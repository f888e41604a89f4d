//! Where an entry's `clientConfig` points.

use super::Namespaced;
use crate::pki::Host;

const HTTPS: u16 = 443;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Destination {
    /// The name that the API server expects in the certificate.
    pub host: Host,
    pub port: u16,
    /// `None` for a URL.
    pub service: Option<Namespaced>,
}

impl Destination {
    pub fn service(service: Namespaced, port: Option<u16>) -> Self {
        Self { host: service.service_host(), port: port.unwrap_or(HTTPS), service: Some(service) }
    }

    pub fn url(url: &str) -> Option<Self> {
        // Only the authority, since Go takes paths that `http` does not.
        let authority: http::uri::Authority = url.split_once("://")?.1.split('/').next()?.parse().ok()?;
        Some(Self { host: authority.host().parse().ok()?, port: authority.port_u16().unwrap_or(HTTPS), service: None })
    }
}
