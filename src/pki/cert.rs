//! A parsed certificate, with the fields that Go's verifier looks at.

use std::collections::HashSet;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::net::IpAddr;
use std::ops::Deref;
use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use x509_parser::prelude::{GeneralName, ParsedExtension, X509Certificate, X509Extension};

use super::constraints::Constraints;
use super::issue::{CA_PREFIX, ORGANIZATION, backdating_of};
use super::key::PublicKey;
use super::signature::Signature;
use super::{Flaw, Host, Time};

/// Cheap to clone. Equal when the DER is.
#[derive(Clone)]
pub struct Cert(Arc<Fields>);

pub struct Fields {
    pub der: Vec<u8>,
    pub subject: String,
    pub not_before: Time,
    pub not_after: Time,
    pub public_key: PublicKey,
    pub extensions: Extensions,
    pub(super) raw_subject: Vec<u8>,
    pub(super) raw_issuer: Vec<u8>,
    pub(super) signature: Signature,
    pub(super) is_v3: bool,
    /// Why Go would not parse it. An older Go may, so it is still kept in a bundle.
    pub(super) defect: Option<&'static str>,
}

#[derive(Default)]
pub struct Extensions {
    pub names: Vec<Host>,
    /// `None` without basic constraints.
    pub is_ca: Option<bool>,
    pub(super) has_email_or_uri: bool,
    pub(super) max_path: Option<u32>,
    pub(super) excludes_cert_sign: bool,
    pub(super) excludes_server_auth: bool,
    pub(super) unknown_critical: bool,
    pub(super) requires_policy: bool,
    pub(super) key_id: Option<Vec<u8>>,
    pub(super) issuer_key_id: Option<Vec<u8>>,
    pub(super) constraints: Constraints,
}

impl Cert {
    pub fn parse(der: Vec<u8>) -> Result<Self, Flaw> {
        let Ok(([], cert)) = x509_parser::parse_x509_certificate(&der) else {
            return Err(Flaw::Malformed("not X.509"));
        };
        let negative = cert.raw_serial().first().is_some_and(|byte| byte & 0x80 != 0);
        let mut extensions = Extensions::default();
        let defect = extensions.read(&cert).err().or(negative.then_some("negative serial number"));
        Ok(Self(Arc::new(Fields {
            subject: cert.subject().to_string(),
            not_before: Time(cert.validity().not_before.timestamp()),
            not_after: Time(cert.validity().not_after.timestamp()),
            public_key: PublicKey::of(cert.public_key()),
            extensions,
            raw_subject: cert.subject().as_raw().to_vec(),
            raw_issuer: cert.issuer().as_raw().to_vec(),
            signature: Signature::of(&cert),
            is_v3: cert.version().0 == 2,
            defect,
            der: der.clone(),
        })))
    }

    pub fn covers(&self, host: &Host) -> bool {
        self.extensions.names.iter().any(|name| name.covers(host))
    }

    pub fn is_issued_by(&self, ca: &Self) -> bool {
        self.raw_issuer == ca.raw_subject && self.signature.is_by(&ca.public_key).is_ok()
    }

    pub fn has_issuer_of(&self, other: &Self) -> bool {
        self.raw_issuer == other.raw_issuer
    }

    pub fn is_expired(&self, now: Time) -> bool {
        // Go compares nanoseconds, so the last second is over as soon as it begins.
        now >= self.not_after
    }

    /// Whether hookcert made this certificate, going by its subject.
    pub fn is_ours(&self) -> bool {
        self.subject.starts_with(&format!("O={ORGANIZATION}, CN="))
    }

    pub fn is_our_ca(&self) -> bool {
        names_our_ca(&self.raw_subject)
    }

    pub fn is_from_our_ca(&self) -> bool {
        names_our_ca(&self.raw_issuer)
    }

    /// `notBefore`, with hookcert's own backdating undone.
    pub fn issued(&self) -> Time {
        if self.is_ours() { self.not_before + backdating_of(self.not_after - self.not_before) } else { self.not_before }
    }

    /// SHA-256 of the DER, in hex.
    pub fn fingerprint(&self) -> String {
        hex(digest(&SHA256, &self.der).as_ref())
    }
}

pub(super) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn names_our_ca(name: &[u8]) -> bool {
    use x509_parser::prelude::{FromDer, X509Name};
    X509Name::from_der(name)
        .is_ok_and(|(_, name)| name.to_string().starts_with(&format!("O={ORGANIZATION}, CN={CA_PREFIX}")))
}

impl Extensions {
    fn read(&mut self, cert: &X509Certificate) -> Result<(), &'static str> {
        let mut seen = HashSet::new();
        for extension in cert.extensions() {
            if !seen.insert(&extension.oid) {
                return Err("repeated extension");
            }
            let understood = self.read_one(extension)?;
            self.unknown_critical |= extension.critical && !understood;
        }
        Ok(())
    }

    /// Returns whether Go understands the extension.
    fn read_one(&mut self, extension: &X509Extension) -> Result<bool, &'static str> {
        use ParsedExtension as Parsed;
        match extension.parsed_extension() {
            Parsed::SubjectKeyIdentifier(_) | Parsed::AuthorityKeyIdentifier(_) if extension.critical => {
                return Err("critical key identifier");
            }
            Parsed::SubjectKeyIdentifier(id) => self.key_id = Some(id.0.to_vec()),
            Parsed::AuthorityKeyIdentifier(id) => {
                self.issuer_key_id = id.key_identifier.as_ref().map(|id| id.0.to_vec());
            }
            Parsed::BasicConstraints(basic) => {
                (self.is_ca, self.max_path) = (Some(basic.ca), basic.path_len_constraint);
            }
            Parsed::KeyUsage(usage) => self.excludes_cert_sign = usage.flags != 0 && !usage.key_cert_sign(),
            Parsed::ExtendedKeyUsage(usage) => self.excludes_server_auth = !usage.any && !usage.server_auth,
            Parsed::SubjectAlternativeName(names) => {
                names.general_names.iter().try_for_each(|name| self.read_name(name))?;
                return Ok(self.has_email_or_uri || !self.names.is_empty());
            }
            Parsed::NameConstraints(constraints) => {
                self.constraints = Constraints::of(constraints);
                return Ok(!self.constraints.has_unknown_forms);
            }
            Parsed::PolicyConstraints(policy) => self.requires_policy = policy.require_explicit_policy.is_some(),
            Parsed::CertificatePolicies(_) | Parsed::PolicyMappings(_) => {}
            Parsed::InhibitAnyPolicy(_) | Parsed::CRLDistributionPoints(_) => {}
            Parsed::ParseError { .. } if DECISIVE.contains(&extension.oid.to_id_string().as_str()) => {
                return Err("unreadable extension");
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn read_name(&mut self, name: &GeneralName) -> Result<(), &'static str> {
        match name {
            GeneralName::DNSName(name) if name.is_ascii() => self.names.push(Host::dns(name)),
            GeneralName::DNSName(_) => return Err("a DNS name is not ASCII"),
            GeneralName::IPAddress(bytes) => {
                let v4 = <[u8; 4]>::try_from(*bytes).map(IpAddr::from);
                let address = v4.or_else(|_| <[u8; 16]>::try_from(*bytes).map(IpAddr::from));
                self.names.push(Host::Ip(address.map_err(|_| "bad IP address")?.to_canonical()));
            }
            GeneralName::RFC822Name(_) | GeneralName::URI(_) => self.has_email_or_uri = true,
            _ => {}
        }
        Ok(())
    }
}

/// Key usage, alternative names, basic constraints, name constraints and extended key usage.
const DECISIVE: [&str; 5] = ["2.5.29.15", "2.5.29.17", "2.5.29.19", "2.5.29.30", "2.5.29.37"];

impl Deref for Cert {
    type Target = Fields;

    fn deref(&self) -> &Fields {
        &self.0
    }
}

impl PartialEq for Cert {
    fn eq(&self, other: &Self) -> bool {
        self.der == other.der
    }
}

impl Eq for Cert {}

impl Hash for Cert {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.der.hash(state);
    }
}

impl fmt::Debug for Cert {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.subject)
    }
}
