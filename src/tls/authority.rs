//! The CA, and the certificates that it issues.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
    PublicKeyData,
};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::sign::CertifiedKey;
use time::OffsetDateTime;

use super::bundle::{self, Certificate};
use super::{Leaf, provider};

/// Not rcgen's default of P-384, with which a handshake costs many times as much.
pub const KEY_TYPE: &rcgen::SignatureAlgorithm = &rcgen::PKCS_ECDSA_P256_SHA256;

/// Certificates are valid from this long before they are made, for API servers whose clocks are behind ours.
const BACKDATING: SignedDuration = SignedDuration::from_hours(1);

#[derive(Clone)]
pub struct Authority {
    pub certificate: Certificate,
    issuer: Arc<Issuer<'static, KeyPair>>,
}

impl Authority {
    pub fn generate(now: Timestamp, lifetime: SignedDuration) -> Result<Self> {
        let mut params = params(&format!("drainwell CA {}", now.as_second()), now, now.checked_add(lifetime)?)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let key = KeyPair::generate_for(KEY_TYPE)?;
        let certificate = Certificate::parse(params.self_signed(&key)?.into())?;
        Ok(Self { certificate, issuer: Arc::new(Issuer::new(params, key)) })
    }

    pub fn from_pem(certificate: &[u8], key: &[u8]) -> Result<Self> {
        let certificate = bundle::decode(certificate).into_iter().next().context("it holds no certificate")?;
        let key = KeyPair::from_pem(str::from_utf8(key)?).context("its key cannot be read")?;
        let (_, parsed) = x509_parser::parse_x509_certificate(&certificate.der)?;
        ensure!(parsed.is_ca(), "its certificate is not a CA's");
        ensure!(parsed.public_key().raw == key.subject_public_key_info(), "its key is not its certificate's");
        Ok(Self { issuer: Arc::new(Issuer::from_ca_cert_der(&certificate.der, key)?), certificate })
    }

    /// The certificate and the key.
    pub fn to_pem(&self) -> (Vec<u8>, Vec<u8>) {
        (bundle::encode([&self.certificate]), self.issuer.key().serialize_pem().into_bytes())
    }

    pub fn created(&self) -> Timestamp {
        self.certificate.not_before.checked_add(BACKDATING).unwrap_or(Timestamp::MAX)
    }

    /// A certificate for `host` with a key of its own. It never outlives the CA.
    pub fn issue(&self, host: &str, now: Timestamp, lifetime: SignedDuration) -> Result<Leaf> {
        let ca_expiry = self.certificate.not_after;
        let expiry = Timestamp::from_second(now.checked_add(lifetime)?.as_second())?.min(ca_expiry);
        let mut params = params("drainwell", now, expiry)?;
        params.subject_alt_names = vec![rcgen::SanType::DnsName(host.try_into()?)];
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;

        let key = KeyPair::generate_for(KEY_TYPE)?;
        let chain = vec![params.signed_by(&key, &self.issuer)?.into()];
        let key = CertifiedKey::from_der(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into(), &provider())?;
        Ok(Leaf { key: Arc::new(key), expiry, ca_expiry: Some(ca_expiry) })
    }
}

fn params(common_name: &str, now: Timestamp, expiry: Timestamp) -> Result<CertificateParams> {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.not_before = OffsetDateTime::from_unix_timestamp(now.checked_sub(BACKDATING)?.as_second())?;
    params.not_after = OffsetDateTime::from_unix_timestamp(expiry.as_second())?;
    Ok(params)
}
