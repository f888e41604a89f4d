//! Checking a certificate's signature, with every algorithm that Go takes.

use aws_lc_rs::signature::{self as lc, UnparsedPublicKey, VerificationAlgorithm};
use x509_parser::prelude::X509Certificate;
use x509_parser::signature_algorithm::SignatureAlgorithm;

use super::Flaw;
use super::key::{KeyKind, PublicKey};

pub struct Signature {
    scheme: Scheme,
    signed: Vec<u8>,
    value: Vec<u8>,
}

/// The number is the size of the SHA-2 digest.
#[derive(Clone, Copy)]
enum Scheme {
    Pkcs1(u16),
    Pss(u16),
    Ecdsa(u16),
    Ed25519,
    Weak,
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Certainty {
    Checked,
    /// Go has a verifier for this combination of key and digest, and aws-lc-rs has none.
    Unchecked,
}

impl Signature {
    pub fn of(cert: &X509Certificate) -> Self {
        let scheme = match cert.signature_algorithm.algorithm.to_id_string().as_str() {
            "1.2.840.113549.1.1.11" => Scheme::Pkcs1(256),
            "1.2.840.113549.1.1.12" => Scheme::Pkcs1(384),
            "1.2.840.113549.1.1.13" => Scheme::Pkcs1(512),
            "1.2.840.113549.1.1.10" => pss_scheme(cert).unwrap_or(Scheme::Unknown),
            "1.2.840.10045.4.3.2" => Scheme::Ecdsa(256),
            "1.2.840.10045.4.3.3" => Scheme::Ecdsa(384),
            "1.2.840.10045.4.3.4" => Scheme::Ecdsa(512),
            "1.3.101.112" => Scheme::Ed25519,
            "1.2.840.113549.1.1.4" | "1.2.840.113549.1.1.5" | "1.2.840.10045.4.1" => Scheme::Weak,
            _ => Scheme::Unknown,
        };
        Self { scheme, signed: cert.tbs_certificate.as_ref().to_vec(), value: cert.signature_value.data.to_vec() }
    }

    pub fn is_by(&self, key: &PublicKey) -> Result<Certainty, Flaw> {
        use {KeyKind::*, Scheme::*};
        let verifier: &dyn VerificationAlgorithm = match (self.scheme, key.kind) {
            (Weak, _) => return Err(Flaw::WeakSignature),
            (Pkcs1(256), Rsa(1024..=8192)) => &lc::RSA_PKCS1_1024_8192_SHA256_FOR_LEGACY_USE_ONLY,
            (Pkcs1(384), Rsa(2048..=8192)) => &lc::RSA_PKCS1_2048_8192_SHA384,
            (Pkcs1(512), Rsa(1024..=8192)) => &lc::RSA_PKCS1_1024_8192_SHA512_FOR_LEGACY_USE_ONLY,
            (Pss(256), Rsa(2048..=8192)) => &lc::RSA_PSS_2048_8192_SHA256,
            (Pss(384), Rsa(2048..=8192)) => &lc::RSA_PSS_2048_8192_SHA384,
            (Pss(512), Rsa(2048..=8192)) => &lc::RSA_PSS_2048_8192_SHA512,
            (Ecdsa(256), Curve(256)) => &lc::ECDSA_P256_SHA256_ASN1,
            (Ecdsa(384), Curve(256)) => &lc::ECDSA_P256_SHA384_ASN1,
            (Ecdsa(512), Curve(256)) => &lc::ECDSA_P256_SHA512_ASN1,
            (Ecdsa(256), Curve(384)) => &lc::ECDSA_P384_SHA256_ASN1,
            (Ecdsa(384), Curve(384)) => &lc::ECDSA_P384_SHA384_ASN1,
            (Ecdsa(512), Curve(384)) => &lc::ECDSA_P384_SHA512_ASN1,
            (Ecdsa(256), Curve(521)) => &lc::ECDSA_P521_SHA256_ASN1,
            (Ecdsa(384), Curve(521)) => &lc::ECDSA_P521_SHA384_ASN1,
            (Ecdsa(512), Curve(521)) => &lc::ECDSA_P521_SHA512_ASN1,
            (Scheme::Ed25519, KeyKind::Ed25519) => &lc::ED25519,
            (Pkcs1(_) | Pss(_), Rsa(1024..)) | (Ecdsa(_), Curve(_)) => return Ok(Certainty::Unchecked),
            _ => return Err(Flaw::UnknownAuthority),
        };
        match UnparsedPublicKey::new(verifier, &key.bytes).verify(&self.signed, &self.value) {
            Ok(()) => Ok(Certainty::Checked),
            Err(_) => Err(Flaw::UnknownAuthority),
        }
    }
}

fn pss_scheme(cert: &X509Certificate) -> Option<Scheme> {
    let SignatureAlgorithm::RSASSA_PSS(pss) = SignatureAlgorithm::try_from(&cert.signature_algorithm).ok()? else {
        return None;
    };
    match pss.hash_algorithm_oid().to_id_string().as_str() {
        "2.16.840.1.101.3.4.2.1" => Some(Scheme::Pss(256)),
        "2.16.840.1.101.3.4.2.2" => Some(Scheme::Pss(384)),
        "2.16.840.1.101.3.4.2.3" => Some(Scheme::Pss(512)),
        _ => None,
    }
}
