//! Joins the deletion of a pod to what the EndpointSlices show of it. The two come by separate
//! watches, in either order. All times are this replica's own, but for a hook's failure.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::endpoints::{Change, Endpoints};
use super::objects::{ObjectRef, Uid};

/// How long kube-proxy may take to act on a slice.
const PROXY_DELAY: SignedDuration = SignedDuration::from_secs(1);
/// Time for a scale-down or a deletion of the owner to show.
const OUTAGE_SETTLES: SignedDuration = SignedDuration::from_secs(2);
/// A Service's slices are written one by one, so between two writes it can seem to have no endpoint.
const SHORTEST_OUTAGE: SignedDuration = SignedDuration::from_millis(100);
const MEMORY: SignedDuration = SignedDuration::from_mins(2);

#[derive(Debug, PartialEq)]
pub enum Finding<P> {
    /// The time from a pod's deletion until a slice showed it.
    Lag(SignedDuration),
    StoppedWhileRouted {
        pod: P,
        service: Arc<ObjectRef>,
        pause: u32,
        routed_for: SignedDuration,
    },
    /// `lasted` is known if an endpoint is ready again.
    Outage {
        pod: P,
        service: Arc<ObjectRef>,
        lasted: Option<SignedDuration>,
        still_serving: bool,
    },
}

struct Departure<P> {
    /// When the deletion was seen, the pod, and its pause if that is known and has not been reported.
    deleted: Option<(Timestamp, P, Option<u32>)>,
    /// When a slice first showed the pod as terminating, or dropped it.
    shown: Option<Timestamp>,
    unrouted: Option<(Timestamp, Arc<ObjectRef>)>,
    lag_found: bool,
    touched: Timestamp,
}

struct Outage {
    service: Arc<ObjectRef>,
    pods: Vec<Uid>,
    still_serving: bool,
    began: Timestamp,
    ended: Option<Timestamp>,
}

/// `P` is whatever the caller needs to report on a pod, which may be gone by then.
pub struct Departures<P> {
    pods: HashMap<Uid, Departure<P>>,
    touches: VecDeque<(Timestamp, Uid)>,
    outages: VecDeque<Outage>,
}

impl<P> Default for Departures<P> {
    fn default() -> Self {
        Self { pods: HashMap::default(), touches: VecDeque::new(), outages: VecDeque::new() }
    }
}

impl<P: Clone> Departures<P> {
    pub fn deleted(&mut self, uid: Uid, pod: P, pause: Option<u32>, now: Timestamp) -> Vec<Finding<P>> {
        let departure = self.touch(uid, now);
        // A pod that left its Service well before, by failing a probe, says nothing about the lag.
        departure.shown.take_if(|shown| now.duration_since(*shown) > PROXY_DELAY);
        departure.deleted = Some((now, pod, pause));
        departure.findings()
    }

    /// A hook of the pod failed at `failed`. If it was the pod's pause, `remaining` gives the seconds that were left.
    pub fn pause_cut_short(
        &mut self,
        pod: &str,
        failed: Timestamp,
        remaining: impl FnOnce(&P) -> Option<u32>,
    ) -> Vec<Finding<P>> {
        let Some(departure) = self.pods.get_mut(pod) else { return Vec::new() };
        if let Some((deleted, pod, Some(pause))) = &mut departure.deleted
            && let Some(remaining) = remaining(pod)
        {
            let elapsed = u32::try_from(failed.duration_since(*deleted).as_secs()).unwrap_or(0);
            *pause = elapsed.saturating_add(remaining).min(*pause);
        }
        departure.findings()
    }

    pub fn changed(&mut self, change: Change, now: Timestamp) -> Vec<Finding<P>> {
        let (pod, service) = match change {
            Change::Terminating { pod } => (pod, None),
            Change::Unrouted { pod, service } => (pod, Some(service)),
            Change::NoneReady { service, pods, still_serving } => {
                self.outages.push_back(Outage { service, pods, still_serving, began: now, ended: None });
                return Vec::new();
            }
            Change::ReadyAgain { service } => {
                for outage in self.outages.iter_mut().filter(|outage| outage.service.uid == service) {
                    outage.ended.get_or_insert(now);
                }
                return Vec::new();
            }
        };
        let departure = self.touch(pod, now);
        departure.shown.get_or_insert(now);
        if let Some(service) = service {
            departure.unrouted = Some((now, service));
        }
        departure.findings()
    }

    pub fn tick(&mut self, endpoints: &Endpoints, now: Timestamp) -> Vec<Finding<P>> {
        let mut findings = Vec::new();
        while let Some(outage) = self.outages.pop_front_if(|it| now.duration_since(it.began) >= OUTAGE_SETTLES) {
            let lasted = outage.ended.map(|ended| ended.duration_since(outage.began));
            let deleted = outage.pods.iter().find_map(|pod| self.pods.get(pod)?.deleted.as_ref());
            if let Some((_, pod, _)) = deleted
                && lasted.is_none_or(|lasted| lasted >= SHORTEST_OUTAGE)
            {
                let Outage { service, still_serving, .. } = outage;
                findings.push(Finding::Outage { pod: pod.clone(), service, lasted, still_serving });
            }
        }
        while let Some((touched, uid)) = self.touches.pop_front_if(|(at, _)| now.duration_since(*at) >= MEMORY) {
            let Some(departure) = self.pods.get(&uid).filter(|departure| departure.touched == touched) else {
                continue;
            };
            if departure.deleted.is_some() && endpoints.routes_to(&uid) {
                self.touch(uid, now);
            } else {
                self.pods.remove(&uid);
            }
        }
        findings
    }

    fn touch(&mut self, pod: Uid, now: Timestamp) -> &mut Departure<P> {
        self.touches.push_back((now, pod.clone()));
        let new = Departure { deleted: None, shown: None, unrouted: None, lag_found: false, touched: now };
        let departure = self.pods.entry(pod).or_insert(new);
        departure.touched = now;
        departure
    }
}

impl<P: Clone> Departure<P> {
    fn findings(&mut self) -> Vec<Finding<P>> {
        let mut findings = Vec::new();
        let Some((deleted, pod, pause)) = &mut self.deleted else { return findings };
        if let Some(shown) = self.shown
            && !std::mem::replace(&mut self.lag_found, true)
        {
            findings.push(Finding::Lag(shown.duration_since(*deleted).max(SignedDuration::ZERO)));
        }
        if let Some((unrouted, service)) = &self.unrouted {
            let routed_for = unrouted.duration_since(*deleted);
            let ran_out = |pause: &mut u32| SignedDuration::from_secs((*pause).into()) < routed_for + PROXY_DELAY;
            if let Some(pause) = pause.take_if(ran_out) {
                findings.push(Finding::StoppedWhileRouted {
                    pod: pod.clone(),
                    service: service.clone(),
                    pause,
                    routed_for,
                });
            }
        }
        findings
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::controller::endpoints::tests::slice;

    enum Step {
        Delete(Option<u32>),
        HookFails,
        Slice(&'static [&'static str]),
    }
    use Step::{Delete, HookFails, Slice};

    /// Pod `a` is the only endpoint of `web` to begin with. Times are milliseconds.
    fn play(steps: &[(i64, Step)]) -> Vec<String> {
        let (mut endpoints, mut departures) = (Endpoints::default(), Departures::default());
        endpoints.apply(slice("one", "web", &["a"]));
        let mut findings = Vec::new();
        for (millisecond, step) in steps {
            let now = Timestamp::from_millisecond(*millisecond).unwrap();
            findings.extend(departures.tick(&endpoints, now));
            match step {
                Delete(pause) => findings.extend(departures.deleted("a".into(), (), *pause, now)),
                HookFails => findings.extend(departures.pause_cut_short("a", now, |()| Some(0))),
                Slice(pods) => (endpoints.apply(slice("one", "web", pods)).into_iter())
                    .for_each(|change| findings.extend(departures.changed(change, now))),
            }
        }
        findings.extend(departures.tick(&endpoints, Timestamp::from_second(1000).unwrap()));
        assert!(departures.pods.is_empty() && departures.touches.is_empty());
        let word = |finding| match finding {
            Finding::Lag(lag) => format!("lag {}", lag.as_millis()),
            Finding::StoppedWhileRouted { .. } => "routed".to_owned(),
            Finding::Outage { lasted, .. } => format!("outage {:?}", lasted.map(|lasted| lasted.as_millis())),
        };
        findings.into_iter().map(word).collect()
    }

    #[test]
    fn no_pause_is_too_short_whichever_watch_is_first() {
        assert_eq!(play(&[(0, Delete(Some(0))), (20, Slice(&["a!", "b"]))]), ["lag 20", "routed"]);
        assert_eq!(play(&[(0, Slice(&["a!", "b"])), (20, Delete(Some(0)))]), ["lag 0", "routed"]);
        assert_eq!(play(&[(0, Delete(Some(0))), (300, Slice(&["b"]))]), ["lag 300", "routed"]);
    }

    #[test]
    fn a_pause_must_outlast_the_slice_by_a_second() {
        assert_eq!(play(&[(0, Delete(Some(5))), (4000, Slice(&["a!", "b"]))]), ["lag 4000"]);
        assert_eq!(play(&[(0, Delete(Some(5))), (4001, Slice(&["a!", "b"]))]), ["lag 4001", "routed"]);
        assert_eq!(play(&[(0, Delete(None)), (9000, Slice(&["a!", "b"]))]), ["lag 9000"]);
    }

    #[test]
    fn a_pod_is_remembered_for_as_long_as_it_is_routed_to() {
        assert_eq!(play(&[(0, Delete(Some(5))), (300_000, Slice(&["b"]))]), ["lag 300000", "routed"]);
    }

    #[test]
    fn a_pause_ends_when_its_hook_fails() {
        assert_eq!(play(&[(0, Delete(Some(5))), (20, Slice(&["a!", "b"])), (90, HookFails)]), ["lag 20", "routed"]);
        assert_eq!(play(&[(0, Delete(Some(5))), (20, Slice(&["a!", "b"])), (3000, HookFails)]), ["lag 20"]);
    }

    #[test]
    fn an_earlier_spell_out_of_the_service_hides_nothing() {
        let steps = [(0, Slice(&["b"])), (5000, Slice(&["a", "b"])), (9000, Delete(Some(0))), (9020, Slice(&["b"]))];
        assert_eq!(play(&steps), ["lag 20", "routed"]);
    }

    #[test]
    fn a_pod_that_was_unready_anyway_is_not_reported() {
        assert!(play(&[(0, Slice(&[])), (5000, Delete(Some(0)))]).is_empty());
    }

    #[test]
    fn an_outage_is_reported_even_if_it_is_over() {
        assert_eq!(play(&[(0, Delete(Some(5))), (10, Slice(&["a!"]))]), ["lag 10", "outage None"]);
        let over = play(&[(0, Delete(Some(5))), (10, Slice(&["a!"])), (1210, Slice(&["a!", "b"]))]);
        assert_eq!(over, ["lag 10", "outage Some(1200)"]);
        assert_eq!(play(&[(0, Delete(Some(5))), (10, Slice(&["a!"])), (15, Slice(&["a!", "b"]))]), ["lag 10"]);
    }
}
