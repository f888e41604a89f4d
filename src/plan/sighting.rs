//! Judging what a server really presents. No verdict here ever causes a reissue.

use super::{Assessment, Finding, Object, Plan, State};
use crate::pki::{self, Cert, Flaw, Time};
use crate::spec::Destination;

pub struct Sighting {
    pub object: Object,
    /// The DER of each certificate, or why none could be had.
    pub presented: Result<Vec<Vec<u8>>, String>,
}

impl Plan {
    pub fn judge(&self, to: &Destination, Sighting { object, presented }: Sighting, now: Time) -> Assessment {
        let certs: Result<Vec<Cert>, Flaw> = match presented {
            Ok(ders) => ders.into_iter().map(Cert::parse).collect(),
            Err(cause) => return Assessment::new(object, State::Noted, Some(Finding::Unreachable(cause))),
        };
        let certificate = certs.as_ref().ok().and_then(|certs| certs.first().cloned());
        let (state, finding, ends) = match certs.and_then(|certs| self.accepted_until(to, &certs, now)) {
            Ok(ends) if certificate == self.leaf => (State::Well, None, Some(ends)),
            Ok(ends) => (State::Noted, Some(Finding::ServesOlderLeaf), Some(ends)),
            Err(flaw) => (State::Waiting, Some(Finding::Flawed(flaw)), None),
        };
        Assessment { certificate, ends, ..Assessment::new(object, state, finding) }
    }

    fn accepted_until(&self, to: &Destination, certs: &[Cert], now: Time) -> Result<Time, Flaw> {
        let (leaf, intermediates) = certs.split_first().ok_or(Flaw::NoCertificate)?;
        if !leaf.covers(&to.host) {
            return Err(Flaw::MissingName(to.host.clone()));
        }
        let mut callers = self.entries.iter().filter(|entry| entry.to == *to);
        callers.try_fold(leaf.not_after, |ends, entry| {
            Ok(ends.min(pki::verify(leaf, intermediates, &entry.bundle.certs, now)?.ends))
        })
    }
}
