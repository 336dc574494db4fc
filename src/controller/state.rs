//! Everything that the controller remembers, and the routes between its parts.

use k8s_openapi::jiff::Timestamp;

use super::detector::{Detector, Outage, Output};
use super::events::Outbox;
use super::incident::{Incident, Reason};
use super::leader::Role;
use super::metrics::Metrics;
use super::sight::Sight;
use super::status::Statuses;
use super::verdict::Coverage;

/// Which lists have been read once, or are refused to us.
#[derive(Default)]
pub struct Listed {
    pub pods: bool,
    /// They come by two watches.
    pub kubelet_events: u64,
    pub replica_sets: bool,
    pub jobs: bool,
}

pub struct State {
    pub detector: Detector,
    pub outbox: Outbox,
    pub statuses: Statuses,
    pub metrics: Metrics,
    /// They wait for the owner to be asked whether it wants replicas.
    pub outages: Vec<Outage>,
    pub listed: Listed,
    pub leading: bool,
    pub sight: Sight,
}

impl State {
    pub fn new(coverage: Coverage, metrics: Metrics) -> Self {
        Self {
            detector: Detector::new(coverage),
            outbox: Outbox::default(),
            statuses: Statuses::default(),
            metrics,
            outages: Vec::new(),
            listed: Listed::default(),
            leading: false,
            sight: Sight::default(),
        }
    }

    pub fn set_role(&mut self, role: Role, now: Timestamp) {
        self.leading = role == Role::Leader;
        self.outbox.set_leading(self.leading);
        self.metrics.leader.set(self.leading.into());
        if role == Role::Follower {
            self.outbox.uncount().iter().for_each(|incident| self.statuses.uncount(incident));
            self.outbox.forget_old(now);
        }
    }

    /// Passes on what the detector and the outbox have produced, and says whether there is new work.
    pub fn route(&mut self, now: Timestamp) -> bool {
        let outputs = std::mem::take(&mut self.detector.outputs);
        let has_work = !outputs.is_empty();
        for output in outputs {
            match output {
                Output::Incident(incident) => self.outbox.push(incident, now),
                Output::Outage(outage) => self.outages.push(outage),
                _ if !self.leading => {}
                Output::Stop { workload, stop } => self.metrics.observe(&workload, &stop, now),
                Output::EndpointLag(lag) => self.metrics.endpoint_lag.observe(lag.as_secs_f64()),
                Output::NewPod => _ = self.metrics.new_pods.inc(),
            }
        }
        for incident in std::mem::take(&mut self.outbox.to_count) {
            log(&incident);
            self.metrics.count(&incident, now);
            self.statuses.count(&incident);
        }
        self.metrics.events_dropped.inc_by(std::mem::take(&mut self.outbox.dropped));
        has_work
    }

    /// Says whether a leader has anything left to write, and has it written without delay.
    pub fn hurry(&mut self) -> bool {
        self.outbox.hurry();
        self.leading && (!self.outbox.is_idle() || self.statuses.has_new_kills())
    }

    pub fn set_gauges(&self) {
        let (metrics, sums) = (&self.metrics, &self.detector.pods.census.sums);
        let whole = |count: usize| i64::try_from(count).unwrap_or(i64::MAX);
        let if_leading = |value: i64| if self.leading { value } else { 0 };
        metrics.cached_pods.set(whole(self.detector.pods.len()));
        metrics.events_waiting.set(if_leading(whole(self.outbox.len())));
        let (policies, unusable) = self.statuses.totals();
        for (state, count) in [("in-force", policies - unusable), ("unusable", unusable)] {
            metrics.policies.get_or_create(&[("state", state)]).set(if_leading(whole(count)));
        }
        // A pod that has both faults is shown with the one that a restart does not cure.
        let only_restart = sums.all.selected - sums.all.compliant - sums.all.violating;
        for (state, count) in
            [("compliant", sums.all.compliant), ("restart-needed", only_restart), ("violating", sums.all.violating)]
        {
            metrics.selected_pods.get_or_create(&[("state", state)]).set(if_leading(count.into()));
        }
        for (rule, pods) in &sums.pods_by_broken_rule {
            metrics.violating_pods.get_or_create(&[("rule", *rule)]).set(if_leading(*pods));
        }
    }
}

/// Events expire, and the log is what is left.
fn log(incident: &Incident) {
    let Incident { reason, subject, workload, .. } = incident;
    tracing::warn!(
        namespace = &*subject.namespace,
        kind = &*subject.kind,
        name = &*subject.name,
        container = incident.container.as_deref(),
        workload_kind = &*workload.kind,
        workload = &*workload.name,
        cause = if let Reason::SigKilled(cause) = reason { Some(cause.name()) } else { None },
        at = %incident.at,
        note = incident.note,
        "{}",
        reason.name()
    );
}
