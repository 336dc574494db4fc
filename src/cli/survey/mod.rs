//! Reads what `audit` and `explain` need from a cluster. It only lists, and goes on without what it may not.

mod reach;
mod reader;

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::Value;

pub use self::reach::Reach;
use self::reader::Reader;
use crate::cluster::connect;
use crate::engine::index::Index;
use crate::engine::kind::{Kind, api_group};
use crate::engine::object::{Object, OwnerReference};
use crate::engine::plan::Purpose;
use crate::engine::policy::Policy;
use crate::engine::review::{Review, Services};
use crate::engine::workload::Workload;
use crate::report::Problem;

/// The labels by which a Deployment and a Rollout name their ReplicaSets, and the kind of each.
const REVISION_LABELS: [(&str, Kind); 2] =
    [("pod-template-hash", Kind::Deployment), ("rollouts-pod-template-hash", Kind::Rollout)];

#[derive(clap::Args)]
pub struct ClusterArgs {
    /// The namespace [default: the context's]
    #[arg(short, long, value_parser = namespace_name)]
    pub namespace: Option<String>,

    /// The kubeconfig context to use
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,

    /// The kubeconfig file [default: $KUBECONFIG or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
}

fn namespace_name(name: &str) -> Result<String, &'static str> {
    let is_valid = !name.is_empty() && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    is_valid.then(|| name.to_owned()).ok_or("a namespace has only lower-case letters, digits and '-'")
}

#[derive(Clone, Copy)]
pub enum Scope<'a> {
    Cluster,
    Namespace,
    Workload(Kind, &'a str),
}

pub struct Survey {
    /// The one asked for, or else the context's.
    pub namespace: String,
    pub index: Index,
    pub services: Services,
    /// Everywhere, if that cannot be read. Nowhere, if the webhook is not installed.
    pub reach: Reach,
    /// Without pods, unless one was asked for by name.
    pub workloads: Vec<Object>,
    pub pods: Vec<Pods>,
    /// The pods and the policies could be listed, so it is known which pods are stale.
    pub knows_restarts: bool,
    /// The `SIGKILLed` events of a single workload, if they could be read.
    pub kills: Option<Vec<Value>>,
    pub problems: Vec<Problem>,
}

/// Running pods that were made alike.
pub struct Pods {
    pub example: Object,
    pub count: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Owner<'a> {
    pub group: &'a str,
    pub kind: &'a str,
    pub name: &'a str,
}

impl<'a> Owner<'a> {
    pub fn named_by(reference: &'a OwnerReference) -> Self {
        Self { group: api_group(&reference.api_version), kind: &reference.kind, name: &reference.name }
    }

    pub fn of_kind(kind: Kind, name: &'a str) -> Self {
        Self { group: kind.group(), kind: kind.name(), name }
    }
}

impl Pods {
    /// The object that a person applied to get them, as far as a pod tells.
    pub fn owner(&self) -> Option<Owner<'_>> {
        let metadata = &self.example.metadata;
        // A node owns its mirror pods, but is no workload.
        let owner = metadata.owner().filter(|owner| owner.kind != "Node")?;
        let through_replica_set = REVISION_LABELS.iter().find_map(|(label, kind)| {
            let name = owner.name.strip_suffix(&**metadata.labels.get(*label)?)?.strip_suffix('-')?;
            Some(Owner::of_kind(*kind, name))
        });
        Some(through_replica_set.filter(|_| owner.kind == "ReplicaSet").unwrap_or(Owner::named_by(owner)))
    }

    /// Whether the webhook would change these pods if they were created now.
    pub fn are_stale(&self, index: &Index) -> bool {
        let metadata = &self.example.metadata;
        if index.policies_for(&metadata.namespace, &metadata.labels).is_empty() {
            return false;
        }
        Workload::read(&self.example, &metadata.namespace, index, &|_| None).is_some_and(|pod| {
            let review = Review::new(pod.subject(), index, Services::Complete);
            review.is_some_and(|review| !review.plan(Purpose::Admission).is_empty())
        })
    }
}

impl Survey {
    /// `previewed` policies are not put into the index, but decide what is worth reading.
    pub fn take(args: &ClusterArgs, scope: Scope, previewed: &[Policy]) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async {
            let (client, config) = connect(args.kubeconfig.as_deref(), args.context.as_deref()).await?;
            let namespace = args.namespace.clone().unwrap_or(config.default_namespace);
            let within = (!matches!(scope, Scope::Cluster)).then_some(&*namespace);
            let survey = Reader::new(client, within, previewed).survey(scope, &namespace).await;
            survey.with_context(|| format!("cannot read the cluster at {}", config.cluster_url))
        })
    }
}
