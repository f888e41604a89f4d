//! Arguments → a command → an exit code.

mod certgen;
mod commands;
mod flags;
mod logging;
mod manifests;
mod output;
mod usage;

use std::ffi::OsString;
use std::io::Write;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches};

use self::commands::{Cli, Command};
use self::logging::LogFormat;
use self::output::{fail, leave_termination_message, print};
use self::usage::Usage;
use crate::cluster::{Access, install_tls_provider};
use crate::manifests::Unsettled;
use crate::pki::Time;
use crate::report::{Format, Health, Report, ScanReport};
use crate::run::{self, Ending, Job};
use crate::spec::Rotation;
use crate::text::plain;

/// The exit codes, which are a public interface.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Well = 0,
    Failed = 1,
    Usage = 2,
    Pending = 3,
}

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
        if error.is::<Usage>() || error.is::<Unsettled>() { bad_usage } else { Exit::Failed }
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
    let ending = match &cli.command {
        Command::Scan(it) => return scan(&access, it),
        Command::Ensure(it) => perform(&|namespace| it.job(Rotation::None, namespace), it.common.output)?,
        Command::Rotate(it) => perform(&|namespace| it.job(namespace), it.ensure.common.output)?,
        Command::Cleanup(it) => perform(&|namespace| it.job(namespace), it.common.output)?,
        Command::Check(it) => {
            let ending = perform(&|namespace| it.job(namespace), it.common.output)?;
            if ending.gave_up_waiting || ending.report.error.is_none() && ending.report.is_pending() {
                return Ok(Exit::Pending);
            }
            ending
        }
        Command::Create(it) => it.job().map(|job| perform(&|_| Ok(job.clone()), Format::Text))??,
        Command::Patch(it) => match it.job()? {
            job if job.spec.names_targets() => perform(&|_| Ok(job.clone()), Format::Text)?,
            _ => return Ok(Exit::Well),
        },
        Command::Manifests(it) => return it.print_additions(&access).map(|()| Exit::Well),
        Command::Convert(it) => return it.print_converted(&access).map(|()| Exit::Well),
        Command::Version => return print(&Cli::command().render_version()).map(|()| Exit::Well),
        Command::Completion { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "hookcert", &mut script);
            return print(&String::from_utf8_lossy(&script)).map(|()| Exit::Well);
        }
    };
    Ok(if ending.report.error.is_some() { Exit::Failed } else { Exit::Well })
}

/// `job` takes the namespace to use where the flags give none.
fn perform(access: &Access, job: &dyn Fn(&str) -> Result<Job, Usage>, format: Format) -> Result<Ending> {
    job("")?; // bad flags are bad usage even when there is no kubeconfig
    let ending = match with_cluster(access, async |config| run::run(&job(&config.default_namespace)?, config).await) {
        Err(error) if !error.is::<Usage>() => Ending { report: Report::failed(&error), gave_up_waiting: false },
        result => result?,
    };
    let printed = print(&ending.report.render(format));
    if let Some(error) = &ending.report.error {
        fail(error);
    }
    printed.map(|()| ending)
}

fn scan(access: &Access, flags: &commands::Scan) -> Result<Exit> {
    // Only a pod's own identity comes with a file of roots.
    let scan = async |config: kube::Config| {
        let is_in_pod = config.root_cert_file.is_some();
        run::scan(&flags.request(), config, is_in_pod).await
    };
    let mut report =
        with_cluster(access, scan).unwrap_or_else(|error| ScanReport::default().finish(Some(error), Time::default()));
    report.access.extend(access.kubeconfig.iter().map(|path| format!("--kubeconfig={}", path.display())));
    report.access.extend(access.context.iter().map(|name| format!("--context={name}")));
    print(&report.render(flags.output))?;
    report.error.iter().for_each(|error| fail(error));
    Ok(match report.worst() {
        _ if report.error.is_some() => Exit::Failed,
        Health::Broken | Health::Expiring => Exit::Pending,
        Health::Unknown | Health::Ok => Exit::Well,
    })
}

fn with_cluster<T>(access: &Access, work: impl AsyncFnOnce(kube::Config) -> Result<T>) -> Result<T> {
    install_tls_provider();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(async { work(access.load().await?).await });
    runtime.shutdown_background(); // a name lookup or a credential plugin may never return
    result
}
