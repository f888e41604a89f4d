//! Requests to the API server: addresses, time limits, retries and paging.

use std::cell::RefCell;
use std::fmt;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER};
use http::{Method, Request};
use http_body_util::BodyExt;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::error::{self, ApiError};
use super::wire::List;
use crate::spec::{Namespaced, Resource};
use crate::text::plain;

/// No single object is this large, so only a page of several can be cut short by it.
const MAX_BODY: usize = 8 << 20;
const MAX_PAGE: usize = 250;
/// A webhook that was repaired a moment ago needs about this many tries to take effect.
const TRIES_WHEN_BLOCKED: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Get,
    List,
    Create,
    Update,
    JsonPatch,
    MergePatch,
    Delete,
}

impl Verb {
    /// As RBAC spells it.
    pub fn name(self) -> &'static str {
        self.parts().0
    }

    fn parts(self) -> (&'static str, Method, &'static str) {
        let json = "application/json";
        match self {
            Self::Get => ("get", Method::GET, json),
            Self::List => ("list", Method::GET, json),
            Self::Create => ("create", Method::POST, json),
            Self::Update => ("update", Method::PUT, json),
            Self::JsonPatch => ("patch", Method::PATCH, "application/json-patch+json"),
            Self::MergePatch => ("patch", Method::PATCH, "application/merge-patch+json"),
            Self::Delete => ("delete", Method::DELETE, json),
        }
    }
}

/// The name is empty for a list.
#[derive(Clone, Copy)]
pub struct Address<'a> {
    pub resource: Resource,
    pub namespace: Option<&'a str>,
    pub name: &'a str,
}

impl<'a> Address<'a> {
    pub fn of(resource: Resource, id: &'a Namespaced) -> Self {
        Self { resource, namespace: Some(&id.namespace), name: &id.name }
    }

    fn path(&self, verb: Verb) -> String {
        let Resource { group, api_version, plural, .. } = self.resource;
        let root = if group.is_empty() { "api" } else { "apis" };
        let scope = self.namespace.map(|namespace| format!("/namespaces/{}", encode(namespace))).unwrap_or_default();
        let name =
            if matches!(verb, Verb::List | Verb::Create) { String::new() } else { format!("/{}", encode(self.name)) };
        format!("/{root}/{api_version}{scope}/{plural}{name}")
    }
}

impl fmt::Display for Address<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.namespace, self.name) {
            (None, "") => write!(f, "{}", self.resource.plural),
            (Some(namespace), "") => write!(f, "{} in {namespace}", self.resource.plural),
            (None, name) => write!(f, "{} {name}", self.resource.kind),
            (Some(namespace), name) => write!(f, "{} {namespace}/{name}", self.resource.kind),
        }
    }
}

fn encode(text: &str) -> impl fmt::Display {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');
    utf8_percent_encode(text, RESERVED)
}

pub struct Api {
    client: kube::Client,
    server: String,
    request_limit: Duration,
    trouble: RefCell<Option<String>>,
}

impl Api {
    pub async fn connect(config: kube::Config, deadline: Duration) -> anyhow::Result<Self> {
        let url = &config.cluster_url;
        let server = format!("{}:{}", url.host().unwrap_or_default(), url.port_u16().unwrap_or(443));
        // A credential plugin blocks, and must not hold up the deadline. Without one, a thread only costs time.
        let client = if config.auth_info.exec.is_some() || config.auth_info.auth_provider.is_some() {
            tokio::task::spawn_blocking(|| super::connect::client(config)).await?
        } else {
            super::connect::client(config)
        };
        Ok(Self {
            client: client.map_err(|error| error::bad_credentials(&error))?,
            server,
            // Longer than the 30 s that an admission webhook may take, where the deadline allows.
            request_limit: (deadline / 3).clamp(Duration::from_secs(1), Duration::from_secs(35)),
            trouble: RefCell::default(),
        })
    }

    /// What the requests now being retried have run into.
    pub fn trouble(&self) -> Option<String> {
        self.trouble.borrow().clone()
    }

    pub fn server(&self) -> &str {
        &self.server
    }

    /// `None` only where the API server itself says that this very object does not exist.
    pub(super) async fn get<T: DeserializeOwned>(&self, at: Address<'_>) -> Result<Option<T>, ApiError> {
        match self.call(Verb::Get, at, "", None).await {
            Ok(body) => decode(at, &body).map(Some),
            Err(ApiError::Gone) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Hands over one item at a time. Pages are sized by what the last one weighed, so that
    /// many small objects take few requests and large ones take little memory.
    pub(super) async fn list<T: DeserializeOwned>(
        &self,
        at: Address<'_>,
        labels: &str,
        mut each: impl FnMut(T) -> Result<(), ApiError>,
    ) -> Result<(), ApiError> {
        let (mut limit, mut token) = (8_usize, String::new());
        loop {
            let query = format!("?labelSelector={}&limit={limit}&continue={}", encode(labels), encode(&token));
            let body = match self.call(Verb::List, at, &query, None).await {
                Err(ApiError::Oversized) if limit > 1 => {
                    limit = limit.div_ceil(8);
                    continue;
                }
                body => body?,
            };
            let page: List<T> = decode(at, &body)?;
            let items = page.items.unwrap_or_default();
            limit = (MAX_BODY / 2 * items.len().max(1) / body.len().max(1)).clamp(1, MAX_PAGE);
            items.into_iter().try_for_each(&mut each)?;
            token = page.metadata.r#continue;
            if token.is_empty() {
                return Ok(());
            }
        }
    }

    pub(super) async fn send(&self, verb: Verb, at: Address<'_>, body: &Value) -> Result<(), ApiError> {
        self.call(verb, at, "", Some(body.to_string())).await.map(drop)
    }

    /// Edits the raw object, so that a field which hookcert does not know survives.
    pub(super) async fn update(
        &self,
        at: Address<'_>,
        version: &str,
        edit: impl FnOnce(&mut Value),
    ) -> Result<(), ApiError> {
        let mut object = self.get_at_version(at, version).await?;
        edit(&mut object);
        self.send(Verb::Update, at, &object).await
    }

    pub(super) async fn get_at_version(&self, at: Address<'_>, version: &str) -> Result<Value, ApiError> {
        let object: Option<Value> = self.get(at).await?;
        object.filter(|object| object["metadata"]["resourceVersion"] == version).ok_or(ApiError::Conflict)
    }

    /// Retries until the caller's deadline. A write is safe to repeat because it carries a version.
    async fn call(&self, verb: Verb, at: Address<'_>, query: &str, body: Option<String>) -> Result<Vec<u8>, ApiError> {
        let mut tries = 0;
        let mut pauses = back_off();
        loop {
            tries += 1;
            let attempt = timeout(self.request_limit, self.attempt(verb, at, query, body.clone())).await;
            let silent = || error::unreachable(&self.server, &format!("no answer in {:.0?}", self.request_limit));
            let least = match attempt.unwrap_or_else(|_| Err(silent())) {
                Err(ApiError::Transient { cause, retry_after }) => {
                    if self.trouble.replace(Some(cause.clone())).as_ref() != Some(&cause) {
                        tracing::warn!("will try again to {} {}: {}", verb.name(), plain(at), plain(cause));
                    }
                    retry_after.min(self.request_limit)
                }
                Err(ApiError::Blocked(_)) if tries < TRIES_WHEN_BLOCKED => Duration::ZERO,
                result => {
                    self.trouble.take();
                    return match result {
                        Err(ApiError::Conflict) if tries > 1 => Err(ApiError::Unconfirmed),
                        result => result,
                    };
                }
            };
            sleep(pauses.next().unwrap_or_default().max(least)).await;
        }
    }

    async fn attempt(
        &self,
        verb: Verb,
        at: Address<'_>,
        query: &str,
        body: Option<String>,
    ) -> Result<Vec<u8>, ApiError> {
        let (_, method, content_type) = verb.parts();
        // A write would otherwise be answered with the whole object.
        let accept = match body {
            Some(_) => "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json",
            None => "application/json",
        };
        let request = Request::builder()
            .method(method)
            .uri(at.path(verb) + query)
            .header(ACCEPT, accept)
            .header(CONTENT_TYPE, content_type)
            .body(body.unwrap_or_default().into_bytes().into())
            .map_err(|error| ApiError::Failed(format!("cannot address {at}: {error}")))?;

        let lost = |error| error::from_transport(&self.server, &error);
        let (head, mut stream) = self.client.send(request).await.map_err(lost)?.into_parts();
        tracing::debug!("{} {}: {}", verb.name(), plain(at), head.status);
        let mut body = Vec::new();
        while let Some(frame) = stream.frame().await {
            body.extend_from_slice(&frame.map_err(lost)?.into_data().unwrap_or_default());
            if body.len() > MAX_BODY {
                return Err(ApiError::Oversized);
            }
        }
        if head.status.is_success() {
            return Ok(body);
        }
        let retry_after = head.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        Err(error::from_status(verb, at, head.status, &body, Duration::from_secs(retry_after.unwrap_or(0))))
    }
}

/// Jittered, so that racing runs fall out of step.
pub fn back_off() -> impl Iterator<Item = Duration> {
    ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(50))
        .with_max_delay(Duration::from_secs(1))
        .with_jitter()
        .without_max_times()
        .build()
}

/// Says where decoding failed but not on what: the body may be a Secret.
fn decode<T: DeserializeOwned>(at: Address, body: &[u8]) -> Result<T, ApiError> {
    serde_json::from_slice(body)
        .map_err(|error| error::not_kubernetes(at, &format!("unreadable at byte {}", error.column())))
}
