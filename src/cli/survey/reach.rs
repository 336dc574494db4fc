//! The namespaces in which the API server calls drainwell's mutating webhook.

use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;

use crate::api::GROUP;
use crate::engine::index::{Index, NAMESPACE_NAME_LABEL};
use crate::engine::selector::Selector;

/// A `namespaceSelector` for each of its entries.
pub struct Reach(Vec<Selector>);

impl Reach {
    pub fn everywhere() -> Self {
        Self(vec![Selector::default()])
    }

    pub fn of(configurations: Vec<MutatingWebhookConfiguration>) -> Self {
        let webhooks = configurations.into_iter().flat_map(|configuration| configuration.webhooks).flatten();
        let ours = webhooks.filter(|webhook| webhook.name.ends_with(GROUP));
        // The API server has validated them.
        Self(ours.flat_map(|webhook| Selector::parse(&webhook.namespace_selector.unwrap_or_default())).collect())
    }

    /// A policy may be previewed before drainwell is installed.
    pub fn once_installed(self) -> Self {
        if self.is_nowhere() { Self::everywhere() } else { self }
    }

    pub fn is_nowhere(&self) -> bool {
        self.0.is_empty()
    }

    pub fn covers(&self, namespace: &str, index: &Index) -> bool {
        self.0.iter().any(|selector| index.may_select(selector, namespace))
    }

    /// Whether a namespace may need a label to be covered.
    pub fn asks_for_labels(&self) -> bool {
        self.0.iter().flat_map(Selector::required_keys).any(|key| key != NAMESPACE_NAME_LABEL)
    }
}
