//! A certificate authority of the server's own and a certificate from it, as a new Proxmox cluster makes.

use std::net::IpAddr;
use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use sha2::{Digest, Sha256};

pub(super) struct Identity {
    pub(super) tls: Arc<ServerConfig>,
    pub(super) fingerprint: String,
    pub(super) ca_pem: String,
}

/// Every refusal ends its connection, so handshakes are many, and those on rcgen's default curve cost more.
fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}

pub(super) fn issue(address: IpAddr) -> Result<Identity, Box<dyn std::error::Error + Send + Sync>> {
    let mut authority = CertificateParams::default();
    authority.distinguished_name.push(DnType::CommonName, "Simulated Proxmox VE cluster CA");
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    let authority = CertifiedIssuer::self_signed(authority, new_key()?)?;

    let mut names = vec!["localhost".to_owned(), address.to_string()];
    names.extend(["127.0.0.1", "::1"].map(str::to_owned).into_iter().filter(|name| *name != address.to_string()));
    let mut server = CertificateParams::new(names)?;
    server.distinguished_name.push(DnType::CommonName, "Simulated Proxmox VE node");
    server.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    server.use_authority_key_identifier_extension = true;
    let key = new_key()?;
    let certificate = server.signed_by(&key, &authority)?;

    // No ALPN: HTTP/2 has no reason phrase to carry Proxmox's errors.
    let tls = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![certificate.der().clone()], PrivatePkcs8KeyDer::from(key.serialize_der()).into())?;
    let bytes: Vec<String> = Sha256::digest(certificate.der()).iter().map(|byte| format!("{byte:02X}")).collect();
    Ok(Identity { tls: Arc::new(tls), fingerprint: bytes.join(":"), ca_pem: authority.pem() })
}
