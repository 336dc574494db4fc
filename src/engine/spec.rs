//! The fields of a container that the engine reads. Everything else is skipped while parsing.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::wire::{Text, nullable};

/// Its large parts are boxed, since parsing moves it several times.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: Text,
    pub image: Text,
    #[serde(deserialize_with = "nullable")]
    pub command: Vec<Text>,
    #[serde(deserialize_with = "nullable")]
    pub args: Vec<Text>,
    #[serde(deserialize_with = "nullable")]
    pub env: Vec<EnvVar>,
    #[serde(deserialize_with = "nullable")]
    pub env_from: Vec<EnvFromSource>,
    #[serde(deserialize_with = "nullable")]
    pub ports: Vec<ContainerPort>,
    pub lifecycle: Option<Box<Lifecycle>>,
    pub readiness_probe: Option<Box<Probe>>,
    pub liveness_probe: Option<Box<Probe>>,
    pub startup_probe: Option<Box<Probe>>,
    pub restart_policy: Text,
    /// Not a field of a container; people put it here by mistake.
    pub termination_grace_period_seconds: Option<i64>,
}

impl Container {
    /// It only holds overrides for the proxy that Istio's webhook will add.
    pub fn is_istio_stub(&self) -> bool {
        self.name == "istio-proxy" && self.image == "auto"
    }

    pub fn pre_stop(&self) -> Option<&Handler> {
        self.lifecycle.as_ref()?.pre_stop.as_ref()
    }

    pub fn probes(&self) -> impl Iterator<Item = &Probe> {
        [&self.readiness_probe, &self.liveness_probe, &self.startup_probe].into_iter().flat_map(Option::as_deref)
    }
}

#[derive(Clone, Debug, Default, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct EnvVar {
    pub name: Text,
    pub value: Text,
    pub value_from: Option<Box<EnvVarSource>>,
}

/// Any source but a ConfigMap leaves the value unknown.
#[derive(Clone, Debug, Default, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct EnvVarSource {
    pub config_map_key_ref: Option<Reference>,
}

#[derive(Clone, Debug, Default, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct EnvFromSource {
    pub prefix: Text,
    pub config_map_ref: Option<Reference>,
    pub secret_ref: Option<Reference>,
}

#[derive(Clone, Debug, Default, Hash, Deserialize)]
#[serde(default)]
pub struct Reference {
    pub name: Text,
    pub key: Text,
    pub optional: Option<bool>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerPort {
    pub name: Text,
    pub container_port: Text,
    pub protocol: Text,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Lifecycle {
    pub pre_stop: Option<Handler>,
    pub stop_signal: Text,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Handler {
    pub exec: Option<ExecAction>,
    pub http_get: Option<NetworkAction>,
    pub tcp_socket: Option<IgnoredAny>,
    pub sleep: Option<SleepAction>,
}

#[derive(Clone, Debug, Default, Hash, Deserialize)]
#[serde(default)]
pub struct ExecAction {
    #[serde(deserialize_with = "nullable")]
    pub command: Vec<Text>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct SleepAction {
    #[serde(deserialize_with = "nullable")]
    pub seconds: i64,
}

/// The fields of `httpGet`, `tcpSocket` and `grpc` together.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NetworkAction {
    pub host: Text,
    /// A number or the name of a container port.
    pub port: Text,
    pub path: Text,
    pub scheme: Text,
    #[serde(deserialize_with = "nullable")]
    pub http_headers: Vec<HttpHeader>,
    pub service: Text,
}

#[derive(Clone, Debug, Default, Hash, Deserialize)]
#[serde(default)]
pub struct HttpHeader {
    pub name: Text,
    pub value: Text,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Probe {
    pub exec: Option<ExecAction>,
    pub http_get: Option<NetworkAction>,
    pub tcp_socket: Option<NetworkAction>,
    pub grpc: Option<NetworkAction>,
    pub initial_delay_seconds: Option<i64>,
    pub timeout_seconds: Option<i64>,
    pub period_seconds: Option<i64>,
    pub failure_threshold: Option<i64>,
    pub termination_grace_period_seconds: Option<i64>,
}
