//! cert-manager's Certificate.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::metadata::{Labels, Metadata};

/// A request that cert-manager keep a Secret filled.
#[derive(Deserialize)]
pub struct Certificate {
    pub metadata: Metadata,
    pub spec: CertificateSpec,
}

/// Its `spec`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CertificateSpec {
    pub secret_name: String,
    pub dns_names: Vec<String>,
    pub ip_addresses: Vec<String>,
    pub usages: Vec<String>,
    pub issuer_ref: IssuerReference,
    pub secret_template: SecretTemplate,
    pub keystores: Option<IgnoredAny>,
    pub additional_output_formats: Option<IgnoredAny>,
}

/// Who is to sign.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct IssuerReference {
    /// Empty means Issuer.
    pub kind: String,
    pub name: String,
}

/// The labels and annotations that cert-manager puts on the Secret.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SecretTemplate {
    pub labels: Labels,
    pub annotations: Labels,
}
