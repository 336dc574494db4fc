//! Watches pods and EndpointSlices, reports how pods stop, and keeps the status of policies.
//!
//! ```text
//! watches -> detector -> outbox -> events on pods and owners, the log, metrics
//!               '-> census -> statuses -> status of policies
//! ```
//!
//! Every replica runs the watches and the detector. Only the leader writes, logs and counts.

mod census;
mod demand;
mod departures;
mod detector;
mod endpoints;
mod events;
mod images;
mod incident;
mod interner;
mod leader;
mod metrics;
mod objects;
mod owners;
mod pods;
mod reconcile;
mod reporting;
mod sight;
mod state;
mod status;
#[cfg(test)]
mod tests;
mod verdict;
mod watches;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use k8s_openapi::jiff::Timestamp;
use kube::{Api, Client};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::leader::{Election, Role};
use self::metrics::Metrics;
use self::state::State;
use self::verdict::Coverage;
use crate::cluster::LiveIndex;
use crate::engine::selector::Selector;
use crate::registry::Background;
use crate::telemetry::Telemetry;

/// No request waits longer than this, the client's own retries included.
const CALL_LIMIT: Duration = Duration::from_secs(10);
/// How long a leader that is stopping goes on writing what it has.
const LAST_WRITES: Duration = Duration::from_secs(3);

pub struct Config {
    pub namespace: String,
    pub lease: String,
    pub pod_name: String,
    /// A client that repeats no request. A repeat of a write that was stored would look like another leader's conflict.
    pub writer: Client,
    /// The webhooks' `namespaceSelector`.
    pub covered_namespaces: Selector,
    /// `None` looks up no image.
    pub images: Option<Arc<Background>>,
}

struct Controller {
    config: Config,
    client: Client,
    index: LiveIndex,
    telemetry: Telemetry,
    /// Taken before the index's lock, and never held across an `await`.
    state: Mutex<State>,
    /// There may be something to write.
    work: Notify,
}

/// Runs until `stop`, then hands the leadership over. An error means that one of its tasks has died.
pub async fn run(
    config: Config,
    client: Client,
    index: LiveIndex,
    telemetry: Telemetry,
    stop: CancellationToken,
) -> Result<()> {
    let metrics = telemetry.register(Metrics::register);
    let coverage = Coverage { own_namespace: config.namespace.clone(), namespaces: config.covered_namespaces.clone() };
    let state = Mutex::new(State::new(coverage, metrics));
    let leases = Api::namespaced(client.clone(), &config.namespace);
    let election = Election::new(leases, config.lease.clone(), config.pod_name.clone(), telemetry.clone());
    let controller = Arc::new(Controller { config, client, index, telemetry, state, work: Notify::new() });

    let (role, roles) = watch::channel(Role::Candidate);
    let resign = CancellationToken::new();
    let candidate = controller.clone();
    let is_fit = move || candidate.state.lock().sight.is_fit_to_lead(Timestamp::now());
    let mut election = tokio::spawn(election.run(role, is_fit, resign.clone()));
    let mut tasks = JoinSet::new();
    tasks.spawn(controller.clone().watch_pods());
    tasks.spawn(controller.clone().watch_surroundings());
    tasks.spawn(controller.clone().report(roles));
    tasks.spawn(controller.clone().reconcile());
    if let Some(images) = controller.config.images.clone() {
        tasks.spawn(controller.clone().follow_images(images.clone()));
        tasks.spawn(async move {
            images.run().await;
            std::future::pending().await
        });
    }
    tokio::select! {
        () = stop.cancelled() => {}
        _ = tasks.join_next() => return Err(anyhow!("a task of the controller has ended")),
        _ = &mut election => return Err(anyhow!("the leader election has ended")),
    }
    // The next leader has seen the same kills, but would not know that these are missing from the status.
    let _ = tokio::time::timeout(LAST_WRITES, controller.finish_writing()).await;
    resign.cancel();
    Ok(election.await?)
}

impl Controller {
    async fn finish_writing(&self) {
        while self.state.lock().hurry() {
            self.work.notify_one();
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
}
