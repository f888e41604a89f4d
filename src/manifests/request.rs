//! What `manifests` and `convert` are asked for.

use std::fmt;

use super::install::{Flavor, Install, PodOptions, default_name};
use super::schedule::{self, Schedule};
use crate::discover::Inventory;
use crate::objects::TargetId;
use crate::pki::{Host, Span};
use crate::spec::names::Reference;
use crate::spec::{KeyNames, Spec};

/// The flags and the input do not settle what to print. The text names the flag that would.
#[derive(Debug)]
pub struct Unsettled(pub String);

impl fmt::Display for Unsettled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Unsettled {}

/// The flags. What they leave open comes from the input.
pub struct Request<'a> {
    pub namespace: Option<String>,
    pub secret: Option<String>,
    /// `None` where the flags name no target and no selector.
    pub targets: Option<Vec<TargetId>>,
    pub services: Vec<Reference>,
    pub hosts: Vec<Host>,
    pub keys: KeyNames,
    pub takes_over: bool,
    /// The flags as a Spec, for a namespace and a Secret.
    pub spec: &'a dyn Fn(&str, Option<&str>) -> anyhow::Result<Spec>,
    /// Fails a Spec that no run would take.
    pub check: &'a dyn Fn(&Spec) -> anyhow::Result<()>,
    /// The kubeconfig's namespace.
    pub context_namespace: &'a dyn Fn() -> Option<String>,
    pub name: Option<String>,
    pub image: Option<String>,
    pub flavor: Option<Flavor>,
    pub ships_secrets: bool,
    pub hold: Span,
    pub timeout: Span,
    pub schedule: Option<Schedule>,
    pub cron_hold: Option<Span>,
    pub pod: PodOptions,
}

impl Request<'_> {
    /// `pod` has what the input adds to the flags.
    pub(super) fn install(&self, spec: Spec, pod: PodOptions, input: &Inventory) -> anyhow::Result<Install> {
        (self.check)(&spec)?;
        let is_for_argo = input.objects.iter().any(|object| object.is_for_argo);
        Ok(Install {
            name: self.name.clone().unwrap_or_else(|| default_name(&spec.secret.name)),
            schedule: schedule::choose(&spec, self.schedule.as_ref()).map_err(Unsettled)?,
            image: self.image.clone().unwrap_or(concat!("hookcert:", env!("CARGO_PKG_VERSION")).into()),
            flavor: self.flavor.unwrap_or(if is_for_argo { Flavor::Argocd } else { Flavor::Kubectl }),
            waves: 0..=0,
            takes_over: self.takes_over,
            ships_secrets: self.ships_secrets,
            hold: self.hold,
            timeout: self.timeout,
            cron_hold: self.cron_hold,
            spec,
            pod,
        })
    }

    pub(super) fn image_warning(&self) -> Option<String> {
        self.image
            .is_none()
            .then(|| "no hookcert image is published: build and push one, and name it with --image".into())
    }
}
