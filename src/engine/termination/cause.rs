//! Decides why a container was killed. No status field says so: the evidence is who began the
//! stop, and how long after that the container ended.

use k8s_openapi::jiff::Timestamp;

use super::status::{Deletion, Exit, Notice, NoticeKind, PodStatus};
use crate::engine::hook::Hook;
use crate::engine::pod::{ContainerFacts, PodFacts};
use crate::engine::probe::ProbeKind;

/// The kubelet always leaves this long between the stop signal and SIGKILL.
pub(super) const SIGNAL_TO_KILL: i64 = 2;
/// Timestamps are whole seconds, from the clocks of two machines.
pub(super) const ROUNDING: i64 = 1;
/// How late a busy kubelet may be with a kill that it has announced.
const LATENESS: i64 = 30;
/// From the last kill in a pod to the end of its sandbox.
const USUAL_TEARDOWN: i64 = 5;
const LONGEST_TEARDOWN: i64 = 120;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    GraceExpired,
    PreStopOverran,
    GraceShortened,
    ProbeRestart,
    NodeEviction,
    Deadline,
    Unknown,
}

impl Cause {
    pub fn name(self) -> &'static str {
        match self {
            Self::GraceExpired => "grace-expired",
            Self::PreStopOverran => "prestop-overran",
            Self::GraceShortened => "grace-shortened",
            Self::ProbeRestart => "probe-restart",
            Self::NodeEviction => "node-eviction",
            Self::Deadline => "deadline",
            Self::Unknown => "unknown",
        }
    }
}

/// What began the stop.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Trigger {
    /// With the reason of the `DisruptionTarget` condition.
    Deletion(Option<String>),
    MainContainersEnded,
    Probe(ProbeKind),
    PostStart,
    /// With the pod's `status.reason`.
    Node(String),
    Deadline,
    /// It announced the stop and gave no reason, as for a new image or a resize.
    Kubelet,
    Unseen,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kill {
    pub container: String,
    /// Tells this exit from the container's others.
    pub run: String,
    pub finished: Timestamp,
    pub cause: Cause,
    pub(super) trigger: Trigger,
    /// Seconds from the start of the stop to the exit.
    pub(super) took: Option<i64>,
    /// The grace period that applied to this stop.
    pub(super) grace: i64,
    pub(super) hook_failed: bool,
    /// Seconds into the stop at which the last ordinary container ended, for a sidecar.
    pub(super) waited: i64,
}

/// Of an exit, in the status at hand.
#[derive(Clone, Copy)]
pub(super) struct Standing {
    /// The container has not been restarted since.
    pub is_last: bool,
    /// The status before this one did not show it.
    pub is_news: bool,
}

/// Everything known about one pod.
pub(super) struct Evidence<'a> {
    pub facts: &'a PodFacts,
    pub status: &'a PodStatus,
    pub notices: &'a [Notice],
    /// As first seen.
    pub deletion: Option<Deletion>,
    /// A later request's shorter grace period.
    pub hurried: Option<Deletion>,
}

impl Evidence<'_> {
    pub fn explain(&self, name: &str, exit: &Exit, finished: Timestamp, standing: Standing) -> Kill {
        let Standing { is_last, is_news } = standing;
        let container = self.facts.container(name);
        let end = finished.as_second();
        let started = exit.started_at.as_ref().map_or(i64::MIN, |time| time.0.as_second());
        // The kubelet announces a stop by the same clock that times the exit.
        let latest = |wanted: fn(NoticeKind) -> bool| {
            let during_run = |notice: &&Notice| (started..=end).contains(&notice.at.as_second());
            let notices = self.notices.iter().filter(|notice| &*notice.container == name && wanted(notice.kind));
            notices.filter(during_run).map(|notice| (notice.kind, notice.at.as_second())).max_by_key(|(_, at)| *at)
        };
        let stopping = latest(|kind| kind == NoticeKind::Stopping).map(|(_, at)| at);
        let restarting = latest(|kind| matches!(kind, NoticeKind::ProbeFailed(_) | NoticeKind::PostStartFailed));
        let hook_failure = latest(|kind| kind == NoticeKind::PreStopFailed).map(|(_, at)| at);
        let is_sidecar = container.is_some_and(|container| container.is_sidecar);
        let main_ended = self.main_containers_ended().filter(|ended| is_sidecar && *ended <= end);

        let stop = (restarting.and_then(|(kind, at)| self.restart(container, kind, at, end)))
            .or_else(|| self.by_kubelet(stopping, end, is_news).filter(|_| is_last))
            .or_else(|| self.by_deletion(stopping, end).filter(|_| is_last))
            .or_else(|| self.after_job(main_ended, stopping, end).filter(|_| is_last))
            .or_else(|| self.as_announced(stopping?, end))
            .or_else(|| self.early_in_a_stop(stopping, end).filter(|_| is_last));
        let (mut cause, trigger, began, grace) = stop.unwrap_or((Cause::Unknown, Trigger::Unseen, None, 0));
        let took = began.map(|began| end.saturating_sub(began).max(0));
        // A hook that is abandoned fails too, but only when its container dies.
        let hook_failed = began.zip(hook_failure).is_some_and(|(began, at)| (began..began + grace).contains(&at));
        if cause == Cause::GraceExpired && !hook_failed {
            // A sidecar also ends late when it has waited for the others.
            let late =
                took.is_some_and(|took| took >= grace + SIGNAL_TO_KILL) && (!is_sidecar || hook_failure.is_some());
            if container.is_some_and(|container| overran(&container.hook, grace, late)) {
                cause = Cause::PreStopOverran;
            }
        }
        let waited = main_ended.zip(began).map_or(0, |(ended, began)| (ended - began).max(0));
        let run = exit.run(finished);
        Kill { container: name.to_owned(), run, finished, cause, trigger, took, grace, hook_failed, waited }
    }

    /// Without a probe that restarts it or a reason to end the pod, the kubelet kills only a container that has run for
    /// its whole grace period.
    pub fn an_event_could_explain(&self, name: &str, exit: &Exit, finished: Timestamp) -> bool {
        let has_probe = |kind| self.facts.container(name).is_some_and(|container| container.probe(kind).is_some());
        let ran_for = exit.started_at.as_ref().map(|started| finished.as_second() - started.0.as_second());
        has_probe(ProbeKind::Liveness)
            || has_probe(ProbeKind::Startup)
            || self.kubelets_reason().is_some()
            || ran_for.is_none_or(|seconds| seconds >= self.own_grace() - ROUNDING)
    }

    fn restart(&self, container: Option<&ContainerFacts>, kind: NoticeKind, at: i64, end: i64) -> Option<Reading> {
        let (cause, trigger, own_grace) = match kind {
            NoticeKind::ProbeFailed(probe) => {
                (Cause::ProbeRestart, Trigger::Probe(probe), container.and_then(|it| it.own_grace(probe)))
            }
            _ => (Cause::GraceExpired, Trigger::PostStart, None),
        };
        let grace = own_grace.map_or(self.own_grace(), seconds);
        (end - at <= grace + LATENESS).then_some((cause, trigger, Some(at), grace))
    }

    /// The reason is the whole pod's, also when this container had ended before.
    fn by_kubelet(&self, stopping: Option<i64>, end: i64, is_news: bool) -> Option<Reading> {
        let (cause, trigger) = self.kubelets_reason()?;
        let pod_outlived_it_by = self.status.sandbox_stopped().map(|at| at.as_second() - end);
        let grace = self.own_grace();
        let is_part_of_it = match stopping {
            // A node that evicts gives what time it likes.
            Some(began) if cause == Cause::Deadline && end - began < grace - ROUNDING => false,
            Some(_) => pod_outlived_it_by.is_none_or(|seconds| seconds <= LONGEST_TEARDOWN),
            // The kubelet shows the reason and the exits that it caused together.
            None => is_news || pod_outlived_it_by.is_some_and(|seconds| seconds <= USUAL_TEARDOWN),
        };
        is_part_of_it.then_some((cause, trigger, stopping, grace))
    }

    fn kubelets_reason(&self) -> Option<(Cause, Trigger)> {
        let reason = &*self.status.reason;
        let by_node = matches!(reason, "Evicted" | "Terminated" | "Preempting" | "NodeShutdown" | "Shutdown")
            || self.status.disruption() == Some("TerminationByKubelet");
        if reason == "DeadlineExceeded" {
            return Some((Cause::Deadline, Trigger::Deadline));
        }
        by_node.then(|| (Cause::NodeEviction, Trigger::Node(reason.to_owned())))
    }

    fn by_deletion(&self, stopping: Option<i64>, end: i64) -> Option<Reading> {
        let trigger = Trigger::Deletion(self.status.disruption().map(str::to_owned));
        let expired = |began: i64, grace: i64| end - began >= grace - ROUNDING;
        let first = self.deletion?;
        // The node's clock may be behind the API server's, or the kubelet may have begun again.
        let began = [stopping, Some(first.began())].into_iter().flatten().find(|began| expired(*began, first.grace));
        if let Some(began) = began {
            let cause = if first.grace < self.own_grace() { Cause::GraceShortened } else { Cause::GraceExpired };
            return Some((cause, trigger, Some(began), first.grace));
        }
        let hurried = self.hurried.filter(|hurried| expired(hurried.began(), hurried.grace))?;
        Some((Cause::GraceShortened, trigger, Some(stopping.unwrap_or(first.began())), hurried.grace))
    }

    fn after_job(&self, main_ended: Option<i64>, stopping: Option<i64>, end: i64) -> Option<Reading> {
        let main_ended = main_ended.filter(|_| self.facts.runs_to_completion)?;
        let (began, grace) = (stopping.unwrap_or(main_ended), self.own_grace());
        (end - began >= grace - ROUNDING).then_some((
            Cause::GraceExpired,
            Trigger::MainContainersEnded,
            Some(began),
            grace,
        ))
    }

    fn as_announced(&self, began: i64, end: i64) -> Option<Reading> {
        let grace = self.own_grace();
        let is_on_time = (grace - ROUNDING..=grace + LATENESS).contains(&(end - began));
        is_on_time.then_some((Cause::GraceExpired, Trigger::Kubelet, Some(began), grace))
    }

    fn early_in_a_stop(&self, stopping: Option<i64>, end: i64) -> Option<Reading> {
        let (began, grace) = match self.deletion {
            Some(deletion) => (stopping.unwrap_or(deletion.began()), deletion.grace),
            None if self.kubelets_reason()?.0 == Cause::Deadline => (stopping?, self.own_grace()),
            None => return None,
        };
        (0..grace - ROUNDING).contains(&(end - began)).then_some((Cause::Unknown, Trigger::Unseen, Some(began), grace))
    }

    fn main_containers_ended(&self) -> Option<i64> {
        let ends = self.status.container_statuses.iter().map(|it| it.state.terminated.as_ref()?.finished());
        ends.collect::<Option<Vec<_>>>()?.into_iter().max().map(Timestamp::as_second)
    }

    pub fn own_grace(&self) -> i64 {
        seconds(self.facts.grace)
    }
}

/// The cause, what began the stop, when, and its grace period.
type Reading = (Cause, Trigger, Option<i64>, i64);

fn overran(hook: &Hook, grace: i64, ended_late: bool) -> bool {
    match (hook, hook_length(hook)) {
        (Hook::None | Hook::Broken(_), _) => false,
        (Hook::NativeSleep(_), Some(length)) => length >= grace,
        (_, length) => ended_late && length.is_none_or(|length| length >= grace),
    }
}

/// How long the hook holds the stop signal back, if it works and that is known.
pub(super) fn hook_length(hook: &Hook) -> Option<i64> {
    match hook {
        Hook::None | Hook::Broken(_) => Some(0),
        Hook::NativeSleep(seconds) | Hook::ExecSleep { at_least: seconds, .. } => Some((*seconds).into()),
        Hook::Script(script) => script.fully_known.then_some(script.known_length.into()),
    }
}

/// Cut off far above any real period, so that sums with it cannot overflow.
pub fn seconds(period: u64) -> i64 {
    u32::try_from(period).unwrap_or(u32::MAX).into()
}
