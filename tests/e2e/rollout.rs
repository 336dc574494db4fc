//! Rollouts under load, counted by `drainwell drill`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};

use crate::harness::workload::{deployment, server, service, sleeps, with, with_container};
use crate::harness::{
    BUSYBOX, ClusterObject, DRAINWELL, Namespace, api, kubeconfig, kubectl, unique_name, wait_until, yaml,
};

fn start(namespace: &Namespace, arguments: &str) -> Child {
    let mut drill = Command::new(env!("CARGO_BIN_EXE_drainwell"));
    drill.args(["drill", "--namespace", &namespace.name]).args(arguments.split(' ')).env("KUBECONFIG", kubeconfig());
    drill.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// The exit code, standard output and standard error of a drill, which must have cleaned up.
#[track_caller]
fn finish(namespace: &Namespace, drill: Child) -> (Option<i32>, String, String) {
    let output = drill.wait_with_output().unwrap();
    let (stdout, stderr) = (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap());
    let left = namespace.kubectl(&["get", "jobs,pods", "-l", "app.kubernetes.io/name=drainwell-drill", "-o", "name"]);
    assert_eq!(left.ok(), "", "{stderr}");
    (output.status.code(), stdout, stderr)
}

#[track_caller]
fn report(namespace: &Namespace, arguments: &str) -> Value {
    let (code, stdout, stderr) = finish(namespace, start(namespace, &format!("{arguments} --yes --format json")));
    let report: Value = serde_json::from_str(&stdout).unwrap_or_else(|_| panic!("no report: {stderr}"));
    assert_eq!(code, Some(if report["passed"] == true { 0 } else { 1 }));
    report
}

#[track_caller]
fn cannot_run(namespace: &Namespace, arguments: &str, reason: &str) {
    let (code, _, stderr) = finish(namespace, start(namespace, arguments));
    assert!(code == Some(2) && stderr.contains(reason), "{arguments}: {code:?}, {stderr}");
}

/// A probe that a busy machine cannot fail by being slow.
fn patient_server() -> Value {
    with_container(server(), "readinessProbe: {timeoutSeconds: 10, failureThreshold: 10}")
}

fn serve(namespace: &Namespace, workload: Value, pods: usize) {
    namespace.apply(service("web"));
    namespace.apply(workload);
    namespace.ready_pods("web", pods);
}

fn of_kind(kind: &str, replicas: usize, spec: Value) -> Value {
    with(deployment("web", replicas, spec), &format!("kind: {kind}"))
}

fn three_replicas() -> Value {
    with(deployment("web", 3, patient_server()), "spec: {strategy: {rollingUpdate: {maxUnavailable: 0}}}")
}

/// Argo's kind, without its controller, until the result is dropped. One test has it at a time.
pub fn define_argo_rollouts() -> (ClusterObject, MutexGuard<'static, ()>) {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock();
    let crds = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    wait_until("an earlier definition to go", || api::get(&format!("{crds}/rollouts.argoproj.io")).is_none());
    let definition = ClusterObject::create(crds, &yaml(include_str!("rollout-crd.yaml")));
    wait_until("Rollouts to be served", || kubectl(&["get", "rollouts"]).success);
    (definition, turn)
}

#[test]
fn a_deployment_loses_requests_until_its_pods_are_created_under_an_empty_policy() {
    let namespace = Namespace::new("rollout");
    serve(&namespace, three_replicas(), 3);

    let before = report(&namespace, "deployment/web --restarts 3 --rate 200");
    assert!(before["passed"] == false && before["failed"].as_u64() > Some(0), "{before:#}");
    assert!(before["trafficLagSeconds"].is_number(), "{before:#}");
    assert!(before["recommendedPreStopSeconds"].as_u64() >= Some(5), "{before:#}");

    namespace.set_policy("default", "{}");
    namespace.kubectl(&["rollout", "restart", "deployment/web"]).ok();
    wait_until("three pods with a pause", || {
        let pods = namespace.list("pods");
        pods.len() == 3 && pods.iter().all(|pod| sleeps(pod) == [Some(5)])
    });

    let after = report(&namespace, "deployment/web --restarts 3 --rate 200");
    assert!(after["passed"] == true && after["failed"] == 0, "{after:#}");
    for connection in ["fresh", "keepAlive"] {
        assert!(after["requests"][connection]["answered"].as_u64() > Some(100), "{after:#}");
    }
    let exits: Vec<_> = api::items(&after["pods"]).iter().map(|pod| pod["exitCode"].as_i64()).collect();
    assert_eq!(exits, [Some(0); 9], "{after:#}");
}

#[test]
fn a_lone_statefulset_replica_is_an_outage_and_the_job_meets_the_restricted_level() {
    let namespace = Namespace::new("rollout-sts");
    let restricted = "
        securityContext:
          {runAsNonRoot: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}";
    kubectl(&["label", "namespace", &namespace.name, "pod-security.kubernetes.io/enforce=restricted"]).ok();
    let spec =
        with_container(patient_server(), &format!("{restricted}\n        readinessProbe: {{initialDelaySeconds: 3}}"));
    serve(&namespace, with(of_kind("StatefulSet", 1, spec), "spec: {serviceName: web}"), 1);

    let report = report(&namespace, "sts/web --rate 20");
    assert_eq!(report["passed"], false, "{report:#}");
    assert!(report["remedies"].to_string().contains("no ready pod"), "{report:#}");
    assert_eq!(report["pods"][0]["name"], "web-0");
}

#[test]
fn a_daemonset_is_drilled_after_a_yes_and_its_kill_is_shown() {
    let namespace = Namespace::new("rollout-ds");
    let spec = with_container(patient_server(), "args: [demo-server, --ignore-sigterm]");
    let daemon_set = of_kind("DaemonSet", 1, with(spec, "terminationGracePeriodSeconds: 2"));
    serve(&namespace, with(daemon_set, "spec: {replicas: null}"), 1);

    let mut drill = start(&namespace, "daemonset/web --rate 20");
    drill.stdin.take().unwrap().write_all(b"y\n").unwrap();
    let (code, stdout, stderr) = finish(&namespace, drill);
    assert_eq!(code, Some(1), "{stderr}");
    let words = stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    for part in ["ready endpoints", "exit 137", "SIGKILL ended 1 pod", "preStopSeconds: "] {
        assert!(words.contains(part), "no {part:?} in:\n{stdout}");
    }
}

#[test]
fn an_argo_rollout_is_asked_to_restart_and_its_pods_are_followed() {
    let namespace = Namespace::new("rollout-argo");
    let revision =
        "{metadata: {name: web-1}, spec: {template: {metadata: {labels: {rollouts-pod-template-hash: '1'}}}}}";
    serve(&namespace, with(of_kind("ReplicaSet", 1, patient_server()), revision), 1);
    let old = namespace.ready_pod("web");
    let _rollouts = define_argo_rollouts();
    namespace.apply(with(of_kind("Rollout", 1, patient_server()), "apiVersion: argoproj.io/v1alpha1"));

    // This test plays Argo's controller.
    let drill = start(&namespace, "rollout/web --rate 10 --yes --format json --timeout 120");
    let rollout = format!("/apis/argoproj.io/v1alpha1/namespaces/{}/rollouts/web", namespace.name);
    wait_until("restartAt", || api::get(&rollout).unwrap()["spec"]["restartAt"].is_string());
    namespace.delete("pods", api::name(&old));

    let (_, stdout, stderr) = finish(&namespace, drill);
    let report: Value = serde_json::from_str(&stdout).expect(&stderr);
    assert_eq!(report["pods"][0]["name"], api::name(&old));
}

#[test]
fn a_drill_that_cannot_run_restarts_nothing() {
    let namespace = Namespace::new("rollout-errors");
    namespace.apply(deployment("web", 1, patient_server()));
    namespace.ready_pod("web");
    cannot_run(&namespace, "deploy/shop --yes", "there is no deployment/shop");
    cannot_run(&namespace, "deploy/web --yes", "no Service selects");

    namespace.apply(with(service("web"), "spec: {ports: [{port: 80, targetPort: 9}]}"));
    let server = kubectl(&["config", "view", "--minify", "-o", "jsonpath={.clusters[0].cluster.server}"]).ok();
    cannot_run(&namespace, "deploy/web", &server);
    cannot_run(&namespace, "deploy/web", "pass --yes");
    cannot_run(&namespace, "deploy/web --yes --port 81", "choose --service web --port 80");
    cannot_run(&namespace, "deploy/web --yes --image localhost/NOT-A-NAME", "InvalidImageName");
    cannot_run(&namespace, &format!("deploy/web --yes --image {BUSYBOX}"), "load Job");
    cannot_run(&namespace, "deploy/web --yes --rate 10", "fail before any restart");
    assert_eq!(namespace.get("deployments", "web").unwrap()["metadata"]["generation"], json!(1));
}

#[test]
fn ctrl_c_and_a_timeout_leave_no_job() {
    let namespace = Namespace::new("rollout-stop");
    serve(&namespace, deployment("web", 1, patient_server()), 1);
    // The new pod is not counted as available, so the rollout never ends.
    namespace.merge_patch("deployments", "web", json!({"spec": {"minReadySeconds": 500}}));

    let mut drill = start(&namespace, "deploy/web --yes --rate 10 --timeout 300");
    wait_until("the load Job", || !namespace.list("jobs").is_empty());
    let job = &namespace.list("jobs")[0]["spec"];
    assert_eq!((&job["activeDeadlineSeconds"], &job["ttlSecondsAfterFinished"]), (&json!(300), &json!(30)));
    let mut progress = BufReader::new(drill.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(progress.any(|line| line.contains("restarting")));
    kill(Pid::from_raw(drill.id().cast_signed()), Signal::SIGINT).unwrap();
    assert_eq!(progress.collect::<Vec<_>>(), ["error: interrupted"]);
    assert_eq!(finish(&namespace, drill).0, Some(2));

    cannot_run(&namespace, "deploy/web --yes --rate 10 --timeout 1", "--timeout ran out");
}

#[test]
fn a_drill_that_breaks_off_reports_what_was_lost_until_then() {
    let namespace = Namespace::new("rollout-stuck");
    serve(&namespace, with(deployment("web", 1, patient_server()), "spec: {strategy: {type: Recreate}}"), 1);
    // The load's pod asks for resources, so this stops only the workload's.
    namespace.kubectl(&["create", "quota", "none", "--hard=pods=0", "--scopes=BestEffort"]).ok();
    let mut drill = start(&namespace, "deploy/web --yes --rate 10 --format json");
    let mut progress = BufReader::new(drill.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(progress.any(|line| line.contains("restarting")));

    let job = format!("job/{}", api::name(&namespace.list("jobs")[0]));
    wait_until("requests to fail for a while", || {
        let log = namespace.kubectl(&["logs", &job]).ok();
        log.lines().filter(|tick| tick.contains("refused") || tick.contains("unreachable")).count() > 5
    });
    namespace.kubectl(&["delete", &job]).ok();
    let (code, stdout, _) = finish(&namespace, drill);
    let report: Value = serde_json::from_str(&stdout).unwrap();
    assert!(code == Some(1) && report["failed"].as_u64() > Some(0), "{report:#}");
    assert!(report["brokenOff"].as_str().unwrap().contains("load Job"), "{report:#}");
}

#[test]
fn a_workload_that_the_service_selects_but_does_not_route_to_is_not_drilled() {
    let namespace = Namespace::new("rollout-unrouted");
    let web = with_container(patient_server(), "ports: [{name: http, containerPort: 8080}]");
    namespace.apply(with(service("web"), "spec: {ports: [{port: 80, targetPort: http}]}"));
    namespace.apply(deployment("web", 1, web));
    namespace.apply(with(deployment("web", 1, patient_server()), "metadata: {name: worker}"));
    namespace.ready_pods("web", 2);
    cannot_run(&namespace, "deploy/worker --yes --rate 10", "no pod of deployment/worker is an endpoint");
    assert_eq!(namespace.get("deployments", "worker").unwrap()["metadata"]["generation"], json!(1));
}

#[test]
fn the_load_runs_the_operators_image_and_not_a_lookalikes() {
    let namespace = Namespace::new("rollout-image");
    serve(&namespace, deployment("web", 1, patient_server()), 1);
    // Listed before the operator's own namespace.
    let name = unique_name("aaa-test");
    let _early = ClusterObject::create(&api::path(None, "namespaces"), &json!({"metadata": {"name": name}}));
    let lookalike = deployment("x", 0, with_container(server(), "{name: drainwell, image: localhost/not-ours}"));
    let lookalike = with(lookalike, "metadata: {labels: {app.kubernetes.io/name: drainwell}}");
    api::call("POST", &api::path(Some(&name), "deployments"), lookalike).json();
    cannot_run(&namespace, "deploy/web", &format!("with the image {DRAINWELL}"));
}

#[test]
fn without_the_permission_to_watch_nothing_is_restarted() {
    let namespace = Namespace::new("rollout-blind");
    serve(&namespace, deployment("web", 1, patient_server()), 1);
    let resources = "deployments,pods,pods/log,services,endpointslices,events,jobs";
    let config = namespace.kubeconfig_of("blind", "list,get,patch,create,delete", resources);
    let line = format!("deploy/web --yes --image {DRAINWELL} --kubeconfig {}", config.path().display());
    cannot_run(&namespace, &line, "cannot watch");
    assert_eq!(namespace.get("deployments", "web").unwrap()["metadata"]["generation"], json!(1));
}
