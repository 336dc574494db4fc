//! Follows one pod from version to version, so that each exit is judged once.

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::EVENT_LIFETIME;
use super::cause::{Evidence, Kill, ROUNDING, SIGNAL_TO_KILL, Standing, Trigger, hook_length, seconds};
use super::status::{ContainerStatus, Deletion, Exit, Notice, NoticeKind, Sighting};
use crate::engine::pod::{PodFacts, PodOrigin};
use crate::engine::wire::Text;

/// Seconds by which a node's clock may be behind the API server's.
const CLOCK_SKEW: i64 = 15;
/// The kubelet sends its events in turn from a queue of 1,000, and its statuses do not wait for them.
const EVENT_DELAY: SignedDuration = SignedDuration::from_secs(30);
/// The pod's reason, such as a passed deadline, can come in a later status than its container's exit.
const REASON_DELAY: SignedDuration = SignedDuration::from_secs(3);

/// What has to be remembered of a pod. It stays the default until the pod is deleted or killed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    deletion: Option<Deletion>,
    hurried: Option<Deletion>,
    /// The container, its ID and the time of each kill handed out, while it is young enough to be handed out again.
    kills: Vec<(String, Text, Timestamp)>,
    held: Vec<Held>,
    stopped: bool,
}

/// A kill that waits for evidence. A crash loop can push it out of the pod's status meanwhile.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Held {
    container: String,
    exit: Exit,
    since: Timestamp,
}

/// What one version of a pod adds.
#[derive(Debug, Default)]
pub struct News {
    pub deletion_began: Option<Deletion>,
    pub kills: Vec<Kill>,
    pub stop: Option<Stop>,
    /// When to look again: a kill is held back, since the kubelet's event or the pod's reason may yet explain it.
    pub in_doubt_until: Option<Timestamp>,
}

/// A deletion that ended with a result for every container.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stop {
    pub finished: Timestamp,
    pub took: i64,
    pub grace: i64,
    /// The container that came close to being killed, and its pause.
    pub near_limit: Option<(String, i64)>,
}

impl Record {
    pub fn is_deleted(&self) -> bool {
        self.deletion.is_some()
    }

    /// With `patient`, a kill that nothing explains yet is held back for a later call.
    pub fn observe(
        &mut self,
        pod: Sighting,
        facts: &PodFacts,
        notices: &[Notice],
        now: Timestamp,
        patient: bool,
    ) -> News {
        let mut news = News { deletion_began: self.note_deletion(pod, facts, notices), ..News::default() };
        let evidence = Evidence { facts, status: pod.status, notices, deletion: self.deletion, hurried: self.hurried };
        let is_recent = |finished| now.duration_since(finished) < EVENT_LIFETIME;
        self.kills.retain(|(_, _, finished)| is_recent(*finished));
        let held = std::mem::take(&mut self.held);
        let pushed_out = held.iter().map(|held| (&*held.container, &held.exit, false));
        for (container, exit, is_last) in sigkills(pod).chain(pushed_out) {
            let Some(finished) = exit.finished().filter(|finished| is_recent(*finished)) else { continue };
            let is_this = |held: &Held| held.container == container && held.exit == *exit;
            let is_told = self
                .kills
                .iter()
                .any(|(name, id, at)| name == container && *id == exit.container_id && *at == finished);
            if is_told || self.held.iter().any(is_this) {
                continue;
            }
            let held_since = held.iter().find(|held| is_this(held)).map(|held| held.since);
            let standing = Standing { is_last, is_news: pod.is_next && held_since.is_none() };
            let (kill, since) = (evidence.explain(container, exit, finished, standing), held_since.unwrap_or(now));
            let until = match kill.trigger {
                _ if !patient => now,
                Trigger::Unseen if evidence.an_event_could_explain(container, exit, finished) => since + EVENT_DELAY,
                Trigger::Unseen | Trigger::Kubelet => since + REASON_DELAY,
                _ => now,
            };
            if now < until {
                news.in_doubt_until = Some(news.in_doubt_until.map_or(until, |other| other.min(until)));
                self.held.push(Held { container: kill.container, exit: exit.clone(), since });
            } else {
                self.kills.push((kill.container.clone(), exit.container_id.clone(), finished));
                news.kills.push(kill);
            }
        }
        if !self.stopped && !is_running(pod) {
            news.stop = stop(&evidence).filter(|stop| is_recent(stop.finished));
            self.stopped = news.stop.is_some();
        }
        news
    }

    /// Whether a pod that a watch saw removed in this state was still at work. A pod whose own
    /// grace period is 0 always goes like that, and a static pod does not stop with its mirror. The
    /// phase says nothing: a pod that is lost with its node is marked as failed first.
    pub fn was_forced(pod: Sighting, facts: &PodFacts) -> bool {
        is_running(pod) && facts.grace > 0 && facts.origin != PodOrigin::Mirror
    }

    fn note_deletion(&mut self, pod: Sighting, facts: &PodFacts, notices: &[Notice]) -> Option<Deletion> {
        let seen = pod.deletion?;
        let is_kubelets_last_write = seen.grace == 0 && !is_running(pod);
        match self.deletion {
            None if is_kubelets_last_write => {
                // The request itself was missed. If the pod was running then, the kubelet has said so.
                let stopping = notices.iter().filter(|notice| notice.kind == NoticeKind::Stopping);
                let began = stopping.map(|notice| notice.at).max().filter(|_| !facts.runs_to_completion)?;
                let grace = seconds(facts.grace);
                let deadline = Timestamp::from_second(began.as_second() + grace).ok()?;
                self.deletion = Some(Deletion { deadline, grace });
                None
            }
            None => Some(*self.deletion.insert(seen)),
            Some(first) => {
                if seen.grace < first.grace && !is_kubelets_last_write {
                    self.hurried = Some(seen);
                }
                None
            }
        }
    }
}

/// Each with its container's name, and whether the container has not run since.
fn sigkills(pod: Sighting<'_>) -> impl Iterator<Item = (&str, &Exit, bool)> {
    pod.status.containers().flat_map(|container| {
        let has_result = container.state.terminated.as_ref().is_some_and(|exit| exit.finished().is_some());
        let ran_again = has_result || container.state.running.is_some();
        [(&container.state, true), (&container.last_state, !ran_again)].into_iter().filter_map(|(state, is_last)| {
            Some((&*container.name, state.terminated.as_ref().filter(|exit| exit.is_sigkill())?, is_last))
        })
    })
}

fn is_running(pod: Sighting) -> bool {
    pod.status.containers().any(|container| container.state.running.is_some())
}

fn stop(evidence: &Evidence) -> Option<Stop> {
    let deletion = evidence.deletion.filter(|deletion| deletion.grace > 0)?;
    let stopping = evidence.notices.iter().filter(|notice| notice.kind == NoticeKind::Stopping);
    // An earlier notice is of a restart, as after a change of image.
    let times = stopping.map(|notice| notice.at.as_second()).filter(|at| *at >= deletion.began() - CLOCK_SKEW);
    let began = times.min().unwrap_or(deletion.began());
    let ended = |container: &ContainerStatus| {
        container.state.terminated.as_ref()?.finished().filter(|end| end.as_second() >= began - ROUNDING)
    };
    let finished = evidence.status.containers().filter_map(ended).max()?;
    let took = |end: Timestamp| (end.as_second() - began).max(0);

    let all_clean = (evidence.status.containers().filter(|container| ended(container).is_some()))
        .all(|container| container.state.terminated.as_ref().is_some_and(|exit| exit.is_clean()));
    let had_its_time = deletion.grace >= evidence.own_grace() && evidence.hurried.is_none();
    // Ordinary containers come first: a sidecar is late whenever one of them is.
    let near_limit = evidence.status.containers().filter(|_| all_clean && had_its_time).find_map(|container| {
        let pause = hook_length(&evidence.facts.container(&container.name)?.hook).unwrap_or(0).min(deletion.grace);
        let (used, left) = (took(ended(container)?) - pause, (deletion.grace - pause).max(SIGNAL_TO_KILL));
        (used.saturating_mul(10) > left.saturating_mul(9)).then(|| (container.name.to_string(), pause))
    });
    Some(Stop { finished, took: took(finished), grace: deletion.grace, near_limit })
}
