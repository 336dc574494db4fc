//! The few fields of cluster objects that a drill reads. The full API types would add megabytes to the binary.

use anyhow::{Context, Result};
use kube::Client;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::cluster::Collection;
use crate::engine::object::{Labels, Metadata};
use crate::engine::spec::Container;
use crate::engine::termination::PodStatus;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub metadata: Metadata,
    pub spec: PodSpec,
    pub status: PodStatus,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec {
    pub containers: Vec<Container>,
    pub image_pull_secrets: Value,
    pub tolerations: Value,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Service {
    pub metadata: Metadata,
    pub spec: ServiceSpec,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ServiceSpec {
    pub selector: Labels,
    #[serde(rename = "clusterIP")]
    pub cluster_ip: String,
    pub ports: Vec<ServicePort>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ServicePort {
    pub name: String,
    pub port: u16,
    pub protocol: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct EndpointSlice {
    pub metadata: Metadata,
    pub endpoints: Option<Vec<Value>>,
    ports: Option<Vec<Value>>,
}

impl EndpointSlice {
    /// Pods that lack a named `targetPort` stand in a slice without that port, and get no traffic.
    pub fn has_port(&self, name: &str) -> bool {
        self.ports.iter().flatten().any(|port| port["name"].as_str().unwrap_or_default() == name)
    }
}

pub fn labelled(api_version: &str, resource: &'static str, namespace: Option<&str>, selector: &str) -> Collection {
    Collection { label_selector: Some(selector.into()), ..Collection::new(api_version, resource).within(namespace) }
}

pub async fn list<T: DeserializeOwned>(client: &Client, collection: &Collection) -> Result<Vec<T>> {
    let (mut items, failure) = (Vec::new(), || format!("cannot list {}", collection.resource));
    collection.list(client, |item| items.push(item.parse())).await.with_context(failure)?;
    items.into_iter().collect::<Result<_, _>>().with_context(failure)
}
