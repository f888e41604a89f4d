//! Finding the servers behind an entry, and asking each for its certificate.

use futures::{StreamExt, stream};
use serde_json::Value;

use super::api::Address;
use super::{Api, ApiError, PARALLEL, handshake};
use crate::plan::{Object, Sighting};
use crate::spec::{Destination, Namespaced, Resource};

struct Server {
    object: Object,
    address: String,
    port: u16,
}

impl Server {
    fn at(address: &str, port: u16) -> Self {
        let name = if address.contains(':') { format!("[{address}]:{port}") } else { format!("{address}:{port}") };
        Self { object: Object { kind: "Endpoint", namespace: None, name }, address: address.into(), port }
    }
}

impl Api {
    pub async fn probe(&self, to: &Destination) -> Result<Vec<Sighting>, ApiError> {
        let servers = match &to.service {
            None => vec![Server::at(&to.host.to_string(), to.port)],
            Some(service) => match self.servers(service, to.port).await? {
                Ok(servers) => servers,
                Err(cause) => {
                    let object = Object::namespaced(Resource::SERVICE, service);
                    return Ok(vec![Sighting { object, presented: Err(cause) }]);
                }
            },
        };
        let visit = async |server: Server| {
            let presented = handshake::presented((&server.address, server.port), &to.host).await;
            Sighting { object: server.object, presented: presented.map_err(|error| error.to_string()) }
        };
        Ok(stream::iter(servers).map(visit).buffered(PARALLEL).collect().await)
    }

    /// The Service's ready endpoints, or why there are none.
    async fn servers(&self, id: &Namespaced, port: u16) -> Result<Result<Vec<Server>, String>, ApiError> {
        let Some(service): Option<Value> = self.get(Address::of(Resource::SERVICE, id)).await? else {
            return Ok(Err("the Service does not exist".into()));
        };
        if let Some(name) = service["spec"]["externalName"].as_str() {
            return Ok(Ok(vec![Server::at(name, port)]));
        }
        let Some(service_port) = items(&service["spec"]["ports"]).find(|it| it["port"] == port) else {
            return Ok(Err(format!("the Service has no port {port}")));
        };
        let mut servers = Vec::new();
        let slices = Address { resource: Resource::ENDPOINT_SLICE, namespace: Some(&id.namespace), name: "" };
        let collect = |slice: Value| {
            servers.extend(ready_servers(&slice, &service_port["name"], &id.namespace));
            Ok(())
        };
        self.list(slices, &format!("kubernetes.io/service-name={}", id.name), collect).await?;
        Ok(if servers.is_empty() { Err("the Service has no ready endpoint".into()) } else { Ok(servers) })
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn ready_servers(slice: &Value, port_name: &Value, namespace: &str) -> Vec<Server> {
    let is_ours = |port: &&Value| port["name"].as_str().unwrap_or_default() == port_name.as_str().unwrap_or_default();
    let port = items(&slice["ports"]).find(is_ours).and_then(|port| u16::try_from(port["port"].as_u64()?).ok());
    let server = |endpoint: &Value| {
        let mut server = Server::at(endpoint["addresses"][0].as_str()?, port?);
        if let Some(pod) = endpoint["targetRef"]["name"].as_str() {
            server.object = Object { kind: "Pod", namespace: Some(namespace.into()), name: pod.into() };
        }
        Some(server)
    };
    items(&slice["endpoints"]).filter(|endpoint| endpoint["conditions"]["ready"] != false).filter_map(server).collect()
}
