//! The task that writes events, a bounded number at a time.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use k8s_openapi::jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::{MissedTickBehavior, interval, timeout};

use super::detector::Outage;
use super::events::{self, Write};
use super::leader::Role;
use super::{CALL_LIMIT, Controller, demand};

const CONCURRENT_WRITES: usize = 16;
const CONCURRENT_QUESTIONS: usize = 4;
const WAITING_OUTAGES: usize = 1000;
const TICK: Duration = Duration::from_millis(250);

impl Controller {
    pub(super) async fn report(self: Arc<Self>, mut roles: watch::Receiver<Role>) -> ! {
        let (mut writes, mut questions) = (FuturesUnordered::new(), FuturesUnordered::new());
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                Some(()) = writes.next() => {}
                Some(()) = questions.next() => {}
                () = self.work.notified() => {}
                Ok(()) = roles.changed() => self.state.lock().set_role(*roles.borrow(), Timestamp::now()),
                _ = ticks.tick() => {
                    let mut state = self.state.lock();
                    let has_notices = state.listed.kubelet_events >= 2;
                    state.detector.tick(has_notices, Timestamp::now());
                }
            }
            let (mut state, now) = (self.state.lock(), Timestamp::now());
            state.route(now);
            while writes.len() < CONCURRENT_WRITES
                && let Some(write) = state.outbox.next(now)
            {
                writes.push(self.write(write));
            }
            state.outages.truncate(WAITING_OUTAGES);
            while questions.len() < CONCURRENT_QUESTIONS
                && let Some(outage) = state.outages.pop()
            {
                questions.push(self.confirm(outage));
            }
        }
    }

    async fn write(&self, write: Write) {
        let outcome = events::send(self.config.writer.clone(), &write, &self.config.pod_name, &self.telemetry).await;
        let mut state = self.state.lock();
        state.metrics.event_writes.get_or_create(&[("result", outcome.name())]).inc();
        state.outbox.finished(write, outcome, Timestamp::now());
    }

    /// Followers ask too, since the answer may be another by the time that they lead.
    async fn confirm(&self, outage: Outage) {
        let shape = &outage.last.shape;
        let asked = async {
            let owners = [&*shape.workload, shape.owner.as_deref()?];
            let wanted = demand::wanted_replicas(&self.client, &owners, &self.telemetry).await.filter(|&it| it > 0)?;
            demand::is_staying(&self.client, &shape.workload.namespace, &self.telemetry).await?.then_some(wanted)
        };
        if let Ok(Some(wanted)) = timeout(CALL_LIMIT, asked).await {
            self.state.lock().outbox.push(outage.incident(wanted), Timestamp::now());
        }
    }
}
