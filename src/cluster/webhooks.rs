//! Finds drainwell's entries among a cluster's mutating webhooks, whatever its release is named.

use k8s_openapi::api::admissionregistration::v1::{MutatingWebhook, MutatingWebhookConfiguration};

use crate::api::GROUP;

pub fn own_webhooks(configurations: Vec<MutatingWebhookConfiguration>) -> impl Iterator<Item = MutatingWebhook> {
    let webhooks = configurations.into_iter().flat_map(|configuration| configuration.webhooks).flatten();
    webhooks.filter(|webhook| webhook.name.ends_with(GROUP))
}
