//! Turns what the watches deliver into incidents and measurements. It has no clock and does no I/O.

use std::sync::Arc;

use foldhash::HashMap;
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::departures::{Departures, Finding};
use super::endpoints::{Change, Endpoints};
use super::incident::{Incident, Reason};
use super::objects::{ObjectRef, Pod, Uid};
use super::pods::{Lookup, Pods};
use super::verdict::{Coverage, Oddity, Shape, Verdict};
use crate::engine::index::Index;
use crate::engine::termination::{self, Deletion, KubeletEvent, News, Notice, PodStatus, Record, Sighting, Stop};

/// A deletion that we hear of later than this cannot be timed against the slices.
const FRESH_SECONDS: i64 = 10;
const NOTICES_PER_POD: usize = 64;

pub enum Output {
    Incident(Incident),
    /// It becomes an incident if the pod's owner still wants replicas.
    Outage(Outage),
    Stop {
        workload: Arc<ObjectRef>,
        stop: Stop,
    },
    EndpointLag(SignedDuration),
    /// A pod that the webhook should have been asked about was created.
    NewPod,
}

/// A pod as it was when something happened to it.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub pod: ObjectRef,
    pub shape: Arc<Shape>,
    verdict: Option<Arc<Verdict>>,
}

impl Snapshot {
    /// `None` unless the pod's pause is this container's.
    fn pause_without_hook(&self, container: &str) -> Option<u32> {
        self.verdict.as_ref()?.shortest_pause.as_ref().filter(|(name, _)| **name == *container)?;
        self.shape.facts.container(container)?.built_in_delay().try_into().ok()
    }

    fn incident(&self, reason: Reason, container: Option<&str>, at: Timestamp, note: String) -> Incident {
        Incident {
            reason,
            subject: self.pod.clone(),
            workload: self.shape.workload.clone(),
            container: container.map(str::to_owned),
            occurrence: String::new(),
            likeness: self.shape.facts.grace.to_string(),
            at,
            note,
            policies: self.verdict.as_ref().map_or_default(|verdict| verdict.policies.clone()),
        }
    }
}

pub struct Outage {
    pub last: Arc<Snapshot>,
    service: Arc<ObjectRef>,
    lasted: Option<SignedDuration>,
    still_serving: bool,
    at: Timestamp,
}

impl Outage {
    pub fn incident(&self, wanted: u32) -> Incident {
        let (pod, workload) = (&self.last.pod, &self.last.shape.workload);
        let owner = format!("{} {}", workload.kind, workload.name);
        let note = termination::no_ready_endpoints(&pod.name, &owner, wanted, self.lasted, self.still_serving);
        let on_pod = self.last.incident(Reason::NoReadyEndpoints, None, self.at, note);
        Incident { subject: (*self.service).clone(), occurrence: pod.uid.to_string(), ..on_pod }
    }
}

/// How an object reached us. Only a watch tells when something happened.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    Listed,
    Changed,
    Removed,
}

/// The last version of a pod with a kill that is held back.
struct Doubt {
    until: Timestamp,
    deletion: Option<Deletion>,
    status: PodStatus,
}

#[derive(Default)]
pub struct Detector {
    pub pods: Pods,
    pub endpoints: Endpoints,
    departures: Departures<Arc<Snapshot>>,
    notices: HashMap<Box<str>, Vec<Notice>>,
    doubts: HashMap<Uid, Doubt>,
    /// While the slices' watch is behind, a pod would seem to stay routed.
    pub slices_are_current: bool,
    pub outputs: Vec<Output>,
}

impl Detector {
    pub fn new(coverage: Coverage) -> Self {
        Self { pods: Pods::new(coverage), ..Self::default() }
    }

    pub fn pod(&mut self, pod: Pod, delivery: Delivery, index: &Index, lookup: Option<Lookup>, now: Timestamp) {
        let (object, deletion, status) = pod.split();
        let is_new = delivery == Delivery::Changed && self.pods.get(&object.metadata.uid).is_none();
        let uid = self.pods.apply(&object, deletion.is_none() && !status.is_finished(), index, lookup);
        if is_new && self.snapshot(&uid).is_some_and(|pod| pod.verdict.is_some()) {
            self.outputs.push(Output::NewPod);
        }
        let sighting = Sighting { deletion, status: &status, is_next: delivery != Delivery::Listed && !is_new };
        self.doubts.remove(&uid);
        let in_doubt_until = self.observe(&uid, sighting, delivery, delivery != Delivery::Removed, now);
        if delivery == Delivery::Removed {
            if let Some(pod) = self.snapshot(&uid).filter(|pod| Record::was_forced(sighting, &pod.shape.facts)) {
                let note = termination::force_deleted(&status);
                self.outputs.push(Output::Incident(pod.incident(Reason::ForceDeleted, None, now, note)));
            }
            self.forget(&uid, now);
        } else if let Some(until) = in_doubt_until {
            self.doubts.insert(uid, Doubt { until, deletion, status });
        }
    }

    pub fn end_pod_listing(&mut self, now: Timestamp) {
        self.pods.unlisted().iter().for_each(|uid| self.forget(uid, now));
    }

    pub fn kubelet_event(&mut self, event: &KubeletEvent, now: Timestamp) {
        let uid = &*event.involved_object.uid;
        let notices = self.notices.entry(uid.into()).or_default();
        for notice in event.notices() {
            if !notices.contains(&notice) {
                notices.push(notice);
            }
        }
        notices.drain(..notices.len().saturating_sub(NOTICES_PER_POD));
        notices.shrink_to_fit();
        if let Some(Notice { container, at, .. }) = event.failed_hook() {
            // Its time is cut to whole seconds, and it may come when the pod is long gone.
            let failed = at.checked_add(SignedDuration::from_secs(1)).map_or(now, |latest| latest.min(now));
            let findings = self.departures.pause_cut_short(uid, failed, |pod| pod.pause_without_hook(&container));
            self.report(findings, now);
        }
        if let Some((uid, doubt)) = self.doubts.remove_entry(uid) {
            self.reconsider(uid, doubt, true, now);
        }
    }

    /// The kubelet's events outlive their pods, and some arrive after the pod has gone.
    pub fn forget_stray_notices(&mut self) {
        self.notices.retain(|uid, _| self.pods.get(uid).is_some());
        self.notices.shrink_to_fit();
    }

    pub fn slices_changed(&mut self, changes: Vec<Change>, now: Timestamp) {
        for change in changes {
            let findings = self.departures.changed(change, now);
            self.report(findings, now);
        }
    }

    /// Until `has_notices`, the kubelet's events are still being listed and no kill is called unknown.
    pub fn tick(&mut self, has_notices: bool, now: Timestamp) {
        for (uid, doubt) in self.doubts.extract_if(|_, doubt| has_notices && doubt.until <= now).collect::<Vec<_>>() {
            self.reconsider(uid, doubt, true, now);
        }
        let findings = self.departures.tick(&self.endpoints, now);
        self.report(findings, now);
    }

    fn forget(&mut self, uid: &Uid, now: Timestamp) {
        if let Some(doubt) = self.doubts.remove(uid) {
            self.reconsider(uid.clone(), doubt, false, now);
        }
        self.notices.remove(&**uid);
        self.pods.remove(uid);
    }

    fn snapshot(&self, uid: &str) -> Option<Snapshot> {
        let (uid, entry) = self.pods.get(uid)?;
        let pod = ObjectRef::pod(&entry.shape.workload.namespace, &entry.name, uid);
        Some(Snapshot { pod, shape: entry.shape.clone(), verdict: self.pods.census.verdict(&entry.shape).cloned() })
    }

    fn reconsider(&mut self, uid: Uid, doubt: Doubt, patient: bool, now: Timestamp) {
        let sighting = Sighting { deletion: doubt.deletion, status: &doubt.status, is_next: false };
        if let Some(until) = self.observe(&uid, sighting, Delivery::Listed, patient, now) {
            self.doubts.insert(uid, Doubt { until, ..doubt });
        }
    }

    /// Says until when a kill is left in doubt.
    fn observe(
        &mut self,
        uid: &Uid,
        sighting: Sighting,
        delivery: Delivery,
        patient: bool,
        now: Timestamp,
    ) -> Option<Timestamp> {
        let entry = self.pods.get_mut(uid)?;
        let mut record = entry.record.take().map_or_else(Record::default, |record| *record);
        let notices = self.notices.get(&**uid).map_or(&[][..], Vec::as_slice);
        let News { deletion_began, kills, stop, in_doubt_until } =
            record.observe(sighting, &entry.shape.facts, notices, now, patient);
        entry.record = (record != Record::default()).then(|| Box::new(record));
        let has_news = deletion_began.is_some() || !kills.is_empty() || stop.is_some();
        let Some(pod) = has_news.then(|| self.snapshot(uid)).flatten() else { return in_doubt_until };

        let facts = &pod.shape.facts;
        for kill in kills {
            let told =
                pod.incident(Reason::SigKilled(kill.cause), Some(&kill.container), kill.finished, kill.note(facts));
            let likeness = format!("{} {}", told.likeness, kill.advice(facts));
            self.outputs.push(Output::Incident(Incident { occurrence: kill.run, likeness, ..told }));
        }
        if let Some(stop) = stop {
            if let Some((container, note)) = stop.near_limit_note().filter(|_| pod.verdict.is_some()) {
                let incident = pod.incident(Reason::NearGraceLimit, Some(container), stop.finished, note);
                self.outputs.push(Output::Incident(incident));
            }
            if delivery != Delivery::Listed {
                self.outputs.push(Output::Stop { workload: pod.shape.workload.clone(), stop });
            }
        }
        let is_fresh = |deletion: Deletion| now.as_second() - deletion.began() <= FRESH_SECONDS;
        if delivery != Delivery::Listed && self.slices_are_current && deletion_began.is_some_and(is_fresh) {
            let pause = pod.verdict.as_ref().and_then(|verdict| Some(verdict.shortest_pause.as_ref()?.1));
            let findings = self.departures.deleted(uid.clone(), Arc::new(pod), pause, now);
            self.report(findings, now);
        }
        in_doubt_until
    }

    /// What was timed so far would include the time for which the slices' watch was away.
    pub fn slices_fell_behind(&mut self) {
        self.slices_are_current = false;
        self.departures = Departures::default();
    }

    fn report(&mut self, findings: Vec<Finding<Arc<Snapshot>>>, now: Timestamp) {
        self.outputs.extend(findings.into_iter().filter_map(|finding| match finding {
            Finding::Lag(lag) => Some(Output::EndpointLag(lag)),
            Finding::StoppedWhileRouted { pod, service, pause, routed_for } => {
                let verdict = pod.verdict.as_ref()?;
                let Oddity { is_for_metrics, never_drains, .. } = verdict.oddity_of(&service.name);
                let (container, planned) =
                    verdict.shortest_pause.as_ref().filter(|_| !(is_for_metrics && never_drains))?;
                let hook_failed = pause < *planned;
                let note = termination::stopped_while_routed(
                    container,
                    &service.name,
                    pause,
                    hook_failed,
                    never_drains,
                    routed_for,
                );
                Some(Output::Incident(pod.incident(Reason::StoppedWhileRouted, Some(container), now, note)))
            }
            Finding::Outage { pod, service, lasted, still_serving } => {
                let matters =
                    pod.verdict.as_ref()?.is_served_by(&service.name) && self.endpoints.has_service(&service.uid);
                matters.then_some(Output::Outage(Outage { last: pod, service, lasted, still_serving, at: now }))
            }
        }));
    }
}
