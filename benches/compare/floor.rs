//! The least that a webhook can cost: axum on the same TLS stack, answering with a constant patch of our size.

use std::fs;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::body::Bytes;
use axum::routing::post;
use base64::Engine;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use rcgen::{CertificateParams, KeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde::Deserialize;
use serde_json::json;
use tempfile::TempDir;

static PATCH: LazyLock<String> = LazyLock::new(|| {
    let line = "preStop 5s on app; grace 30s to 35s; under policy managed/default";
    let patch = json!([
        {"op": "add", "path": "/spec/containers/0/lifecycle", "value": {"preStop": {"sleep": {"seconds": 5}}}},
        {"op": "add", "path": "/spec/terminationGracePeriodSeconds", "value": 3600},
        {"op": "add", "path": "/metadata/annotations/drainwell.dev~1injected", "value": line},
    ]);
    base64::prelude::BASE64_STANDARD.encode(patch.to_string())
});

#[derive(Deserialize)]
struct Review<'a> {
    #[serde(borrow)]
    request: Request<'a>,
}

#[derive(Deserialize)]
struct Request<'a> {
    uid: &'a str,
}

/// A folder with a self-signed `tls.crt` and its `tls.key`, of the type that the operator issues itself.
pub fn certificates(host: &str) -> TempDir {
    let (folder, key) = (TempDir::new().unwrap(), KeyPair::generate_for(drainwell::tls::KEY_TYPE).unwrap());
    let certificate = CertificateParams::new([host.to_owned()]).unwrap().self_signed(&key).unwrap();
    fs::write(folder.path().join("tls.crt"), certificate.pem()).unwrap();
    fs::write(folder.path().join("tls.key"), key.serialize_pem()).unwrap();
    folder
}

async fn answer(body: Bytes) -> ([(&'static str, &'static str); 1], String) {
    let (uid, patch) = (serde_json::from_slice::<Review>(&body).unwrap().request.uid, &*PATCH);
    let response = format!(r#"{{"uid":"{uid}","allowed":true,"patchType":"JSONPatch","patch":"{patch}"}}"#);
    let reply = format!(r#"{{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{response}}}"#);
    ([("content-type", "application/json")], reply)
}

#[tokio::main]
pub async fn serve(port: u16, certificates: &Path) {
    let chain = vec![CertificateDer::from_pem_file(certificates.join("tls.crt")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(certificates.join("tls.key")).unwrap();
    let config = rustls::ServerConfig::builder_with_provider(drainwell::tls::provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .unwrap();
    let tls = tokio_rustls::TlsAcceptor::from(Arc::new(config));
    let service = TowerToHyperService::new(Router::new().route("/mutate", post(answer)).with_state(()));
    let listener = tokio::net::TcpListener::bind(("0.0.0.0", port)).await.unwrap();
    while let Ok((stream, _)) = listener.accept().await {
        stream.set_nodelay(true).unwrap();
        let (tls, service) = (tls.clone(), service.clone());
        tokio::spawn(async move {
            if let Ok(stream) = tls.accept(stream).await {
                let _ =
                    hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
            }
        });
    }
}
