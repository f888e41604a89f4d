//! Finding the servers behind an entry, and asking each for its certificate.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures::{StreamExt, stream};
use tokio::net::TcpStream;

use super::api::{Api, PARALLEL};
use super::error::ApiError;
use super::services::MAX_PODS;
use super::tls::{self, Stream};
use crate::objects::{Destination, Endpoint, Handshake, Namespaced, ObjectId, Resource, Service};

const TIME_LIMIT: Duration = Duration::from_secs(3);
/// A port-forward passes the API server, the kubelet and the runtime.
const FORWARDED_TIME_LIMIT: Duration = Duration::from_secs(10);

/// How a probe reaches a pod. An address that is no pod's is always called directly.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Direct,
    PortForward,
}

impl Api {
    /// A handshake with each ready endpoint, or one that says why there is none. `service` is the
    /// one that `to` names, if it exists.
    pub async fn probe(
        &self,
        to: &Destination,
        service: Option<&Service>,
        route: Route,
    ) -> Result<Vec<Handshake>, ApiError> {
        let only = |address: String| vec![Endpoint { address, port: to.port, pod: None }];
        let failed = |id, cause: &str| {
            Ok(vec![Handshake { object: ObjectId::namespaced(Resource::SERVICE, id), presented: Err(cause.into()) }])
        };
        let endpoints = match (&to.service, service) {
            (None, _) => only(to.host.to_string()),
            (Some(id), None) => return failed(id, "the Service does not exist"),
            (Some(id), Some(service)) => match (&service.spec.external_name, service.port(to.port)) {
                (Some(name), _) => only(name.clone()),
                (None, None) => return failed(id, &format!("the Service has no port {}", to.port)),
                (None, Some(port)) => match self.ready_endpoints(id, port).await? {
                    endpoints if endpoints.is_empty() => return failed(id, "the Service has no ready endpoint"),
                    endpoints => endpoints,
                },
            },
        };
        let visits = stream::iter(&endpoints).take(MAX_PODS).map(|endpoint| self.shake_hands(endpoint, to, route));
        Ok(visits.buffered(PARALLEL).collect().await)
    }

    async fn shake_hands(
        &self,
        Endpoint { address, port, pod }: &Endpoint,
        to: &Destination,
        route: Route,
    ) -> Handshake {
        let pod = pod.as_ref().zip(to.service.as_ref()).map(|(pod, service)| Namespaced::new(&service.namespace, pod));
        let forwarded = if route == Route::PortForward { pod.as_ref() } else { None };
        let limit = if forwarded.is_some() { FORWARDED_TIME_LIMIT } else { TIME_LIMIT };
        let handshake = async {
            let stream = match forwarded {
                Some(pod) => self.forward(pod, *port).await?,
                None => Box::new(TcpStream::connect((&**address, *port)).await?),
            };
            tls::presented(stream, &to.host).await
        };
        let presented = match tokio::time::timeout(limit, handshake).await {
            Ok(result) => result.map_err(|error| error.to_string()),
            Err(_) => Err(format!("no answer in {limit:?}")),
        };
        let endpoint = |name| ObjectId { kind: "Endpoint", namespace: None, name };
        let object = match pod {
            Some(pod) => ObjectId::namespaced(Resource::POD, &pod),
            None if address.contains(':') => endpoint(format!("[{address}]:{port}")),
            None => endpoint(format!("{address}:{port}")),
        };
        Handshake { object, presented }
    }

    async fn forward(&self, Namespaced { namespace, name }: &Namespaced, port: u16) -> Result<Box<dyn Stream>> {
        let pods = kube::Api::<k8s_openapi::api::core::v1::Pod>::namespaced(self.client.clone(), namespace);
        let mut forwarder = pods.portforward(name, &[port]).await.map_err(|error| match error.to_string() {
            cause if cause.contains("403") => anyhow!(
                "forbidden to forward a port. Add this rule to the Role in the namespace {namespace}: \
                 {{apiGroups: [\"\"], resources: [\"pods/portforward\"], verbs: [\"get\", \"create\"]}}"
            ),
            cause => anyhow!("the port-forward failed: {cause}"),
        })?;
        Ok(Box::new(forwarder.take_stream(port).context("the port-forward has no stream")?))
    }
}
