//! The user's login to a registry, as `docker login` left it.

use std::path::Path;
use std::time::Duration;

use docker_credential::{CredentialRetrievalError as Error, DockerCredential};
use serde_json::{Map, Value};

use super::reference::DOCKER_HUB;

/// A helper may be waiting for a keyring that nobody will unlock.
const HELPER_TIMEOUT: Duration = Duration::from_secs(20);

pub enum Login {
    None,
    Unreadable,
    Password {
        user: String,
        password: String,
    },
    /// An OAuth refresh token, as Azure hands out.
    Identity(String),
}

pub async fn find(docker_config: &Path, registry: &str) -> Login {
    let Ok(config) = tokio::fs::read(docker_config).await else { return Login::None };
    let Ok(mut config) = serde_json::from_slice::<Map<_, _>>(&config) else { return Login::Unreadable };
    // With a store, Docker reads no login from the file, so one that is left there is stale.
    if config.get("credsStore").and_then(Value::as_str).is_some_and(|store| !store.is_empty()) {
        config.remove("auths");
    }
    let config = Value::Object(config).to_string();
    let server = if registry == DOCKER_HUB { "https://index.docker.io/v1/" } else { registry }.to_owned();
    let (sender, receiver) = tokio::sync::oneshot::channel();
    // Not `spawn_blocking`: the runtime would wait for a helper that hangs.
    std::thread::spawn(move || sender.send(docker_credential::get_credential_from_reader(config.as_bytes(), &server)));
    match tokio::time::timeout(HELPER_TIMEOUT, receiver).await {
        Ok(Ok(Ok(DockerCredential::UsernamePassword(_, password)))) if password.is_empty() => Login::None,
        Ok(Ok(Ok(DockerCredential::UsernamePassword(user, password)))) => Login::Password { user, password },
        Ok(Ok(Ok(DockerCredential::IdentityToken(token)))) => Login::Identity(token),
        Ok(Ok(Err(Error::NoCredentialConfigured))) => Login::None,
        Ok(Ok(Err(Error::HelperFailure { stdout, .. }))) if stdout.contains("credentials not found") => Login::None,
        _ => Login::Unreadable,
    }
}
