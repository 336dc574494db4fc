//! The certificate that the webhooks serve, replaced in memory while they run.

mod authority;
mod bundle;
mod mounted;
mod rotation;
mod self_managed;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio::sync::watch;

pub use self::authority::KEY_TYPE;
use self::rotation::Rotation;
use self::self_managed::Objects;
use crate::telemetry::Telemetry;

#[derive(Clone, Debug)]
pub enum Source {
    /// The replicas share a CA through a Secret, issue their own certificates, and publish the `caBundle`.
    SelfManaged {
        namespace: String,
        secret_name: String,
        service_name: String,
        mutating_configuration: String,
        validating_configuration: String,
        ca_lifetime: Duration,
        leaf_lifetime: Duration,
    },
    /// Something else keeps `tls.crt` and `tls.key` in this directory, and publishes the `caBundle`.
    Mounted { dir: PathBuf },
}

/// Clones share one certificate.
#[derive(Clone, Debug, Default)]
pub struct Certificates {
    state: watch::Sender<State>,
}

#[derive(Debug, Default)]
struct State {
    leaf: Option<Leaf>,
    /// Never goes back to false: a replica that left its Service could repair nothing by it.
    ready: bool,
}

/// A certificate to serve, with its key.
#[derive(Clone, Debug)]
struct Leaf {
    key: Arc<CertifiedKey>,
    expiry: Timestamp,
    ca_expiry: Option<Timestamp>,
}

impl Certificates {
    pub fn new() -> Self {
        Self::default()
    }

    /// Each handshake gets the certificate of that moment, and fails while there is none.
    pub fn server_config(&self) -> Arc<ServerConfig> {
        let mut config = ServerConfig::builder_with_provider(Arc::new(provider()))
            .with_safe_default_protocol_versions()
            .expect("ring supports the default TLS versions")
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(self.clone()));
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Arc::new(config)
    }

    /// Waits until there is a certificate and, if we manage it, every webhook trusts its CA.
    pub async fn ready(&self) {
        // Only fails without a sender, and we hold one.
        let _ = self.state.subscribe().wait_for(|state| state.ready).await;
    }

    pub fn leaf_expiry(&self) -> Option<Timestamp> {
        Some(self.state.borrow().leaf.as_ref()?.expiry)
    }

    /// When the CA of the served certificate expires. Mounted files show it only if there is a `ca.crt`.
    pub fn ca_expiry(&self) -> Option<Timestamp> {
        self.state.borrow().leaf.as_ref()?.ca_expiry
    }

    /// Keeps the certificate current for ever. A failed request is reported, and tried again with back-off.
    pub async fn maintain(self, client: kube::Client, source: Source, telemetry: Telemetry) -> ! {
        match source {
            Source::Mounted { dir } => mounted::maintain(&self, &dir).await,
            Source::SelfManaged {
                namespace,
                secret_name,
                service_name,
                mutating_configuration,
                validating_configuration,
                ca_lifetime,
                leaf_lifetime,
            } => {
                let rotation = Rotation::new(format!("{service_name}.{namespace}.svc"), ca_lifetime, leaf_lifetime);
                let names = [secret_name, mutating_configuration, validating_configuration];
                Objects::new(client, telemetry, &namespace, names).maintain(&self, rotation).await
            }
        }
    }

    fn serve(&self, leaf: Leaf) {
        tracing::info!(expiry = %leaf.expiry, "serving a new certificate");
        self.state.send_modify(|state| state.leaf = Some(leaf));
    }

    fn set_ready(&self) {
        self.state.send_if_modified(|state| !std::mem::replace(&mut state.ready, true));
    }
}

impl ResolvesServerCert for Certificates {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.state.borrow().leaf.as_ref()?.key.clone())
    }
}

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is the provider that kube is built with")]
pub fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}
