//! The `manifests` command's own flags.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::Usage;
use super::commands::check_ensure;
use super::flags::{SpecFlags, positive};
use crate::cluster::Access;
use crate::manifests::{self, Flavor, Input, Install};
use crate::pki::Span;
use crate::spec::{DEFAULT_TIMEOUT, names};
use crate::text::plain;

#[derive(Args)]
#[command(mut_arg("secret", |secret| secret.required(false)))]
pub struct Manifests {
    /// Find the targets, the Service and the Secret in your own YAML or JSON. `-` is stdin
    #[arg(short, long, value_name = "FILE")]
    filename: Vec<PathBuf>,
    /// The hookcert image that you built and pushed
    #[arg(long, value_name = "IMAGE", value_parser = image)]
    image: Option<String>,
    /// The name of the Job, the CronJob and their ServiceAccount [default: <secret>-hookcert]
    #[arg(long, value_name = "NAME", value_parser = name)]
    name: Option<String>,
    /// What reruns the Job: its TTL of 0 under kubectl and Flux, or a Sync hook under Argo CD
    #[arg(long, alias = "flavour", value_name = "FLAVOR", default_value = "kubectl")]
    flavor: Flavor,
    /// Ship the Secrets empty, and grant no right to create any
    #[arg(long, conflicts_with = "inject_only")]
    ship_secrets: bool,
    /// The Job's --hold
    #[arg(long, value_name = "DURATION", default_value = "10s")]
    hold: Span,
    /// The --timeout of each run
    #[arg(long, value_name = "DURATION", default_value_t = DEFAULT_TIMEOUT, value_parser = positive)]
    timeout: Span,
    #[command(flatten)]
    flags: SpecFlags,
}

fn image(text: &str) -> Result<String, String> {
    let is_valid = text.starts_with(|c| !"/:".contains(c))
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-/:@[]".contains(c));
    if is_valid { Ok(text.into()) } else { Err("write an image as REGISTRY/REPOSITORY:TAG".into()) }
}

fn name(text: &str) -> Result<String, String> {
    let too_long = || format!("a CronJob's name has at most {} characters", manifests::MAX_NAME);
    Some(names::object(text)?).filter(|name| name.len() <= manifests::MAX_NAME).ok_or_else(too_long)
}

impl Manifests {
    pub fn render(&self, access: &Access) -> Result<String> {
        let input = Input::read(&self.filename)?;
        let mut flags = self.flags.clone();
        if !self.filename.is_empty() {
            flags.complete(input.discover(flags.given()).map_err(Usage::from)?);
        }
        let namespace = match &flags.namespace {
            Some(namespace) => namespace.clone(),
            None => context_namespace(access).ok_or(Usage::from("say where the webhook runs with --namespace"))?,
        };
        let spec = flags.spec(&namespace)?;
        check_ensure(&spec, self.hold, self.timeout)?;

        let image = self.image.clone().unwrap_or_else(|| {
            tracing::warn!("no hookcert image is published: build and push one, and name it with --image");
            concat!("hookcert:", env!("CARGO_PKG_VERSION")).into()
        });
        let install = Install {
            name: self.name.clone().unwrap_or_else(|| manifests::default_name(&spec.secret.name)),
            spec,
            image,
            flavor: self.flavor,
            ships_secrets: self.ship_secrets,
            hold: self.hold,
            timeout: self.timeout,
        };
        let (yaml, warnings) = install.additions_to(&input)?;
        warnings.iter().for_each(|warning| tracing::warn!("{}", plain(warning)));
        Ok(yaml)
    }
}

/// Reads the kubeconfig, and sends no request.
fn context_namespace(access: &Access) -> Option<String> {
    let runtime = tokio::runtime::Builder::new_current_thread().build().ok()?;
    names::dns_label(&runtime.block_on(access.load()).ok()?.default_namespace).ok()
}
