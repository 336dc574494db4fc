//! The commands against the cluster: they agree with the webhook, and `audit` gets by on few rights.

use std::fs;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::harness::{
    Namespace, Output, api, eventually, kubectl, operator, project_file, run, wait_until, workload, yaml,
};

fn drainwell(line: &str, input: &str) -> Output {
    run(env!("CARGO_BIN_EXE_drainwell"), &line.split_whitespace().collect::<Vec<_>>(), input)
}

#[track_caller]
fn report(line: &str, input: &str) -> Value {
    let output = drainwell(&format!("{line} --format json"), input);
    serde_json::from_str(&output.stdout).unwrap_or_else(|error| panic!("{error}: {output:?}"))
}

fn documents(text: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(text).unwrap()
}

fn template_of(objects: &[Value]) -> (&Value, &Value) {
    objects.iter().find_map(|object| Some((object, object.pointer("/spec/template")?))).unwrap()
}

/// A pod as the template's controller would create it.
fn pod_of(template: &Value) -> Value {
    let mut pod = workload::replica("pod", template["spec"].clone());
    json_patch::merge(&mut pod["metadata"], template.get("metadata").unwrap_or(&json!({})));
    pod
}

#[test]
fn check_and_fix_agree_with_the_webhook_on_every_case() {
    let paths = fs::read_dir(project_file("tests/data/cases")).unwrap().map(|entry| entry.unwrap().path());
    let mut cases: Vec<_> = paths.filter(|path| path.extension().is_some_and(|ending| ending == "yaml")).collect();
    // The API server drops a misplaced grace period before any webhook sees it.
    cases.retain(|path| !path.ends_with("grace-on-container.yaml"));
    assert!(cases.len() >= 14);
    let policy = workload::policy(
        "ShutdownPolicy",
        "default",
        yaml("{onViolation: Deny, inject: {probes: true, execForm: true}}"),
    );
    let set_up = |path| {
        let (namespace, text) = (Namespace::new("agree"), fs::read_to_string(path).unwrap());
        let surroundings = documents(&text).into_iter().filter(|object| object.pointer("/spec/template").is_none());
        namespace.apply(json!({"apiVersion": "v1", "kind": "List", "items": surroundings.chain([policy.clone()]).collect::<Value>()}));
        (namespace, format!("{text}\n---\n{policy}"))
    };
    let cases: Vec<_> = cases.iter().map(set_up).collect();
    operator::catch_up();
    let replica = operator::replicas().remove(0);

    let mut refusals = 0;
    for (namespace, input) in &cases {
        let objects = documents(input);
        let (object, template) = template_of(&objects);

        let fixed = documents(&drainwell(&format!("fix - -n {}", namespace.name), input).ok());
        let mutated = operator::mutate(&replica, &namespace.name, &pod_of(template)).unwrap();
        assert_eq!(template_of(&fixed).1["spec"], mutated["spec"], "{input}");

        // Asked directly, since the API server refuses some of the cases before it calls the webhook.
        let (group, version) = object["apiVersion"].as_str().unwrap().split_once('/').unwrap();
        let mut review = operator::review(&namespace.name, object);
        review["request"]["kind"] = json!({"group": group, "version": version, "kind": object["kind"]});
        let answer = operator::post(&replica, "validate", review).json()["response"].take();
        let checked = report(&format!("check - --as-admitted -n {}", namespace.name), input)["workloads"][0].take();
        assert_eq!(checked["refused"], answer["allowed"] == false, "{answer}\n{input}");
        refusals += usize::from(checked["refused"] == true);
        for rule in drainwell::engine::rules::ALL {
            let is_found = api::items(&checked["findings"]).iter().any(|finding| finding["rule"] == rule.id);
            assert_eq!(
                is_found,
                answer.to_string().contains(&format!("{}:", rule.id)),
                "{}: {answer}\n{input}",
                rule.id
            );
        }
    }
    assert!(refusals >= 2);
}

#[test]
fn audit_previews_a_policy_and_then_follows_it() {
    let namespace = Namespace::new("audit");
    let line = format!("audit -n {}", namespace.name);
    namespace.apply(workload::deployment("web", 1, workload::server()));
    namespace.apply(workload::service("web"));
    namespace.apply(workload::deployment("piped", 0, workload::script("httpd -f | cat")));
    namespace.apply(workload::deployment("quiet", 0, workload::script("exec httpd -f")));
    namespace.ready_pod("web");

    let table = drainwell(&line, "");
    let rows: Vec<Vec<&str>> =
        table.stdout.lines().skip(1).take(3).map(|row| row.split_whitespace().collect()).collect();
    assert!(!table.success);
    assert_eq!(rows[0], ["deployment/piped", "30s", "5s", "no", "policy", "✖", "shell-loses-signal"]);
    assert_eq!(rows[1], ["deployment/web", "30s", "10s", "no", "policy", "✖", "prestop-missing"]);
    assert_eq!(rows[2], ["deployment/quiet", "30s", "5s", "no", "policy", "✔"]);

    let policy = workload::policy("ShutdownPolicy", "default", yaml("onViolation: Deny")).to_string();
    let preview = drainwell(&format!("{line} --policy -"), &policy).stdout;
    assert!(
        preview.contains("change the new pods of 1 workload") && preview.contains("preStop 5s on app"),
        "{preview}"
    );
    assert!(preview.contains("refuse 1 workload on creation"), "{preview}");
    let everywhere = drainwell("audit -A --policy -", &policy).stdout;
    assert!(
        everywhere.lines().any(|line| line.contains(&namespace.name) && line.contains("preStop 5s")),
        "{everywhere}"
    );
    let previewed = report(&format!("{line} --policy -"), &policy);
    assert!(namespace.list("shutdownpolicies").is_empty());

    namespace.set_policy("default", "onViolation: Deny");
    assert_eq!(report(&line, ""), previewed);
    let names = format!("{line} --restart-needed -o name");
    assert_eq!(drainwell(&names, "").ok(), "deployment.apps/web\n");
    let everywhere = drainwell("audit -A --restart-needed -o name", "").ok();
    let ours = everywhere.lines().find(|line| line.ends_with(&namespace.name)).unwrap();
    let explained = drainwell(&format!("explain deploy/web -n {}", namespace.name), "").ok();
    assert!(explained.contains("After injection") && explained.contains("without it: 1 pod"), "{explained}");

    kubectl(&[vec!["rollout", "restart"], ours.split(' ').collect()].concat()).ok();
    eventually("no restart to be needed", || drainwell(&names, "").ok().is_empty().then_some(()));
}

#[test]
fn audit_names_what_it_may_not_read_and_goes_on() {
    let namespace = Namespace::with_policy("rights", "{}");
    // More than the first page holds.
    for number in 0..40 {
        namespace.create("deployments", &workload::deployment(&format!("web-{number}"), 0, workload::server()));
    }
    let audit = |config: &NamedTempFile, flags: &str| {
        drainwell(&format!("audit --kubeconfig {} {flags}", config.path().display()), "")
    };
    let audit_as = |account: &str, resources: &str| audit(&namespace.kubeconfig_of(account, "list", resources), "");

    let reader = audit_as(
        "reader",
        "deployments,statefulsets,daemonsets,replicasets,replicationcontrollers,jobs,cronjobs,pods,services,ingresses,configmaps,shutdownpolicies",
    );
    assert!(reader.stderr.contains("not allowed to list clustershutdownpolicies"), "{reader:?}");
    assert!(reader.ok().contains("Audited 40 workloads: no findings"));

    let config = namespace.kubeconfig_of("partial", "list", "deployments");
    let restarts = audit(&config, "--restart-needed");
    assert!(!restarts.success && restarts.stdout.is_empty() && restarts.stderr.contains("missed"), "{restarts:?}");
    assert!(!audit(&config, "--format json").stdout.contains("podsToRestart"));
    let everywhere = workload::policy("ClusterShutdownPolicy", "all", json!({})).to_string();
    let preview = drainwell(&format!("audit --kubeconfig {} --policy -", config.path().display()), &everywhere);
    assert!(preview.stderr.contains("not allowed to list namespaces"), "{preview:?}");
    let partial = audit(&config, "");
    for resource in ["statefulsets", "pods", "services", "shutdownpolicies"] {
        assert!(partial.stderr.contains(&format!("not allowed to list {resource},")), "{partial:?}");
    }
    assert!(partial.stdout.contains("Audited 40 workloads: 40 errors"), "{partial:?}");

    assert!(audit_as("outsider", "secrets").refused().contains("cannot read the cluster"));
    assert!(audit_as("narrow", "daemonsets").refused().contains("cannot read the cluster"));
}

#[test]
fn audit_knows_what_the_webhook_refuses_for_want_of_a_service() {
    let namespace = Namespace::new("audit-deny");
    let unprobed = workload::deployment("web", 0, workload::with_container(workload::server(), "readinessProbe: null"));
    namespace.apply(&unprobed);
    namespace.set_policy("default", "rules: {readiness-missing: Deny}");
    let audited = report(&format!("audit -n {}", namespace.name), "")["workloads"][0].take();
    assert_eq!((&audited["refused"], &audited["findings"][0]["rule"]), (&json!(true), &json!("readiness-missing")));
    assert!(namespace.try_apply(workload::with(unprobed, "metadata: {name: twin}")).refused().contains("readiness"));
}

#[test]
fn audit_leaves_out_what_a_restart_would_not_replace() {
    let namespace = Namespace::new("audit-restart");
    let on_delete = "{kind: StatefulSet, spec: {serviceName: db, updateStrategy: {type: OnDelete}}}";
    namespace.apply(workload::with(workload::deployment("db", 1, workload::server()), on_delete));
    namespace.apply(workload::deployment("web", 1, workload::server()));
    // What Argo's controller makes of a Rollout that has no template of its own.
    let _rollouts = crate::rollout::define_argo_rollouts();
    let rollout =
        "{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: canary}, spec: {workloadRef: {name: web}}}";
    namespace.apply(yaml(rollout));
    let revision = "{kind: ReplicaSet, metadata: {name: canary-1, labels: {rollouts-pod-template-hash: '1'}},
        spec: {template: {metadata: {labels: {rollouts-pod-template-hash: '1'}}}}}";
    namespace.apply(workload::with(workload::deployment("canary", 1, workload::server()), revision));
    for app in ["db", "web", "canary"] {
        namespace.ready_pod(app);
    }
    namespace.kubectl(&["rollout", "pause", "deployment/web"]).ok();
    namespace.set_policy("default", "{}");

    let names = drainwell(&format!("audit -n {} --restart-needed -o name", namespace.name), "");
    for remark in ["db is left out: under OnDelete", "web is left out: it is paused", "canary is left out: `kubectl"] {
        assert!(names.stderr.contains(remark), "{names:?}");
    }
    assert_eq!(names.ok(), "");
}

#[test]
fn the_pods_of_a_custom_controller_are_one_row_under_its_name() {
    let namespace = Namespace::new("audit-owner");
    let owner = namespace.create("configmaps", &json!({"metadata": {"name": "db"}}));
    let reference = json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "db", "uid": owner["metadata"]["uid"]}]);
    for (name, spec) in [("db-x1", workload::server()), ("db-x2", workload::script("httpd -f | cat"))] {
        let mut pod = workload::pod(name, workload::with(spec, "schedulerName: none"));
        pod["metadata"]["ownerReferences"] = reference.clone();
        namespace.create("pods", &pod);
    }
    let audited = report(&format!("audit -n {}", namespace.name), "");
    let [row] = api::items(&audited["workloads"]) else { panic!("{audited:#}") };
    assert_eq!((&row["kind"], &row["name"]), (&json!("ConfigMap"), &json!("db")));
    for rule in ["prestop-missing", "shell-loses-signal"] {
        assert!(api::items(&row["findings"]).iter().any(|finding| finding["rule"] == rule), "{row:#}");
    }
}

#[test]
fn a_namespace_that_the_webhook_leaves_out_needs_no_restart() {
    let namespace = Namespace::new("audit-reach");
    namespace.apply(workload::deployment("web", 1, workload::server()));
    namespace.ready_pod("web");
    namespace.set_policy("default", "{}");
    let wait_for_pods = |count: u64| {
        let counted = || namespace.get("shutdownpolicies", "default").unwrap()["status"]["selectedPods"] == count;
        wait_until(&format!("the policy to count {count} pods"), counted);
    };
    wait_for_pods(1);
    let line = format!("audit -n {}", namespace.name);
    assert!(drainwell(&line, "").ok().contains("restart 1 pod"));

    kubectl(&["label", "namespace", &namespace.name, "kubernetes.azure.com/managedby=aks"]).ok();
    wait_for_pods(0);
    let table = drainwell(&line, "");
    assert!(!table.success && table.stdout.contains("left alone"), "{table:?}");
    assert_eq!(drainwell(&format!("{line} --restart-needed -o name"), "").ok(), "");
    assert!(drainwell(&format!("explain deploy/web -n {}", namespace.name), "").ok().contains("does not cover"));
}

#[test]
fn explain_shows_the_recent_kills_of_a_live_workload() {
    let namespace = Namespace::new("kills");
    let deaf = workload::with(workload::script("exec sleep 600"), "terminationGracePeriodSeconds: 1");
    namespace.apply(workload::deployment("deaf", 1, deaf));
    let pod = namespace.ready_pod("deaf");
    let explain = |name: &str| drainwell(&format!("explain deployment/{name} -n {}", namespace.name), "");
    assert!(explain("deaf").ok().contains("None on record"));
    assert!(explain("absent").refused().contains("there is no Deployment named absent"));

    namespace.delete("pods", api::name(&pod));
    let page =
        eventually("the kill to be shown", || Some(explain("deaf").ok()).filter(|page| page.contains("1 kill,")));
    assert!(page.contains("SIGKILL at 1s") && page.contains("grace-expired"), "{page}");
}
