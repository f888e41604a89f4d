//! From a kubeconfig, or the pod's identity, to a client.

use std::net::IpAddr;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use http::header::{HeaderValue, USER_AGENT};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use kube::client::ConfigExt;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};
use tower::{BoxError, ServiceBuilder};

/// Also the name of our field manager.
const AGENT: &str = concat!("hookcert/", env!("CARGO_PKG_VERSION"));

#[derive(Clone, Default)]
pub struct Access {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

impl Access {
    /// Unlike `Config::infer`, a kubeconfig that fails to load never falls back to the pod's identity.
    pub async fn load(&self) -> Result<Config> {
        let home = std::env::home_dir().map(|home| home.join(".kube/config")).filter(|path| path.exists());
        let from_env = std::env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty());
        let (source, file) = match (&self.kubeconfig, from_env, home) {
            (Some(path), ..) => (path.display().to_string(), Kubeconfig::read_from(path)),
            (None, Some(paths), _) => (format!("{} (from KUBECONFIG)", paths.display()), merged(&paths)),
            (None, None, Some(path)) => (path.display().to_string(), Kubeconfig::read_from(path)),
            (None, None, None) => return self.in_cluster(),
        };
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        let config = async { configure(file?, &options).await };
        config.await.map_err(|error| {
            let cause = match error {
                // The parser's own message quotes the file, keys and tokens included.
                KubeconfigError::Parse(error) => match error.location() {
                    Some(place) => format!("it is not a valid kubeconfig near line {}", place.line()),
                    None => "it is not a valid kubeconfig".into(),
                },
                KubeconfigError::ReadConfig(error, _) => error.to_string(),
                KubeconfigError::LoadContext(name) => format!("it has no context named \"{name}\""),
                error => error.to_string(),
            };
            anyhow!("cannot load the kubeconfig {source}: {cause}. Check --kubeconfig, KUBECONFIG and --context")
        })
    }

    fn in_cluster(&self) -> Result<Config> {
        if self.context.is_some() || std::env::var_os("KUBERNETES_SERVICE_HOST").is_none() {
            return Err(anyhow!("found no kubeconfig. Pass --kubeconfig, set KUBECONFIG, or run hookcert in a pod"));
        }
        Config::incluster().map_err(|error| {
            anyhow!("cannot use this pod's ServiceAccount: {error}. Set automountServiceAccountToken: true on the pod")
        })
    }
}

/// As in kubectl, proxy variables do not apply to a server on loopback, such as kind's.
async fn configure(file: Kubeconfig, options: &KubeConfigOptions) -> Result<Config, KubeconfigError> {
    let own_proxies: Vec<_> = file.clusters.iter().filter_map(|it| it.cluster.as_ref()?.proxy_url.clone()).collect();
    let mut config = Config::from_custom_kubeconfig(file, options).await?;
    let host = config.cluster_url.host().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback()) {
        config.proxy_url.take_if(|proxy| own_proxies.iter().all(|own| *proxy != own.as_str()));
    }
    Ok(config)
}

/// As in kubectl, a list may name files that do not exist, so long as one does.
fn merged(paths: &std::ffi::OsStr) -> Result<Kubeconfig, KubeconfigError> {
    let all: Vec<_> = std::env::split_paths(paths).collect();
    let any_exists = all.iter().any(|path| path.exists());
    let mut present = all.iter().filter(|path| path.exists() || !any_exists);
    present.try_fold(Kubeconfig::default(), |merged, path| merged.merge(Kubeconfig::read_from(path)?))
}

/// Blocks while a credential plugin runs.
pub fn client(mut config: Config) -> kube::Result<Client> {
    config.default_retry = false; // it knows nothing of our deadline
    config.headers.push((USER_AGENT, HeaderValue::from_static(AGENT)));
    if config.proxy_url.is_some() {
        return Client::try_from(config);
    }
    // The stock stack leaves Nagle's algorithm on, which stalls each connection for 40 ms.
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let https = config.rustls_https_connector_with_connector(tcp)?;
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(hyper_util::client::legacy::Client::builder(TokioExecutor::new()).build(https));
    Ok(Client::new(service, config.default_namespace))
}
