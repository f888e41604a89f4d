//! From a `Spec` back to the arguments of `ensure`.
//!
//! So that Kustomize can rename and move things, each object's name is an argument of its own,
//! and the pod's own namespace is never spelled out.

use super::Install;
use crate::spec::{DEFAULT_TIMEOUT, Kind, Namespaced, Signer};
use crate::text::list;

impl Install {
    pub(super) fn arguments(&self) -> Vec<String> {
        let spec = &self.spec;
        let relative =
            |id: &Namespaced| if id.namespace == spec.secret.namespace { id.name.clone() } else { id.to_string() };
        let mut arguments = vec!["ensure".into(), "--secret".into(), spec.secret.name.clone()];
        arguments.extend(match &spec.signer {
            Signer::Own(ca) => vec!["--ca-secret".into(), ca.name.clone()],
            Signer::Issuer(issuer) => vec!["--issuer-secret".into(), relative(issuer)],
            Signer::OneTime | Signer::Nobody => vec!["--inject-only".into()],
        });
        arguments.extend(spec.services.iter().flat_map(|service| ["--service".into(), relative(service)]));
        arguments.extend(spec.targets.iter().flat_map(|it| [format!("--{}", it.kind.flag()), it.name.clone()]));
        arguments.extend(
            spec.restart.iter().flat_map(|it| ["--restart".into(), it.resource.kind.to_lowercase(), it.name.clone()]),
        );
        arguments.extend(spec.hosts.iter().map(|host| format!("--host={host}")));
        arguments.extend(spec.labels.iter().map(|(key, value)| format!("--label={key}={value}")));

        let kinds = spec.selector.as_ref().map(|selector| &selector.kinds).filter(|kinds| **kinds != Kind::ALL);
        let values = [
            ("selector", spec.selector.as_ref().map(|selector| selector.labels.clone())),
            ("kinds", kinds.map(|kinds| list(kinds.iter().map(|kind| kind.flag())).replace(' ', ""))),
            ("cluster-domain", spec.cluster_domain.clone()),
            ("validity", spec.validity.map(|it| it.to_string())),
            ("ca-validity", spec.ca_validity.map(|it| it.to_string())),
            ("renew-before", spec.renew_before.map(|it| it.to_string())),
            ("overlap", spec.overlap.map(|it| it.to_string())),
            ("key-algorithm", spec.algorithm.map(|it| it.to_string())),
            ("cert-name", spec.keys.cert.clone()),
            ("key-name", spec.keys.key.clone()),
            ("ca-name", spec.keys.ca.clone()),
            ("timeout", (self.timeout != DEFAULT_TIMEOUT).then(|| self.timeout.to_string())),
        ];
        arguments.extend(values.into_iter().filter_map(|(flag, value)| Some(format!("--{flag}={}", value?))));
        let switches =
            [("--skip-missing", spec.skip_missing), ("--take-over", spec.take_over), ("--probe", spec.probe)];
        arguments.extend(switches.into_iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| flag.into()));
        arguments
    }
}
