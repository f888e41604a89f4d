//! One deadline for a run, from connecting on, and the signals that end it early.

use anyhow::{Result, anyhow};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::cluster::Api;
use crate::pki::Span;

/// When a run must end.
pub struct Deadline {
    at: Instant,
    timeout: Span,
}

impl Deadline {
    pub fn after(timeout: Span) -> Self {
        Self { at: Instant::now() + timeout.duration(), timeout }
    }

    pub async fn connect(&self, config: kube::Config) -> Result<Api> {
        let slow_plugin =
            |_| anyhow!("the kubeconfig's credential plugin gave no answer in {}. Try it with kubectl", self.timeout);
        timeout_at(self.at, Api::connect(config, self.timeout.duration())).await.map_err(slow_plugin)?
    }

    /// `None` if the deadline comes first.
    pub async fn race(&self, work: impl Future<Output = Result<()>>) -> Option<Result<()>> {
        let stopped = |name| Err(anyhow!("stopped by {name}. Nothing is lost: run the same command again"));
        // As the first process of a container we get no default handlers.
        let signals = async {
            let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
            tokio::select! {
                _ = terminate.recv() => stopped("SIGTERM"),
                _ = interrupt.recv() => stopped("SIGINT"),
            }
        };
        tokio::select! {
            biased;
            result = signals => Some(result),
            () = sleep_until(self.at) => None,
            result = work => Some(result),
        }
    }

    /// `cause` is why the run had not ended, if more is known than that it was busy.
    pub fn error(&self, api: &Api, cause: Option<String>) -> anyhow::Error {
        let busy =
            || format!("still at work with the API server at {}. Check its health, or raise --timeout", api.server());
        anyhow!("timed out after {}: {}", self.timeout, api.trouble().or(cause).unwrap_or_else(busy))
    }
}
