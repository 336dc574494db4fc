//! The fields of a Pod or workload that the engine reads. Everything else is skipped while parsing.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{Error, IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::spec::Container;
use super::wire::{Text, nullable};

/// In each of `containers` and `initContainers`.
pub const MAX_CONTAINERS: usize = 1000;

pub type Labels = BTreeMap<Text, Text>;

/// In drainwell's own namespace, the webhook is not called for such a pod.
pub fn is_drainwell(pod_labels: &Labels) -> bool {
    pod_labels.get("app.kubernetes.io/name").is_some_and(|name| *name == "drainwell")
}

/// A Pod, a workload, or a template inside one. One shape serves all, so that it can be parsed in one
/// pass before its kind is known.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Object {
    pub api_version: Text,
    pub kind: Text,
    #[serde(deserialize_with = "nullable")]
    pub metadata: Metadata,
    #[serde(deserialize_with = "nullable")]
    pub spec: Spec,
    /// Not a field here; people put it on a template by mistake.
    pub termination_grace_period_seconds: Option<i64>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: Text,
    pub generate_name: Text,
    pub namespace: Text,
    pub uid: Text,
    pub generation: Option<i64>,
    pub resource_version: Text,
    #[serde(deserialize_with = "nullable")]
    pub labels: Labels,
    /// `None` when absent, which a patch has to know.
    pub annotations: Option<Labels>,
    #[serde(deserialize_with = "nullable")]
    pub owner_references: Vec<OwnerReference>,
    pub deletion_timestamp: Option<Text>,
    pub deletion_grace_period_seconds: Option<i64>,
    #[serde(deserialize_with = "nullable")]
    pub managed_fields: Vec<ManagedFields>,
}

impl Object {
    /// Has a Pod from a manifest look as it does to the webhook when the manifest is applied.
    pub fn mark_as_applied(&mut self) {
        if self.kind == "Pod" && self.metadata.uid.is_empty() {
            let grace = self.spec.termination_grace_period_seconds.map(|_| IgnoredAny);
            let fields_v1 = StatedFields { spec: Some(StatedSpec { grace }) };
            self.metadata.managed_fields.push(ManagedFields { operation: "Apply".into(), fields_v1 });
        }
    }
}

impl Metadata {
    pub fn annotations(&self) -> &Labels {
        static NONE: Labels = Labels::new();
        self.annotations.as_ref().unwrap_or(&NONE)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations().get(key).map(|value| &**value)
    }

    /// The controlling owner. Some operators do not mark themselves as controller, so any owner will do.
    pub fn owner(&self) -> Option<&OwnerReference> {
        let owners = &self.owner_references;
        owners.iter().find(|owner| owner.controller == Some(true)).or(owners.first())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerReference {
    pub api_version: Text,
    pub kind: Text,
    pub name: Text,
    pub uid: Text,
    pub controller: Option<bool>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ManagedFields {
    pub operation: Text,
    #[serde(deserialize_with = "nullable")]
    pub fields_v1: StatedFields,
}

/// Whether a manifest states the grace period, as managed fields or a last-applied annotation say it.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct StatedFields {
    #[serde(alias = "f:spec")]
    spec: Option<StatedSpec>,
}

#[derive(Clone, Debug, Deserialize)]
struct StatedSpec {
    #[serde(rename = "terminationGracePeriodSeconds", alias = "f:terminationGracePeriodSeconds")]
    grace: Option<IgnoredAny>,
}

impl StatedFields {
    pub fn include_grace(&self) -> bool {
        self.spec.as_ref().is_some_and(|spec| spec.grace.is_some())
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    #[serde(deserialize_with = "containers")]
    pub containers: Vec<Container>,
    #[serde(deserialize_with = "containers")]
    pub init_containers: Vec<Container>,
    pub termination_grace_period_seconds: Option<i64>,
    pub restart_policy: Text,
    pub share_process_namespace: Text,
    #[serde(rename = "hostPID")]
    pub host_pid: Text,
    #[serde(deserialize_with = "nullable")]
    pub readiness_gates: Vec<ReadinessGate>,
    #[serde(deserialize_with = "nullable")]
    pub volumes: Vec<Volume>,

    pub template: Option<Box<Object>>,
    pub job_template: Option<Box<Object>>,
    pub replicas: Option<i64>,
    pub paused: Text,
    #[serde(alias = "updateStrategy")]
    pub strategy: Option<Box<Strategy>>,
}

impl Spec {
    /// No container's command is PID 1.
    pub fn shares_processes(&self) -> bool {
        self.share_process_namespace == "true" || self.host_pid == "true"
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ReadinessGate {
    pub condition_type: Text,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Volume {
    pub persistent_volume_claim: Option<IgnoredAny>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Strategy {
    pub r#type: Text,
    pub rolling_update: Option<Pace>,
    pub canary: Option<Pace>,
    pub blue_green: Option<Pace>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Pace {
    /// A count or a percentage; empty when unset.
    pub max_unavailable: Text,
    pub max_surge: Text,
    pub traffic_routing: Option<IgnoredAny>,
}

/// Stops at the limit, since three bytes of input make a whole [`Container`].
fn containers<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Container>, D::Error> {
    struct Bounded;

    impl<'de> Visitor<'de> for Bounded {
        type Value = Vec<Container>;

        fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            formatter.write_str("a list of containers")
        }

        fn visit_unit<E: Error>(self) -> Result<Self::Value, E> {
            Ok(Vec::new())
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
            let mut containers = Vec::with_capacity(1);
            while let Some(container) = items.next_element()? {
                if containers.len() == MAX_CONTAINERS {
                    return Err(Error::custom(format!("more than the limit of {MAX_CONTAINERS} containers")));
                }
                containers.push(container);
            }
            Ok(containers)
        }
    }

    deserializer.deserialize_any(Bounded)
}
