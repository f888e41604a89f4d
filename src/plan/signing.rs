//! Who can sign a leaf in this run.

use super::selection::Selection;
use super::{Finding, Observed, Refusal, Secret};
use crate::pki::{Authority, Cert, Time, pem};
use crate::spec::{Goal, Namespaced, Signer, Spec};

pub const CA_CERT: &str = "tls.crt";
pub const CA_KEY: &str = "tls.key";

const CERT_MANAGER: &str = "cert-manager.io/certificate-name";
const OPENSHIFT: &str = "service.beta.openshift.io/originating-service-name";

pub enum Signing<'a> {
    /// Our CA, or what is wrong with its Secret.
    Own(&'a Namespaced, Result<Authority, Finding>),
    /// The user's CA, or why it is still waited for.
    Issuer(&'a Namespaced, Result<Authority, Finding>),
    OneTime,
    Nobody,
}

impl<'a> Signing<'a> {
    pub fn read(spec: &'a Spec, observed: &Observed, selection: &Selection, now: Time) -> Result<Self, Refusal> {
        let is_marked = |mark: &&str| observed.serving.as_ref().is_some_and(|it| it.annotations.contains_key(*mark));
        if let Some(mark) = [CERT_MANAGER, OPENSHIFT].into_iter().find(is_marked)
            && !spec.take_over
            && spec.signer != Signer::Nobody
        {
            let only_ensures = spec.goal == Goal::Ensure && !matches!(spec.signer, Signer::Issuer(_));
            return if mark == CERT_MANAGER && only_ensures {
                Ok(Self::Nobody)
            } else {
                Err(Refusal::OtherIssuer { secret: spec.secret.clone(), mark })
            };
        }
        let secret = match &observed.signer {
            None => Err(Finding::Absent),
            Some(secret) if secret.data.keys().all(|key| !secret.has(key)) => Err(Finding::Empty),
            Some(secret) => Ok(secret),
        };
        Ok(match (&spec.signer, secret) {
            (Signer::Own(id), secret) => Self::Own(id, secret.and_then(|secret| read_own(secret, now))),
            (Signer::Issuer(id), Ok(secret)) => Self::Issuer(id, Ok(read_issuer(id, secret, selection, now)?)),
            (Signer::Issuer(id), Err(finding)) => Self::Issuer(id, Err(finding)),
            (Signer::OneTime, _) => Self::OneTime,
            (Signer::Nobody, _) => Self::Nobody,
        })
    }

    pub fn authority(&self) -> Option<&Authority> {
        match self {
            Self::Own(_, authority) | Self::Issuer(_, authority) => authority.as_ref().ok(),
            Self::OneTime | Self::Nobody => None,
        }
    }
}

pub fn stored_ca(secret: &Secret) -> Option<Cert> {
    pem::lenient_certificates(secret.get(CA_CERT)).into_iter().next()
}

fn read_own(secret: &Secret, now: Time) -> Result<Authority, Finding> {
    // The label alone does not make a readable certificate ours: it may be another server's leaf.
    let cert = stored_ca(secret);
    if !cert.as_ref().map_or(secret.is_ours(), Cert::is_our_ca) {
        return Err(Finding::NotOurs);
    }
    let authority = Authority::load(cert.into_iter().collect(), secret.get(CA_KEY), now).map_err(Finding::Flawed)?;
    authority.can_sign(&[], now).map_err(Finding::Flawed)?;
    Ok(authority)
}

fn read_issuer(id: &Namespaced, secret: &Secret, selection: &Selection, now: Time) -> Result<Authority, Refusal> {
    let certs = [CA_CERT, "ca.crt"].iter().flat_map(|key| pem::lenient_certificates(secret.get(key))).collect();
    // Cilium and OPA's cert-controller keep a CA under ca.crt and ca.key.
    let key = secret.get(if secret.has("ca.key") { "ca.key" } else { CA_KEY });
    let names: Vec<_> = selection.required.iter().cloned().collect();
    Authority::load(certs, key, now)
        .and_then(|authority| authority.can_sign(&names, now).map(|()| authority))
        .map_err(|flaw| Refusal::BadIssuer { secret: id.clone(), flaw })
}
