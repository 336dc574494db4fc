//! What the chart renders.

use std::collections::{BTreeSet, HashSet};
use std::process::{Command, Output};

use serde_json::{Value, json};

use crate::{documents, read, refusal, stdout, tool};

/// Turns on every optional part.
pub const EVERYTHING: &[&str] = &["--values=tests/packaging/all-values.yaml"];

pub fn template(helm: &str, args: &[&str]) -> Output {
    let release = ["template", "drainwell", "charts/drainwell", "-n", "drainwell-system", "--kube-version=1.30.0"];
    tool(helm, &[&release, args].concat())
}

pub fn render(args: &[&str]) -> Vec<Value> {
    documents(&stdout(template("helm", args)))
}

pub fn only<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    let found: Vec<_> = objects.iter().filter(|object| object["kind"] == kind).collect();
    assert_eq!(found.len(), 1, "objects of kind {kind}");
    found[0]
}

pub fn pod_spec(args: &[&str]) -> Value {
    only(&render(args), "Deployment")["spec"]["template"]["spec"].clone()
}

fn strings(array: &Value) -> impl Iterator<Item = &str> {
    array.as_array().unwrap().iter().map(|item| item.as_str().unwrap())
}

/// Each (resource, verb) that the operator's own roles grant.
fn permissions(args: &[&str]) -> BTreeSet<(String, String)> {
    let objects = render(args);
    let roles = objects.iter().filter(|object| object["metadata"]["name"] == "drainwell");
    let mut permissions = BTreeSet::new();
    for rule in roles.filter_map(|role| role["rules"].as_array()).flatten() {
        for resource in strings(&rule["resources"]) {
            permissions.extend(strings(&rule["verbs"]).map(|verb| (resource.to_owned(), verb.to_owned())));
        }
    }
    permissions
}

#[test]
fn it_renders_the_same_twice_and_under_helm_3_with_no_ca_bundle_or_policy() {
    for args in [&[], EVERYTHING] {
        let text = stdout(template("helm", args));
        assert_eq!(text, stdout(template("helm", args)));
        // The two order some kinds differently.
        let objects = |helm| HashSet::<Value>::from_iter(documents(&stdout(template(helm, args))));
        assert_eq!(objects("helm3"), objects("helm4"));
        assert!(!text.contains("caBundle:"));
        assert!(documents(&text).iter().all(|object| object["apiVersion"] != "drainwell.dev/v1alpha1"));
    }
}

#[test]
fn it_passes_drainwell_check_with_no_finding() {
    for args in [&[], EVERYTHING] {
        let file = tempfile::Builder::new().suffix(".yaml").tempfile().unwrap();
        std::fs::write(&file, stdout(template("helm", args))).unwrap();
        let mut check = Command::new(env!("CARGO_BIN_EXE_drainwell"));
        let report = stdout(check.args(["check", "--format=json"]).arg(file.path()).output().unwrap());
        let report: Value = serde_json::from_str(&report).unwrap();
        assert_eq!(report["workloads"][0]["name"], "drainwell");
        assert_eq!(report["workloads"][0]["findings"], json!([]));
    }
}

#[test]
fn a_wrong_value_is_refused_by_name() {
    for (value, named) in [
        ("replicas=3", "replicas"),
        ("webhook.failurePolicy=fail", "failurePolicy"),
        ("webhook.timeoutSeconds=31", "timeoutSeconds"),
        ("webhook.namespaceSelector.team=shop", "team"),
        ("webhook.port=8080", "metrics.port"),
        ("log.format=xml", "format"),
        ("image.digest=latest", "digest"),
        (r"podLabels.app\.kubernetes\.io/name=other", "app.kubernetes.io/name"),
    ] {
        let refusal = refusal(template("helm", &["--set", value]));
        assert!(refusal.contains(named), "{value}: {refusal}");
    }
}

#[test]
fn it_refuses_a_server_without_the_native_sleep() {
    assert!(refusal(template("helm", &["--kube-version=1.29.4"])).contains(">=1.30.0"));
    stdout(template("helm", &["--kube-version=1.30.0-eks-036c24b"]));
}

#[test]
fn scheduling_and_image_values_reach_the_pod() {
    let (values, pod) = (&documents(&read("tests/packaging/all-values.yaml"))[0], pod_spec(EVERYTHING));
    for field in ["imagePullSecrets", "priorityClassName", "tolerations", "affinity", "hostNetwork"] {
        assert_eq!(pod[field], values[field], "{field}");
    }
    assert_eq!(pod["nodeSelector"], json!({"kubernetes.io/os": "linux", "pool": "system"}));
    assert_eq!(
        pod["topologySpreadConstraints"][0]["labelSelector"]["matchLabels"]["app.kubernetes.io/name"],
        "drainwell"
    );

    let container = &pod["containers"][0];
    assert_eq!(container["image"], format!("registry.example.com/drainwell@sha256:{}", "a".repeat(64)));
    assert_eq!(container["resources"]["limits"], values["resources"]["limits"]);
    assert_eq!(container["env"][2], values["extraEnv"][0]);
    assert_eq!(container["volumeMounts"][1], values["extraVolumeMounts"][0]);
    assert_eq!(pod["volumes"][1], values["extraVolumes"][0]);
}

#[test]
fn a_bare_number_is_a_usable_image_tag() {
    let pod = pod_spec(&["--set-json=image.tag=1234567"]);
    assert_eq!(pod["containers"][0]["image"], "localhost/drainwell:1234567");
}

#[test]
fn the_binary_takes_every_flag_that_the_chart_passes() {
    let pod = pod_spec(EVERYTHING);
    let mut command = Command::new(env!("CARGO_BIN_EXE_drainwell"));
    // Flags are read in order, so `--help` is reached only past good ones.
    let help = stdout(command.args(strings(&pod["containers"][0]["args"])).arg("--help").output().unwrap());
    assert!(help.contains("--tls-dir"));
}

#[test]
fn a_namespace_selector_narrows_every_webhook_and_keeps_the_exemptions() {
    let objects = render(EVERYTHING);
    let webhooks: Vec<_> = objects.iter().filter_map(|object| object["webhooks"].as_array()).flatten().collect();
    assert_eq!(webhooks.len(), 3);
    for webhook in webhooks {
        let selector = &webhook["namespaceSelector"];
        assert_eq!(selector["matchLabels"], json!({"drainwell": "enabled"}));
        assert_eq!(selector["matchExpressions"][0]["key"], "kubernetes.io/metadata.name");
        assert_eq!(selector["matchExpressions"][1]["key"], "legacy");
    }
}

#[test]
fn aks_is_given_no_reason_to_rewrite_a_namespace_selector() {
    let objects = render(EVERYTHING);
    let configurations: Vec<_> = objects.iter().filter(|object| object["webhooks"].is_array()).collect();
    assert_eq!(configurations.len(), 2);
    for configuration in configurations {
        assert_eq!(configuration["metadata"]["annotations"]["admissions.enforcer/disabled"], "true");
        assert_eq!(
            configuration["webhooks"][0]["namespaceSelector"]["matchExpressions"][2],
            json!({"key": "kubernetes.azure.com/managedby", "operator": "NotIn", "values": ["aks"]})
        );
    }
}

#[test]
fn cert_manager_fills_the_mounted_secret_and_the_operator_loses_its_own_access() {
    let objects = render(EVERYTHING);
    let certificate = objects.iter().find(|object| object["spec"]["dnsNames"].is_array()).unwrap();
    assert_eq!(certificate["spec"]["dnsNames"], json!(["drainwell.drainwell-system.svc"]));
    assert_eq!(certificate["spec"]["secretName"], pod_spec(EVERYTHING)["volumes"][0]["secret"]["secretName"]);
    assert_eq!(certificate["metadata"]["name"], "drainwell");
    for kind in ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"] {
        let annotations = &only(&objects, kind)["metadata"]["annotations"];
        assert_eq!(annotations["cert-manager.io/inject-ca-from"], "drainwell-system/drainwell");
    }
    let permissions = permissions(EVERYTHING);
    assert!(!permissions.iter().any(|(resource, _)| resource == "secrets" || resource.contains("webhook")));
}

#[test]
fn the_operations_page_explains_exactly_the_permissions_granted() {
    let page = read("docs/operations.md");
    let table = page.split("## Permissions").nth(1).unwrap().split("\n## ").next().unwrap();
    let quoted = |cell: &str| cell.split('`').skip(1).step_by(2).map(str::to_owned).collect::<Vec<_>>();
    let mut explained = BTreeSet::new();
    for row in table.lines().filter(|line| line.starts_with("| `")) {
        let cells: Vec<_> = row.split('|').collect();
        for resource in quoted(cells[1]) {
            explained.extend(quoted(cells[2]).into_iter().map(|verb| (resource.clone(), verb)));
        }
    }
    assert_eq!(explained, &permissions(&[]) | &permissions(EVERYTHING));
}
