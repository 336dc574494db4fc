//! Image configs for the controller: answered from memory, fetched behind its back, with no login.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::clients::Clients;
use super::pull::pull;
use super::reference::{Reference, is_path, registry_name};
use super::session::Session;
use crate::engine::image::ImageConfig;

const MAX_IMAGES: usize = 4096;
/// A tag may have moved by then.
const REFRESH_AFTER: Duration = Duration::from_secs(6 * 3600);
const RETRY_AFTER: Duration = Duration::from_secs(600);
/// For each registry, before the controller hears of what has arrived.
const BATCH: usize = 32;

/// Registries, each whole (`registry.example.com:5000`) or up to a path (`registry.example.com/team`).
#[derive(Clone, Debug, Default)]
pub struct AllowList(Vec<(String, String)>);

impl AllowList {
    pub fn parse(entries: &[String]) -> anyhow::Result<Self> {
        let parse = |entry: &String| {
            let (host, path) = entry.split_once('/').unwrap_or((entry, ""));
            let host = registry_name(host).filter(|_| path.is_empty() || is_path(path));
            let problem = || anyhow::anyhow!("{entry:?} is not a registry: write HOST[:PORT][/PATH], with no scheme");
            Ok((host.ok_or_else(problem)?, path.to_owned()))
        };
        entries.iter().map(parse).collect::<anyhow::Result<_>>().map(Self)
    }

    fn allows(&self, reference: &Reference) -> bool {
        self.0.iter().any(|(registry, path)| {
            let rest = reference.repository.strip_prefix(path.as_str());
            *registry == reference.registry
                && rest.is_some_and(|rest| path.is_empty() || rest.is_empty() || rest.starts_with('/'))
        })
    }
}

pub struct Background {
    allowed: AllowList,
    entries: Mutex<HashMap<String, Entry>>,
    wanted: Notify,
    arrived: Notify,
}

struct Entry {
    reference: Reference,
    config: Option<Arc<ImageConfig>>,
    /// When it is worth fetching again. `None` while it is waiting to be fetched.
    stale_at: Option<Instant>,
    asked_at: Instant,
}

impl Background {
    pub fn new(allowed: AllowList) -> Self {
        Self { allowed, entries: Mutex::default(), wanted: Notify::new(), arrived: Notify::new() }
    }

    /// What is known now. An allowed image that is missing or stale is queued for [`Self::run`].
    pub fn get(&self, image: &str) -> Option<Arc<ImageConfig>> {
        if self.allowed.0.is_empty() {
            return None;
        }
        let (mut entries, now) = (self.entries.lock(), Instant::now());
        if let Some(entry) = entries.get_mut(image) {
            entry.asked_at = now;
            let settled = entry.config.is_some() && entry.reference.is_pinned();
            if !settled && entry.stale_at.take_if(|stale_at| *stale_at <= now).is_some() {
                self.wanted.notify_one();
            }
            return entry.config.clone();
        }
        let reference = Reference::parse(image).filter(|reference| self.allowed.allows(reference))?;
        if entries.len() >= MAX_IMAGES {
            // Forgetting an image that is in use would only have it fetched again.
            entries.retain(|_, entry| now - entry.asked_at < REFRESH_AFTER);
        }
        if entries.len() < MAX_IMAGES {
            entries.insert(image.into(), Entry { reference, config: None, stale_at: None, asked_at: now });
            self.wanted.notify_one();
        }
        None
    }

    /// Returns once [`Self::get`] has a new answer for some image, also if that came before this call. For one caller.
    pub async fn changed(&self) {
        self.arrived.notified().await;
    }

    /// Fetches what is asked for, one image at a time from each registry. It never returns.
    pub async fn run(&self) {
        let clients = Clients::default();
        loop {
            let mut queues: BTreeMap<String, Vec<(String, Reference)>> = BTreeMap::new();
            for (image, entry) in self.entries.lock().iter().filter(|(_, entry)| entry.stale_at.is_none()) {
                let queue = queues.entry(entry.reference.registry.clone()).or_default();
                queue.push((image.clone(), entry.reference.clone()));
            }
            if queues.is_empty() {
                self.wanted.notified().await;
            }
            join_all(queues.iter().map(|(registry, queue)| self.fetch(registry, queue, &clients))).await;
        }
    }

    async fn fetch(&self, registry: &str, queue: &[(String, Reference)], clients: &Clients) {
        let session = Session::new(registry, clients, None);
        let mut failures = Vec::new();
        for batch in queue.chunks(BATCH) {
            let mut changed = false;
            for (image, reference) in batch {
                let pulled = session.health.unless_down(&reference.repository, pull(reference, &session)).await;
                let mut entries = self.entries.lock();
                let Some(entry) = entries.get_mut(image) else { continue };
                entry.stale_at = Some(Instant::now() + if pulled.is_ok() { REFRESH_AFTER } else { RETRY_AFTER });
                match pulled {
                    Ok(pulled) if entry.config.as_deref() == Some(&pulled.config) => {}
                    Ok(pulled) => (entry.config, changed) = (Some(Arc::new(pulled.config)), true),
                    Err(failure) => failures.push((image, failure)),
                }
            }
            if changed {
                self.arrived.notify_one();
            }
        }
        if let Some((image, failure)) = failures.first() {
            tracing::warn!(
                registry,
                image,
                images = failures.len(),
                "could not read image configs: the registry {failure}"
            );
        }
    }
}
