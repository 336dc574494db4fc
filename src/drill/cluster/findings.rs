//! Works out from a drill's history how long traffic lagged, and what pause would cover it.

use std::ops::Range;

use super::history::{History, PodLife};
use crate::drill::load::Fate;

/// The default pause. A drill is one sample, so it never argues for less.
const LEAST_PAUSE: u32 = 5;
/// How much later than the kubelet we may hear of a deletion.
const WATCH_DELAY: f64 = 0.5;
/// How long a proxy may take to use an endpoint that has become ready.
const PROXY_DELAY: f64 = 2.0;
/// Refusals that follow each other, or a pod's exit, within this time have one cause.
const LONGEST_GAP: f64 = 3.0;

#[derive(Debug, Default, PartialEq)]
pub struct Findings {
    /// The longest that new connections still went to a pod after its deletion. It shows only when
    /// the pod has stopped listening by then: a client cannot tell which pod answered it.
    pub traffic_lag: Option<f64>,
    /// The longest from a pod's deletion until its endpoint was no longer ready.
    pub endpoint_lag: Option<f64>,
    /// Stretches with no ready endpoint.
    pub outages: Vec<Range<f64>>,
    /// Some connections were turned away during one.
    pub outage_lost_requests: bool,
    /// Connections were turned away by what may be a pod that counted as ready too early.
    pub blames_new_pods: bool,
    /// The shortest pause of the pods that were stopped.
    pub pause: u32,
    pub pause_may_fail: bool,
}

pub fn stopped_pods(history: &History, from: f64) -> Vec<(f64, &PodLife)> {
    let deleted = history.pods.values().filter_map(|life| Some((life.deleted.filter(|at| *at >= from)?, life)));
    let mut stopped: Vec<_> = deleted.collect();
    stopped.sort_by(|a, b| a.0.total_cmp(&b.0));
    stopped
}

impl Findings {
    pub fn new(history: &History, from: f64, to: f64) -> Self {
        let stopped = stopped_pods(history, from);
        let changes = &history.ready_endpoints;
        let ends = changes.iter().skip(1).map(|(at, _)| *at).chain([to]);
        let outages = changes.iter().zip(ends).filter(|((_, ready), end)| *ready == 0 && *end > from);
        let endpoint_lags = stopped.iter().filter_map(|(deleted, life)| Some((life.unrouted? - deleted).max(0.0)));
        let mut findings = Self {
            outages: outages.map(|((start, _), end)| start.max(from)..end).collect(),
            endpoint_lag: endpoint_lags.reduce(f64::max),
            pause: stopped.iter().map(|(_, life)| life.pause).min().unwrap_or(0),
            pause_may_fail: stopped.iter().any(|(_, life)| life.pause_may_fail),
            ..Self::default()
        };

        let lacks_readiness = history.pods.values().any(|life| life.lacks_readiness);
        let sure_pause = |life: &PodLife| if life.pause_may_fail { 0.0 } else { f64::from(life.pause) };
        let all_pause = findings.pause > 0 && !findings.pause_may_fail;
        let (requests, mut last_refusal, mut is_early) = (history.requests(from, to), f64::MIN, false);
        for (at, ..) in requests.filter(|(_, batch, _)| matches!(batch.fate, Fate::Refused | Fate::Unreachable)) {
            if findings.outages.iter().any(|outage| (outage.start..outage.end + PROXY_DELAY).contains(&at)) {
                findings.outage_lost_requests = true;
                continue;
            }
            // Of the pods that could have turned it away, blame the last: that never overstates the lag.
            let culprit = stopped.iter().rfind(|(deleted, life)| deleted + sure_pause(life) - WATCH_DELAY <= at);
            // Refusals that began while every old pod was in its pause, or long gone, never become lag.
            if at - std::mem::replace(&mut last_refusal, at) > LONGEST_GAP {
                let is_long_gone = |life: &PodLife| life.exited.is_some_and(|exited| at - exited > LONGEST_GAP);
                is_early = all_pause && culprit.is_none_or(|(_, life)| is_long_gone(life));
            }
            if let Some((deleted, _)) = culprit.filter(|_| !is_early) {
                findings.traffic_lag = Some(findings.traffic_lag.unwrap_or(0.0).max(at - deleted));
            }
            findings.blames_new_pods |= lacks_readiness || is_early;
        }
        findings
    }

    /// Half as much again as the lag seen, and no less than the pods have or the default.
    pub fn recommended_pause(&self) -> u32 {
        let lag = self.traffic_lag.into_iter().chain(self.endpoint_lag).fold(0.0, f64::max);
        ((lag * 1.5).ceil() as u32).max(self.pause).max(LEAST_PAUSE)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::feed::{Batch, Tick};
    use super::*;
    use crate::drill::load::Connection;

    /// The load's clock is 100 s behind ours, and its log arrives up to 3 s late.
    fn history(pause: u32, deletions: &[f64], failures: &[(f64, Fate)]) -> History {
        let mut history = History::default();
        for deleted in deletions {
            let life = PodLife { pause, deleted: Some(*deleted), unrouted: Some(deleted + 0.25), ..PodLife::default() };
            history.pods.insert(deleted.to_string(), life);
        }
        let batch = |&(at, fate): &(f64, Fate)| {
            let started_ms = ((at - 100.0) * 1000.0) as u64;
            (Batch { started_ms, connection: Connection::Fresh, fate, error_status: None }, 1)
        };
        history.see_tick(Tick { at_ms: 0, complete_ms: 0, ended: Vec::new() }, 103.0);
        history.see_tick(Tick { at_ms: 9000, complete_ms: 9000, ended: Vec::new() }, 109.0);
        history
            .see_tick(Tick { at_ms: 99_000, complete_ms: 99_000, ended: failures.iter().map(batch).collect() }, 201.0);
        history
    }

    fn lag_and_pause(history: &History) -> (Option<f64>, u32) {
        let findings = Findings::new(history, 100.0, 200.0);
        (findings.traffic_lag, findings.recommended_pause())
    }

    #[test]
    fn the_lag_runs_from_the_last_deletion_that_can_explain_a_failure() {
        let refused = |at| [(at, Fate::Refused)];
        assert_eq!(lag_and_pause(&history(0, &[110.0, 120.0], &refused(121.0))), (Some(1.0), 5));
        assert_eq!(lag_and_pause(&history(0, &[110.0, 120.0], &refused(119.75))), (Some(0.0), 5));
        // The second pod is still in its pause, so it was the first.
        assert_eq!(lag_and_pause(&history(5, &[110.0, 116.0], &refused(118.0))), (Some(8.0), 12));
    }

    #[test]
    fn a_cut_request_is_no_sign_of_lag_and_a_working_pause_is_kept() {
        assert_eq!(lag_and_pause(&history(30, &[110.0], &[(141.0, Fate::Cut)])), (None, 30));
    }

    #[test]
    fn refusals_that_began_during_the_pause_are_not_lag() {
        let refusals: Vec<_> = (0..24).map(|half| (110.5 + f64::from(half) / 2.0, Fate::Refused)).collect();
        let early = history(5, &[110.0], &refusals);
        assert_eq!(lag_and_pause(&early), (None, 5));
        assert!(Findings::new(&early, 100.0, 200.0).blames_new_pods);
        assert!(!Findings::new(&history(5, &[110.0], &refusals[12..]), 100.0, 200.0).blames_new_pods);
    }

    #[test]
    fn a_pod_that_is_long_gone_is_not_blamed() {
        let mut history = history(5, &[110.0, 122.0], &[(123.0, Fate::Refused)]);
        history.pods.values_mut().for_each(|life| life.exited = life.deleted.map(|deleted| deleted + 5.5));
        assert_eq!(lag_and_pause(&history), (None, 5));
    }

    #[test]
    fn refusals_during_a_hook_that_may_have_failed_are_lag() {
        let mut history = history(20, &[110.0], &[(111.5, Fate::Refused)]);
        history.pods.values_mut().for_each(|life| life.pause_may_fail = true);
        assert_eq!(lag_and_pause(&history), (Some(1.5), 20));
    }

    #[test]
    fn a_pause_counts_however_it_is_written() {
        for hook in [json!({"sleep": {"seconds": 20}}), json!({"exec": {"command": ["sh", "-c", "sleep 20"]}})] {
            let pod = json!({"spec": {"containers": [{"name": "app", "lifecycle": {"preStop": hook}}]}});
            let mut history = History::default();
            history.see_pod(&serde_json::from_value(pod).unwrap(), 101.0);
            history.lose_pods(|_| true, 110.0);
            assert_eq!(lag_and_pause(&history), (None, 20));
        }
    }

    #[test]
    fn an_outage_is_not_mistaken_for_lag() {
        let mut history = history(0, &[110.0], &[(130.0, Fate::Refused)]);
        history.ready_endpoints = vec![(0.0, 0), (1.0, 1), (110.25, 0), (131.0, 1)];
        let findings = Findings::new(&history, 100.0, 200.0);
        assert_eq!((findings.traffic_lag, findings.outage_lost_requests), (None, true));
        assert_eq!(findings.outages, vec![110.25..131.0; 1]);
    }
}
