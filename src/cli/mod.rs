//! Arguments → a command → an exit code.

mod certgen;
mod commands;
mod flags;
mod logging;
mod manifests;

use std::ffi::OsString;
use std::fmt;
use std::io::{ErrorKind, Write};

use anyhow::{Context, Result};
use clap::{CommandFactory, FromArgMatches};

use self::commands::{Cli, Command};
use self::logging::LogFormat;
use crate::cluster::Access;
use crate::report::{Format, Report};
use crate::run::{self, Job, Outcome};
use crate::spec::Goal;
use crate::text::{plain, shorten};

const TERMINATION_LOG: &str = "/dev/termination-log";
const MAX_TERMINATION_MESSAGE: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Well = 0,
    Failed = 1,
    Usage = 2,
    Pending = 3,
}

/// Flags that cannot work, whatever the cluster holds.
#[derive(Debug)]
pub struct Usage(String);

impl<T: Into<String>> From<T> for Usage {
    fn from(message: T) -> Self {
        Self(message.into())
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

pub fn main(arguments: Vec<OsString>) -> Exit {
    let grammar = Cli::command();
    let is_drop_in = is_drop_in(&grammar, &arguments);
    // kube-webhook-certgen has one code for every error.
    let bad_usage = if is_drop_in { Exit::Failed } else { Exit::Usage };
    let cli = match grammar.try_get_matches_from(arguments).and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => cli,
        Err(error) => return explain_parse_error(&error, bad_usage),
    };
    logging::start(cli.log_level, cli.log_format.unwrap_or(if is_drop_in { LogFormat::Json } else { LogFormat::Text }));
    dispatch(&cli).unwrap_or_else(|error| {
        fail(&format!("{error:#}"));
        if error.is::<Usage>() { bad_usage } else { Exit::Failed }
    })
}

/// Goes by the first word that is a command's name, since the line may not parse.
fn is_drop_in(grammar: &clap::Command, arguments: &[OsString]) -> bool {
    let command = arguments.iter().skip(1).find_map(|word| grammar.find_subcommand(word));
    command.is_some_and(|command| ["create", "patch", "version"].contains(&command.get_name()))
}

fn explain_parse_error(error: &clap::Error, bad_usage: Exit) -> Exit {
    let text: String = error.to_string().lines().map(|line| plain(line) + "\n").collect();
    if !error.use_stderr() {
        return print(&text).map_or(Exit::Failed, |()| Exit::Well);
    }
    let _ = std::io::stderr().write_all(text.as_bytes());
    leave_termination_message(&text);
    bad_usage
}

fn dispatch(cli: &Cli) -> Result<Exit> {
    let access = Access { kubeconfig: cli.kubeconfig(), context: cli.context.clone() };
    let perform = |job: &dyn Fn(&str) -> Result<Job, Usage>, format| perform(&access, job, format);
    let outcome = match &cli.command {
        Command::Ensure(it) => perform(&|namespace| it.job(Goal::Ensure, namespace), it.common.output)?,
        Command::Rotate(it) => perform(&|namespace| it.job(namespace), it.ensure.common.output)?,
        Command::Cleanup(it) => perform(&|namespace| it.job(namespace), it.common.output)?,
        Command::Check(it) => {
            let outcome = perform(&|namespace| it.job(namespace), it.common.output)?;
            if outcome.gave_up_waiting || outcome.report.error.is_none() && outcome.report.is_pending() {
                return Ok(Exit::Pending);
            }
            outcome
        }
        Command::Create(it) => it.job().map(|job| perform(&|_| Ok(job.clone()), Format::Text))??,
        Command::Patch(it) => match it.job()? {
            job if job.spec.names_targets() => perform(&|_| Ok(job.clone()), Format::Text)?,
            _ => return Ok(Exit::Well),
        },
        Command::Manifests(it) => return print(&it.render(&access)?).map(|()| Exit::Well),
        Command::Version => return print(&Cli::command().render_version()).map(|()| Exit::Well),
        Command::Completion { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "hookcert", &mut script);
            return print(&String::from_utf8_lossy(&script)).map(|()| Exit::Well);
        }
    };
    Ok(if outcome.report.error.is_some() { Exit::Failed } else { Exit::Well })
}

/// `job` takes the namespace to use where the flags give none.
fn perform(access: &Access, job: &dyn Fn(&str) -> Result<Job, Usage>, format: Format) -> Result<Outcome> {
    job("")?; // bad flags are bad usage even when there is no kubeconfig
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(async {
        let config = access.load().await?;
        run::run(&job(&config.default_namespace)?, config).await
    });
    runtime.shutdown_background(); // a name lookup or a credential plugin may never return
    let outcome = match result {
        Err(error) if !error.is::<Usage>() => {
            let mut report = Report::default();
            report.error = Some(format!("{error:#}"));
            Outcome { report, gave_up_waiting: false }
        }
        result => result?,
    };
    let printed = print(&outcome.report.render(format, run::now()));
    if let Some(error) = &outcome.report.error {
        fail(error);
    }
    printed.map(|()| outcome)
}

/// A reader that has gone away, as `head` does, is no failure.
fn print(text: &str) -> Result<()> {
    let mut stdout = std::io::stdout();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to stdout"),
    }
}

fn fail(message: &str) {
    let message = plain(message);
    tracing::error!("{message}");
    leave_termination_message(&message);
}

/// The kubelet makes this file. Anywhere else it does not exist, and is not created.
fn leave_termination_message(message: &str) {
    if let Ok(mut file) = std::fs::File::options().write(true).truncate(true).open(TERMINATION_LOG) {
        let _ = file.write_all(shorten(message, MAX_TERMINATION_MESSAGE).as_bytes());
    }
}
