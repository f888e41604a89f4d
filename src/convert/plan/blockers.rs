//! Why servers whose Secret is known still cannot be converted without harm.

use super::advice;
use crate::discover::{Inventory, Place, ServerSetup, Settings, SourceKind, is_of_ca};
use crate::error::Error;
use crate::install::Install;
use crate::objects::{Container, Kind, ReferenceKind, Secret};
use crate::pki::pem;
use crate::spec::CaSource;
use crate::text::list;

/// `setups` share one Secret.
pub fn refusal(input: &Inventory, setups: &[ServerSetup], install: &Install) -> Option<Error> {
    let (secret, sources) = (&install.spec.secret, || setups.iter().flat_map(|setup| &setup.sources));
    let other_source = sources().find(|source| !matches!(source.kind, SourceKind::Hookcert(_)));
    if let Some(source) = other_source.filter(|_| install.spec.ca == CaSource::None) {
        let cause = format!(
            "--inject-only needs something else to write Secret {secret}, and converting would take that from {}",
            input.objects[source.place]
        );
        return Some(Error::new(cause).hint("Leave the flag out, or use `manifests`, which removes nothing"));
    }
    let requested = input.certificate_of(secret).map(|certificate| &certificate.spec);
    if requested.is_some_and(|requested| requested.keystores.or(requested.additional_output_formats).is_some()) {
        let cause = format!(
            "the Certificate of Secret {secret} asks for keystores or additionalOutputFormats, which hookcert does not \
             write"
        );
        return Some(Error::new(cause).hint("Let the server read tls.crt and tls.key, and remove that field"));
    }
    let mut users =
        input.users_of(ReferenceKind::Secret, &secret.namespace, &secret.name).map(|place| &input.objects[place]);
    if let Some(ingress) = users.find(|user| user.kind == "Ingress") {
        let cause = format!("{ingress} serves Secret {secret} too, to clients that would not trust hookcert");
        return Some(Error::new(cause).hint("Give the Ingress a Secret of its own"));
    }
    let written = install.spec.keys.or_usual();
    let rendered =
        sources().find_map(|source| if let SourceKind::Rendered(secret) = source.kind { Some(secret) } else { None });
    let lost: Vec<_> =
        rendered.iter().flat_map(|secret| secret.keys().filter(|key| is_lost(secret, key, written))).collect();
    if !lost.is_empty() {
        let cause = format!("Secret {secret} has the keys {}, which hookcert would not write", list(lost));
        return Some(Error::new(cause).hint("Move them to another Secret, or pass --cert-name and --key-name"));
    }
    if written[0] == written[1] || written[..2].contains(&written[2]) {
        let cause = format!("the server reads two things from the key {}", written[0]);
        return Some(Error::new(cause).hint("Pass --cert-name, --key-name and --ca-name"));
    }
    let taken = install.objects().iter().filter(|it| it["kind"] != "Secret").find_map(|object| twin_of(input, object));
    match (existing(setups).next().is_some(), taken) {
        (true, _) => outdated(setups, install),
        (false, Some(place)) => Some(
            Error::new(format!("the input already has {}", input.objects[place]))
                .hint("Choose another name with --name"),
        ),
        (false, None) => setups.iter().find_map(|setup| advice::unknown_keys(setup, &install.spec)),
    }
}

/// The object of the input with the kind and the name of this one of ours.
pub fn twin_of(input: &Inventory, object: &serde_json::Value) -> Option<Place> {
    let text = |pointer| object.pointer(pointer).and_then(serde_json::Value::as_str).unwrap_or_default();
    input.find(text("/kind"), text("/metadata/namespace"), text("/metadata/name"))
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
pub fn existing<'a>(setups: &'a [ServerSetup]) -> impl Iterator<Item = (Place, &'a Settings)> {
    setups[0].sources.iter().filter_map(|source| {
        if let SourceKind::Hookcert(settings) = &source.kind { Some((source.place, settings)) } else { None }
    })
}

/// Our objects in the input may have been edited, so they are never rewritten but for the image.
fn outdated(setups: &[ServerSetup], install: &Install) -> Option<Error> {
    let container = Container::with_arguments(install.arguments());
    let has = |wanted: &&_| existing(setups).flat_map(|(_, settings)| &settings.all).any(|setting| setting == *wanted);
    let wanted = Settings::of(&container, "").all;
    let has_selector = existing(setups).any(|(_, settings)| settings.value("--selector").is_some());
    let is_target = |name: &str| Kind::ALL.iter().any(|kind| name == format!("--{}", kind.flag()));
    let lacking = wanted.iter().filter(|it| {
        !has(it) && it.name != "--ca-secret" && it.name != "--exact" && !(has_selector && is_target(&it.name))
    });
    let lacking: Vec<_> =
        lacking.map(|it| format!("{it} {}", it.value.as_deref().unwrap_or_default()).trim().to_owned()).collect();
    (!lacking.is_empty()).then(|| {
        Error::new(format!("it has hookcert's Job already, but without {}", list(lacking)))
            .hint("Convert the original manifests again, or delete hookcert's objects from these")
    })
}
