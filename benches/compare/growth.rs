//! Memory and the work for one event, from an empty cluster to Kubernetes' limit of 150,000 pods.

use serde_json::{Value, json};

use crate::population::{self, REPLICAS};
use crate::process::{cpu_seconds, megabytes};
use crate::scripted::{Operator, Script};
use crate::table::{Target, interleaved, row};

const EVENTS: usize = 10_000;
const ROUNDS: usize = 7;

type Pod = fn(usize) -> Value;

struct Footprint {
    peak_megabytes: f64,
    pods: usize,
    operator: Operator,
}

pub fn measure() {
    let [small, _, large] = [10_000, 50_000, 150_000].map(|pods| footprint(pods, "Deployments", population::pod));
    growth("Deployments", &small, &large);
    let clusters = [small, large];
    let [small, large] = interleaved(ROUNDS, |which| {
        let Footprint { operator, pods, .. } = &clusters[which];
        microseconds_for_an_event(operator, *pods, population::pod)
    });
    let from = format!("{large:.0} and {small:.0} µs of CPU");
    row("Work for a pod event, 150,000 pods against 10,000", large / small, "x", Target::AtMost(1.5), &from);

    for (owners, pod) in [("StatefulSets", population::stateful_pod as Pod), ("no owner", population::ownerless_pod)] {
        growth(owners, &footprint(10_000, owners, pod), &footprint(150_000, owners, pod));
    }
}

fn growth(owners: &str, small: &Footprint, large: &Footprint) {
    let per_pod = (large.peak_megabytes - small.peak_megabytes) * 1e6 / 140_000.0;
    let what = format!("Memory a pod from 10,000 to 150,000 pods, {owners}");
    row(&what, per_pod, "B", Target::AtMost(1000.0), "with its share of Services and slices");
}

fn footprint(pods: usize, owners: &str, pod: Pod) -> Footprint {
    let workloads = pods / REPLICAS;
    let operator = Script::default()
        .with("pods", pods, pod)
        .with("replicasets", workloads, population::replica_set)
        .with("services", workloads, population::service)
        .with("endpointslices", workloads, population::slice)
        .with("clustershutdownpolicies", 1, |_| population::cluster_policy())
        .start();
    let pid = operator.process.pid();
    let cpu_to_start = cpu_seconds(pid);
    operator.relist_pods();
    // The peak includes what a stream of events takes.
    microseconds_for_an_event(&operator, pods, pod);

    let peak_megabytes = megabytes(pid, "VmHWM");
    let size = pod(0).to_string().len();
    let from = format!("pods of {size} B; {cpu_to_start:.1} s of CPU to start");
    row(&format!("Peak memory with a relist, {pods} pods, {owners}"), peak_megabytes, "MB", Target::None, &from);
    Footprint { peak_megabytes, pods, operator }
}

fn microseconds_for_an_event(operator: &Operator, pods: usize, pod: Pod) -> f64 {
    let pid = operator.process.pid();
    let event = |number| format!("{{\"type\":\"MODIFIED\",\"object\":{}}}\n", json!(pod(number * 7919 % pods)));
    let (events, before) = ((0..EVENTS).map(event).collect(), cpu_seconds(pid));
    operator.send_pod_events(events);
    (cpu_seconds(pid) - before) * 1e6 / EVENTS as f64
}
