//! Private and public keys.

use std::fmt;

use anyhow::{Context, Result};
use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair};
use rcgen::{KeyPair, RsaKeySize};
use rustls::pki_types::PrivateKeyDer;
use x509_parser::prelude::SubjectPublicKeyInfo;

use super::{Cert, Flaw, pem};

/// The kinds of key that hookcert makes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Algorithm {
    #[default]
    EcdsaP256,
    EcdsaP384,
    #[value(name = "rsa-2048")]
    Rsa2048,
    #[value(name = "rsa-3072")]
    Rsa3072,
    #[value(name = "rsa-4096")]
    Rsa4096,
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        clap::ValueEnum::to_possible_value(self).map_or(Ok(()), |value| f.write_str(value.get_name()))
    }
}

/// With the size in bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum KeyKind {
    Rsa(usize),
    Curve(u16),
    Ed25519,
    Unknown,
}

pub struct PublicKey {
    pub(super) kind: KeyKind,
    pub(super) bytes: Vec<u8>,
}

impl PublicKey {
    pub(super) fn of(info: &SubjectPublicKeyInfo) -> Self {
        let bytes = info.subject_public_key.data.to_vec();
        let curve = info.algorithm.parameters.as_ref().and_then(|curve| curve.as_oid().ok());
        let curve = curve.map(|oid| oid.to_id_string());
        let kind = match (info.algorithm.algorithm.to_id_string().as_str(), curve.as_deref()) {
            ("1.2.840.113549.1.1.1", _) => rsa_bits(&bytes).map_or(KeyKind::Unknown, KeyKind::Rsa),
            ("1.2.840.10045.2.1", Some("1.3.132.0.33")) => KeyKind::Curve(224),
            ("1.2.840.10045.2.1", Some("1.2.840.10045.3.1.7")) => KeyKind::Curve(256),
            ("1.2.840.10045.2.1", Some("1.3.132.0.34")) => KeyKind::Curve(384),
            ("1.2.840.10045.2.1", Some("1.3.132.0.35")) => KeyKind::Curve(521),
            ("1.3.101.112", _) => KeyKind::Ed25519,
            _ => KeyKind::Unknown,
        };
        Self { kind, bytes }
    }

    pub fn algorithm(&self) -> Option<Algorithm> {
        match self.kind {
            KeyKind::Curve(256) => Some(Algorithm::EcdsaP256),
            KeyKind::Curve(384) => Some(Algorithm::EcdsaP384),
            KeyKind::Rsa(2048) => Some(Algorithm::Rsa2048),
            KeyKind::Rsa(3072) => Some(Algorithm::Rsa3072),
            KeyKind::Rsa(4096) => Some(Algorithm::Rsa4096),
            _ => None,
        }
    }

    /// Whether a Go server that holds this private key can serve with the certificate.
    pub fn accepts(&self, private_der: &[u8]) -> Result<(), Flaw> {
        let public = match self.kind {
            // Compared as numbers, since aws-lc-rs loads fewer sizes of RSA key than Go does.
            KeyKind::Rsa(1024..=8192) => rsa_public_key(private_der).ok_or(Flaw::WrongKey)?,
            KeyKind::Curve(256..) | KeyKind::Ed25519 => Key::load(private_der)?.0.public_key_raw().to_vec(),
            _ => return Err(Flaw::UnsupportedKey),
        };
        if public == self.bytes { Ok(()) } else { Err(Flaw::WrongKey) }
    }
}

/// A private key. It has no `Debug` or `Display`, so that it cannot be printed.
pub struct Key(pub(super) KeyPair);

impl Key {
    pub fn generate(algorithm: Algorithm) -> Result<Self> {
        let rsa = |size| KeyPair::generate_rsa_for(&rcgen::PKCS_RSA_SHA256, size);
        let pair = match algorithm {
            Algorithm::EcdsaP256 => KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256),
            Algorithm::EcdsaP384 => KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384),
            Algorithm::Rsa2048 => rsa(RsaKeySize::_2048),
            Algorithm::Rsa3072 => rsa(RsaKeySize::_3072),
            Algorithm::Rsa4096 => rsa(RsaKeySize::_4096),
        };
        pair.map(Self).with_context(|| format!("cannot generate an {algorithm} key"))
    }

    /// From PKCS#8, SEC1 or PKCS#1. Like Go, it goes by the content and not by the PEM label.
    pub(super) fn load(der: &[u8]) -> Result<Self, Flaw> {
        let der = PrivateKeyDer::try_from(der).map_err(|_| Flaw::NoKey)?;
        KeyPair::try_from(&der).map(Self).map_err(|_| Flaw::UnsupportedKey)
    }

    pub(super) fn matches(&self, cert: &Cert) -> bool {
        self.0.public_key_raw() == cert.public_key.bytes
    }

    /// For a generated key, which rcgen holds as PKCS#8.
    pub fn pkcs8_pem(&self) -> Vec<u8> {
        pem::encode("PRIVATE KEY", self.0.serialized_der())
    }

    /// For a generated P-256 key, as kube-webhook-certgen stores it.
    pub fn sec1_pem(&self) -> Result<Vec<u8>> {
        let pair = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_ASN1_SIGNING, self.0.serialized_der())?;
        Ok(pem::encode("EC PRIVATE KEY", pair.private_key().as_der()?.as_ref()))
    }
}

/// The DER of each member of a SEQUENCE.
pub(super) fn members(der: &[u8]) -> Option<Vec<Vec<u8>>> {
    yasna::parse_der(der, |reader| reader.collect_sequence_of(|member| member.read_der())).ok()
}

pub(super) fn sequence(members: &[Vec<u8>]) -> Vec<u8> {
    yasna::construct_der(|writer| {
        writer.write_sequence(|writer| members.iter().for_each(|member| writer.next().write_der(member)));
    })
}

fn rsa_bits(public: &[u8]) -> Option<usize> {
    let (modulus, _) = yasna::parse_der(members(public)?.first()?, |reader| reader.read_bigint_bytes()).ok()?;
    (modulus.len() * 8).checked_sub(modulus.first()?.leading_zeros() as usize)
}

/// The modulus and exponent of a PKCS#1 key (RFC 8017 A.1.2), bare or wrapped in PKCS#8.
fn rsa_public_key(private: &[u8]) -> Option<Vec<u8>> {
    let mut fields = members(private)?;
    if let Ok(wrapped) = yasna::parse_der(fields.get(2)?, |reader| reader.read_bytes()) {
        fields = members(&wrapped)?;
    }
    (fields.len() >= 9).then(|| sequence(&fields[1..3]))
}
