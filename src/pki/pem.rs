//! Reading and writing PEM.
//!
//! What the API server or a pod will read is parsed by the rules of Go's `encoding/pem`. What
//! only hookcert reads is parsed leniently, by rustls-pemfile. That crate is archived, so no
//! other file uses it.

use base64::Engine;
use base64::alphabet::STANDARD as ALPHABET;
use base64::engine::general_purpose::{GeneralPurpose, PAD};
use rustls_pemfile::Item;

use super::cert::Cert;
use super::flaw::Flaw;

const CERTIFICATE: &str = "CERTIFICATE";
const GO_BASE64: GeneralPurpose = GeneralPurpose::new(&ALPHABET, PAD.with_decode_allow_trailing_bits(true));

/// What stands between a BEGIN line and its END line.
struct Block<'a> {
    label: &'a [u8],
    has_headers: bool,
    body: Vec<u8>,
}

/// The blocks that Go finds, decoded. Like Go, it passes over a spoiled block and goes on.
fn blocks(text: &[u8]) -> impl Iterator<Item = Block<'_>> {
    let mut open: Option<Block> = None;
    text.split(|&byte| byte == b'\n').filter_map(move |line| {
        let line = line.trim_ascii_end();
        let label = |prefix: &[u8]| line.strip_prefix(prefix)?.strip_suffix(b"-----");
        if let Some(label) = label(b"-----BEGIN ") {
            open = Some(Block { label, has_headers: false, body: Vec::new() });
        } else if let Some(label) = label(b"-----END ") {
            let block = open.take().filter(|block| block.label == label)?;
            return Some(Block { body: GO_BASE64.decode(&block.body).ok()?, ..block });
        } else if let Some(block) = &mut open {
            if block.body.is_empty() && line.contains(&b':') {
                block.has_headers = true;
            } else {
                block.body.extend(line.iter().filter(|byte| !b" \t\r".contains(byte)));
            }
        }
        None
    })
}

/// The certificates that the API server reads from a `caBundle`.
pub fn bundle(text: &[u8]) -> Vec<Cert> {
    blocks(text)
        .filter(|block| block.label == CERTIFICATE.as_bytes() && !block.has_headers)
        .filter_map(|block| Cert::parse(block.body).ok())
        .collect()
}

/// The leaf and the intermediates that a server sends. One that cannot be parsed fails the handshake.
pub fn chain(text: &[u8]) -> Result<(Cert, Vec<Cert>), Flaw> {
    let mut certs =
        blocks(text).filter(|block| block.label == CERTIFICATE.as_bytes()).map(|block| Cert::parse(block.body));
    let leaf = certs.next().ok_or(Flaw::NoCertificate)??;
    Ok((leaf, certs.collect::<Result<_, _>>()?))
}

/// The DER of the key that a server loads.
pub fn key(text: &[u8]) -> Result<Vec<u8>, Flaw> {
    let block = blocks(text).find(|block| block.label.ends_with(b"PRIVATE KEY"));
    block.filter(|_| !is_encrypted(text)).map(|block| block.body).ok_or_else(|| missing_key(text))
}

pub fn lenient_certificates(text: &[u8]) -> Vec<Cert> {
    let certificate = |item| match item {
        Item::X509Certificate(der) => Cert::parse(der.to_vec()).ok(),
        _ => None,
    };
    lenient_items(text).into_iter().filter_map(certificate).collect()
}

pub fn lenient_key(text: &[u8]) -> Result<Vec<u8>, Flaw> {
    let key = |item| match item {
        Item::Pkcs1Key(key) => Some(key.secret_pkcs1_der().to_vec()),
        Item::Pkcs8Key(key) => Some(key.secret_pkcs8_der().to_vec()),
        Item::Sec1Key(key) => Some(key.secret_sec1_der().to_vec()),
        _ => None,
    };
    lenient_items(text).into_iter().find_map(key).ok_or_else(|| missing_key(text))
}

/// Gives each block to the parser alone, so that nothing around it matters. The parser's errors
/// are dropped because they quote the input.
fn lenient_items(text: &[u8]) -> Vec<Item> {
    let read = |section: &str| {
        let (label, rest) = section.split_once("-----")?;
        let (body, _) = rest.split_once("-----END ")?;
        let body: String = body.split_whitespace().collect();
        let block = format!("-----BEGIN {label}-----\n{body}\n-----END {label}-----\n");
        Some(rustls_pemfile::read_one_from_slice(block.as_bytes()).ok()??.0)
    };
    String::from_utf8_lossy(text).split("-----BEGIN ").skip(1).filter_map(read).collect()
}

/// In any state, also encrypted or damaged.
pub fn has_private_key(text: &[u8]) -> bool {
    String::from_utf8_lossy(text).contains("PRIVATE KEY")
}

fn is_encrypted(text: &[u8]) -> bool {
    let text = String::from_utf8_lossy(text);
    text.contains("BEGIN ENCRYPTED PRIVATE KEY") || text.contains("4,ENCRYPTED")
}

fn missing_key(text: &[u8]) -> Flaw {
    if is_encrypted(text) { Flaw::EncryptedKey } else { Flaw::NoKey }
}

pub fn encode(label: &str, der: &[u8]) -> Vec<u8> {
    let unix = ::pem::EncodeConfig::new().set_line_ending(::pem::LineEnding::LF);
    ::pem::encode_config(&::pem::Pem::new(label, der), unix).into_bytes()
}

pub fn encode_certificates<'a>(certs: impl IntoIterator<Item = &'a Cert>) -> Vec<u8> {
    certs.into_iter().flat_map(|cert| encode(CERTIFICATE, &cert.der)).collect()
}
