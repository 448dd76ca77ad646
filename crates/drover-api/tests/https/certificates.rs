//! Certificates as a cluster has them: one authority of its own, which signs each node's.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use sha2::{Digest, Sha256};

pub(crate) struct Identity {
    pub(crate) authority_pem: String,
    pub(crate) certificate: CertificateDer<'static>,
    pub(crate) key: KeyPair,
    pub(crate) is_tls12_only: bool,
}

impl Identity {
    pub(crate) fn new() -> Self {
        Self::with(|_| {})
    }

    pub(crate) fn with(adjust: impl FnOnce(&mut CertificateParams)) -> Self {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "Cluster authority");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let mut node = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
        adjust(&mut node);
        let key = KeyPair::generate().unwrap();
        let certificate = node.signed_by(&key, &authority).unwrap().der().clone();
        Self { authority_pem: authority.pem(), certificate, key, is_tls12_only: false }
    }

    /// As Proxmox shows it.
    pub(crate) fn fingerprint(&self) -> String {
        Sha256::digest(&self.certificate).iter().map(|byte| hex::encode_upper([*byte])).collect::<Vec<_>>().join(":")
    }

    /// Does not check that the key belongs to the certificate, so that a test can pair them wrongly.
    pub(crate) fn server_config(&self) -> Arc<ServerConfig> {
        let provider = Arc::new(aws_lc_rs::default_provider());
        let key = provider.key_provider.load_private_key(PrivateKeyDer::Pkcs8(self.key.serialize_der().into()));
        let pair = CertifiedKey::new(vec![self.certificate.clone()], key.unwrap());
        let version = if self.is_tls12_only { &TLS12 } else { &TLS13 };
        let builder = ServerConfig::builder_with_provider(provider).with_protocol_versions(&[version]).unwrap();
        Arc::new(builder.with_no_client_auth().with_cert_resolver(Arc::new(SingleCertAndKey::from(pair))))
    }
}
