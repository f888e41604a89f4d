//! What `manifests` and `convert` are asked for.

use crate::discover::Inventory;
use crate::error::Result;
use crate::install::{Flavor, Install, PodOptions, Schedule, choose_schedule, default_name};
use crate::objects::{GuardVersion, TargetId};
use crate::pki::Span;
use crate::spec::{Spec, SpecTemplate, validate_hold};

/// The flags. What they leave open comes from the input.
pub struct Options {
    pub spec: SpecTemplate,
    pub takes_over: bool,
    pub name: Option<String>,
    pub image: Option<String>,
    pub flavor: Option<Flavor>,
    pub ships_secrets: bool,
    pub guard: Option<GuardVersion>,
    pub hold: Span,
    pub timeout: Span,
    pub schedule: Option<Schedule>,
    pub cron_hold: Option<Span>,
    pub pod: PodOptions,
}

impl Options {
    /// The rules that hold whatever the input says.
    pub fn validate(&self) -> Result<()> {
        self.spec.rest.validate()?;
        validate_hold(self.hold.max(self.cron_hold.unwrap_or_default()), self.timeout)
    }

    /// `None` where the flags name no target and no selector.
    pub(super) fn targets(&self) -> Option<&[TargetId]> {
        self.spec.rest.names_targets().then_some(&self.spec.rest.targets)
    }

    /// `pod` has what the input adds to the flags.
    pub(super) fn install(&self, spec: Spec, pod: PodOptions, input: &Inventory) -> Result<Install> {
        // A Job's flags are the whole truth, whatever a person has since run by hand.
        let spec = Spec { exact: true, ..spec };
        spec.validate_probe()?;
        spec.validate_names()?;
        let is_for_argo = input.objects.iter().any(|object| object.is_for_argo);
        Ok(Install {
            name: self.name.clone().unwrap_or_else(|| default_name(&spec.secret.name)),
            schedule: choose_schedule(&spec, self.schedule.as_ref())?,
            image: self.image.clone().unwrap_or(concat!("hookcert:", env!("CARGO_PKG_VERSION")).into()),
            flavor: self.flavor.unwrap_or(if is_for_argo { Flavor::Argocd } else { Flavor::Kubectl }),
            waves: 0..=0,
            takes_over: self.takes_over,
            ships_secrets: self.ships_secrets,
            guard: self.guard,
            hold: self.hold,
            timeout: self.timeout,
            cron_hold: self.cron_hold,
            spec,
            pod,
        })
    }

    pub(super) fn image_warning(&self) -> Option<String> {
        let warning = "no hookcert image is published: build and push one, and name it with --image";
        self.image.is_none().then(|| warning.into())
    }
}
