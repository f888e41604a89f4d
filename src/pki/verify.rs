//! Chain building by the rules of Go's `crypto/x509`, which is what the API server runs.
//! webpki differs from it in both directions: it takes an expired CA and refuses a pinned leaf.

use super::signature::Certainty;
use super::{Cert, Flaw, Host, Time};

/// Go gives up after this many, which also bounds our own work on a huge bundle.
const MAX_SIGNATURE_CHECKS: usize = 100;

/// A path from a leaf to a trusted certificate.
#[derive(Clone, Debug)]
pub struct Chain {
    /// The trusted certificate, which may be the leaf itself.
    pub anchor: Cert,
    /// The first expiry on the path.
    pub ends: Time,
    /// What hookcert had no way to check. The chain counts as good all the same.
    pub unchecked: Option<&'static str>,
}

/// The longest-lived chain that the API server would accept. Host names are checked apart.
pub fn verify(leaf: &Cert, served: &[Cert], roots: &[Cert], now: Time) -> Result<Chain, Flaw> {
    if let Some(defect) = served.iter().find_map(|cert| cert.defect) {
        return Err(Flaw::Malformed(defect));
    }
    check_alone(leaf, now)?;
    if roots.contains(leaf) {
        return Ok(Chain { anchor: leaf.clone(), ends: leaf.not_after, unchecked: None });
    }
    let mut search = Search { leaf, served, roots, now, checks: 0, best: None, flaw: Flaw::UnknownAuthority };
    search.extend(&[leaf], None);
    search.best.ok_or(search.flaw)
}

struct Search<'a> {
    leaf: &'a Cert,
    served: &'a [Cert],
    roots: &'a [Cert],
    now: Time,
    checks: usize,
    best: Option<Chain>,
    flaw: Flaw,
}

impl<'a> Search<'a> {
    fn extend(&mut self, path: &[&'a Cert], unchecked: Option<&'static str>) {
        let Some(&child) = path.last() else { return };
        for (pool, is_root) in [(self.roots, true), (self.served, false)] {
            for parent in possible_parents(child, pool).filter(|parent| !path.contains(parent)) {
                self.checks += 1;
                if self.checks > MAX_SIGNATURE_CHECKS {
                    return;
                }
                let longer = [path, &[parent]].concat();
                match self.link(child, parent, path.len() - 1, is_root) {
                    Ok(doubt) if is_root => self.offer(&longer, parent, unchecked.or(doubt)),
                    Ok(doubt) => self.extend(&longer, unchecked.or(doubt)),
                    Err(Flaw::UnknownAuthority) => {}
                    Err(flaw) => self.flaw = flaw,
                }
            }
        }
    }

    /// Checks one step of a path, and returns what it could not check.
    fn link(&self, child: &Cert, parent: &Cert, depth: usize, is_root: bool) -> Result<Option<&'static str>, Flaw> {
        let certainty = child.signature.is_by(&parent.public_key)?;
        check_issuer(parent, depth, is_root, &self.leaf.extensions.names, self.now)?;
        let limits = &parent.extensions;
        Ok(if certainty == Certainty::Unchecked {
            Some("a signature with this key size and digest")
        } else if limits.constraints.limits_email_or_uri && self.leaf.extensions.has_email_or_uri {
            Some("name constraints on email addresses and URIs")
        } else {
            (limits.requires_policy && !is_root).then_some("policy constraints")
        })
    }

    fn offer(&mut self, path: &[&Cert], anchor: &Cert, unchecked: Option<&'static str>) {
        let ends = path.iter().map(|cert| cert.not_after).fold(anchor.not_after, Time::min);
        let rank = |chain: &Chain| (chain.unchecked.is_none(), chain.ends);
        let chain = Chain { anchor: anchor.clone(), ends, unchecked };
        if self.best.as_ref().is_none_or(|best| rank(&chain) > rank(best)) {
            self.best = Some(chain);
        }
    }
}

/// Key identifiers only order the candidates; the subject decides.
fn possible_parents<'a>(child: &Cert, pool: &'a [Cert]) -> impl Iterator<Item = &'a Cert> + use<'a> {
    let mut parents: Vec<_> = pool.iter().filter(|cert| cert.raw_subject == child.raw_issuer).collect();
    parents.sort_by_key(|parent| parent.extensions.key_id != child.extensions.issuer_key_id);
    parents.into_iter()
}

/// What holds for every certificate of a chain.
fn check_alone(cert: &Cert, now: Time) -> Result<(), Flaw> {
    if let Some(defect) = cert.defect {
        Err(Flaw::Malformed(defect))
    } else if cert.is_expired(now) {
        Err(Flaw::Expired { at: cert.not_after })
    } else if now < cert.not_before {
        Err(Flaw::NotYetValid { until: cert.not_before })
    } else if cert.extensions.unknown_critical {
        Err(Flaw::UnknownCriticalExtension)
    } else if cert.extensions.excludes_server_auth {
        Err(Flaw::NotForServers)
    } else {
        Ok(())
    }
}

/// Whether `ca`, with `depth` intermediates below it, may vouch for a leaf with these names.
pub(super) fn check_issuer(ca: &Cert, depth: usize, is_root: bool, names: &[Host], now: Time) -> Result<(), Flaw> {
    let limits = &ca.extensions;
    // A version 1 certificate has no basic constraints, and passes as a root only.
    let is_ca = limits.is_ca.unwrap_or(is_root && !ca.is_v3);
    let result = if !is_ca || limits.excludes_cert_sign {
        Err(Flaw::NotACa)
    } else if limits.max_path.is_some_and(|max| depth > max as usize) {
        Err(Flaw::PathTooLong)
    } else if let Some(name) = names.iter().find(|name| !limits.constraints.allow(name)) {
        Err(Flaw::ForbiddenName(name.clone()))
    } else {
        check_alone(ca, now)
    };
    result.map_err(|flaw| Flaw::Issuer { subject: ca.subject.clone(), flaw: Box::new(flaw) })
}
