//! The objects around a pod, cut down to what the engine reads of them.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::api::GROUP;
use crate::engine::kind::api_group;
use crate::engine::load_balancer::LoadBalancer;
use crate::engine::object::{Labels, Metadata};
use crate::engine::port;
use crate::engine::selector::Selector;
use crate::engine::wire::{Text, nullable};

/// The kinds that the index holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IndexedKind {
    Service,
    Ingress,
    ConfigMap,
    Namespace,
    ShutdownPolicy,
    ClusterShutdownPolicy,
}

impl IndexedKind {
    pub const ALL: [Self; 6] = [
        Self::Service,
        Self::Ingress,
        Self::ConfigMap,
        Self::Namespace,
        Self::ShutdownPolicy,
        Self::ClusterShutdownPolicy,
    ];

    pub fn of(api_version: &str, kind: &str) -> Option<Self> {
        match (api_group(api_version), kind) {
            ("", "Service") => Some(Self::Service),
            ("", "ConfigMap") => Some(Self::ConfigMap),
            ("", "Namespace") => Some(Self::Namespace),
            ("networking.k8s.io" | "extensions", "Ingress") => Some(Self::Ingress),
            (GROUP, "ShutdownPolicy") => Some(Self::ShutdownPolicy),
            (GROUP, "ClusterShutdownPolicy") => Some(Self::ClusterShutdownPolicy),
            _ => None,
        }
    }

    pub fn is_policy(self) -> bool {
        matches!(self, Self::ShutdownPolicy | Self::ClusterShutdownPolicy)
    }

    pub fn is_namespaced(self) -> bool {
        !matches!(self, Self::Namespace | Self::ClusterShutdownPolicy)
    }
}

/// An object of any [`IndexedKind`], as it comes from a file, a list or a watch.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct IndexedObject {
    #[serde(deserialize_with = "nullable")]
    pub metadata: Metadata,
    pub spec: Value,
    pub status: Value,
    #[serde(deserialize_with = "nullable")]
    pub data: BTreeMap<Text, Text>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Service {
    pub name: Box<str>,
    pub selector: Selector,
    pub is_headless: bool,
    pub publishes_not_ready: bool,
    pub load_balancer: Option<LoadBalancer>,
    pub ports: Vec<ServicePort>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct ServicePort {
    /// A container port's number or name.
    pub target: Box<str>,
    pub is_tcp: bool,
    pub is_auxiliary: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ServiceSpec {
    r#type: Text,
    #[serde(deserialize_with = "nullable")]
    selector: Labels,
    #[serde(rename = "clusterIP")]
    cluster_ip: Text,
    publish_not_ready_addresses: Option<bool>,
    #[serde(deserialize_with = "nullable")]
    ports: Vec<ServicePortSpec>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ServicePortSpec {
    name: Text,
    port: Text,
    target_port: Text,
    protocol: Text,
}

impl Service {
    /// `None` for a Service that selects no pods.
    pub(super) fn read(object: &IndexedObject) -> Result<Option<Self>, String> {
        let mut spec: ServiceSpec = serde_path_to_error::deserialize::<_, Option<_>>(&object.spec)
            .map_err(|error| format!("spec.{}: {}", error.path(), error.inner()))?
            .unwrap_or_default();
        // Argo Rollouts points a Service at one revision after its pods have been created.
        spec.selector.remove("rollouts-pod-template-hash");
        if spec.selector.is_empty() || spec.r#type == "ExternalName" {
            return Ok(None);
        }
        let name = &object.metadata.name;
        let is_for_metrics = name.trim_end_matches("-service").ends_with("-metrics");
        let read_port = |port: &ServicePortSpec| {
            let target: &str = if matches!(&*port.target_port, "" | "0") { &port.port } else { &port.target_port };
            ServicePort {
                target: target.into(),
                is_tcp: port::is_tcp(&port.protocol),
                is_auxiliary: is_for_metrics || port::is_auxiliary_name(&port.name) || port::is_auxiliary_name(target),
            }
        };
        Ok(Some(Self {
            name: Box::from(&**name),
            selector: Selector::of_pairs(spec.selector.iter().map(|(key, value)| (&**key, &**value))),
            is_headless: spec.cluster_ip == "None",
            publishes_not_ready: spec.publish_not_ready_addresses == Some(true),
            load_balancer: LoadBalancer::of_service(&object.metadata),
            ports: spec.ports.iter().map(read_port).collect(),
        }))
    }
}

/// An Ingress whose load balancer sends traffic straight to pods.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Ingress {
    pub load_balancer: LoadBalancer,
    pub services: Vec<Box<str>>,
}

impl Ingress {
    pub fn read(object: &IndexedObject) -> Option<Self> {
        let spec = &object.spec;
        let load_balancer =
            LoadBalancer::of_ingress(&object.metadata, spec["ingressClassName"].as_str().unwrap_or(""))?;
        let paths = items(&spec["rules"]).flat_map(|rule| items(&rule["http"]["paths"]));
        let backends = paths.map(|path| &path["backend"]).chain([&spec["defaultBackend"]]);
        let mut services: Vec<Box<str>> = backends
            .filter_map(|backend| backend["service"]["name"].as_str().or(backend["serviceName"].as_str()))
            .map(Into::into)
            .collect();
        services.extend(alb_action_targets(&object.metadata));
        services.sort_unstable();
        services.dedup();
        Some(Self { load_balancer, services })
    }
}

/// An ALB action, as Argo Rollouts uses for canaries, names its Services in an annotation.
fn alb_action_targets(ingress: &Metadata) -> Vec<Box<str>> {
    let actions = ingress.annotations().iter().filter(|(key, _)| key.starts_with("alb.ingress.kubernetes.io/actions."));
    let mut targets = Vec::new();
    for action in actions.filter_map(|(_, json)| serde_json::from_str::<Value>(json).ok()) {
        let groups = items(either_case(either_case(&action, "forwardConfig"), "targetGroups"));
        targets.extend(groups.filter_map(|group| either_case(group, "serviceName").as_str()).map(Into::into));
    }
    targets
}

/// Go matches JSON keys without regard to case, and both spellings are in use.
fn either_case<'a>(object: &'a Value, key: &str) -> &'a Value {
    let mut fields = object.as_object().into_iter().flatten();
    fields.find(|(name, _)| name.eq_ignore_ascii_case(key)).map_or(&Value::Null, |(_, value)| value)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
