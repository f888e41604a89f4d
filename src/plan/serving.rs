//! Reading the serving Secret, whoever wrote it, and judging its leaf.

use super::selection::Selection;
use super::{Finding, Secret, distinct};
use crate::pki::{self, Cert, Chain, Flaw, Time, pem};
use crate::spec::{Goal, Spec};

/// Certificate, key and CA: ours and most tools', kube-webhook-certgen's, Knative's.
const LAYOUTS: [[&str; 3]; 3] =
    [["tls.crt", "tls.key", "ca.crt"], ["cert", "key", "ca"], ["server-cert.pem", "server-key.pem", "ca-cert.pem"]];

#[derive(Clone)]
pub struct Keys {
    pub cert: String,
    pub key: String,
    pub ca: String,
}

impl Keys {
    pub fn detect(spec: &Spec, secret: Option<&Secret>) -> Self {
        let blank = Secret::default();
        let secret = secret.unwrap_or(&blank);
        let given = [&spec.keys.cert, &spec.keys.key, &spec.keys.ca];
        let is_free = |name: &&str| given.iter().all(|given| given.as_deref() != Some(name));
        let filled = LAYOUTS.iter().find(|layout| layout[..2].iter().any(|name| secret.has(name)));
        let shipped = LAYOUTS.iter().find(|layout| layout[..2].iter().any(|name| secret.data.contains_key(*name)));
        let layout = filled
            .or(shipped)
            .filter(|layout| layout.iter().zip(given).all(|(name, given)| given.is_some() || is_free(name)));
        let [cert, key, ca] = *layout.unwrap_or(&LAYOUTS[0]);
        let mut cas = [ca].into_iter().chain(LAYOUTS.map(|layout| layout[2])).filter(is_free);
        let ca = cas.find(|name| secret.data.contains_key(*name)).unwrap_or(ca);

        let pick = |given: &Option<String>, detected: &str| given.clone().unwrap_or_else(|| detected.into());
        let keys = Self { cert: pick(given[0], cert), key: pick(given[1], key), ca: pick(given[2], ca) };
        if spec.goal == Goal::PatchAll && !secret.has(&keys.cert) { keys.by_content(secret) } else { keys }
    }

    /// `patch` is never told the names that `create` was given.
    fn by_content(self, secret: &Secret) -> Self {
        let find = |fits: fn(&[u8]) -> bool| {
            secret.data.iter().find(|(name, data)| **name != self.ca && fits(data)).map(|(name, _)| name.clone())
        };
        let is_leaf = |data: &[u8]| pem::chain(data).is_ok_and(|(cert, _)| !cert.extensions.names.is_empty());
        match (find(is_leaf), find(|data| pem::key(data).is_ok())) {
            (Some(cert), Some(key)) => Self { cert, key, ..self },
            _ => self,
        }
    }

    /// Whether a server finds its pair where a new Secret would have it.
    pub fn are_usual(&self) -> bool {
        self.cert == LAYOUTS[0][0]
    }

    /// The first certificate, usable or not.
    pub fn stored_leaf(&self, secret: Option<&Secret>) -> Option<Cert> {
        pem::chain(secret?.get(&self.cert)).ok().map(|(leaf, _)| leaf)
    }
}

/// A leaf that the API server accepts for someone, given its anchor.
#[derive(Clone)]
pub struct Leaf {
    pub cert: Cert,
    pub intermediates: Vec<Cert>,
    pub chain: Chain,
}

pub struct Serving<'a> {
    pub secret: Option<&'a Secret>,
    pub keys: Keys,
    /// What its `ca.crt` holds.
    pub recorded: Vec<Cert>,
    /// The stored leaf, usable or not.
    pub stored: Option<Cert>,
    pub leaf: Result<Leaf, Finding>,
}

impl<'a> Serving<'a> {
    pub fn read(
        spec: &Spec,
        secret: Option<&'a Secret>,
        selection: &Selection,
        root: Option<&Cert>,
        now: Time,
    ) -> Self {
        let keys = Keys::detect(spec, secret);
        let recorded = secret.map(|secret| pem::lenient_certificates(secret.get(&keys.ca))).unwrap_or_default();
        let leaf = match secret {
            None => Err(Finding::Absent),
            Some(secret) if !secret.has(&keys.cert) && !secret.has(&keys.key) => Err(Finding::Empty),
            Some(secret) => {
                let known = distinct(recorded.iter().chain(root));
                judge(secret, &keys, selection, &known, now).map_err(Finding::Flawed)
            }
        };
        Self { secret, stored: keys.stored_leaf(secret), keys, recorded, leaf }
    }
}

fn judge(secret: &Secret, keys: &Keys, selection: &Selection, known: &[Cert], now: Time) -> Result<Leaf, Flaw> {
    let (cert, intermediates) = pem::chain(secret.get(&keys.cert))?;
    cert.public_key.accepts(&pem::key(secret.get(&keys.key))?)?;

    let verify = |roots: &[Cert]| pki::verify(&cert, &intermediates, roots, now);
    let chain = verify(known).or_else(|own| match (own, verify(&selection.trusted())) {
        (_, Ok(chain)) => Ok(chain),
        // Its CA may follow it in the same file. If not, the API server takes the leaf itself as an anchor.
        (Flaw::UnknownAuthority, Err(Flaw::UnknownAuthority)) => {
            verify(&intermediates).or_else(|_| verify(std::slice::from_ref(&cert)))
        }
        (Flaw::UnknownAuthority, Err(flaw)) | (flaw, Err(_)) => Err(flaw),
    })?;

    let serves_someone =
        selection.required.iter().any(|host| cert.covers(host)) || selection.others_served_by(&cert).next().is_some();
    match selection.required.first() {
        Some(host) if !serves_someone => Err(Flaw::MissingName(host.clone())),
        _ => Ok(Leaf { cert, intermediates, chain }),
    }
}
