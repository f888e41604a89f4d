//! The flags that say what should exist, and their way to a `Spec`.

use std::collections::BTreeSet;

use clap::Args;

use super::usage::Usage;
use crate::objects::{Kind, Namespaced, TargetId, WorkloadId};
use crate::pki::{Algorithm, Host, Span};
use crate::spec::names::{self, Reference};
use crate::spec::{
    CaSource, DEFAULT_VALIDITY, KeyNames, OtherManagers, OtherServersSecret, Policy, Rotation, Selector, Spec,
    WithoutLeaf,
};

const SECRETS: &str = "Secrets";
const TARGETS: &str = "Targets";
const NAMES: &str = "Names";
const CERTIFICATES: &str = "Certificates";
const SERVERS: &str = "Servers";

/// A deferred command is given the global flags before its own, and its help goes by that order.
trait GlobalsLast {
    fn globals_last(self) -> Self;
}

impl GlobalsLast for clap::Command {
    fn globals_last(self) -> Self {
        let globals: Vec<_> =
            self.get_arguments().filter(|it| it.is_global_set()).map(|it| it.get_id().clone()).collect();
        globals.into_iter().fold(self, |command, id| command.mut_arg(id, |flag| flag)) // which moves it to the end
    }
}

// The flags that describe one serving Secret and its targets.
#[derive(Args, Clone)]
#[command(globals_last())]
pub struct SpecFlags {
    /// The Secrets' namespace [default: the pod's, or the context's]
    #[arg(short, long, value_name = "NS", value_parser = names::dns_label, help_heading = SECRETS)]
    pub namespace: Option<String>,
    /// The serving Secret, which the webhook's pods mount
    #[arg(long, required = true, value_name = "NAME", value_parser = names::object, help_heading = SECRETS)]
    pub secret: Option<String>,
    /// Where hookcert keeps its CA [default: <secret>-ca]
    #[arg(long, value_name = "NAME", value_parser = names::object, help_heading = SECRETS)]
    ca_secret: Option<String>,
    /// Sign with your own CA, a root or an intermediate. It is waited for and never written
    #[arg(long, value_name = "[NS/]NAME", value_parser = Reference::secret, help_heading = SECRETS)]
    #[arg(conflicts_with_all = ["ca_secret", "ca_validity"])]
    issuer_secret: Option<Reference>,
    /// Something else issues the Secret, which may hold only a CA: verify, inject, never write it [default for a cert-manager Secret]
    #[arg(long, help_heading = SECRETS)]
    #[arg(conflicts_with_all = ["ca_secret", "issuer_secret", "validity", "ca_validity", "key_algorithm"])]
    #[arg(conflicts_with_all = ["label", "annotation", "client_auth"])]
    inject_only: bool,
    /// Manage objects that another tool has marked as its own, and replace a certificate for another server
    #[arg(long, help_heading = SECRETS)]
    pub take_over: bool,
    /// The certificate's key in the serving Secret [default: detected, else tls.crt]
    #[arg(long, value_name = "KEY", value_parser = names::secret_key, help_heading = SECRETS)]
    cert_name: Option<String>,
    /// The private key's key in the serving Secret [default: detected, else tls.key]
    #[arg(long, value_name = "KEY", value_parser = names::secret_key, help_heading = SECRETS)]
    key_name: Option<String>,
    /// The CA bundle's key in the serving Secret [default: detected, else ca.crt]
    #[arg(long, value_name = "KEY", value_parser = names::secret_key, help_heading = SECRETS)]
    ca_name: Option<String>,
    /// Labels for the Secrets that hookcert creates, kept up to date
    #[arg(long, value_name = "K=V", value_delimiter = ',', value_parser = names::label, help_heading = SECRETS)]
    label: Vec<(String, String)>,
    /// An annotation for the serving Secret, kept up to date. The value may hold commas
    #[arg(long, value_name = "K=V", value_parser = names::annotation, help_heading = SECRETS)]
    annotation: Vec<(String, String)>,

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
    /// Set each webhook's failurePolicy, once it trusts the leaf
    #[arg(long, value_name = "POLICY", value_parser = ["Ignore", "Fail"], help_heading = TARGETS)]
    failure_policy: Option<String>,

    /// Services to serve. Entries that point elsewhere are left alone [default: read from the targets]
    #[arg(long, value_name = "[NS/]NAME", value_delimiter = ',', value_parser = Reference::service, help_heading = NAMES)]
    pub service: Vec<Reference>,
    /// DNS names or IP addresses to serve
    #[arg(long, value_name = "HOST", value_delimiter = ',', help_heading = NAMES)]
    pub host: Vec<Host>,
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
    /// Give the leaf the clientAuth usage too
    #[arg(long, help_heading = CERTIFICATES)]
    client_auth: bool,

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
    pub fn policy(&self) -> Policy {
        let without_leaf = if self.inject_only { WithoutLeaf::TakeCa } else { WithoutLeaf::GetOne };
        let (other_managers, other_servers_secret) =
            if self.take_over { (OtherManagers::TakeOver, OtherServersSecret::Replace) } else { Default::default() };
        Policy { without_leaf, other_managers, other_servers_secret, ..Policy::default() }
    }

    /// `None` where the flags name no target and no selector.
    pub fn given_targets(&self) -> Option<Vec<TargetId>> {
        Some(self.targets()).filter(|targets| self.selector.is_some() || !targets.is_empty())
    }

    pub fn with_secret(self, name: &str) -> Self {
        Self { secret: Some(name.into()), ..self }
    }

    pub fn keys(&self) -> KeyNames {
        KeyNames { cert: self.cert_name.clone(), key: self.key_name.clone(), ca: self.ca_name.clone() }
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
            ca: self.ca(&secret)?,
            secret,
            targets: self.targets(),
            selector: self.selector.clone().map(|labels| Selector { labels, kinds }),
            skip_missing: self.skip_missing,
            services: distinct(self.service.iter().map(|service| service.resolve(namespace))),
            hosts: distinct(self.host.clone()),
            cluster_domain: self.cluster_domain.clone(),
            validity: self.validity,
            ca_validity: self.ca_validity,
            renew_before: self.renew_before,
            overlap: self.overlap,
            algorithm: self.key_algorithm,
            keys: self.keys(),
            labels: self.label.iter().cloned().collect(),
            annotations: self.annotation.iter().cloned().collect(),
            client_auth: self.client_auth,
            failure_policy: self.failure_policy.clone(),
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
        Ok(spec)
    }

    /// The two-word form lets Kustomize rename the workload, since its name is then an argument of its own.
    fn workloads(&self) -> Result<Vec<WorkloadId>, Usage> {
        let (mut words, mut workloads) = (self.restart.iter(), Vec::new());
        while let Some(word) = words.next() {
            let name = if word.contains('/') { None } else { words.next() };
            let text = name.map_or(word.clone(), |name| format!("{word}/{name}"));
            workloads.push(names::workload(&text).map_err(|rule| format!("bad --restart \"{text}\": {rule}"))?);
        }
        Ok(distinct(workloads))
    }

    fn ca(&self, secret: &Namespaced) -> Result<CaSource, Usage> {
        let source = match (&self.issuer_secret, &self.ca_secret) {
            _ if self.inject_only => CaSource::None,
            (Some(issuer), _) => CaSource::Issuer(issuer.resolve(&secret.namespace)),
            (None, Some(name)) => CaSource::Own(Namespaced::new(&secret.namespace, name)),
            (None, None) => {
                names::object(&secret.default_ca().name).map_err(
                    |_| "--secret is too long to take the suffix -ca: name the CA's Secret with --ca-secret",
                )?;
                CaSource::Own(secret.default_ca())
            }
        };
        if source.secret() == Some(secret) {
            return Err(
                "the CA needs a Secret of its own: --ca-secret or --issuer-secret must differ from --secret".into()
            );
        }
        Ok(source)
    }
}

pub fn check_key_names(keys: &KeyNames) -> Result<(), Usage> {
    if distinct(keys.or_usual()).len() < 3 {
        return Err("--cert-name, --key-name and --ca-name must name three different keys".into());
    }
    Ok(())
}

/// The rules that `ensure`, `rotate` and the Jobs that we print share.
pub fn check_ensure(spec: &Spec, rotation: Rotation, hold: Span, timeout: Span) -> Result<(), Usage> {
    check_probe(spec)?;
    if hold >= timeout {
        return Err(format!("--hold ({hold}) must be less than --timeout ({timeout})").into());
    }
    if rotation == Rotation::None && !spec.names_targets() && !spec.names_hosts() {
        return Err("nothing says which name to serve: name a target (--mutating, --validating, --crd, --api-service \
                    or --selector), or give --service or --host"
            .into());
    }
    Ok(())
}

pub fn check_probe(spec: &Spec) -> Result<(), Usage> {
    if spec.probe && !spec.names_targets() {
        return Err("--probe visits the servers that the targets call: name a target".into());
    }
    Ok(())
}
