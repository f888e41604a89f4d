//! Following a server's Service to its pods and their Secret, in at most six requests.
//! No Secret is ever listed, and pods only by their Service's selector.

use std::collections::HashSet;

use crate::cluster::{Api, ApiError, Route};
use crate::discover::{self, Mount, MountEvidence, Server, mounts};
use crate::ensure::plan::{Observed, Unproven, against_new_leaf, diagnose};
use crate::objects::{Destination, Handshake, Namespaced, Service, Workload};
use crate::spec::{KeyNames, Spec};

/// The Service, its pods and its endpoints take three of the six.
const MAX_SECRETS: usize = 3;

/// What could be learnt of one server.
#[derive(Default)]
pub struct Evidence {
    pub has_no_service: bool,
    /// Why nothing takes its calls.
    pub no_endpoints: Option<String>,
    pub secret: Option<MountedSecret>,
    /// Secrets that are mounted, of which none is plainly the serving one.
    pub undecided: Vec<String>,
    /// By the destination that each was made for.
    pub handshakes: Vec<(Destination, Handshake)>,
    /// The first request that failed.
    pub trouble: Option<ApiError>,
}

/// The serving Secret, as `check` would be given it and would observe it.
pub struct MountedSecret {
    pub spec: Spec,
    pub observed: Observed,
    pub has_sub_path: bool,
    /// It exists, and only a name speaks for it. So pods that serve a good certificate do not serve from it.
    pub is_guess: bool,
}

impl Evidence {
    fn unless_failed<T>(&mut self, result: Result<T, ApiError>) -> Option<T> {
        result.map_err(|error| self.trouble.get_or_insert(error)).ok()
    }
}

/// Fills `evidence` as it goes, so that what was learnt survives a time limit.
pub async fn gather(api: &Api, server: &Server<'_>, probe: Option<Route>, evidence: &mut Evidence) {
    let mut service = None;
    if let Some(id) = &server.service {
        let Some(found) = evidence.unless_failed(api.read_service(id).await) else { return };
        evidence.has_no_service = found.is_none();
        let Some(found) = found else { return };
        let pods = evidence.unless_failed(api.pods_of(&found).await).unwrap_or_default();
        if server.entries().any(|entry| !entry.skips_verify) {
            find_secret(
                api,
                server,
                &mounts(Some(&found), &server.ports(), &pods.iter().collect::<Vec<_>>()),
                evidence,
            )
            .await;
        }
        evidence.no_endpoints =
            evidence.unless_failed(lack_of_endpoints(api, server, id, &found, &pods).await).flatten();
        service = Some(found);
    }
    let Some(route) = probe else { return };
    let verified = server.entries().filter(|entry| !entry.skips_verify);
    for to in verified.map(|entry| &entry.to).collect::<std::collections::BTreeSet<_>>() {
        let handshakes = evidence.unless_failed(api.probe(to, service.as_ref(), route).await).unwrap_or_default();
        evidence.handshakes.extend(handshakes.into_iter().map(|handshake| (to.clone(), handshake)));
    }
}

async fn lack_of_endpoints(
    api: &Api,
    server: &Server<'_>,
    id: &Namespaced,
    service: &Service,
    pods: &[Workload],
) -> Result<Option<String>, ApiError> {
    let mut has_asked = false;
    for number in server.ports().into_iter().filter(|_| service.spec.external_name.is_none()) {
        let Some(port) = service.port(number) else { return Ok(Some(format!("the Service has no port {number}"))) };
        if pods.iter().any(|pod| pod.has_ready_pods && pod.pod.port(&port.target()).is_some()) || has_asked {
            continue;
        }
        has_asked = true;
        if api.ready_endpoints(id, port).await?.is_empty() {
            return Ok(Some("the Service has no ready endpoint".into()));
        }
    }
    Ok(None)
}

/// How well a Secret's content fits the server, from worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    /// It holds something else.
    None,
    /// It is absent, or holds nothing or a certificate that proves nothing.
    Possible,
    /// The bundles trust its leaf's issuer.
    Trusted,
    /// Its leaf bears the server's name.
    Named,
}

/// What the pods are told settles it. Failing that, the content does.
async fn find_secret(api: &Api, server: &Server<'_>, mounts: &[Mount<'_>], evidence: &mut Evidence) {
    let mut seen = HashSet::new();
    let mut mounts: Vec<_> =
        mounts.iter().filter(|mount| mount.evidence.rank() > 0 && seen.insert(mount.secret)).collect();
    let is_told = |mount: &&Mount| mount.evidence >= MountEvidence::DefaultFolder;
    if let Some(best) = mounts.first().copied().filter(is_told) {
        mounts.retain(|mount| mount.evidence.rank() == best.evidence.rank());
    }
    let (mut candidates, mut is_complete) = (Vec::new(), mounts.len() <= MAX_SECRETS);
    for &mount in mounts.iter().take(MAX_SECRETS) {
        let Some(service) = &server.service else { return };
        let secret = Namespaced::new(&service.namespace, mount.secret);
        let Some(serving) = evidence.unless_failed(api.read_secret(&secret).await) else {
            is_complete = false;
            continue;
        };
        let spec = Spec { secret, services: vec![service.clone()], keys: discover::keys_of(mount), ..Spec::default() };
        let observed =
            Observed { targets: server.targets().into_iter().cloned().collect(), serving, ..Observed::default() };
        let mut candidate = MountedSecret { spec, observed, has_sub_path: mount.has_sub_path(), is_guess: false };
        correct_ca_key(&mut candidate, mount, api);
        let fit = fit(&candidate, server, mount, mounts.len() > 1 || mount.shares_volume, api);
        candidate.is_guess =
            fit == Fit::Possible && mount.evidence <= MountEvidence::Name && candidate.observed.serving.is_some();
        candidates.push((fit, candidate));
        if fit == Fit::Named {
            break;
        }
    }
    let best = candidates.iter().map(|(fit, _)| *fit).max().unwrap_or(Fit::None);
    candidates.retain(|(fit, _)| *fit == best && best > Fit::None);
    if candidates.len() == 1 && (is_complete || best >= Fit::Trusted) {
        evidence.secret = candidates.pop().map(|(_, serving)| serving);
    } else if !is_complete || !candidates.is_empty() {
        evidence.undecided = mounts.iter().map(|mount| mount.secret.into()).collect();
    }
}

/// A key counts as the CA's only if it holds the leaf's CA, or nothing. A repair must leave any other alone.
fn correct_ca_key(MountedSecret { spec, observed, .. }: &mut MountedSecret, mount: &Mount, api: &Api) {
    let holds_other_cas = |spec: &Spec| {
        let serving = diagnose(spec, observed, api.now()).serving;
        let is_other =
            !serving.recorded.is_empty() && !serving.stored.as_ref().is_some_and(|it| serving.holds_ca_of(it));
        is_other.then_some(serving.keys.ca)
    };
    if spec.keys.ca.is_some() && holds_other_cas(spec).is_some() {
        spec.keys.ca = None;
    }
    if holds_other_cas(spec).is_some_and(|key| discover::client_ca_keys(mount).contains(&key)) {
        spec.keys.ca = Some(KeyNames::SPARE_CA.into());
    }
}

/// `has_siblings` says that the pods have another Secret that is as likely.
fn fit(
    MountedSecret { spec, observed, .. }: &MountedSecret,
    server: &Server,
    mount: &Mount,
    has_siblings: bool,
    api: &Api,
) -> Fit {
    let diagnosis = diagnose(spec, observed, api.now());
    let (serving, is_likely) = (&diagnosis.serving, mount.evidence > MountEvidence::None);
    let trusts_our_ca = diagnosis.selection.trusted().iter().any(|cert| cert.is_our_ca());
    let unproven = against_new_leaf(&diagnosis, false);
    match (&serving.stored, serving.secret) {
        // The server signs for itself with it.
        _ if unproven == Some(Unproven::Ca) => Fit::None,
        // The other half of the pair may be in the other Secret.
        (_, Some(secret)) if has_siblings && secret.has(&serving.keys.cert) != secret.has(&serving.keys.key) => {
            Fit::None
        }
        (Some(leaf), _) if leaf.covers(&server.host) => Fit::Named,
        (Some(leaf), _) if diagnosis.selection.trusted().iter().any(|ca| leaf.is_issued_by(ca) || ca == leaf) => {
            Fit::Trusted
        }
        _ if mount.evidence > MountEvidence::Name => Fit::Possible,
        // Its pods are ready without it, and no CA of ours says that it was ever there.
        (_, None) if mount.is_optional && mount.workload.has_ready_pods && !trusts_our_ca => Fit::None,
        (_, None) => Fit::Possible,
        _ if matches!(unproven, Some(Unproven::Certificate(_))) => Fit::None,
        (None, Some(secret)) if !secret.is_blank() && !secret.has(&serving.keys.cert) => Fit::None,
        _ if is_likely => Fit::Possible,
        _ => Fit::None,
    }
}
