//! Drills a workload: load through its Service from a Job, while it is restarted.

pub mod feed;
mod findings;
mod history;
mod image;
mod job;
mod objects;
mod report;
pub mod route;
mod watch;
pub mod workload;

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use futures::FutureExt;
use kube::Client;
use tokio::time::{sleep, timeout};

use super::interrupt::Interrupts;
use super::load::{Counts, Fate, Message, Target};
use crate::report::terminal::{DIM, eprint, paint, safe};
use history::History;
use job::LoadJob;
use objects::{Pod, PodSpec, labelled, list};
pub use report::Report;
use route::Route;
use watch::Watch;
use workload::{Workload, WorkloadName};

/// Seconds without a failure that must come before a restart, so that later ones can be blamed on it.
const BASELINE: f64 = 1.0;
/// Seconds of load in which such a stretch must come.
const LONGEST_BASELINE: f64 = 5.0;
/// Seconds of load after the last pod has gone, and after the last failure: a slow proxy may still route to it.
const TAIL: f64 = 2.0;
const LONGEST_TAIL: f64 = 30.0;
/// How long a rollout that is already under way may take to end.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(120);
const CLEAN_UP_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Options {
    pub route: route::Wanted,
    pub path: String,
    pub message: Message,
    pub image: Option<String>,
    pub rate: u32,
    pub connections: usize,
    pub restarts: u32,
    pub request_timeout: Duration,
    /// For the whole drill.
    pub timeout: Duration,
}

/// A drill that has changed nothing yet.
pub struct Drill {
    client: Client,
    namespace: String,
    workload: Workload,
    pod: PodSpec,
    pub pod_count: usize,
    pub route: Route,
    pub url: String,
    pub image: String,
    options: Options,
}

/// What outlives a drill that breaks off.
#[derive(Default)]
struct Progress {
    stage: String,
    watch: Option<Watch>,
    /// When the load began to count.
    baseline: Option<f64>,
}

impl Drill {
    pub async fn plan(client: Client, namespace: &str, name: &WorkloadName, options: Options) -> Result<Self> {
        let workload = Workload::find(&client, namespace, name).await?;
        let pods: Vec<Pod> = list(&client, &labelled("v1", "pods", Some(namespace), &workload.selector)).await?;
        let services = list(&client, &labelled("v1", "services", Some(namespace), "")).await?;
        let pod =
            pods.into_iter().filter(|pod| name.owns(pod)).min_by_key(|pod| pod.metadata.deletion_timestamp.is_some());
        let pod = pod.with_context(|| format!("{name} has no pods"))?;
        let route = route::choose(&services, name, &pod.metadata.labels, &options.route)?;
        let url = format!("http://{}/{}", route.address, options.path.trim_prefix('/'));
        Target::new(&url, &options.message)?;
        let image = match &options.image {
            Some(image) => image.clone(),
            None => image::of_operator(&client).await?,
        };
        workload.restart(true).await?;
        let (pod, pod_count) = (pod.spec, workload.wanted_pods().await?);
        Ok(Self { client, namespace: namespace.to_owned(), workload, pod, pod_count, route, url, image, options })
    }

    pub async fn run(&self) -> Result<Report> {
        let mut interrupts = Interrupts::catch()?;
        let mut job = LoadJob::new(&self.client, &self.namespace);
        let mut progress = Progress::default();
        let drill = async { Ok(timeout(self.options.timeout, self.drill(&mut job, &mut progress)).await) };
        let result = interrupts.guard(drill).await;
        let deleted = interrupts.guard(async { timeout(CLEAN_UP_TIMEOUT, job.delete()).await? }).await;
        if let Err(error) = deleted {
            let warning = format!("could not see job/{} go ({error:#}); it ends and removes itself in time", job.name);
            eprint(&format!("warning: {}\n", safe(&warning)));
        }
        let Progress { stage, watch, baseline } = progress;
        let late = |_| Err(anyhow!("--timeout ran out after {} s, while {stage}", self.options.timeout.as_secs()));
        result?.unwrap_or_else(late).or_else(|error| {
            // Work that was lost before then is a result all the same.
            let so_far = watch.zip(baseline).map(|(Watch { history, .. }, from)| {
                Report::new(self, &history, from, history.complete_until().max(from))
            });
            let failed = so_far.filter(|report| !report.passed);
            failed.map(|report| report.broken_off(format!("{error:#}"))).ok_or(error)
        })
    }

    async fn drill(&self, job: &mut LoadJob, progress: &mut Progress) -> Result<Report> {
        let mut enter = |next: String| {
            eprint(&format!("{}\n", paint(DIM, format_args!("  {next}"))));
            progress.stage = next;
        };
        let name = &self.workload.name;
        enter(format!("waiting for every pod of {name} to be ready"));
        let watch = Watch::start(&self.client, &self.namespace, &self.workload, &self.route).await?;
        let watch = progress.watch.insert(watch);
        let settled = timeout(SETTLE_TIMEOUT, self.settle(watch, &BTreeSet::new())).await;
        settled
            .map_err(|_| anyhow!("{name} has pods that are not ready or still stopping, so nothing was restarted"))??;

        enter("starting the load".into());
        job.create(&self.image, &self.load_arguments(), self.options.timeout, &self.pod).await?;
        let log = watch.during(job.log()).await?;
        watch.follow(log);
        let from = self.baseline(watch).await?;
        ensure!(
            watch.history.routes_to_a_pod(),
            "no pod of {name} is an endpoint of service/{} on port {}, so nothing was restarted; \
             check --service, --port and the Service's targetPort",
            self.route.service,
            self.route.address.port(),
        );
        progress.baseline = Some(from);

        for number in 1..=self.options.restarts {
            enter(format!("restarting {name} ({number} of {})", self.options.restarts));
            let (old, now) = (watch.history.live_pods(), watch.now());
            watch.history.restarts.push(now);
            watch.during(self.workload.restart(false)).await?;
            self.settle(watch, &old).await?;
        }

        let settled = watch.now();
        let end = |history: &History| {
            let failures = history.requests(settled, f64::MAX).filter(|(_, batch, _)| batch.fate != Fate::Answered);
            (failures.last().map_or(settled, |(started, ..)| started) + TAIL).min(settled + LONGEST_TAIL)
        };
        watch.until(|history| history.complete_until() >= end(history)).await?;
        Ok(Report::new(self, &watch.history, from, end(&watch.history)))
    }

    /// Waits until the `old` pods have gone and all that are wanted are ready.
    async fn settle(&self, watch: &mut Watch, old: &BTreeSet<String>) -> Result<()> {
        loop {
            watch.until(|history| history.settled_pods(old).is_some()).await?;
            let wanted = watch.during(self.workload.wanted_pods()).await?;
            if watch.history.settled_pods(old).is_some_and(|count| count >= wanted) {
                return Ok(());
            }
            watch.during(sleep(Duration::from_millis(250)).map(Ok)).await?;
        }
    }

    /// Waits for a stretch of load with no failure, and returns when it began.
    async fn baseline(&self, watch: &mut Watch) -> Result<f64> {
        let clean_since = |history: &History| {
            let requests = history.requests(f64::MIN, history.complete_until());
            requests.fold(None, |since, (at, batch, _)| (batch.fate == Fate::Answered).then(|| since.unwrap_or(at)))
        };
        let is_clean =
            |history: &History| clean_since(history).is_some_and(|at| history.complete_until() - at >= BASELINE);
        let give_up = watch.now() + LONGEST_BASELINE;
        watch.until(|history| is_clean(history) || history.complete_until() >= give_up).await?;

        let (mut counts, mut status) = (Counts::default(), None);
        for (_, batch, count) in watch.history.requests(f64::MIN, f64::MAX) {
            counts.add(batch.fate, count);
            status = batch.error_status.or(status);
        }
        ensure!(
            is_clean(&watch.history),
            "requests to {} fail before any restart ({}{}), so nothing was restarted; \
             check --path, --port and any NetworkPolicy",
            self.url,
            counts.describe_failures(),
            status.map_or_default(|status| format!("; status {status}")),
        );
        // Half a second in, so that a later correction of the clock cannot take in an earlier failure.
        Ok(clean_since(&watch.history).unwrap_or_default() + BASELINE / 2.0)
    }

    fn load_arguments(&self) -> Vec<String> {
        let Options { message, rate, connections, request_timeout, timeout, .. } = &self.options;
        let mut arguments = vec![
            "drill-load".to_owned(),
            format!("--url={}", self.url),
            format!("--rate={rate}"),
            format!("--connections={connections}"),
            format!("--duration={}", timeout.as_secs_f64()),
            format!("--request-timeout={}", request_timeout.as_secs_f64()),
            format!("--method={}", message.method),
            format!("--body={}", message.body),
        ];
        for (name, value) in &message.headers {
            arguments.push(format!("--header={name}: {}", String::from_utf8_lossy(value.as_bytes())));
        }
        arguments
    }
}
