//! Why servers whose Secret is known still cannot be converted without harm.

use super::advice;
use super::generate::twin_of;
use super::install::Install;
use crate::discover::{Inventory, Method, Place, Settings, Site, is_of_ca};
use crate::objects::{Container, Kind, Secret, Topic};
use crate::pki::pem;
use crate::spec::CaSource;
use crate::text::list;

/// `sites` share one Secret.
pub fn hindrance(input: &Inventory, sites: &[Site], install: &Install) -> Option<String> {
    let (secret, makers) = (&install.spec.secret, || sites.iter().flat_map(|site| &site.makers));
    let other_maker = makers().find(|maker| !matches!(maker.method, Method::Hookcert(_)));
    if let Some(maker) = other_maker.filter(|_| install.spec.ca == CaSource::None) {
        return Some(format!(
            "--inject-only needs something else to write Secret {secret}, and converting would take that from {}. Leave \
             the flag out, or use `manifests`, which removes nothing",
            input.objects[maker.place]
        ));
    }
    let wish = input.certificate_of(secret).map(|certificate| &certificate.spec);
    if wish.is_some_and(|wish| wish.keystores.or(wish.additional_output_formats).is_some()) {
        return Some(format!(
            "the Certificate of Secret {secret} asks for keystores or additionalOutputFormats, which hookcert does not \
             write. Let the server read tls.crt and tls.key, and remove that field"
        ));
    }
    let mut users = input.users_of(Topic::Secret, &secret.namespace, &secret.name).map(|place| &input.objects[place]);
    if let Some(ingress) = users.find(|user| user.kind == "Ingress") {
        return Some(format!(
            "{ingress} serves Secret {secret} too, to clients that would not trust hookcert. Give it its own"
        ));
    }
    let written = install.spec.keys.or_usual();
    let rendered =
        makers().find_map(|maker| if let Method::Rendered(secret) = maker.method { Some(secret) } else { None });
    let lost: Vec<_> =
        rendered.iter().flat_map(|secret| secret.keys().filter(|key| is_lost(secret, key, written))).collect();
    if !lost.is_empty() {
        return Some(format!(
            "Secret {} has the keys {}, which hookcert would not write. Move them to another Secret, or pass --cert-name \
             and --key-name",
            install.spec.secret,
            list(lost)
        ));
    }
    if written[0] == written[1] || written[..2].contains(&written[2]) {
        return Some(format!(
            "the server reads two things from the key {}. Pass --cert-name, --key-name and --ca-name",
            written[0]
        ));
    }
    let taken = install.objects().iter().filter(|it| it["kind"] != "Secret").find_map(|object| twin_of(input, object));
    match (existing(sites).next().is_some(), taken) {
        (true, _) => outdated(sites, install),
        (false, Some(place)) => {
            Some(format!("the input already has {}. Choose another name with --name", input.objects[place]))
        }
        (false, None) => sites.iter().find_map(|site| advice::unknown_keys(site, &install.spec)),
    }
}

/// Whether this key of a rendered Secret holds what no Secret of hookcert's would. Its own CA may go.
fn is_lost(secret: &Secret, key: &str, [cert, private_key, ca]: [&str; 3]) -> bool {
    let certs = pem::lenient_certificates(secret.get(key));
    match pem::chain(secret.get(cert)) {
        _ if key == cert || key == private_key => false,
        _ if key != ca && !is_of_ca(key) => true,
        Ok((leaf, rest)) if !certs.is_empty() => {
            let chain = || rest.iter().chain([&leaf]);
            !certs.iter().any(|ca| chain().any(|cert| cert == ca || cert.is_issued_by(ca)))
        }
        _ => false,
    }
}

/// The Jobs and CronJobs of ours that the input has already, with their arguments.
pub fn existing<'a>(sites: &'a [Site]) -> impl Iterator<Item = (Place, &'a Settings)> {
    sites[0].makers.iter().filter_map(|maker| {
        if let Method::Hookcert(settings) = &maker.method { Some((maker.place, settings)) } else { None }
    })
}

/// Our objects in the input may have been edited, so they are never rewritten but for the image.
fn outdated(sites: &[Site], install: &Install) -> Option<String> {
    let container = Container::with_arguments(install.arguments());
    let has = |wanted: &&_| existing(sites).flat_map(|(_, settings)| &settings.all).any(|setting| setting == *wanted);
    let wanted = Settings::of(&container, "").all;
    let has_selector = existing(sites).any(|(_, settings)| settings.value("--selector").is_some());
    let is_target = |name: &str| Kind::ALL.iter().any(|kind| name == format!("--{}", kind.flag()));
    let lacking =
        wanted.iter().filter(|it| !has(it) && it.name != "--ca-secret" && !(has_selector && is_target(&it.name)));
    let lacking: Vec<_> =
        lacking.map(|it| format!("{it} {}", it.value.as_deref().unwrap_or_default()).trim().to_owned()).collect();
    (!lacking.is_empty()).then(|| {
        format!(
            "it has hookcert's Job already, but without {}. Convert the original manifests again, or delete hookcert's \
             objects from these",
            list(lacking)
        )
    })
}
