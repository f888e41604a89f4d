//! What to ask the API server, and of which object.
//!
//! `kube::core::Request` puts names into the path unescaped, and names from the cluster must stay text.

use std::fmt;

use http::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::objects::{Namespaced, Resource};

/// The kinds of request that hookcert sends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Request {
    Get,
    List,
    Create,
    Update,
    JsonPatch,
    MergePatch,
    Delete,
}

impl Request {
    /// As RBAC spells it.
    pub fn name(self) -> &'static str {
        self.parts().0
    }

    /// With the method, and the type of the body.
    pub fn parts(self) -> (&'static str, Method, &'static str) {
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

/// The object that a request is about. The name is empty for a list.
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

    pub fn path(&self, request: Request) -> String {
        let Resource { group, api_version, plural, .. } = self.resource;
        let root = if group.is_empty() { "api" } else { "apis" };
        let scope = self.namespace.map(|namespace| format!("/namespaces/{}", encode(namespace))).unwrap_or_default();
        let name = if matches!(request, Request::List | Request::Create) {
            String::new()
        } else {
            format!("/{}", encode(self.name))
        };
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

pub fn encode(text: &str) -> impl fmt::Display {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');
    utf8_percent_encode(text, RESERVED)
}
