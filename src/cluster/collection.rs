//! A resource across the cluster or in one namespace, listed a page at a time.
//!
//! Items are parsed one by one into the caller's own slim type, so a page of any size of object stays small in
//! memory, and one object that cannot be parsed does not hide the others.

use futures::io::copy_buf;
use kube::Client;
use kube::api::{GetParams, ListParams};
use kube::core::Request;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::api::GROUP;
use crate::engine::index::IndexedKind;
use crate::engine::kind::Kind;

/// The size that pages aim at. The API counts objects, so each page's limit follows from the one before.
const PAGE_BYTES: usize = 2 << 20;
const FIRST_PAGE_ITEMS: usize = 25;
const MAX_PAGE_ITEMS: usize = 500;
/// A run of small ConfigMaps says nothing of the next, which may hold 1 MiB each.
const MAX_PAGE_CONFIG_MAPS: usize = 40;

#[derive(Clone, Debug)]
pub struct Collection {
    /// `v1` or `apps/v1`.
    pub api_version: String,
    /// The plural, as RBAC names it.
    pub resource: &'static str,
    pub namespace: Option<String>,
    pub field_selector: Option<String>,
    pub label_selector: Option<String>,
}

/// One object of a list, not yet parsed. The API leaves `kind` and `apiVersion` out of built-in kinds' items.
#[derive(Clone, Copy)]
pub struct Item<'a>(pub &'a RawValue);

#[derive(Deserialize)]
struct Page<'a> {
    #[serde(default)]
    metadata: PageMetadata,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageMetadata {
    resource_version: String,
    r#continue: String,
}

impl Item<'_> {
    pub fn parse<T: DeserializeOwned>(self) -> serde_json::Result<T> {
        serde_json::from_str(self.0.get())
    }
}

impl Collection {
    pub fn new(api_version: &str, resource: &'static str) -> Self {
        Self { api_version: api_version.into(), resource, namespace: None, field_selector: None, label_selector: None }
    }

    pub fn of_workloads(kind: Kind) -> Self {
        match kind {
            Kind::Pod => Self::new("v1", "pods"),
            Kind::ReplicationController => Self::new("v1", "replicationcontrollers"),
            Kind::Deployment => Self::new("apps/v1", "deployments"),
            Kind::StatefulSet => Self::new("apps/v1", "statefulsets"),
            Kind::DaemonSet => Self::new("apps/v1", "daemonsets"),
            Kind::ReplicaSet => Self::new("apps/v1", "replicasets"),
            Kind::Job => Self::new("batch/v1", "jobs"),
            Kind::CronJob => Self::new("batch/v1", "cronjobs"),
            Kind::Rollout => Self::new("argoproj.io/v1alpha1", "rollouts"),
        }
    }

    pub fn of_mutators() -> Self {
        Self::new("admissionregistration.k8s.io/v1", "mutatingwebhookconfigurations")
    }

    pub fn of_indexed(kind: IndexedKind) -> Self {
        match kind {
            IndexedKind::Service => Self::new("v1", "services"),
            IndexedKind::ConfigMap => Self::new("v1", "configmaps"),
            IndexedKind::Namespace => Self::new("v1", "namespaces"),
            IndexedKind::Ingress => Self::new("networking.k8s.io/v1", "ingresses"),
            IndexedKind::ShutdownPolicy => Self::new(&format!("{GROUP}/v1alpha1"), "shutdownpolicies"),
            IndexedKind::ClusterShutdownPolicy => Self::new(&format!("{GROUP}/v1alpha1"), "clustershutdownpolicies"),
        }
    }

    pub fn within(self, namespace: Option<&str>) -> Self {
        Self { namespace: namespace.map(Into::into), ..self }
    }

    pub fn matching(self, field_selector: &str) -> Self {
        Self { field_selector: Some(field_selector.into()), ..self }
    }

    /// Builds requests on the collection and on its objects.
    pub fn request(&self) -> Request {
        let root = if self.api_version.contains('/') { "apis" } else { "api" };
        let scope = self.namespace.as_ref().map_or_else(String::new, |namespace| format!("namespaces/{namespace}/"));
        Request::new(format!("/{root}/{}/{scope}{}", self.api_version, self.resource))
    }

    /// `None` if there is no such object.
    pub async fn get<T: DeserializeOwned>(&self, client: &Client, name: &str) -> kube::Result<Option<T>> {
        let request = self.request().get(name, &GetParams::default()).map_err(kube::Error::BuildRequest)?;
        match client.request_text(request).await {
            Ok(text) => serde_json::from_str(&text).map(Some).map_err(kube::Error::SerdeError),
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The resource version as of now. With no selector, the server reads one object for it.
    pub(super) async fn version(&self, client: &Client) -> kube::Result<String> {
        let request = self.request().list(&ListParams::default().limit(1)).map_err(kube::Error::BuildRequest)?;
        let text = client.request_text(request).await?;
        Ok(serde_json::from_str::<Page>(&text).map_err(kube::Error::SerdeError)?.metadata.resource_version)
    }

    /// Returns the resource version to watch from.
    pub async fn list(&self, client: &Client, mut each: impl FnMut(Item)) -> kube::Result<String> {
        let mut params = ListParams { field_selector: self.field_selector.clone(), ..Default::default() };
        params.label_selector.clone_from(&self.label_selector);
        let most = if self.resource == "configmaps" { MAX_PAGE_CONFIG_MAPS } else { MAX_PAGE_ITEMS };
        let (mut limit, mut text) = (FIRST_PAGE_ITEMS, Vec::new());
        loop {
            params.limit = u32::try_from(limit).ok();
            let request = self.request().list(&params).map_err(kube::Error::BuildRequest)?;
            text.clear();
            copy_buf(client.request_stream(request).await?, &mut text).await.map_err(kube::Error::ReadEvents)?;
            let page: Page = serde_json::from_slice(&text).map_err(kube::Error::SerdeError)?;
            let items = page.items.unwrap_or_default();
            limit = (PAGE_BYTES * items.len() / text.len()).clamp(1, most.min(limit * 8));
            items.into_iter().map(Item).for_each(&mut each);
            if page.metadata.r#continue.is_empty() {
                return Ok(page.metadata.resource_version);
            }
            params.continue_token = Some(page.metadata.r#continue);
        }
    }
}
