//! Who manages a server's certificate, and the command that would repair it without a fight.

use crate::discover::Server;
use crate::ensure::plan::{Diagnosis, Selected, Unproven, against_new_leaf};
use crate::objects::{Issuer, Metadata, Secret};
use crate::pki::Span;

const HOOKCERT: &str = env!("CARGO_PKG_NAME");

/// What a server lacks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Bundles,
    Leaf,
    /// A leaf or a CA that expires later.
    Renewal,
}

fn name_of(issuer: Issuer) -> &'static str {
    match issuer {
        Issuer::CertManager => "cert-manager",
        Issuer::ServiceCa => "service-ca",
    }
}

/// The injector that one of the server's targets is annotated for.
fn injector(server: &Server) -> Option<Issuer> {
    let annotation = server.callers.iter().find_map(|(target, _)| target.injector())?;
    Some(if annotation.starts_with("cert-manager.io/") { Issuer::CertManager } else { Issuer::ServiceCa })
}

fn last_writer<'a>(secret: &'a Secret, diagnosis: &Diagnosis) -> Option<&'a str> {
    let writers = [&*diagnosis.serving.keys.cert, "data"].map(|field| secret.metadata.writers_of(field));
    let writer = writers.into_iter().flatten().chain(&secret.metadata.managed_fields).next()?;
    Some(if writer.manager.starts_with("kubectl") { "kubectl" } else { &writer.manager })
}

pub fn manager(server: &Server, diagnosis: Option<&Diagnosis>) -> Option<String> {
    let Some((diagnosis, secret)) = diagnosis.and_then(|it| Some((it, it.serving.secret?))) else {
        return injector(server).map(|issuer| name_of(issuer).into());
    };
    let metadata = &secret.metadata;
    let is_helms = metadata.label("app.kubernetes.io/managed-by") == "Helm"
        || !metadata.annotation("meta.helm.sh/release-name").is_empty();

    let name = match secret.issuer() {
        _ if diagnosis.serving.stored.as_ref().is_some_and(|leaf| leaf.is_ours()) => HOOKCERT,
        Some(issuer) => name_of(issuer),
        None if secret.is_ours() || diagnosis.record.is_some() => HOOKCERT,
        None if is_helms => "helm",
        None => last_writer(secret, diagnosis)?,
    };
    Some(name.into())
}

/// A controller of the server's own: it wrote the Secret, and the bundle of a target that it did not make.
fn controller<'a>(server: &Server, secret: &'a Secret, diagnosis: &Diagnosis) -> Option<&'a str> {
    let writer = last_writer(secret, diagnosis)
        .filter(|it| ![HOOKCERT, "kubectl", "helm"].contains(it) && !it.contains("certgen"))?;
    let owns =
        |metadata: &Metadata, field| metadata.writers_of(field).iter().any(|it| it.manager == writer && !it.applies());
    let injects = |metadata: &Metadata| owns(metadata, "caBundle") && !owns(metadata, "service");
    server.callers.iter().any(|(target, _)| injects(&target.metadata)).then_some(writer)
}

/// What to know before running a repair.
pub fn caveat(diagnosis: &Diagnosis) -> Option<String> {
    let selection = &diagnosis.selection;
    let was_injected =
        |it: &Selected| it.target.metadata.writers_of("caBundle").iter().any(|it| it.manager == HOOKCERT);
    let trusted = selection.trusted();
    // With no leaf left, only the bundles show that an earlier run signed with another CA, or kept one.
    let had_issuer = diagnosis.serving.stored.is_none()
        && selection.targets.iter().any(was_injected)
        && !trusted.is_empty()
        && !trusted.iter().any(|cert| cert.is_our_ca());
    let advice = "the repair makes a CA of its own, so if hookcert's Job names an issuer, run that instead";
    had_issuer.then(|| advice.into())
}

/// The arguments of a command that gives the server what it needs, or whose job that is.
pub fn remedy(
    server: &Server,
    diagnosis: Option<&Diagnosis>,
    all: &[Server],
    need: Need,
    within: Span,
) -> Result<Vec<String>, String> {
    let theirs = |name: &str| format!("that is for {name} to repair: see whether it runs, and what it logs");
    injector(server).map_or(Ok(()), |issuer| Err(theirs(name_of(issuer))))?;
    let diagnosis = diagnosis.ok_or("hookcert could repair it, given its Secret, which was not found")?;
    let (serving, mut spec) = (&diagnosis.serving, diagnosis.spec.clone());
    let needs_leaf = need != Need::Bundles || serving.leaf.is_err();
    let is_ours = serving.stored.as_ref().is_some_and(|leaf| leaf.is_ours());
    let issuer = serving.secret.and_then(Secret::issuer);
    let has_own_ca = serving.stored.as_ref().is_some_and(|leaf| leaf.is_from_our_ca());
    let has_unknown_issuer = is_ours && !has_own_ca && !diagnosis.record.as_ref().is_some_and(|it| it.names_issuer());
    // Of a certificate for another Service, `ensure` itself asks whether that exists.
    let unproven = against_new_leaf(diagnosis, has_own_ca).filter(|it| !matches!(it, Unproven::Unasked(_)));
    match (serving.secret, issuer.filter(|_| !is_ours)) {
        (_, Some(issuer)) if needs_leaf => return Err(theirs(name_of(issuer))),
        (Some(secret), _) if secret.immutable && needs_leaf => {
            return Err("its Secret is immutable: delete it, and scan again".into());
        }
        _ if has_unknown_issuer && needs_leaf => return Err(theirs("hookcert's own Job, which knows the issuer,")),
        (Some(secret), _) => controller(server, secret, diagnosis).map_or(Ok(()), |name| Err(theirs(name)))?,
        (None, _) => {}
    }
    if let Some(unproven) = unproven
        && needs_leaf
    {
        return Err(unproven.error(&spec.secret).to_string());
    }

    // Any `ensure` may move to a new CA, which must reach every caller of this leaf.
    let shares = |other: &&Server| {
        let is_served = serving.stored.as_ref().is_some_and(|leaf| leaf.covers(&other.host));
        other.host == server.host || is_served && !other.entries().any(|entry| entry.uses_system_roots())
    };
    let sharing: Vec<_> = all.iter().filter(shares).collect();
    sharing.iter().find_map(|other| injector(other)).map_or(Ok(()), |issuer| Err(theirs(name_of(issuer))))?;
    spec.services = sharing.iter().flat_map(|other| other.service.clone()).collect();
    spec.hosts = sharing.iter().filter(|other| other.service.is_none()).map(|other| other.host.clone()).collect();
    spec.targets = sharing
        .iter()
        .flat_map(|other| other.target_ids())
        .collect::<std::collections::BTreeSet<_>>()
        .into_iter()
        .collect();

    let ca_expires_soon = serving.leaf.as_ref().is_ok_and(|leaf| leaf.chain.anchor.not_after <= diagnosis.now + within);
    let command: &[&str] = match need {
        Need::Renewal if has_own_ca && ca_expires_soon => &["rotate", "--ca"],
        Need::Renewal => &["rotate"],
        Need::Bundles | Need::Leaf => &["ensure"],
    };
    let is_injected = issuer.is_some() && !is_ours || has_unknown_issuer;
    let takes_over = issuer.is_some() && !is_injected;
    let mut flags = spec.arguments(None, takes_over);
    // The Spec has no CA, which stands for --inject-only. The default one needs no flag.
    flags.retain(|flag| is_injected || flag != "--inject-only");
    let front = command.iter().copied().chain(["-n", &spec.secret.namespace]).map(String::from);
    Ok(front.chain(flags).collect())
}
