//! The few fields that hookcert reads. The rest of an object, such as a CRD's schemas, is skipped
//! without being stored. Nothing here is ever sent back.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::pki::Time;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub resource_version: String,
    creation_timestamp: Option<String>,
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    #[serde(default)]
    pub annotations: BTreeMap<String, String>,
    #[serde(default)]
    pub managed_fields: Vec<ManagedFields>,
}

impl Metadata {
    pub fn created(&self) -> Time {
        self.creation_timestamp.as_deref().and_then(Time::parse).unwrap_or_default()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ManagedFields {
    pub manager: String,
    pub operation: String,
    pub fields_v1: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
pub struct List<T> {
    pub metadata: ListMetadata,
    pub items: Option<Vec<T>>,
}

#[derive(Deserialize)]
pub struct ListMetadata {
    #[serde(default)]
    pub r#continue: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Status {
    pub kind: String,
    pub message: String,
    pub details: StatusDetails,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct StatusDetails {
    pub kind: String,
    pub name: String,
}

/// Base64 on the wire, where an empty value may be `null`.
#[derive(Clone, Default, Deserialize, PartialEq, Eq, Hash)]
#[serde(try_from = "Option<String>")]
pub struct Bytes(pub Vec<u8>);

impl TryFrom<Option<String>> for Bytes {
    type Error = base64::DecodeError;

    fn try_from(text: Option<String>) -> Result<Self, Self::Error> {
        STANDARD.decode(text.unwrap_or_default()).map(Self)
    }
}

pub fn base64(bytes: &[u8]) -> serde_json::Value {
    STANDARD.encode(bytes).into()
}
