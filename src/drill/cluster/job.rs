//! The Job that sends the load.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use futures::future::{BoxFuture, Shared};
use futures::{AsyncBufReadExt, FutureExt, Stream};
use kube::Client;
use kube::api::{DeleteParams, LogParams, PostParams};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::objects::{PodSpec, labelled, list};
use crate::cluster::Collection;

const CONTAINER: &str = "load";
const POLL: Duration = Duration::from_millis(200);
const START_TIMEOUT: Duration = Duration::from_secs(120);
/// A container that waits for one of these reasons will not start.
const HOPELESS: [&str; 6] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
    "CreateContainerConfigError",
    "CreateContainerError",
];

pub struct LoadJob {
    pub name: String,
    namespace: String,
    client: Client,
    creation: Option<Shared<BoxFuture<'static, Result<(), String>>>>,
}

impl LoadJob {
    /// The name is chosen here, so that the Job can be deleted even if the reply to its creation is lost.
    pub fn new(client: &Client, namespace: &str) -> Self {
        let name = format!("drainwell-drill-{:08x}", RandomState::new().hash_one(()) as u32);
        Self { name, namespace: namespace.to_owned(), client: client.clone(), creation: None }
    }

    /// `like` is a pod of the workload: what lets it be pulled and scheduled serves the Job too.
    pub async fn create(
        &mut self,
        image: &str,
        arguments: &[String],
        lifetime: Duration,
        like: &PodSpec,
    ) -> Result<()> {
        let labels = json!({"app.kubernetes.io/name": "drainwell-drill"});
        let job = serde_json::to_vec(&json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {"name": self.name, "labels": labels},
            "spec": {
                "backoffLimit": 0,
                // These two remove the Job if the drill is killed before it can.
                "activeDeadlineSeconds": lifetime.as_secs(),
                "ttlSecondsAfterFinished": 30,
                "template": {
                    "metadata": {"labels": labels, "annotations": {"drainwell.dev/ignore": "all"}},
                    "spec": {
                        "restartPolicy": "Never",
                        "terminationGracePeriodSeconds": 2,
                        "automountServiceAccountToken": false,
                        "enableServiceLinks": false,
                        "nodeSelector": {"kubernetes.io/os": "linux"},
                        "imagePullSecrets": like.image_pull_secrets,
                        "tolerations": like.tolerations,
                        "securityContext": {
                            "runAsNonRoot": true,
                            "seccompProfile": {"type": "RuntimeDefault"},
                        },
                        "containers": [{
                            "name": CONTAINER,
                            "image": image,
                            "imagePullPolicy": "IfNotPresent",
                            // The kubelet would expand $(NAME) and turn $$ into $.
                            "args": arguments.iter().map(|word| word.replace('$', "$$")).collect::<Vec<_>>(),
                            "terminationMessagePolicy": "FallbackToLogsOnError",
                            "resources": {
                                "requests": {"cpu": "100m", "memory": "32Mi"},
                                "limits": {"cpu": "1", "memory": "128Mi"},
                            },
                            "securityContext": {
                                "allowPrivilegeEscalation": false,
                                "readOnlyRootFilesystem": true,
                                "capabilities": {"drop": ["ALL"]},
                            },
                        }],
                    },
                },
            },
        }))?;
        let (client, request) = (self.client.clone(), self.jobs().request().create(&PostParams::default(), job)?);
        let creation = async move { client.request_text(request).await.map(drop).map_err(|error| error.to_string()) };
        let creation = self.creation.insert(creation.boxed().shared()).clone();
        creation.await.map_err(|error| anyhow!("cannot create the load Job: {error}"))
    }

    /// Waits for the load to start, and follows its log.
    pub async fn log(&self) -> Result<impl Stream<Item = std::io::Result<String>> + use<>> {
        let deadline = Instant::now() + START_TIMEOUT;
        let pod = loop {
            match self.running_pod().await? {
                Some(pod) => break pod,
                None if Instant::now() < deadline => sleep(POLL).await,
                None => bail!("the load Job did not start in {} s{}", START_TIMEOUT.as_secs(), self.hold_up().await),
            }
        };
        let params = LogParams { container: Some(CONTAINER.into()), follow: true, ..LogParams::default() };
        let request = self.pods().request().logs(&pod, &params)?;
        Ok(self.client.clone().request_stream(request).await.context("cannot read the load Job's log")?.lines())
    }

    /// Returns once the Job and its pod are gone.
    pub async fn delete(&self) -> Result<()> {
        let Some(creation) = self.creation.clone() else { return Ok(()) };
        // An interrupted creation must not land after the deletion.
        let was_created = creation.await.is_ok();
        match self.client.request_text(self.jobs().request().delete(&self.name, &DeleteParams::background())?).await {
            Err(kube::Error::Api(_)) if !was_created => return Ok(()),
            // Somebody else has deleted it, and its pod may still be stopping.
            Err(kube::Error::Api(status)) if status.code == 404 => {}
            deleted => drop(deleted?),
        }
        while self.pod().await?.is_some() {
            sleep(POLL).await;
        }
        Ok(())
    }

    async fn pod(&self) -> Result<Option<Value>> {
        Ok(list(&self.client, &self.pods()).await?.pop())
    }

    async fn running_pod(&self) -> Result<Option<String>> {
        let Some(pod) = self.pod().await? else {
            return match self.refusal().await {
                Some(refusal) => bail!("the load Job's pod was refused: {refusal}"),
                None => Ok(None),
            };
        };
        let mut statuses = pod["status"]["containerStatuses"].as_array().into_iter().flatten();
        let Some(status) = statuses.find(|status| status["name"] == CONTAINER) else { return Ok(None) };
        let (exit, waiting) = (&status["state"]["terminated"], &status["state"]["waiting"]);
        if let Some(code) = exit["exitCode"].as_i64() {
            bail!(
                "the load Job exited with code {code}; is --image a drainwell image? {}",
                message(exit).unwrap_or("")
            );
        }
        if let Some(reason) = waiting["reason"].as_str().filter(|reason| HOPELESS.contains(reason)) {
            bail!("the load Job cannot start; check --image. {reason}: {}", message(waiting).unwrap_or(""));
        }
        Ok(pod["metadata"]["name"].as_str().filter(|_| status["state"]["running"].is_object()).map(String::from))
    }

    /// Why the Job controller could not create the pod: a quota, or an admission policy.
    async fn refusal(&self) -> Option<String> {
        let about = format!("involvedObject.name={},reason=FailedCreate", self.name);
        let events = Collection::new("v1", "events").within(Some(&self.namespace)).matching(&about);
        message(list::<Value>(&self.client, &events).await.ok()?.last()?).map(String::from)
    }

    async fn hold_up(&self) -> String {
        let pod = self.pod().await.ok().flatten().unwrap_or_default();
        let message = pod["status"]["conditions"].as_array().into_iter().flatten().find_map(message);
        message.map_or_default(|message| format!(": {message}"))
    }

    fn jobs(&self) -> Collection {
        Collection::new("batch/v1", "jobs").within(Some(&self.namespace))
    }

    fn pods(&self) -> Collection {
        labelled("v1", "pods", Some(&self.namespace), &format!("batch.kubernetes.io/job-name={}", self.name))
    }
}

fn message(object: &Value) -> Option<&str> {
    object["message"].as_str().map(str::trim)
}
