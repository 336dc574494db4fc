//! The pods for which the API server calls drainwell's mutating webhook.

use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;

use crate::cluster::own_webhooks;
use crate::engine::index::{Index, NAMESPACE_NAME_LABEL};
use crate::engine::object::is_drainwell;
use crate::engine::selector::Selector;
use crate::engine::workload::Workload;

pub struct Reach {
    /// The `namespaceSelector` of each of its entries.
    selectors: Vec<Selector>,
    own_namespace: Option<String>,
}

impl Reach {
    pub fn everywhere() -> Self {
        Self { selectors: vec![Selector::default()], own_namespace: None }
    }

    pub fn of(configurations: Vec<MutatingWebhookConfiguration>) -> Self {
        let mut reach = Self { selectors: Vec::new(), own_namespace: None };
        for webhook in own_webhooks(configurations) {
            // The API server has validated it.
            reach.selectors.extend(Selector::parse(&webhook.namespace_selector.unwrap_or_default()));
            reach.own_namespace = webhook.client_config.service.map(|service| service.namespace);
        }
        reach
    }

    /// A policy may be previewed before drainwell is installed.
    pub fn once_installed(self) -> Self {
        if self.is_nowhere() { Self::everywhere() } else { self }
    }

    pub fn is_nowhere(&self) -> bool {
        self.selectors.is_empty()
    }

    pub fn covers(&self, Workload { namespace, pod_labels, .. }: &Workload, index: &Index) -> bool {
        let is_own = is_drainwell(pod_labels) && self.own_namespace.as_ref().is_none_or(|own| own == namespace);
        !is_own && self.selectors.iter().any(|selector| index.may_select(selector, namespace))
    }

    /// Whether a namespace may need a label to be covered.
    pub fn asks_for_labels(&self) -> bool {
        self.selectors.iter().flat_map(Selector::required_keys).any(|key| key != NAMESPACE_NAME_LABEL)
    }
}
