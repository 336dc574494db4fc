//! Finds the image of the installed operator, which is this program.

use anyhow::{Context, Result};
use kube::Client;

use super::objects::{labelled, list};
use crate::cluster::{Collection, own_webhooks};
use crate::engine::object::Object;

const USUAL_NAMESPACE: &str = "drainwell-system";

/// Anyone can give a Deployment our label, so only one in the operator's own namespace counts.
pub async fn of_operator(client: &Client) -> Result<String> {
    let namespace = namespace_of_webhook(client).await.unwrap_or_else(|| USUAL_NAMESPACE.into());
    let ours = labelled("apps/v1", "deployments", Some(&namespace), "app.kubernetes.io/name=drainwell");
    let deployments: Vec<Object> =
        list(client, &ours).await.context("cannot look for the operator's image; name one with --image")?;
    let mut containers =
        deployments.into_iter().filter_map(|ours| ours.spec.template).flat_map(|pod| pod.spec.containers);
    let image = containers.find(|container| container.name == "drainwell").map(|container| container.image.to_string());
    image.with_context(|| format!("drainwell is not installed in namespace {namespace}; name its image with --image"))
}

async fn namespace_of_webhook(client: &Client) -> Option<String> {
    let configurations = list(client, &Collection::of_mutators()).await.ok()?;
    Some(own_webhooks(configurations).next()?.client_config.service?.namespace)
}
