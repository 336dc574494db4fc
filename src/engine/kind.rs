//! The kinds of object that hold a pod.

use super::object::Object;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Pod,
    Deployment,
    StatefulSet,
    DaemonSet,
    ReplicaSet,
    ReplicationController,
    Job,
    CronJob,
    Rollout,
}

/// Empty for the core group.
pub fn api_group(api_version: &str) -> &str {
    api_version.rsplit_once('/').map_or("", |(group, _)| group)
}

impl Kind {
    pub const ALL: [Self; 9] = [
        Self::Pod,
        Self::Deployment,
        Self::StatefulSet,
        Self::DaemonSet,
        Self::ReplicaSet,
        Self::ReplicationController,
        Self::Job,
        Self::CronJob,
        Self::Rollout,
    ];

    /// `None` for other kinds, and for a namesake in another API group, such as OpenKruise's StatefulSet.
    pub fn of(api_version: &str, kind: &str) -> Option<Self> {
        let found = Self::ALL.into_iter().find(|known| known.name() == kind)?;
        let group = api_group(api_version);
        // Old manifests still name the group that apps replaced.
        let group = if group == "extensions" { "apps" } else { group };
        (group == found.group()).then_some(found)
    }

    /// Reads a kind as kubectl does: `deploy`, `Deployment`, `deployments.apps`.
    pub fn typed_as(word: &str) -> Option<Self> {
        let word = word.split('.').next()?.to_lowercase();
        let short_names = ["po", "deploy", "sts", "ds", "rs", "rc", "job", "cj", "ro"];
        let is_meant = |kind: Self| kind.name().eq_ignore_ascii_case(word.trim_suffix('s'));
        Self::ALL
            .into_iter()
            .zip(short_names)
            .find(|(kind, short)| word == *short || is_meant(*kind))
            .map(|found| found.0)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Pod => "Pod",
            Self::Deployment => "Deployment",
            Self::StatefulSet => "StatefulSet",
            Self::DaemonSet => "DaemonSet",
            Self::ReplicaSet => "ReplicaSet",
            Self::ReplicationController => "ReplicationController",
            Self::Job => "Job",
            Self::CronJob => "CronJob",
            Self::Rollout => "Rollout",
        }
    }

    pub fn group(self) -> &'static str {
        match self {
            Self::Pod | Self::ReplicationController => "",
            Self::Deployment | Self::StatefulSet | Self::DaemonSet | Self::ReplicaSet => "apps",
            Self::Job | Self::CronJob => "batch",
            Self::Rollout => "argoproj.io",
        }
    }

    /// The JSON pointer to the pod or its template.
    pub fn pod_pointer(self) -> &'static str {
        match self {
            Self::Pod => "",
            Self::CronJob => "/spec/jobTemplate/spec/template",
            _ => "/spec/template",
        }
    }

    /// `None` when there is no template, as in a Rollout that refers to a Deployment's.
    pub fn pod_of(self, object: &Object) -> Option<&Object> {
        match self {
            Self::Pod => Some(object),
            Self::CronJob => object.spec.job_template.as_ref()?.spec.template.as_deref(),
            _ => object.spec.template.as_deref(),
        }
    }
}
