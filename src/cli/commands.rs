//! The commands, and the job that each stands for.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use super::flags::{SpecFlags, positive};
use super::logging::{LogFormat, LogLevel};
use super::manifests::Manifests;
use super::{Usage, certgen};
use crate::pki::Span;
use crate::report::Format;
use crate::run::{Job, Task};
use crate::spec::{DEFAULT_TIMEOUT, Goal, Signer, Spec};

const GLOBAL: &str = "Cluster and logs";
const EXAMPLE: &str = "Example:
  hookcert ensure -n shop --secret webhook-tls --mutating shop --validating shop

Exit codes: 0 well, 1 failed, 2 bad usage, 3 (check) ensure would write or wait.";

#[derive(Parser)]
#[command(name = "hookcert", version, about, args_override_self = true, after_help = EXAMPLE, max_term_width = 120)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// The kubeconfig to use [default: KUBECONFIG, else ~/.kube/config, else the pod's ServiceAccount]
    #[arg(long, global = true, value_name = "FILE", value_parser = clap::builder::OsStringValueParser::new(), help_heading = GLOBAL)]
    kubeconfig: Option<std::ffi::OsString>,
    /// The kubeconfig's context to use
    #[arg(long, global = true, value_name = "NAME", help_heading = GLOBAL)]
    pub context: Option<String>,
    /// How much to log on stderr
    #[arg(long, global = true, value_name = "LEVEL", default_value = "info", ignore_case = true, help_heading = GLOBAL)]
    pub log_level: LogLevel,
    /// The form of the logs [default: text; json for create and patch]
    #[arg(long, global = true, value_name = "FORMAT", help_heading = GLOBAL)]
    pub log_format: Option<LogFormat>,
}

impl Cli {
    /// An empty one is none, as in kubectl.
    pub fn kubeconfig(&self) -> Option<PathBuf> {
        self.kubeconfig.clone().filter(|path| !path.is_empty()).map(PathBuf::from)
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Make the Secret and every caBundle valid and consistent, with the fewest writes
    Ensure(Ensure),
    /// Say what is wrong, and write nothing
    Check(Check),
    /// Replace the leaf now, with no outage
    Rotate(Rotate),
    /// Delete the Secrets that hookcert created
    Cleanup(Cleanup),
    /// Print a Job, a CronJob and their RBAC, for these flags or for your own YAML
    Manifests(Manifests),
    /// Drop-in for kube-webhook-certgen: make the Secret
    Create(certgen::Create),
    /// Drop-in for kube-webhook-certgen: put the Secret's CA into the targets
    Patch(certgen::Patch),
    /// Print the version
    Version,
    /// Print completions for a shell
    Completion { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct Common {
    /// One deadline for the run
    #[arg(long, value_name = "DURATION", default_value_t = DEFAULT_TIMEOUT, value_parser = positive)]
    timeout: Span,
    /// The form of the report on stdout
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: Format,
    #[command(flatten)]
    flags: SpecFlags,
}

#[derive(Args)]
pub struct Ensure {
    /// Print the plan and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Keep repairing until all has been well for this long, against an apply still in flight
    #[arg(long, value_name = "DURATION", default_value = "0s")]
    hold: Span,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct Check {
    /// Block until every entry trusts a good stored leaf. Reads no CA Secret
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct Rotate {
    /// Replace the CA too
    #[arg(long, conflicts_with = "issuer_secret")]
    ca: bool,
    /// After a leak: a fresh CA and leaf, and trust in nothing else. Calls fail until the pods reload
    #[arg(long, conflicts_with = "issuer_secret")]
    revoke: bool,
    #[command(flatten)]
    pub ensure: Ensure,
}

#[derive(Args)]
pub struct Cleanup {
    /// Print what would be deleted
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    pub common: Common,
}

impl Common {
    fn job(&self, task: Task, namespace: &str) -> Result<Job, Usage> {
        Ok(Job { spec: self.flags.spec(namespace)?, task, timeout: self.timeout, records_event: true })
    }
}

/// The rules that `ensure` and the Jobs of `manifests` share.
pub fn check_ensure(spec: &Spec, hold: Span, timeout: Span) -> Result<(), Usage> {
    if hold >= timeout {
        return Err(format!("--hold ({hold}) must be less than --timeout ({timeout})").into());
    }
    if spec.goal == Goal::Ensure && !spec.names_targets() && !spec.names_hosts() {
        return Err("nothing says which name to serve: name a target (--mutating, --validating, --crd, --api-service \
                    or --selector), or give --service or --host"
            .into());
    }
    Ok(())
}

impl Ensure {
    pub fn job(&self, goal: Goal, namespace: &str) -> Result<Job, Usage> {
        let task = if self.dry_run { Task::Diagnose } else { Task::Converge { hold: self.hold } };
        let mut job = self.common.job(task, namespace)?;
        job.spec.goal = goal;
        check_ensure(&job.spec, self.hold, job.timeout)?;
        Ok(job)
    }
}

impl Rotate {
    pub fn job(&self, namespace: &str) -> Result<Job, Usage> {
        let goal = match (self.revoke, self.ca) {
            (true, _) => Goal::Revoke,
            (false, true) => Goal::RotateCa,
            (false, false) => Goal::RotateLeaf,
        };
        let job = self.ensure.job(goal, namespace)?;
        if job.spec.signer == Signer::Nobody {
            return Err("rotate writes the Secret, which --inject-only forbids: ask its issuer to renew it".into());
        }
        if goal != Goal::RotateLeaf && !job.spec.names_targets() {
            return Err("a new CA must be trusted before it is used: name the targets".into());
        }
        Ok(job)
    }
}

impl Check {
    pub fn job(&self, namespace: &str) -> Result<Job, Usage> {
        let mut job = self.common.job(if self.wait { Task::Watch } else { Task::Diagnose }, namespace)?;
        if self.wait {
            let (signer, restart) = (Signer::Nobody, Vec::new());
            job.spec = Spec { goal: Goal::Gate, signer, restart, take_over: true, overlap: None, ..job.spec };
        }
        Ok(job)
    }
}

impl Cleanup {
    pub fn job(&self, namespace: &str) -> Result<Job, Usage> {
        self.common.job(Task::Cleanup { dry_run: self.dry_run }, namespace)
    }
}
