//! Which certificates to trust.

use std::error::Error;
use std::str::FromStr;
use std::sync::Arc;
use std::{fmt, io, iter};

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, OtherError, RootCertStore, SignatureScheme};
use serde::{Serialize, Serializer};
use sha2::{Digest, Sha256};

use crate::SetupError;

const NO_AUTHORITY: &str = "no trusted authority issued it";
const NO_KEY: &str = "the server did not prove that it holds the key";

/// A certificate's SHA-256. It prints as Proxmox shows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fingerprint([u8; 32]);

impl Fingerprint {
    fn of(certificate: &CertificateDer<'_>) -> Self {
        Self(Sha256::digest(certificate).into())
    }
}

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

impl Trust {
    /// Trusts the authorities in this PEM text. Only its certificates are kept, and no key that lies beside them.
    pub fn authority(pem: &[u8]) -> Result<Self, SetupError> {
        const END: &str = "-----END CERTIFICATE-----";
        let text = String::from_utf8_lossy(pem);
        let blocks =
            text.split_inclusive(END).filter_map(|part| part.get(part.rfind("-----BEGIN CERTIFICATE-----")?..));
        let certificates: String =
            blocks.filter(|block| block.ends_with(END)).flat_map(|block| [block, "\n"]).collect();
        let trust = Self::Authority(certificates.into_bytes());
        Verifier::new(&trust).map(|_| trust)
    }
}

/// A certificate that was turned down. It travels inside the TLS library's error.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{reason}")]
pub(crate) struct Rejection {
    pub(crate) fingerprint: Fingerprint,
    reason: String,
}

/// The failures of a handshake that trying again will not cure.
pub(crate) enum HandshakeFailure {
    Untrusted(Rejection),
    NotTls,
}

impl HandshakeFailure {
    pub(crate) fn behind(error: &(dyn Error + 'static)) -> Option<Self> {
        // The `source` of an I/O error skips the error that it wraps.
        let mut causes = iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
            Some(wrapper) => wrapper.get_ref().map(|inner| inner as &(dyn Error + 'static)),
            None => error.source(),
        });
        match causes.find_map(|cause| cause.downcast_ref())? {
            rustls::Error::InvalidCertificate(CertificateError::Other(OtherError(cause))) => {
                cause.downcast_ref().cloned().map(Self::Untrusted)
            }
            rustls::Error::InvalidMessage(rustls::InvalidMessage::InvalidContentType) => Some(Self::NotTls),
            _ => None,
        }
    }
}

fn reject(certificate: &CertificateDer<'_>, reason: impl Into<String>) -> rustls::Error {
    let rejection = Rejection { fingerprint: Fingerprint::of(certificate), reason: reason.into() };
    CertificateError::Other(OtherError(Arc::new(rejection))).into()
}

fn explain(error: rustls::Error) -> String {
    use CertificateError::{BadSignature, Expired, ExpiredContext, NotValidYet, NotValidYetContext, UnknownIssuer};
    match error {
        // A bad signature means that another authority of the same name issued it.
        rustls::Error::InvalidCertificate(UnknownIssuer | BadSignature) => NO_AUTHORITY.to_owned(),
        rustls::Error::InvalidCertificate(Expired | ExpiredContext { .. }) => "it has expired".to_owned(),
        rustls::Error::InvalidCertificate(NotValidYet | NotValidYetContext { .. }) => {
            "by this machine's clock it is not valid yet".to_owned()
        }
        rustls::Error::InvalidCertificate(cause) => cause.to_string(),
        other => other.to_string(),
    }
}

pub(crate) fn client_config(trust: &Trust) -> Result<ClientConfig, SetupError> {
    let verifier = Verifier::new(trust)?;
    let builder = ClientConfig::builder_with_provider(verifier.provider.clone())
        .with_safe_default_protocol_versions()
        .map_err(|error| SetupError::Library(error.to_string()))?;
    Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth())
}

/// Applies a [`Trust`].
#[derive(Debug)]
struct Verifier {
    provider: Arc<CryptoProvider>,
    rule: Rule,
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
    fn new(trust: &Trust) -> Result<Self, SetupError> {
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
        Ok(Self { provider, rule })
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
        match &self.rule {
            Rule::Chain(chain) => chain
                .verify_server_cert(certificate, intermediates, name, ocsp, now)
                .map_err(|error| reject(certificate, explain(error))),
            Rule::Nobody => Err(reject(certificate, NO_AUTHORITY)),
            Rule::Pinned(pinned) if *pinned == Fingerprint::of(certificate) => Ok(ServerCertVerified::assertion()),
            Rule::Pinned(_) => Err(reject(certificate, "it is not the one whose fingerprint was given")),
            Rule::Anybody => Ok(ServerCertVerified::assertion()),
        }
    }

    // A pinned certificate is public: only these signatures show that the server holds its key.
    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signed, &self.provider.signature_verification_algorithms)
            .map_err(|_| reject(certificate, NO_KEY))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signed, &self.provider.signature_verification_algorithms)
            .map_err(|_| reject(certificate, NO_KEY))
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
