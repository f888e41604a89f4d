//! Which of the input's servers the flags mean, and whether their names can be printed.

use super::request::Request;
use crate::discover::{Inventory, Server, servers};
use crate::spec::names;
use crate::text::list;

/// The error names the flag that settles the matter.
pub fn chosen_servers<'a>(input: &'a Inventory, request: &Request) -> Result<Vec<Server<'a>>, String> {
    let named = request.targets.as_ref().filter(|targets| !targets.is_empty());
    let targets =
        input.targets().map(|(_, target)| target).filter(|target| named.is_none_or(|it| it.contains(&target.id)));
    let (chosen, others): (Vec<_>, Vec<_>) = servers(targets).into_iter().partition(|server| {
        let mut services = server.service.iter().flat_map(|it| request.services.iter().map(move |named| (it, named)));
        !request.names_hosts()
            || services.any(|(service, named)| named.resolve(&service.namespace) == *service)
            || request.hosts.iter().any(|host| host.covers(&server.host))
    });
    match (chosen.is_empty() && request.targets.is_none(), others.is_empty()) {
        (false, _) => Ok(chosen),
        (true, false) => {
            Err(format!("nothing in the input calls that --service or --host. It calls {}", hosts(&others)))
        }
        (true, true) => {
            Err("the input has no webhook configuration, CRD with a conversion webhook, or APIService. Add \
                             the file that has them, or name them with --mutating, --validating, --crd or --api-service"
                .into())
        }
    }
}

pub fn hosts(servers: &[Server]) -> String {
    list(servers.iter().map(|server| &server.host))
}

/// These names become arguments and RBAC rules, so they get the same checks as flags.
pub fn check_names(server: &Server) -> Result<(), String> {
    for (target, entry) in &server.callers {
        let id = &target.id;
        names::object(&id.name).map_err(|rule| format!("{id} has a bad name: {rule}"))?;
        for name in entry.to.service.iter().flat_map(|service| [&service.namespace, &service.name]) {
            names::dns_label(name).map_err(|rule| format!("{id} has \"{name}\" in its service: {rule}"))?;
        }
        if !entry.to.host.is_well_formed() {
            return Err(format!("{id} has a url with no valid host name. Correct it"));
        }
    }
    Ok(())
}

/// What to tell a user whose server seems to manage its certificate itself.
pub fn explain_rival(sign: &str) -> String {
    format!(
        "something in the input manages the certificate itself, and would fight hookcert: {sign}. Turn that off, with a \
         flag such as --disable-cert-rotation if it has one, and then pass --take-over"
    )
}

impl Request<'_> {
    pub(super) fn names_hosts(&self) -> bool {
        !self.services.is_empty() || !self.hosts.is_empty()
    }
}
