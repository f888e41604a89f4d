//! Which keys of its Secret a server reads, as far as its manifest shows.

use super::mounts::{Mount, OTHER_USES, TLS};
use super::settings::{SERVING, Setting};
use crate::spec::KeyNames;

/// What the name of a setting for the server's own files can consist of, besides a word for TLS.
const PLAIN_WORDS: [&str; 10] =
    ["key", "keyfile", "keyname", "ca", "file", "filename", "name", "private", "server", "https"];

/// The keys that the server's settings name: by a path into the volume, or by a file's name alone.
pub fn by_settings(mount: &Mount) -> KeyNames {
    let mut keys = KeyNames::default();
    // A setting that speaks of the webhook overrides one that does not.
    let mut settings: Vec<_> = mount.settings.iter().collect();
    settings.sort_by_key(|setting| setting.speaks_of(&["webhook", "admission", "serving"]));
    for setting in settings {
        let Some(value) = setting.value.as_deref() else { continue };
        let is_file_name =
            [".crt", ".cert", ".key", ".pem"].iter().any(|end| value.ends_with(end)) && !value.contains('/');
        // With no folder to go by, `--license-key=a.key` is no key of this Secret.
        let is_about_tls = setting.speaks_of(&TLS) || setting.speaks_of(&SERVING) || setting.says_only(&PLAIN_WORDS);
        let file = if is_file_name { is_about_tls.then(|| value.into()) } else { mount.locate(value) };
        let key = file.as_deref().and_then(|file| mount.key_of(file)).map(String::from);
        if let (Some(key), Some(place)) = (key, place_for(setting, &mut keys)) {
            *place = Some(key);
        }
    }
    keys
}

fn place_for<'a>(setting: &Setting, keys: &'a mut KeyNames) -> Option<&'a mut Option<String>> {
    match (setting.is_of_ca(), setting.is_of_key()) {
        (true, is_key) => (!is_key).then_some(&mut keys.ca),
        _ if setting.speaks_of(&OTHER_USES) => None,
        (false, true) => Some(&mut keys.key),
        (false, false) => (setting.speaks_of(&TLS) && !setting.speaks_of(&["keystore"])).then_some(&mut keys.cert),
    }
}

/// The keys behind files with telling names, as `(FILE, KEY)`. Nothing, unless one is plainly the
/// certificate and one its key.
pub fn by_names<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> KeyNames {
    let [mut certs, mut keys, mut cas] = [const { Vec::new() }; 3];
    for (file, key) in files {
        let name = Setting::new(file.rsplit('/').next().unwrap_or(file), None);
        let list = match (name.is_of_ca(), name.is_of_key()) {
            (true, true) => continue,
            (true, false) => &mut cas,
            (false, true) => &mut keys,
            (false, false) if name.speaks_of(&TLS) => &mut certs,
            _ => continue,
        };
        if !list.contains(&key) {
            list.push(key);
        }
    }
    match (&certs[..], &keys[..], &cas[..]) {
        ([cert], [key], [] | [_]) => KeyNames {
            cert: Some(cert.to_string()),
            key: Some(key.to_string()),
            ca: cas.first().map(|ca| ca.to_string()),
        },
        _ => KeyNames::default(),
    }
}

/// Each key from the first of these that knows it.
pub fn first_known(sources: &[KeyNames]) -> KeyNames {
    let first = |pick: fn(&KeyNames) -> &Option<String>| sources.iter().find_map(|keys| pick(keys).clone());
    KeyNames { cert: first(|it| &it.cert), key: first(|it| &it.key), ca: first(|it| &it.ca) }
}

/// Whether a key's name says that it holds a CA or a CA's key.
pub fn is_of_ca(key: &str) -> bool {
    Setting::new(key, None).is_of_ca()
}

/// For a cluster, where the Secret's content shows the rest. The usual names are left to detection.
pub fn keys_of(mount: &Mount) -> KeyNames {
    let keys = first_known(&[by_settings(mount), by_names(mount.files())]);
    if keys.or_usual() == KeyNames::default().or_usual() { KeyNames::default() } else { keys }
}
