//! What a cluster drill has seen so far. Times are seconds on the drill's own clock.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::feed::{Batch, Tick};
use super::objects::{EndpointSlice, Pod};
use crate::engine::hook::Hook;
use crate::engine::kind::Kind;
use crate::engine::object::{Object, Spec};
use crate::engine::pod::PodFacts;
use crate::engine::rules::readiness_missing::lacks_readiness;

#[derive(Debug, Default)]
pub struct History {
    /// By UID.
    pub pods: BTreeMap<String, PodLife>,
    /// When the number of ready endpoints changed, and to what.
    pub ready_endpoints: Vec<(f64, usize)>,
    pub restarts: Vec<f64>,
    /// The ready endpoints of each slice, by pod UID where they have one.
    slices: HashMap<String, BTreeSet<String>>,
    requests: BTreeMap<Batch, u64>,
    /// When the load began. No clocks are compared: each line of its log arrives some time after it
    /// was written, so the earliest start that any line implies is the nearest to the truth.
    load_began: Option<f64>,
    complete_ms: u64,
}

#[derive(Clone, Debug, Default)]
pub struct PodLife {
    pub name: String,
    pub is_ready: bool,
    /// It has gone, or will never run again.
    pub is_over: bool,
    /// The shortest time for which one of its containers is meant to go on serving.
    pub pause: u32,
    /// That rests on a command, which the image may lack.
    pub pause_may_fail: bool,
    pub lacks_readiness: bool,
    pub deleted: Option<f64>,
    /// When it last stopped being a ready endpoint.
    pub unrouted: Option<f64>,
    /// When the kubelet reported that its containers had stopped.
    pub exited: Option<f64>,
    /// That of a killed container, else the highest.
    pub exit_code: Option<i32>,
    pub killed: bool,
}

impl PodLife {
    fn of(pod: &Pod) -> Self {
        let spec = Spec { containers: pod.spec.containers.clone(), ..Spec::default() };
        let object = Object { metadata: pod.metadata.clone(), spec, ..Object::default() };
        let facts = PodFacts::read(&object, Kind::Pod, &|_| None, &|_| None);
        let pause = facts.ordinary().map(|container| container.known_pause().unwrap_or(0)).min().unwrap_or(0);
        Self {
            name: pod.metadata.name.to_string(),
            pause: pause.try_into().unwrap_or(u32::MAX),
            pause_may_fail: facts.ordinary().any(|it| matches!(it.hook, Hook::ExecSleep { .. } | Hook::Script(_))),
            lacks_readiness: lacks_readiness(&facts),
            ..Self::default()
        }
    }
}

impl History {
    pub fn see_pod(&mut self, pod: &Pod, now: f64) {
        let life = self.pods.entry(pod.metadata.uid.to_string()).or_insert_with(|| PodLife::of(pod));
        let (status, is_deleted) = (&pod.status, pod.metadata.deletion_timestamp.is_some());
        life.is_ready = !is_deleted && status.conditions.iter().any(|it| it.kind == "Ready" && it.status == "True");
        if is_deleted && !life.is_over {
            life.deleted.get_or_insert(now);
        }
        if status.is_finished() && !life.is_over {
            let exits = status.containers().filter_map(|container| container.state.terminated.as_ref());
            let worst =
                exits.filter(|exit| exit.finished().is_some()).map(|exit| (exit.is_sigkill(), exit.exit_code)).max();
            (life.killed, life.exit_code) = (worst.is_some_and(|(killed, _)| killed), worst.map(|(_, code)| code));
            (life.is_over, life.exited) = (true, Some(now));
        }
    }

    /// Ends every pod whose UID `is_gone`.
    pub fn lose_pods(&mut self, is_gone: impl Fn(&str) -> bool, now: f64) {
        for (_, life) in self.pods.iter_mut().filter(|(uid, life)| !life.is_over && is_gone(uid)) {
            life.deleted.get_or_insert(now);
            (life.is_over, life.is_ready) = (true, false);
        }
    }

    pub fn see_slice(&mut self, slice: &EndpointSlice, now: f64) {
        let ready = slice.endpoints.iter().flatten().filter(|endpoint| endpoint["conditions"]["ready"] != false);
        let ready =
            ready.filter_map(|endpoint| endpoint["targetRef"]["uid"].as_str().or(endpoint["addresses"][0].as_str()));
        let ready = ready.map(String::from).collect();
        self.change_slices(now, |slices| drop(slices.insert(slice.metadata.uid.to_string(), ready)));
    }

    pub fn lose_slices(&mut self, is_gone: impl Fn(&str) -> bool, now: f64) {
        self.change_slices(now, |slices| slices.retain(|uid, _| !is_gone(uid)));
    }

    fn change_slices(&mut self, now: f64, change: impl FnOnce(&mut HashMap<String, BTreeSet<String>>)) {
        let before: BTreeSet<String> = self.slices.values().flatten().cloned().collect();
        change(&mut self.slices);
        let after: BTreeSet<&String> = self.slices.values().flatten().collect();
        for uid in before.iter().filter(|uid| !after.contains(uid)) {
            if let Some(life) = self.pods.get_mut(uid) {
                life.unrouted = Some(now);
            }
        }
        if self.ready_endpoints.last().is_none_or(|(_, count)| *count != after.len()) {
            self.ready_endpoints.push((now, after.len()));
        }
    }

    pub fn see_tick(&mut self, tick: Tick, now: f64) {
        let began = now - tick.at_ms as f64 / 1000.0;
        self.load_began = Some(self.load_began.map_or(began, |earliest| earliest.min(began)));
        self.complete_ms = tick.complete_ms;
        for (batch, count) in tick.ended {
            *self.requests.entry(batch).or_default() += count;
        }
    }

    /// The requests that started from `from` until before `to`: when, which, and how many.
    pub fn requests(&self, from: f64, to: f64) -> impl Iterator<Item = (f64, Batch, u64)> {
        let timed = self.requests.iter().map(|(batch, count)| (self.on_our_clock(batch.started_ms), *batch, *count));
        timed.filter(move |(started, ..)| (from..to).contains(started))
    }

    /// The fate of every request that started before this is known.
    pub fn complete_until(&self) -> f64 {
        self.on_our_clock(self.complete_ms)
    }

    fn on_our_clock(&self, ms: u64) -> f64 {
        self.load_began.unwrap_or(f64::NEG_INFINITY) + ms as f64 / 1000.0
    }

    /// Whether any ready endpoint is one of our pods.
    pub fn routes_to_a_pod(&self) -> bool {
        self.slices.values().flatten().any(|uid| self.pods.contains_key(uid))
    }

    /// The UIDs of the pods that are starting, running or stopping.
    pub fn live_pods(&self) -> BTreeSet<String> {
        self.pods.iter().filter(|(_, life)| !life.is_over).map(|(uid, _)| uid.clone()).collect()
    }

    /// How many pods there are, if all are ready and none is among `old`.
    pub fn settled_pods(&self, old: &BTreeSet<String>) -> Option<usize> {
        let mut live = self.pods.iter().filter(|(_, life)| !life.is_over);
        live.try_fold(0, |count, (uid, life)| (life.is_ready && !old.contains(uid)).then_some(count + 1))
    }
}
