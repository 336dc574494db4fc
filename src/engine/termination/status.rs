//! What the API shows of a pod's containers and of the kubelet's work on them.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::engine::object::Metadata;
use crate::engine::probe::ProbeKind;
use crate::engine::wire::{Text, nullable};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodStatus {
    pub phase: Text,
    pub reason: Text,
    #[serde(deserialize_with = "nullable")]
    pub conditions: Vec<Condition>,
    #[serde(deserialize_with = "nullable")]
    pub container_statuses: Vec<ContainerStatus>,
    #[serde(deserialize_with = "nullable")]
    pub init_container_statuses: Vec<ContainerStatus>,
}

impl PodStatus {
    pub fn containers(&self) -> impl Iterator<Item = &ContainerStatus> {
        self.container_statuses.iter().chain(&self.init_container_statuses)
    }

    pub fn is_finished(&self) -> bool {
        self.phase == "Succeeded" || self.phase == "Failed"
    }

    /// Who is disrupting the pod, if anyone says so.
    pub fn disruption(&self) -> Option<&str> {
        Some(&self.condition("DisruptionTarget", "True")?.reason)
    }

    /// The kubelet takes the sandbox down as soon as it has stopped the last container.
    pub fn sandbox_stopped(&self) -> Option<Timestamp> {
        self.condition("PodReadyToStartContainers", "False")?.last_transition_time.parse().ok()
    }

    fn condition(&self, kind: &str, status: &str) -> Option<&Condition> {
        self.conditions.iter().find(|it| it.kind == kind && it.status == status)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: Text,
    pub status: Text,
    reason: Text,
    last_transition_time: Text,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerStatus {
    pub name: Text,
    #[serde(deserialize_with = "nullable")]
    pub state: ContainerState,
    #[serde(deserialize_with = "nullable")]
    pub last_state: ContainerState,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ContainerState {
    pub running: Option<IgnoredAny>,
    pub terminated: Option<Exit>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Exit {
    pub exit_code: i32,
    pub reason: Text,
    pub started_at: Option<Time>,
    pub finished_at: Option<Time>,
    #[serde(rename = "containerID")]
    pub container_id: Text,
}

impl Exit {
    /// When it ended, unless the kubelet made this exit up for a container that it has no result for.
    pub fn finished(&self) -> Option<Timestamp> {
        self.finished_at.as_ref().filter(|_| self.reason != "ContainerStatusUnknown").map(|time| time.0)
    }

    /// Tells this exit from the container's others.
    pub fn run(&self, finished: Timestamp) -> String {
        format!("{}@{}", self.container_id, finished.as_second())
    }

    pub fn is_sigkill(&self) -> bool {
        self.exit_code == 137 && self.reason != "OOMKilled"
    }

    /// 143 is how the JVM and many others end after handling SIGTERM.
    pub fn is_clean(&self) -> bool {
        matches!(self.exit_code, 0 | 143) && self.reason != "OOMKilled"
    }
}

/// One version of a pod.
#[derive(Clone, Copy)]
pub struct Sighting<'a> {
    pub deletion: Option<Deletion>,
    pub status: &'a PodStatus,
    /// The version before it was seen too, which a list does not promise.
    pub is_next: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Deletion {
    /// `deletionTimestamp`, which is the end of the grace period and not its start.
    pub deadline: Timestamp,
    pub grace: i64,
}

impl Deletion {
    pub fn of(pod: &Metadata) -> Option<Self> {
        let grace = super::cause::seconds(pod.deletion_grace_period_seconds.unwrap_or(0).try_into().unwrap_or(1));
        Some(Self { deadline: pod.deletion_timestamp.as_ref()?.parse().ok()?, grace })
    }

    pub fn began(&self) -> i64 {
        self.deadline.as_second() - self.grace
    }
}

/// Something that the kubelet said about a container in an event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub container: Box<str>,
    pub kind: NoticeKind,
    pub at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoticeKind {
    Stopping,
    ProbeFailed(ProbeKind),
    PostStartFailed,
    PreStopFailed,
}

/// A `Killing` or `FailedPreStopHook` event.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct KubeletEvent {
    pub involved_object: InvolvedObject,
    reason: Text,
    message: Text,
    first_timestamp: Option<Time>,
    last_timestamp: Option<Time>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct InvolvedObject {
    pub uid: Text,
    /// Like `spec.containers{app}`.
    field_path: Text,
}

impl KubeletEvent {
    /// The kubelet counts repeats in one event, which tells only of the first and the last.
    pub fn notices(&self) -> impl Iterator<Item = Notice> {
        let container = self.involved_object.field_path.split_once('{').and_then(|(_, rest)| rest.strip_suffix('}'));
        [&self.first_timestamp, &self.last_timestamp]
            .into_iter()
            .flatten()
            .filter_map(move |at| Some(Notice { container: container?.into(), kind: self.kind()?, at: at.0 }))
    }

    /// The latest failure of a preStop hook that it tells of.
    pub fn failed_hook(&self) -> Option<Notice> {
        self.notices().filter(|notice| notice.kind == NoticeKind::PreStopFailed).last()
    }

    fn kind(&self) -> Option<NoticeKind> {
        let says = |words| self.message.contains(words);
        Some(match &*self.reason {
            "FailedPreStopHook" => NoticeKind::PreStopFailed,
            "Killing" if says(" failed liveness probe") => NoticeKind::ProbeFailed(ProbeKind::Liveness),
            "Killing" if says(" failed startup probe") => NoticeKind::ProbeFailed(ProbeKind::Startup),
            "Killing" if says("FailedPostStartHook") => NoticeKind::PostStartFailed,
            "Killing" => NoticeKind::Stopping,
            _ => return None,
        })
    }
}
