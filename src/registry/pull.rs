//! From a reference, through an index and a manifest, to an image's config.

use reqwest::Method;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::failure::Failure;
use super::reference::{Reference, digest_of, is_digest};
use super::session::{Session, body};
use crate::engine::environment::excerpt;
use crate::engine::image::ImageConfig;
use crate::engine::wire::nullable;

const MANIFEST_TYPES: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json";
const MAX_NESTED_INDEXES: usize = 2;
/// Of what is kept of a config.
const MAX_KEPT_BYTES: usize = 64 << 10;

#[derive(Serialize, Deserialize)]
pub struct Pulled {
    /// What the reference pointed at.
    pub digest: String,
    pub config: ImageConfig,
}

/// An index has `manifests`, and an image `config`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifest {
    #[serde(deserialize_with = "nullable")]
    manifests: Vec<Descriptor>,
    config: Option<Descriptor>,
}

#[derive(Deserialize)]
struct Descriptor {
    digest: String,
    #[serde(default, deserialize_with = "nullable")]
    platform: Platform,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Platform {
    os: String,
    architecture: String,
}

#[derive(Deserialize)]
struct ConfigFile {
    #[serde(default, deserialize_with = "nullable")]
    config: Settings,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Settings {
    #[serde(deserialize_with = "nullable")]
    entrypoint: Vec<String>,
    #[serde(deserialize_with = "nullable")]
    cmd: Vec<String>,
    #[serde(deserialize_with = "nullable")]
    env: Vec<String>,
    stop_signal: Option<String>,
}

/// `None` if the registry does not say.
pub async fn current_digest(reference: &Reference, session: &Session<'_>) -> Result<Option<String>, Failure> {
    let path = format!("manifests/{}", reference.version);
    match session.request(Method::HEAD, &reference.repository, &path, MANIFEST_TYPES).await {
        Ok(response) => {
            Ok(response.headers().get("docker-content-digest").and_then(|it| it.to_str().ok()).map(Into::into))
        }
        Err(failure) if failure.is_outage() => Err(failure),
        // Some proxies refuse HEAD alone, in any of several ways.
        Err(_) => Ok(None),
    }
}

pub async fn pull(reference: &Reference, session: &Session<'_>) -> Result<Pulled, Failure> {
    let repository = &reference.repository;
    let (mut manifest, digest) = get::<Manifest>(session, repository, "manifests", &reference.version).await?;
    for _ in 0..MAX_NESTED_INDEXES {
        let Some(chosen) = manifest.manifests.iter().min_by_key(|entry| entry.platform.rank()) else { break };
        (manifest, _) = get(session, repository, "manifests", chosen.checked_digest()?).await?;
    }
    let config = manifest.config.ok_or(Failure::Malformed("a manifest with no config"))?;
    let (ConfigFile { config }, _) = get(session, repository, "blobs", config.checked_digest()?).await?;
    Ok(Pulled { digest, config: config.kept()? })
}

/// The document and its digest.
async fn get<T: DeserializeOwned>(
    session: &Session<'_>,
    repository: &str,
    kind: &str,
    version: &str,
) -> Result<(T, String), Failure> {
    let accept = if kind == "blobs" { "*/*" } else { MANIFEST_TYPES };
    let body = body(session.request(Method::GET, repository, &format!("{kind}/{version}"), accept).await?).await?;
    let digest = digest_of(&body, version);
    if is_digest(version) && digest != version {
        return Err(Failure::Malformed("content that does not match its digest"));
    }
    Ok((serde_json::from_slice(&body).map_err(|_| Failure::Malformed("something that is not an image"))?, digest))
}

impl Descriptor {
    fn checked_digest(&self) -> Result<&str, Failure> {
        is_digest(&self.digest).then_some(&*self.digest).ok_or(Failure::Malformed("a malformed digest"))
    }
}

impl Platform {
    /// The same choice on every machine, so that a laptop and CI agree. Attestations have the platform `unknown`.
    fn rank(&self) -> u8 {
        match (self.os.as_str(), self.architecture.as_str()) {
            ("linux", "amd64") => 0,
            ("linux", "arm64") => 1,
            ("linux", _) => 2,
            ("unknown", _) => 4,
            _ => 3,
        }
    }
}

impl Settings {
    /// People build secrets into images, so the environment is cut down as a ConfigMap is.
    fn kept(self) -> Result<ImageConfig, Failure> {
        let pairs = self.env.iter().filter_map(|pair| pair.split_once('='));
        let env = pairs.map(|(name, value)| format!("{name}={}", excerpt(value))).collect();
        let stop_signal = self.stop_signal.filter(|signal| !signal.is_empty());
        let config = ImageConfig { entrypoint: self.entrypoint, cmd: self.cmd, env, stop_signal };
        let words = config.entrypoint.iter().chain(&config.cmd).chain(&config.env).chain(&config.stop_signal);
        let bytes: usize = words.map(|word| word.len() + size_of::<String>()).sum();
        if bytes > MAX_KEPT_BYTES {
            Err(Failure::Malformed("a command and settings of over 64 KiB"))
        } else {
            Ok(config)
        }
    }
}
