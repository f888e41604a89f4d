//! `manifests`: the objects that the input lacks, for one Secret.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::Value;

use super::choice::{check_names, chosen_servers, explain_rival, hosts};
use super::edit::to_yaml;
use super::input::Input;
use super::install::Install;
use super::request::{Request, Unsettled};
use super::{advice, carry, deadlock};
use crate::discover::{Evidence, Hints, Inventory, Place, Server, Site, survey};
use crate::text::list;

/// The YAML to add to the input, and warnings about the input itself. With no file, the flags say it all.
pub fn manifests(input: &Input, request: &Request) -> Result<(String, Vec<String>)> {
    let inventory = &input.inventory;
    let servers =
        if input.files.is_empty() { Vec::new() } else { chosen_servers(inventory, request).map_err(Unsettled)? };
    let namespace = namespace(&servers, request).map_err(Unsettled)?;
    let sites = sites(inventory, &servers, &namespace, request).map_err(Unsettled)?;
    let install = match sites.is_empty() {
        true => request.install((request.spec)(&namespace, None)?, request.pod.clone(), inventory)?,
        false => carry::install(inventory, &sites, &servers, request)?,
    };

    let mut warnings: Vec<_> = request.image_warning().into_iter().chain(input.unreadable()).collect();
    let guessed = sites.iter().find(|site| site.evidence == Evidence::None);
    warnings.extend(
        guessed.map(|site| {
            format!("nothing says that Secret {} is the certificate, but no other is mounted", site.secret)
        }),
    );
    warnings.extend(advice::leftovers(inventory, &sites));
    warnings.extend(advice::hazards(inventory, &sites, &install));
    warnings.extend(deadlock::warnings(inventory, &sites, &install));
    Ok((lacking(input, &install, &mut warnings)?, warnings))
}

fn namespace(servers: &[Server], request: &Request) -> Result<String, String> {
    let namespaces: BTreeSet<_> = servers.iter().flat_map(|server| &server.service).map(|it| &it.namespace).collect();
    if request.namespace.is_none() && namespaces.len() > 1 && request.names_hosts() {
        return Err(format!("the Services are in several namespaces ({}). Choose with --namespace", list(namespaces)));
    }
    let known = request.namespace.clone().or(namespaces.first().map(ToString::to_string));
    known.or_else(request.context_namespace).ok_or("say where the webhook runs with --namespace".into())
}

fn sites<'a>(
    input: &'a Inventory,
    servers: &[Server<'a>],
    namespace: &str,
    request: &Request,
) -> Result<Vec<Site<'a>>, String> {
    let hints = Hints { namespace, secret: request.secret.as_deref(), keys: &request.keys };
    let sites: Result<Vec<_>, _> = servers.iter().map(|server| survey(input, server, &hints)).collect();
    let is_one = |sites: &Vec<Site>| sites.iter().all(|site| site.secret == sites[0].secret && !site.mounts.is_empty());
    let has_services =
        servers.iter().all(|server| server.service.as_ref().is_some_and(|id| input.service(id).is_some()));
    if servers.len() > 1 && !request.names_hosts() && !(has_services && sites.as_ref().is_ok_and(is_one)) {
        return Err(format!("the input calls several servers ({}). Choose with --service or --host", hosts(servers)));
    }
    servers.iter().try_for_each(check_names)?;
    let sites = sites.map_err(|obstacle| obstacle.to_string())?;
    let secrets: BTreeSet<_> = sites.iter().map(|site| &site.secret.name).collect();
    if secrets.len() > 1 {
        return Err(format!("the webhook's pods mount several Secrets ({}). Choose with --secret", list(secrets)));
    }
    for site in sites.iter().filter(|_| !request.takes_over) {
        if let Some((target, mark)) =
            site.server.callers.iter().find_map(|(target, _)| Some((target, target.injector()?)))
        {
            return Err(format!(
                "{} has the annotation {mark}. Delete it, pass --take-over, or use `convert`",
                target.id
            ));
        }
        // With --inject-only, whatever writes the Secret is meant to.
        let writes = (request.spec)(namespace, Some(&site.secret.name)).is_ok_and(|spec| spec.ca.secret().is_some());
        site.rival.iter().filter(|_| writes && !request.ships_secrets).try_for_each(|sign| Err(explain_rival(sign)))?;
    }
    Ok(sites)
}

/// The object of the input with the kind and the name of this one of ours.
pub fn twin_of(input: &Inventory, object: &Value) -> Option<Place> {
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
    input.find(text("/kind"), text("/metadata/namespace"), text("/metadata/name"))
}

fn lacking(input: &Input, install: &Install, warnings: &mut Vec<String>) -> Result<String> {
    let mut yaml = String::new();
    for object in install.objects() {
        match twin_of(&input.inventory, &object) {
            Some(place) if object["kind"] == "Secret" || input.ours.get(&place) == Some(&object) => continue,
            Some(place) => {
                warnings.push(format!("the input has another {}: replace it", input.inventory.objects[place]))
            }
            None => {}
        }
        yaml += &to_yaml(&object)?;
    }
    Ok(yaml)
}
