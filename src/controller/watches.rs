//! Feeds the detector from the API server.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use k8s_openapi::jiff::Timestamp;
use serde::de::DeserializeOwned;
use tokio::time::{sleep, timeout};

use super::Controller;
use super::detector::Delivery;
use super::objects::{EndpointSlice, Owner, Pod};
use super::pods::Lookup;
use super::state::State;
use crate::cluster::{Collection, Event, watch};
use crate::engine::index::Index;
use crate::engine::kind::Kind;
use crate::engine::termination::KubeletEvent;

/// How long pods wait for the lists that explain them. Kills are reported even if those never come.
const HEAD_START: Duration = Duration::from_secs(20);

impl Controller {
    pub(super) async fn watch_pods(self: Arc<Self>) -> ! {
        let prepared = async {
            self.index.filled().await;
            while !self.state.lock().knows_owners() {
                sleep(Duration::from_millis(20)).await;
            }
        };
        let _ = timeout(HEAD_START, prepared).await;
        let handle = |state: &mut State, event, now| {
            let lookup = self.config.images.as_ref().map(|images| |image: &str| images.get(image));
            state.pod(event, &self.index.read(), lookup.as_ref().map(|lookup| lookup as Lookup), now);
        };
        if self.index.filled().now_or_never().is_none() {
            // Without its ConfigMaps a pod is misjudged, so these count for nothing but their kills.
            let for_kills = |state: &mut State, event, now| {
                handle(state, event, now);
                state.listed.pods = false;
            };
            tokio::select! {
                never = self.follow(Collection::of_workloads(Kind::Pod), for_kills) => never,
                () = self.index.filled() => self.state.lock().detector.pods.outdate_all(),
            }
        }
        self.follow(Collection::of_workloads(Kind::Pod), handle).await
    }

    pub(super) async fn watch_surroundings(self: Arc<Self>) -> ! {
        let this = &*self;
        let owners = |kind| {
            this.follow(Collection::of_workloads(kind), move |state, event, _| {
                state.owner(kind, event, &this.index.read())
            })
        };
        // A field selector cannot say "or".
        let kubelet = |reason: &str| {
            let events = Collection::new("v1", "events").matching(&format!("reason={reason},involvedObject.kind=Pod"));
            this.follow(events, State::kubelet_event)
        };
        tokio::select! {
            never = owners(Kind::ReplicaSet) => never,
            never = owners(Kind::Job) => never,
            never = kubelet("Killing") => never,
            never = kubelet("FailedPreStopHook") => never,
            never = this.follow(Collection::new("discovery.k8s.io/v1", "endpointslices"), State::slice) => never,
        }
    }

    async fn follow<T: DeserializeOwned>(
        &self,
        collection: Collection,
        handle: impl Fn(&mut State, Event<T>, Timestamp),
    ) -> ! {
        let deliver = |event| {
            let now = Timestamp::now();
            let mut state = self.state.lock();
            handle(&mut state, event, now);
            if state.route(now) {
                self.work.notify_one();
            }
        };
        watch(self.client.clone(), collection, self.telemetry.clone(), deliver).await
    }
}

impl State {
    fn knows_owners(&self) -> bool {
        self.listed.replica_sets && self.listed.jobs
    }

    pub fn pod(&mut self, event: Event<Pod>, index: &Index, lookup: Option<Lookup>, now: Timestamp) {
        self.sight.note(&event, now);
        let (pod, delivery) = match event {
            Event::Init => return self.detector.pods.begin_listing(),
            Event::InitApply(pod) => (pod, Delivery::Listed),
            Event::InitDone => {
                self.listed.pods = true;
                return self.detector.end_pod_listing(now);
            }
            Event::Apply(pod) => (pod, Delivery::Changed),
            Event::Delete(pod) => (pod, Delivery::Removed),
            Event::Forbidden | Event::Following(_) => return,
        };
        self.detector.pod(pod, delivery, index, lookup, now);
    }

    pub fn owner(&mut self, kind: Kind, event: Event<Owner>, index: &Index) {
        let pods = &mut self.detector.pods;
        let (parents, listed) = match kind {
            Kind::Job => (&mut pods.owners.jobs, &mut self.listed.jobs),
            _ => (&mut pods.owners.replica_sets, &mut self.listed.replica_sets),
        };
        match event {
            Event::Init => parents.begin_listing(),
            Event::InitApply(owner) | Event::Apply(owner) => {
                let uid = owner.metadata.uid.clone();
                parents.apply(owner.metadata);
                pods.owner_arrived(&uid, index);
            }
            Event::InitDone => {
                parents.end_listing();
                *listed = true;
            }
            Event::Delete(owner) => parents.remove(&owner.metadata.uid),
            Event::Forbidden => *listed = true,
            Event::Following(_) => {}
        }
    }

    pub fn kubelet_event(&mut self, event: Event<KubeletEvent>, now: Timestamp) {
        match event {
            Event::InitApply(event) | Event::Apply(event) => self.detector.kubelet_event(&event, now),
            Event::InitDone | Event::Forbidden => self.listed.kubelet_events += 1,
            Event::Init | Event::Delete(_) | Event::Following(_) => {}
        }
    }

    pub fn slice(&mut self, event: Event<EndpointSlice>, now: Timestamp) {
        let detector = &mut self.detector;
        let changes = match event {
            Event::Init => {
                detector.slices_fell_behind();
                return detector.endpoints.begin_listing();
            }
            // A list does not tell when anything changed.
            Event::InitApply(slice) => return drop(detector.endpoints.apply(slice)),
            Event::InitDone => return detector.endpoints.end_listing(),
            Event::Apply(slice) => detector.endpoints.apply(slice),
            Event::Delete(slice) => detector.endpoints.remove(&slice.metadata.uid),
            Event::Following(true) => return detector.slices_are_current = true,
            Event::Following(false) | Event::Forbidden => return detector.slices_fell_behind(),
        };
        detector.slices_changed(changes, now);
    }
}
