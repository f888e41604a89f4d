//! Judging what a server really presents. No verdict here ever causes a reissue.

use super::assess::{Assessment, State};
use super::finding::Finding;
use crate::objects::{Entry, ObjectId};
use crate::pki::{self, Cert, Flaw, Time};

/// One try at a TLS handshake with a pod or an address.
pub struct Handshake {
    pub object: ObjectId,
    /// The DER of each certificate, or why none could be had.
    pub presented: Result<Vec<Vec<u8>>, String>,
}

/// `callers` are the entries that lead to this server, and `stored` the leaf that it should have.
pub fn judge_handshake(callers: &[&Entry], stored: Option<&Cert>, handshake: Handshake, now: Time) -> Assessment {
    let Handshake { object, presented } = handshake;
    let certs: Result<Vec<Cert>, Flaw> = match presented {
        Ok(ders) => ders.into_iter().map(Cert::parse).collect(),
        Err(cause) => return Assessment::new(object, State::Noted, Some(Finding::Unreachable(cause))),
    };
    let certificate = certs.as_ref().ok().and_then(|certs| certs.first().cloned());
    let (state, finding, ends) = match certs.and_then(|certs| accepted_until(callers, &certs, now)) {
        Ok(ends) if certificate.as_ref() == stored => (State::Well, None, Some(ends)),
        Ok(ends) => (State::Noted, Some(Finding::ServesOlderLeaf), Some(ends)),
        Err(flaw) => (State::Waiting, Some(Finding::Flawed(flaw)), None),
    };
    Assessment { certificate, ends, ..Assessment::new(object, state, finding) }
}

/// When the first of these entries stops accepting this chain. For one on the system's roots, which
/// hookcert cannot see, the chain's own top stands in for them.
pub fn accepted_until(callers: &[&Entry], chain: &[Cert], now: Time) -> Result<Time, Flaw> {
    let (leaf, intermediates) = chain.split_first().ok_or(Flaw::NoCertificate)?;
    callers.iter().try_fold(leaf.not_after, |ends, entry| {
        if !leaf.covers(&entry.to.host) {
            return Err(Flaw::MissingName(entry.to.host.clone()));
        }
        let roots = if entry.uses_system_roots() { &chain[chain.len() - 1..] } else { &entry.bundle.certs };
        Ok(ends.min(pki::verify(leaf, intermediates, roots, now)?.ends))
    })
}
