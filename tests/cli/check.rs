//! Policies, options and exit codes of `check`.

use serde_json::json;

use crate::{Folder, WEB, case, pipe, policy};

#[test]
fn the_exit_code_follows_fail_on_and_ignore() {
    let warning = case("sleep-binary-missing.yaml");
    pipe(&warning, "check -").exits(0);
    pipe(&warning, "check - --fail-on warning").exits(1);
    pipe(WEB, "check -").exits(1);
    pipe(WEB, "check - --fail-on never").exits(0).says("prestop-missing");
    pipe(WEB, "check - --ignore prestop-missing,grace-too-short").exits(0).says("no findings");
    pipe(WEB, "check - --ignore prestop-mising").exits(2).says("prestop-missing");
}

#[test]
fn policies_come_from_the_input_or_the_flag() {
    let needed = |run: crate::Run| run.json()["workloads"][0]["budget"]["neededSeconds"].clone();
    let in_shop = WEB.replace("name: web", "name: web\n  namespace: shop");
    let folder = Folder::with(&[
        ("k8s/web.yaml", WEB),
        ("k8s/p.yaml", &policy("{appTimeoutSeconds: 40}")),
        ("strict.yaml", &policy("{appTimeoutSeconds: 60}")),
        ("typo.yaml", &policy("{preStopSecond: 9}")),
        ("shop.yaml", &in_shop),
    ]);
    assert_eq!(needed(folder.run("check k8s --format json")), 50);
    assert_eq!(needed(folder.run("check k8s --policy strict.yaml --format json")), 70);
    assert_eq!(needed(folder.run("check shop.yaml --policy strict.yaml --format json")), 70);
    folder.run("check shop.yaml k8s/p.yaml").exits(0).says("Not judged: 1 workload (no policy selects it)");
    assert_eq!(needed(folder.run("check shop.yaml k8s/p.yaml -n shop --format json")), 50);
    folder.run("check k8s --policy typo.yaml").exits(2).says("typo.yaml:2").says("spec.preStopSecond: unknown field");
    pipe(&policy("{}").replace("drainwell.dev", "drainwell.io"), "check -")
        .says("apiVersion or kind is missing or wrong");
    folder.run("check k8s --policy shop.yaml").exits(2).says("holds no ShutdownPolicy");
}

#[test]
fn as_admitted_leaves_what_injection_cannot_repair() {
    let run = pipe(WEB, "check - --as-admitted --format json").exits(0);
    assert_eq!(run.json()["workloads"][0]["budget"]["graceSeconds"], 35);
    let denied = format!("{}---\n{}", policy("{onViolation: Deny}"), case("shell-pipeline.yaml"));
    assert_eq!(pipe(&denied, "check - --as-admitted --format json").exits(1).findings("refused"), [true]);
}

#[test]
fn a_bare_pod_is_admitted_as_if_it_were_applied() {
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}});
    pod["spec"] = crate::documents(WEB)[0]["spec"]["template"]["spec"].take();
    pipe(&pod.to_string(), "check - --as-admitted").exits(0);
    pod["spec"]["terminationGracePeriodSeconds"] = json!(30);
    pipe(&pod.to_string(), "check - --as-admitted").exits(1).says("must stay as it is");
    pipe(&pod.to_string(), "fix -").says(r#""terminationGracePeriodSeconds":35"#);
}

#[test]
fn a_name_defined_twice_means_the_nearer_one() {
    let web = WEB
        .replace("image: example.com/web", "command: [gunicorn, app]\n          envFrom: [{configMapRef: {name: c}}]");
    let config = |seconds| {
        format!(
            "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: c}}\ndata: {{GUNICORN_CMD_ARGS: --graceful-timeout {seconds}}}\n"
        )
    };
    let folder = Folder::with(&[
        ("dev/app/web.yaml", &web),
        ("dev/config.yaml", &config(10)),
        ("one.yaml", &format!("{web}---\n{}", config(50))),
        ("prod/a.yaml", &web),
        ("prod/config.yaml", &config(100)),
    ]);
    let report = folder.run("check . --format json").json();
    let needed: Vec<_> =
        report["workloads"].as_array().unwrap().iter().map(|one| &one["budget"]["neededSeconds"]).collect();
    assert_eq!(needed, [20, 60, 110]);
}

#[test]
fn what_a_listed_workload_owns_is_not_judged_again() {
    let deployment = &crate::documents(WEB)[0];
    let owned = |kind: &str, name: &str, owner_kind: &str, owner: &str, spec| {
        let owner = json!([{"apiVersion": "apps/v1", "kind": owner_kind, "name": owner, "controller": true}]);
        let version = if kind == "Pod" { "v1" } else { "apps/v1" };
        json!({"apiVersion": version, "kind": kind, "metadata": {"name": name, "ownerReferences": owner}, "spec": spec})
    };
    let set = owned("ReplicaSet", "web-1", "Deployment", "web", &deployment["spec"]);
    let pod = owned("Pod", "web-1-a", "ReplicaSet", "web-1", &deployment["spec"]["template"]["spec"]);
    pipe(&json!({"kind": "List", "items": [pod, set, deployment]}).to_string(), "check -").says("Checked 1 workload:");
    pipe(&pod.to_string(), "check -").exits(1).says("Pod default/web-1-a");
}

#[test]
fn a_baseline_fails_only_on_what_is_new_or_worse() {
    let folder = Folder::with(&[("k8s/web.yaml", WEB)]);
    folder.run("check k8s --baseline base.json").exits(2).says("--write-baseline");
    folder.run("check k8s --write-baseline base.json").exits(0).says("Wrote 1 finding");

    folder.write("k8s/web.yaml", format!("# moved\n# down\n{WEB}"));
    folder.run("check ./k8s --baseline base.json").exits(0).says("hides 1 known finding");
    crate::Run::of(folder.drainwell("check . --baseline ../base.json").current_dir(folder.path("k8s")), "").exits(0);

    folder.write("k8s/api.yaml", WEB.replace("web", "api"));
    assert_eq!(folder.run("check k8s --baseline base.json --format json").exits(1).findings("line"), [11]);
    folder.write("longer.yaml", policy("{preStopSeconds: 6}"));
    folder.run("check k8s/web.yaml --policy longer.yaml --baseline base.json").exits(1);

    let before = folder.read("base.json");
    folder.run("check k8s missing.yaml --write-baseline base.json").exits(2).says("was not written");
    assert_eq!(folder.read("base.json"), before);
}

#[test]
fn a_baseline_tells_the_pods_grace_period_from_a_probes_and_not_by_its_slowest_container() {
    let pod = |grace: u32, timeouts: &str| {
        let probe = json!({"tcpSocket": {"port": 1}, "terminationGracePeriodSeconds": 5});
        let containers = json!([{"name": "a", "image": "a", "livenessProbe": probe}, {"name": "b", "image": "b"}]);
        let metadata = json!({"name": "p", "annotations": {"drainwell.dev/app-timeout-seconds": timeouts}});
        let spec = json!({"terminationGracePeriodSeconds": grace, "containers": containers});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}).to_string()
    };
    let folder = Folder::with(&[]);
    for (before, after, code) in [(pod(70, "60"), pod(10, "60"), 1), (pod(30, "a=60,b=50"), pod(30, "a=20,b=50"), 0)] {
        folder.write("p.json", before);
        folder.run("check p.json --write-baseline base").exits(0);
        folder.write("p.json", after);
        folder.run("check p.json --baseline base").exits(code);
    }
}

#[test]
fn an_audit_of_some_findings_or_none_writes_no_baseline() {
    pipe("", "audit --restart-needed --write-baseline base.json").exits(2).says("cannot be used with");
    pipe("", "audit -o name --write-baseline base.json").exits(2).says("takes no baseline");
}
