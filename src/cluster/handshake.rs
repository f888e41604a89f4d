//! A TLS handshake whose only purpose is to see what the server presents.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::pki::Host;

const TIME_LIMIT: Duration = Duration::from_secs(3);

/// The DER of each certificate that the server at `address` presents to a caller of `host`.
pub async fn presented(address: (&str, u16), host: &Host) -> Result<Vec<Vec<u8>>> {
    let config =
        ClientConfig::builder_with_provider(default_provider().into()).with_safe_default_protocol_versions()?;
    let config = config.dangerous().with_custom_certificate_verifier(Arc::new(Witness));
    let connector = TlsConnector::from(Arc::new(config.with_no_client_auth()));
    let name = ServerName::try_from(host.to_string())?;
    let handshake = async { connector.connect(name, TcpStream::connect(address).await?).await };
    let stream =
        tokio::time::timeout(TIME_LIMIT, handshake).await.map_err(|_| anyhow!("no answer in {TIME_LIMIT:?}"))??;
    let certs = stream.get_ref().1.peer_certificates().context("it presents no certificate")?;
    Ok(certs.iter().map(|der| der.to_vec()).collect())
}

/// Takes anything: nothing is sent over the connection, and the chain is judged afterwards by
/// the API server's rules, which are not those of rustls.
#[derive(Debug)]
struct Witness;

impl ServerCertVerifier for Witness {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        default_provider().signature_verification_algorithms.supported_schemes()
    }
}
