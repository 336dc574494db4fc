//! The task that judges running pods again when policies or Services change, and writes status.

use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use serde::Deserialize;
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::status::{Outcome, StatusWrite};
use super::{CALL_LIMIT, Controller};
use crate::cluster::{Changes, Collection};
use crate::engine::index::IndexedKind;

/// Also the shortest time between two writes to one policy.
const ROUND: Duration = Duration::from_secs(1);
const ROUNDS_PER_SWEEP: u32 = 15;
/// The lock is given up after this many, so that a kill never waits for a whole cluster to be judged.
const SHAPES_AT_A_TIME: usize = 200;
const WRITES_PER_ROUND: usize = 100;
const CONCURRENT_WRITES: usize = 4;

#[derive(Deserialize)]
struct Written {
    metadata: kube::api::ObjectMeta,
}

impl Controller {
    pub(super) async fn reconcile(self: Arc<Self>) -> ! {
        self.index.filled().await;
        let mut round = 0;
        loop {
            if let Some(changes) = self.index.changes().now_or_never() {
                self.absorb(changes).await;
            }
            let writes = futures::stream::iter(self.plan_round(round == 0));
            writes.for_each_concurrent(CONCURRENT_WRITES, |write| self.write_status(write)).await;
            round = (round + 1) % ROUNDS_PER_SWEEP;
            sleep(ROUND).await;
        }
    }

    async fn absorb(&self, changes: Changes) {
        let shapes: Vec<_> = {
            let mut state = self.state.lock();
            // Read before the pods are judged, so that a generation is never observed with the counts of an older one.
            for id in changes.policies {
                let stored = self.index.stored_policy(&id);
                state.statuses.apply(id, stored);
            }
            let census = &state.detector.pods.census;
            match changes.everywhere {
                true => census.namespaces().flat_map(|namespace| census.shapes_in(namespace)).collect(),
                false => changes.namespaces.iter().flat_map(|namespace| census.shapes_in(namespace)).collect(),
            }
        };
        for some in shapes.chunks(SHAPES_AT_A_TIME) {
            {
                let (mut state, index) = (self.state.lock(), self.index.read());
                some.iter().for_each(|shape| state.detector.pods.census.judge_again(shape, &index));
            }
            tokio::task::yield_now().await;
        }
    }

    fn plan_round(&self, sweep: bool) -> Vec<StatusWrite> {
        let (state, now) = (&mut *self.state.lock(), Timestamp::now());
        state.set_gauges();
        if sweep && state.listed.pods {
            state.detector.forget_stray_notices();
            state.metrics.sweep(|workload| state.detector.pods.has_workload(workload), now);
        }
        let sums = &mut state.detector.pods.census.sums;
        state.statuses.mark_stale(sums.changed.drain());
        if !(state.leading && state.listed.pods) {
            return Vec::new();
        }
        let room = WRITES_PER_ROUND.saturating_sub(state.outbox.writable_len());
        sums.take_reports(now, room).into_iter().for_each(|report| state.outbox.push(report, now));
        state.statuses.due(&sums.policies, now, WRITES_PER_ROUND)
    }

    async fn write_status(&self, write: StatusWrite) {
        let (kind, resource) = match write.id.namespace {
            Some(_) => (IndexedKind::ShutdownPolicy, "shutdownpolicies/status"),
            None => (IndexedKind::ClusterShutdownPolicy, "clustershutdownpolicies/status"),
        };
        let patch = Patch::Merge(json!({"metadata": {"resourceVersion": write.version}, "status": write.status}));
        let params = PatchParams { field_manager: Some("drainwell".into()), ..PatchParams::default() };
        let policies = Collection::of_indexed(kind).within(write.id.namespace.as_deref());
        let sent = async {
            let request = policies.request().patch_subresource("status", &write.id.name, &params, &patch);
            self.config.writer.request::<Written>(request.map_err(kube::Error::BuildRequest)?).await
        };
        let outcome = match timeout(CALL_LIMIT, sent).await {
            Ok(Ok(written)) => Outcome::Stored(written.metadata.resource_version.unwrap_or_default()),
            // The policy has changed or gone, which its watch is about to tell us.
            Ok(Err(kube::Error::Api(status))) if matches!(status.code, 404 | 409) => Outcome::Outdated,
            Ok(Err(error)) => {
                self.telemetry.api_error("patch", resource, &error);
                Outcome::Unknown
            }
            Err(_) => Outcome::Unknown,
        };
        self.state.lock().statuses.finished(write, outcome, Timestamp::now());
    }
}
