//! Which certificates to trust.

use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, Mutex, PoisonError};

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use serde::{Serialize, Serializer};
use sha2::{Digest, Sha256};

use crate::SetupError;

/// A certificate's SHA-256. It prints as Proxmox shows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fingerprint([u8; 32]);

impl FromStr for Fingerprint {
    type Err = SetupError;

    /// Takes any case, with or without colons, and `openssl`'s `sha256 Fingerprint=` before it.
    fn from_str(text: &str) -> Result<Self, SetupError> {
        let digits = text.rsplit('=').next().unwrap_or(text).trim().replace(':', "");
        let mut bytes = [0; 32];
        hex::decode_to_slice(digits, &mut bytes).map_err(|_| SetupError::MalformedFingerprint)?;
        Ok(Self(bytes))
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.map(|byte| format!("{byte:02X}")).join(":"))
    }
}

impl Serialize for Fingerprint {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// How the server proves who it is.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Trust {
    /// A certificate from an authority that this machine trusts.
    #[default]
    System,
    /// A certificate from one of the authorities in this PEM text.
    Authority(Vec<u8>),
    /// This one certificate, whatever its name and dates.
    Fingerprint(Fingerprint),
    /// Any certificate.
    Insecure,
}

/// A certificate that was turned down.
#[derive(Clone, Debug)]
pub(crate) struct Rejection {
    pub(crate) fingerprint: Fingerprint,
    pub(crate) reason: String,
}

/// Applies a [`Trust`], and remembers what it last turned down, which the HTTP library's error does not carry.
#[derive(Debug)]
pub(crate) struct Verifier {
    provider: Arc<CryptoProvider>,
    rule: Rule,
    rejection: Mutex<Option<Rejection>>,
}

#[derive(Debug)]
enum Rule {
    Chain(Arc<dyn ServerCertVerifier>),
    /// This machine has no authorities at all, so that only a fingerprint or a CA can help.
    Nobody,
    Pinned(Fingerprint),
    Anybody,
}

impl Verifier {
    pub(crate) fn new(trust: &Trust) -> Result<Arc<Self>, SetupError> {
        let provider = Arc::new(aws_lc_rs::default_provider());
        let rule = match trust {
            Trust::System => rustls_platform_verifier::Verifier::new(provider.clone())
                .map_or(Rule::Nobody, |verifier| Rule::Chain(Arc::new(verifier))),
            Trust::Authority(pem) => {
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem).flatten());
                let verifier = WebPkiServerVerifier::builder_with_provider(Arc::new(roots), provider.clone()).build();
                Rule::Chain(verifier.map_err(|_| SetupError::MalformedAuthority)?)
            }
            Trust::Fingerprint(fingerprint) => Rule::Pinned(*fingerprint),
            Trust::Insecure => Rule::Anybody,
        };
        Ok(Arc::new(Self { provider, rule, rejection: Mutex::default() }))
    }

    pub(crate) fn client_config(self: &Arc<Self>) -> Result<ClientConfig, SetupError> {
        let builder = ClientConfig::builder_with_provider(self.provider.clone())
            .with_safe_default_protocol_versions()
            .map_err(|error| SetupError::Library(error.to_string()))?;
        Ok(builder.dangerous().with_custom_certificate_verifier(self.clone()).with_no_client_auth())
    }

    pub(crate) fn last_rejection(&self) -> Option<Rejection> {
        self.rejection.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn explain(&self, error: &rustls::Error) -> String {
        match (&self.rule, error) {
            (Rule::Pinned(_), _) => "it is not the one whose fingerprint was given".to_owned(),
            (_, rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer)) => {
                "no trusted authority issued it".to_owned()
            }
            (_, rustls::Error::InvalidCertificate(cause)) => cause.to_string(),
            (_, other) => other.to_string(),
        }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let fingerprint = Fingerprint(Sha256::digest(certificate).into());
        let verdict = match &self.rule {
            Rule::Chain(chain) => chain.verify_server_cert(certificate, intermediates, name, ocsp, now),
            Rule::Pinned(pinned) if *pinned == fingerprint => Ok(ServerCertVerified::assertion()),
            Rule::Anybody => Ok(ServerCertVerified::assertion()),
            Rule::Pinned(_) | Rule::Nobody => Err(CertificateError::UnknownIssuer.into()),
        };
        let rejection = verdict.as_ref().err().map(|error| Rejection { fingerprint, reason: self.explain(error) });
        *self.rejection.lock().unwrap_or_else(PoisonError::into_inner) = rejection;
        verdict
    }

    // A pinned certificate is public: only these signatures show that the server holds its key.
    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signed, &self.provider.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signed, &self.provider.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fingerprint_reads_in_every_common_spelling() {
        let shown = ["AB"; 32].join(":");
        for typed in [shown.clone(), "ab".repeat(32), format!("sha256 Fingerprint={shown}\n")] {
            assert_eq!(typed.parse::<Fingerprint>().unwrap().to_string(), shown);
        }
        assert!(["AB"; 20].join(":").parse::<Fingerprint>().is_err());
    }
}
