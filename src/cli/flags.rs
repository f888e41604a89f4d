//! The flags that say what should exist, and their way to a `Spec`.

use std::collections::BTreeSet;

use clap::Args;

use super::Usage;
use crate::manifests::{Found, Given};
use crate::pki::{Algorithm, Host, Span};
use crate::spec::names::{self, Reference};
use crate::spec::{DEFAULT_VALIDITY, KeyNames, Kind, Namespaced, Selector, Signer, Spec, TargetId, WorkloadId};

const SECRETS: &str = "Secrets";
const TARGETS: &str = "Targets";
const NAMES: &str = "Names";
const CERTIFICATES: &str = "Certificates";
const SERVERS: &str = "Servers";

#[derive(Args, Clone)]
pub struct SpecFlags {
    /// The Secrets' namespace [default: the pod's, or the context's]
    #[arg(short, long, value_name = "NS", value_parser = names::dns_label, help_heading = SECRETS)]
    pub namespace: Option<String>,
    /// The serving Secret, which the webhook's pods mount
    #[arg(long, required = true, value_name = "NAME", value_parser = names::object, help_heading = SECRETS)]
    secret: Option<String>,
    /// Where hookcert keeps its CA [default: <secret>-ca]
    #[arg(long, value_name = "NAME", value_parser = names::object, help_heading = SECRETS)]
    ca_secret: Option<String>,
    /// Sign with your own CA, a root or an intermediate. It is waited for and never written
    #[arg(long, value_name = "[NS/]NAME", value_parser = Reference::secret, help_heading = SECRETS)]
    #[arg(conflicts_with_all = ["ca_secret", "ca_validity"])]
    issuer_secret: Option<Reference>,
    /// Something else issues the Secret: verify it, inject its CA, never write it [default for a cert-manager Secret]
    #[arg(long, help_heading = SECRETS)]
    #[arg(conflicts_with_all = ["ca_secret", "issuer_secret", "validity", "ca_validity", "key_algorithm", "label"])]
    inject_only: bool,
    /// Manage objects that another injector or issuer has marked as its own
    #[arg(long, help_heading = SECRETS)]
    take_over: bool,
    /// The certificate's key in the serving Secret [default: detected, else tls.crt]
    #[arg(long, value_name = "KEY", value_parser = names::secret_key, help_heading = SECRETS)]
    cert_name: Option<String>,
    /// The private key's key in the serving Secret [default: detected, else tls.key]
    #[arg(long, value_name = "KEY", value_parser = names::secret_key, help_heading = SECRETS)]
    key_name: Option<String>,
    /// The CA bundle's key in the serving Secret [default: detected, else ca.crt]
    #[arg(long, value_name = "KEY", value_parser = names::secret_key, help_heading = SECRETS)]
    ca_name: Option<String>,
    /// Labels for the Secrets that hookcert creates
    #[arg(long, value_name = "K=V", value_delimiter = ',', value_parser = names::label, help_heading = SECRETS)]
    label: Vec<(String, String)>,

    /// MutatingWebhookConfigurations
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = names::object, help_heading = TARGETS)]
    mutating: Vec<String>,
    /// ValidatingWebhookConfigurations
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = names::object, help_heading = TARGETS)]
    validating: Vec<String>,
    /// CustomResourceDefinitions with a conversion webhook
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = names::object, help_heading = TARGETS)]
    crd: Vec<String>,
    /// APIServices
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = names::api_service, help_heading = TARGETS)]
    api_service: Vec<String>,
    /// Targets by label
    #[arg(long, value_name = "LABELS", value_parser = names::selector, help_heading = TARGETS)]
    selector: Option<String>,
    /// The kinds that --selector looks at [default: all four]
    #[arg(long, value_name = "LIST", value_delimiter = ',', requires = "selector", help_heading = TARGETS)]
    kinds: Vec<Kind>,
    /// Pass over absent targets instead of waiting for them
    #[arg(long, help_heading = TARGETS)]
    skip_missing: bool,

    /// Services to serve. Entries that point elsewhere are left alone [default: read from the targets]
    #[arg(long, value_name = "[NS/]NAME", value_delimiter = ',', value_parser = Reference::service, help_heading = NAMES)]
    service: Vec<Reference>,
    /// DNS names or IP addresses to serve
    #[arg(long, value_name = "HOST", value_delimiter = ',', help_heading = NAMES)]
    host: Vec<Host>,
    /// The cluster's DNS domain [default: cluster.local]
    #[arg(long, value_name = "DOMAIN", value_parser = names::object, help_heading = NAMES)]
    cluster_domain: Option<String>,

    /// The life of a new leaf, such as 90d, 2160h or 1y [default: 10y]
    #[arg(long, value_name = "DURATION", value_parser = positive, help_heading = CERTIFICATES)]
    validity: Option<Span>,
    /// The life of a new CA, which rotates with a third of it left [default: 10y]
    #[arg(long, value_name = "DURATION", value_parser = positive, help_heading = CERTIFICATES)]
    ca_validity: Option<Span>,
    /// Renew the leaf this long before it ends [default: a third of its life]
    #[arg(long, value_name = "DURATION", value_parser = positive, help_heading = CERTIFICATES)]
    renew_before: Option<Span>,
    /// How long after a new leaf the older CAs stay trusted [default: until they expire]
    #[arg(long, value_name = "DURATION", help_heading = CERTIFICATES)]
    overlap: Option<Span>,
    /// The kind of key [default: the stored one, else ecdsa-p256]
    #[arg(long, value_name = "ALGORITHM", help_heading = CERTIFICATES)]
    key_algorithm: Option<Algorithm>,

    /// Roll this Deployment, StatefulSet or DaemonSet once for each new leaf. `KIND NAME` works too
    #[arg(long, value_name = "KIND/NAME", value_delimiter = ',', num_args = 1.., help_heading = SERVERS)]
    restart: Vec<String>,
    /// Also shake hands with each ready endpoint and judge what it really serves
    #[arg(long, help_heading = SERVERS)]
    probe: bool,
}

pub fn positive(text: &str) -> Result<Span, String> {
    Some(text.parse()?).filter(|span| *span > Span(0)).ok_or_else(|| "it must be at least 1s".into())
}

fn distinct<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    items.into_iter().collect::<BTreeSet<_>>().into_iter().collect()
}

impl SpecFlags {
    /// What `manifests -f` must not guess, because the flags say it.
    pub fn given(&self) -> Given {
        Given {
            namespace: self.namespace.clone(),
            secret: self.secret.clone(),
            targets: (self.selector.is_some() || !self.targets().is_empty()).then(|| self.targets()),
            services: self.service.clone(),
            hosts: self.host.clone(),
            take_over: self.take_over,
        }
    }

    /// Adds what `manifests -f` found.
    pub fn complete(&mut self, found: Found) {
        (self.namespace, self.secret, self.service, self.host) =
            (found.namespace, Some(found.secret), found.services, found.hosts);
        for TargetId { kind, name } in found.targets {
            match kind {
                Kind::Mutating => self.mutating.push(name),
                Kind::Validating => self.validating.push(name),
                Kind::Crd => self.crd.push(name),
                Kind::ApiService => self.api_service.push(name),
            }
        }
    }

    fn targets(&self) -> Vec<TargetId> {
        let lists = Kind::ALL.into_iter().zip([&self.mutating, &self.validating, &self.crd, &self.api_service]);
        distinct(lists.flat_map(|(kind, names)| names.iter().map(move |name| TargetId { kind, name: name.clone() })))
    }

    pub fn spec(&self, default_namespace: &str) -> Result<Spec, Usage> {
        let namespace = self.namespace.as_deref().unwrap_or(default_namespace);
        let name = self.secret.as_deref().ok_or("name the serving Secret with --secret")?;
        let secret = Namespaced::new(namespace, name);
        let kinds = if self.kinds.is_empty() { Kind::ALL.to_vec() } else { distinct(self.kinds.clone()) };
        let spec = Spec {
            signer: self.signer(&secret)?,
            secret,
            targets: self.targets(),
            selector: self.selector.clone().map(|labels| Selector { labels, kinds }),
            skip_missing: self.skip_missing,
            services: distinct(self.service.iter().map(|service| service.resolve(namespace))),
            hosts: distinct(self.host.clone()),
            cluster_domain: self.cluster_domain.clone(),
            take_over: self.take_over,
            validity: self.validity,
            ca_validity: self.ca_validity,
            renew_before: self.renew_before,
            overlap: self.overlap,
            algorithm: self.key_algorithm,
            keys: KeyNames { cert: self.cert_name.clone(), key: self.key_name.clone(), ca: self.ca_name.clone() },
            labels: self.label.iter().cloned().collect(),
            restart: self.workloads()?,
            probe: self.probe,
            ..Spec::default()
        };
        check_key_names(&spec.keys)?;
        let validity = self.validity.unwrap_or(DEFAULT_VALIDITY);
        if self.renew_before.is_some_and(|before| before >= validity) {
            return Err(
                format!("--renew-before must be less than --validity ({validity}), or every run would renew").into()
            );
        }
        if self.probe && !spec.names_targets() {
            return Err("--probe visits the servers that the targets call: name a target".into());
        }
        Ok(spec)
    }

    /// The two-word form lets Kustomize rename the workload, since its name is then an argument of its own.
    fn workloads(&self) -> Result<Vec<WorkloadId>, Usage> {
        let (mut words, mut workloads) = (self.restart.iter(), Vec::new());
        while let Some(word) = words.next() {
            let name = if word.contains('/') { None } else { words.next() };
            let text = name.map_or(word.clone(), |name| format!("{word}/{name}"));
            workloads.push(text.parse().map_err(|rule| format!("bad --restart \"{text}\": {rule}"))?);
        }
        Ok(distinct(workloads))
    }

    fn signer(&self, secret: &Namespaced) -> Result<Signer, Usage> {
        let signer = match (&self.issuer_secret, &self.ca_secret) {
            _ if self.inject_only => Signer::Nobody,
            (Some(issuer), _) => Signer::Issuer(issuer.resolve(&secret.namespace)),
            (None, Some(name)) => Signer::Own(Namespaced::new(&secret.namespace, name)),
            (None, None) => {
                names::object(&secret.default_ca().name).map_err(
                    |_| "--secret is too long to take the suffix -ca: name the CA's Secret with --ca-secret",
                )?;
                Signer::Own(secret.default_ca())
            }
        };
        if signer.secret() == Some(secret) {
            return Err(
                "the CA needs a Secret of its own: --ca-secret or --issuer-secret must differ from --secret".into()
            );
        }
        Ok(signer)
    }
}

pub fn check_key_names(keys: &KeyNames) -> Result<(), Usage> {
    let names = [(&keys.cert, "tls.crt"), (&keys.key, "tls.key"), (&keys.ca, "ca.crt")];
    if distinct(names.map(|(given, default)| given.as_deref().unwrap_or(default))).len() < names.len() {
        return Err("--cert-name, --key-name and --ca-name must name three different keys".into());
    }
    Ok(())
}
