//! A kubeconfig's credential plugin, run as kubectl runs it. kube would run it twice, and hide what it asks of the user.

use std::io::IsTerminal;
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use http::header::{AUTHORIZATION, HeaderValue};
use kube::config::{ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Mutex;

use super::clock::local_time;
use crate::pki::Time;

/// What a plugin gives. It has no `Debug`, so that it cannot be printed.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Credential {
    token: Option<String>,
    pub client_certificate_data: Option<String>,
    pub client_key_data: Option<String>,
    expiration_timestamp: Option<String>,
}

/// What it prints.
#[derive(Deserialize)]
struct Answer {
    status: Credential,
}

/// Blocks until the plugin ends.
pub fn run(plugin: &ExecConfig) -> Result<Credential> {
    let program = plugin.command.as_ref().context("its credential plugin has no command")?;
    let is_interactive = plugin.interactive_mode != Some(ExecInteractiveMode::Never) && std::io::stdin().is_terminal();
    if plugin.interactive_mode == Some(ExecInteractiveMode::Always) && !is_interactive {
        bail!("the plugin {program} needs a terminal, and stdin is none");
    }
    let mut spec = json!({"interactive": is_interactive});
    plugin.cluster.iter().for_each(|cluster| spec["cluster"] = json!(cluster));
    let request = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec});

    let mut command = Command::new(program);
    command.args(plugin.args.iter().flatten());
    command.envs(plugin.env.iter().flatten().filter_map(|it| Some((it.get("name")?, it.get("value")?))));
    command.env("KUBERNETES_EXEC_INFO", request.to_string()).stderr(Stdio::inherit());
    let output = match command.stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() }).output() {
        Ok(output) => output,
        Err(error) => {
            bail!("cannot run the plugin {program}: {error} {}", plugin.install_hint.as_deref().unwrap_or_default())
        }
    };
    ensure!(output.status.success(), "the plugin {program} ended with {}", output.status);
    // The parser's own message may quote a token.
    let answer = serde_saphyr::from_slice::<Answer>(&output.stdout).ok();
    Ok(answer.with_context(|| format!("the plugin {program} printed no ExecCredential"))?.status)
}

/// Puts a plugin's token on each request, and asks for another once it has expired.
#[derive(Clone)]
pub struct Tokens(Arc<(ExecConfig, Mutex<Credential>)>);

impl Tokens {
    pub fn new(plugin: ExecConfig, first: Credential) -> Self {
        Self(Arc::new((plugin, Mutex::new(first))))
    }

    pub async fn authorize<B>(self, mut request: http::Request<B>) -> Result<http::Request<B>> {
        let mut current = self.0.1.lock().await;
        if current.expiration_timestamp.as_deref().and_then(Time::parse).is_some_and(|time| time <= local_time()) {
            let plugin = self.0.0.clone();
            *current = tokio::task::spawn_blocking(move || run(&plugin)).await??;
        }
        if let Some(token) = current.token.as_ref().filter(|token| !token.is_empty()) {
            let mut value = HeaderValue::try_from(format!("Bearer {token}"))?;
            value.set_sensitive(true);
            request.headers_mut().insert(AUTHORIZATION, value);
        }
        Ok(request)
    }
}
