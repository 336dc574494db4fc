//! Reads the configs of images from their registries. It never reads a layer.
//!
//! Commands call [`fetch_all`]. The controller asks a [`Background`], which never makes it wait. Both need the
//! process to have a default TLS provider.

mod background;
mod clients;
mod disk;
mod failure;
mod health;
mod login;
mod pull;
mod reference;
mod session;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use futures::{StreamExt, stream};

pub use self::background::{AllowList, Background};
use self::clients::Clients;
use self::disk::Disk;
use self::failure::Failure;
use self::reference::Reference;
use self::session::Session;
use crate::engine::image::ImageConfig;

const REGISTRIES_AT_ONCE: usize = 8;
const IMAGES_AT_ONCE: usize = 12;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Docker's `config.json`, for logins. The credential helpers that it names are run.
    pub docker_config: Option<PathBuf>,
    pub cache_directory: Option<PathBuf>,
}

impl Options {
    /// The user's own login and cache.
    pub fn from_environment() -> Self {
        let directory = |variable, under_home| {
            let stated = std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from);
            stated.or_else(|| Some(std::env::home_dir()?.join(under_home)))
        };
        Self {
            docker_config: directory("DOCKER_CONFIG", ".docker").map(|docker| docker.join("config.json")),
            cache_directory: directory("XDG_CACHE_HOME", ".cache").map(|cache| cache.join("drainwell/images")),
        }
    }
}

#[derive(Debug, Default)]
pub struct Fetched {
    /// By the reference as it was given.
    pub configs: HashMap<String, ImageConfig>,
    /// One line for each registry that failed, and one for references that name no image. Safe to print.
    pub warnings: Vec<String>,
}

/// An image that cannot be read is left out, and so stays unknown.
pub async fn fetch_all<'a>(images: impl IntoIterator<Item = &'a str>, options: &Options) -> Fetched {
    let mut by_registry: BTreeMap<String, Vec<(&str, Reference)>> = BTreeMap::new();
    let mut malformed = Vec::new();
    for image in images.into_iter().filter(|image| !image.is_empty()).collect::<BTreeSet<_>>() {
        match Reference::parse(image) {
            Some(reference) => by_registry.entry(reference.registry.clone()).or_default().push((image, reference)),
            None => malformed.push(image),
        }
    }
    let (clients, disk) = (&Clients::default(), &Disk::at(options.cache_directory.as_deref()));
    let mut registries = stream::iter(by_registry)
        .map(|(registry, images)| async move {
            let session = &Session::new(&registry, clients, options.docker_config.as_deref());
            let reads =
                images.iter().map(|(image, reference)| async move { (*image, read(reference, session, disk).await) });
            (stream::iter(reads).buffered(IMAGES_AT_ONCE).collect::<Vec<_>>().await, registry)
        })
        .buffer_unordered(REGISTRIES_AT_ONCE);

    let mut fetched = Fetched::default();
    while let Some((results, registry)) = registries.next().await {
        let mut failures = Vec::new();
        for (image, result) in results {
            match result {
                Ok(config) => drop(fetched.configs.insert(image.into(), config)),
                Err(failure) => failures.push((image, failure)),
            }
        }
        if let [(image, failure), others @ ..] = failures.as_slice() {
            fetched.warnings.push(format!("could not read {image}{}: {registry} {failure}", and(others.len())));
        }
    }
    fetched.warnings.sort();
    if let [image, others @ ..] = malformed.as_slice() {
        let shown: String = image.chars().take(80).collect();
        fetched.warnings.push(format!("could not read {shown:?}{}: not an image reference", and(others.len())));
    }
    fetched
}

fn and(others: usize) -> String {
    match others {
        0 => String::new(),
        1 => " and 1 other image".into(),
        _ => format!(" and {others} other images"),
    }
}

/// A tag may have moved, so the registry is asked for its digest. Docker Hub does not count that as a pull.
async fn read(reference: &Reference, session: &Session<'_>, disk: &Disk) -> Result<ImageConfig, Failure> {
    let cached = match disk.load(reference) {
        Some(cached) if reference.is_pinned() => return Ok(cached.config),
        cached => cached,
    };
    let ask = async {
        if let Some(cached) = cached
            && pull::current_digest(reference, session).await?.as_ref() == Some(&cached.digest)
        {
            return Ok(cached.config);
        }
        let pulled = pull::pull(reference, session).await?;
        disk.store(reference, &pulled);
        Ok(pulled.config)
    };
    session.health.unless_down(&reference.repository, ask).await
}
