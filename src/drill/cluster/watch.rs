//! Feeds the history from two watches and the load's log.

use std::collections::HashSet;

use anyhow::{Context, Result, bail};
use futures::stream::{BoxStream, Stream, StreamExt, pending};
use kube::Client;
use serde::de::DeserializeOwned;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::history::History;
use super::objects::{EndpointSlice, Pod, labelled};
use super::route::Route;
use super::workload::{Workload, WorkloadName};
use crate::cluster::{Collection, Event, watch};
use crate::telemetry::Telemetry;

pub struct Watch {
    pub history: History,
    workload: WorkloadName,
    port_name: String,
    start: Instant,
    pods: Objects<Pod>,
    slices: Objects<EndpointSlice>,
    log: BoxStream<'static, std::io::Result<String>>,
}

struct Objects<K> {
    resource: &'static str,
    events: UnboundedReceiver<Event<K>>,
    _watch: AbortOnDropHandle<!>,
    uid: fn(&K) -> &str,
    /// The UIDs in the list that is being read.
    listed: HashSet<String>,
    has_listed: bool,
    has_followed: bool,
}

enum Change<K> {
    Seen(K),
    Removed(K),
    /// Whatever is not among these UIDs went while the watch was broken.
    Listed(HashSet<String>),
}

impl<K: DeserializeOwned + Send + 'static> Objects<K> {
    fn new(client: &Client, collection: Collection, uid: fn(&K) -> &str) -> Self {
        let (resource, (sender, events)) = (collection.resource, unbounded_channel());
        let task = tokio::spawn(watch(client.clone(), collection, Telemetry::default(), move |event| {
            drop(sender.send(event))
        }));
        let _watch = AbortOnDropHandle::new(task);
        Self { resource, events, _watch, uid, listed: HashSet::new(), has_listed: false, has_followed: false }
    }

    async fn next(&mut self) -> Result<Change<K>> {
        loop {
            match self.events.recv().await.context("a watch ended")? {
                Event::Init => self.listed.clear(),
                Event::InitApply(object) => {
                    self.listed.insert((self.uid)(&object).to_owned());
                    return Ok(Change::Seen(object));
                }
                Event::InitDone => {
                    self.has_listed = true;
                    return Ok(Change::Listed(std::mem::take(&mut self.listed)));
                }
                Event::Apply(object) => return Ok(Change::Seen(object)),
                Event::Delete(object) => return Ok(Change::Removed(object)),
                Event::Forbidden => bail!("not allowed to list {}", self.resource),
                Event::Following(true) => self.has_followed = true,
                Event::Following(false) if self.has_followed => {}
                Event::Following(false) => bail!("cannot watch {}; is the permission missing?", self.resource),
            }
        }
    }
}

impl Watch {
    /// Returns once the present state is known.
    pub async fn start(client: &Client, namespace: &str, workload: &Workload, route: &Route) -> Result<Self> {
        let pods = labelled("v1", "pods", Some(namespace), &workload.selector);
        let of_service = format!("kubernetes.io/service-name={}", route.service);
        let slices = labelled("discovery.k8s.io/v1", "endpointslices", Some(namespace), &of_service);
        let mut watch = Self {
            history: History::default(),
            workload: workload.name.clone(),
            port_name: route.port_name.clone(),
            start: Instant::now(),
            pods: Objects::new(client, pods, |pod: &Pod| &pod.metadata.uid),
            slices: Objects::new(client, slices, |slice: &EndpointSlice| &slice.metadata.uid),
            log: pending().boxed(),
        };
        while !(watch.pods.has_listed && watch.slices.has_listed) {
            watch.step().await?;
        }
        Ok(watch)
    }

    pub fn follow(&mut self, log: impl Stream<Item = std::io::Result<String>> + Send + 'static) {
        self.log = log.boxed();
    }

    pub fn now(&self) -> f64 {
        self.start.elapsed().as_secs_f64()
    }

    pub async fn until(&mut self, is_done: impl Fn(&History) -> bool) -> Result<()> {
        while !is_done(&self.history) {
            self.step().await?;
        }
        Ok(())
    }

    /// Keeps watching while `work` runs, so that events get the time at which they came.
    pub async fn during<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                result = &mut work => return result,
                stepped = self.step() => stepped?,
            }
        }
    }

    /// Takes in one event.
    async fn step(&mut self) -> Result<()> {
        let now = || self.start.elapsed().as_secs_f64();
        tokio::select! {
            change = self.pods.next() => match change? {
                Change::Seen(pod) if self.workload.owns(&pod) => self.history.see_pod(&pod, now()),
                Change::Seen(_) => {}
                Change::Removed(pod) => {
                    if self.workload.owns(&pod) {
                        self.history.see_pod(&pod, now());
                    }
                    self.history.lose_pods(|uid| pod.metadata.uid == uid, now());
                }
                Change::Listed(uids) => self.history.lose_pods(|uid| !uids.contains(uid), now()),
            },
            change = self.slices.next() => match change? {
                Change::Seen(slice) if slice.has_port(&self.port_name) => self.history.see_slice(&slice, now()),
                Change::Seen(slice) | Change::Removed(slice) => {
                    self.history.lose_slices(|uid| slice.metadata.uid == uid, now());
                }
                Change::Listed(uids) => self.history.lose_slices(|uid| !uids.contains(uid), now()),
            },
            line = self.log.next() => {
                let line = line.context("the load Job stopped early")?.context("the load Job's log broke off")?;
                let tick = serde_json::from_str(&line).ok().with_context(|| format!("the load Job said: {line}"))?;
                self.history.see_tick(tick, now());
            }
        }
        Ok(())
    }
}
