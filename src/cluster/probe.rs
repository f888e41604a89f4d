//! Finding the servers behind an entry, and asking each for its certificate.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures::{StreamExt, stream};
use tokio::net::TcpStream;

use super::api::{Api, PARALLEL};
use super::error::ApiError;
use super::request::Address;
use super::tls::{self, Stream};
use crate::objects::{
    Destination, Endpoint, EndpointSlice, Namespaced, ObjectId, Resource, Service, ServicePort, Workload,
};
use crate::pki::Host;
use crate::plan::Handshake;

const TIME_LIMIT: Duration = Duration::from_secs(3);
/// A port-forward passes the API server, the kubelet and the runtime.
const FORWARDED_TIME_LIMIT: Duration = Duration::from_secs(10);
/// One page. A DaemonSet's thousand pods would all say the same.
const MAX_PODS: usize = 50;

impl Api {
    pub async fn read_service(&self, id: &Namespaced) -> Result<Option<Service>, ApiError> {
        self.get(Address::of(Resource::SERVICE, id)).await
    }

    /// The addresses that take calls to this port of a Service.
    pub async fn ready_endpoints(&self, id: &Namespaced, port: &ServicePort) -> Result<Vec<Endpoint>, ApiError> {
        let slices = Address { resource: Resource::ENDPOINT_SLICE, namespace: Some(&id.namespace), name: "" };
        let (mut endpoints, labels) = (Vec::new(), format!("kubernetes.io/service-name={}", id.name));
        self.list(slices, &labels, |slice: EndpointSlice| endpoints.extend(slice.ready(port))).await?;
        Ok(endpoints)
    }

    /// The pods that a Service selects, but for those that are being deleted.
    pub async fn pods_of(&self, service: &Service) -> Result<Vec<Workload>, ApiError> {
        let labels: Vec<_> = service.spec.selector.iter().map(|(key, value)| format!("{key}={value}")).collect();
        if labels.is_empty() {
            return Ok(Vec::new());
        }
        let at = Address { resource: Resource::POD, namespace: Some(&service.metadata.namespace), name: "" };
        // From the API server's cache, since etcd would read every pod of the namespace. The cache ignores the limit.
        let (page, _) = match self.page(at, &labels.join(","), MAX_PODS, "&resourceVersion=0").await {
            Err(ApiError::Oversized) => self.page(at, &labels.join(","), MAX_PODS, "").await,
            page => page,
        }?;
        let pods: Vec<Workload> = page.items.unwrap_or_default();
        Ok(pods.into_iter().filter(|pod| pod.metadata.deletion_timestamp.is_none()).take(MAX_PODS).collect())
    }

    /// A handshake with each of these pods that is ready.
    pub async fn probe_pods(
        &self,
        pods: &[Workload],
        port: &ServicePort,
        to: &Destination,
        forwards: bool,
    ) -> Vec<Handshake> {
        let endpoint = |pod: &Workload| {
            let (address, name) = (pod.address.clone().filter(|_| pod.has_ready_pods)?, pod.metadata.name.clone());
            Some(Endpoint { address, port: pod.pod.port(&port.target())?, pod: Some(name) })
        };
        let endpoints = pods.iter().filter_map(endpoint).collect();
        if !forwards {
            return shake_hands(endpoints, to).await;
        }
        let visit = async |endpoint: Endpoint| {
            let object = object_of(&endpoint, to);
            let presented = presented(self.forward(&object, endpoint.port), &to.host, FORWARDED_TIME_LIMIT).await;
            Handshake { object, presented }
        };
        stream::iter(endpoints).map(visit).buffered(PARALLEL).collect().await
    }

    async fn forward(&self, pod: &ObjectId, port: u16) -> Result<Box<dyn Stream>> {
        let namespace = pod.namespace.as_deref().unwrap_or_default();
        let pods = kube::Api::<k8s_openapi::api::core::v1::Pod>::namespaced(self.client.clone(), namespace);
        let mut forwarder = pods.portforward(&pod.name, &[port]).await.map_err(|error| match error.to_string() {
            cause if cause.contains("403") => anyhow!(
                "forbidden to forward a port. Add this rule to the Role in the namespace {namespace}: \
                 {{apiGroups: [\"\"], resources: [\"pods/portforward\"], verbs: [\"get\", \"create\"]}}"
            ),
            cause => anyhow!("the port-forward failed: {cause}"),
        })?;
        Ok(Box::new(forwarder.take_stream(port).context("the port-forward has no stream")?))
    }

    /// A handshake with each ready endpoint, or one that says why there is none.
    pub async fn probe(&self, to: &Destination) -> Result<Vec<Handshake>, ApiError> {
        let at = |address: String| vec![Endpoint { address, port: to.port, pod: None }];
        let Some(id) = &to.service else { return Ok(shake_hands(at(to.host.to_string()), to).await) };
        let cause = match self.read_service(id).await? {
            None => "the Service does not exist".into(),
            Some(service) => match (service.spec.external_name.clone(), service.port(to.port)) {
                (Some(name), _) => return Ok(shake_hands(at(name), to).await),
                (None, None) => format!("the Service has no port {}", to.port),
                (None, Some(port)) => match self.ready_endpoints(id, port).await? {
                    endpoints if endpoints.is_empty() => "the Service has no ready endpoint".into(),
                    endpoints => return Ok(shake_hands(endpoints, to).await),
                },
            },
        };
        Ok(vec![Handshake { object: ObjectId::namespaced(Resource::SERVICE, id), presented: Err(cause) }])
    }
}

async fn shake_hands(endpoints: Vec<Endpoint>, to: &Destination) -> Vec<Handshake> {
    let visit = async |endpoint: Endpoint| {
        let connection = async { Ok(Box::new(TcpStream::connect((&*endpoint.address, endpoint.port)).await?) as _) };
        Handshake { presented: presented(connection, &to.host, TIME_LIMIT).await, object: object_of(&endpoint, to) }
    };
    stream::iter(endpoints).map(visit).buffered(PARALLEL).collect().await
}

async fn presented(
    connection: impl Future<Output = Result<Box<dyn Stream>>>,
    host: &Host,
    limit: Duration,
) -> Result<Vec<Vec<u8>>, String> {
    let handshake = tokio::time::timeout(limit, async { tls::presented(connection.await?, host).await });
    handshake.await.unwrap_or_else(|_| Err(anyhow!("no answer in {limit:?}"))).map_err(|error| error.to_string())
}

fn object_of(Endpoint { address, port, pod }: &Endpoint, to: &Destination) -> ObjectId {
    match pod.as_ref().zip(to.service.as_ref()) {
        Some((pod, service)) => ObjectId::namespaced(Resource::POD, &Namespaced::new(&service.namespace, pod)),
        None => {
            let name = if address.contains(':') { format!("[{address}]:{port}") } else { format!("{address}:{port}") };
            ObjectId { kind: "Endpoint", namespace: None, name }
        }
    }
}
