//! What injection promises, on generated pods and policies.

use drainwell::engine::plan::Purpose;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::fixture::*;

/// Merges one choice from each list into an object.
fn one_of_each(lists: &[&[&'static str]]) -> impl Strategy<Value = Value> + use<> {
    let choices: Vec<_> =
        lists.iter().map(|list| select(list.iter().map(|choice| yaml(choice)).collect::<Vec<_>>())).collect();
    choices.prop_map(|parts| {
        let mut whole = json!({});
        parts.iter().for_each(|part| json_patch::merge(&mut whole, part));
        whole
    })
}

fn container() -> impl Strategy<Value = Value> {
    one_of_each(&[
        &["{image: app, futureField: {kept: true}}"],
        &["{}", "ports: [{name: web, containerPort: 80}]", "ports: [{name: metrics, containerPort: 9}]"],
        &[
            "{}",
            "command: [gunicorn, app]",
            "command: [gunicorn, --graceful-timeout=12, app]",
            "{command: [sh, -c], args: ['cd /app && gunicorn --graceful-timeout 45 app']}",
            "command: [sh, -c, 'server | tee log']",
            "command: [cloud-sql-proxy]",
            "command: [/nginx-ingress-controller, --shutdown-grace-period=3]",
        ],
        &[
            "{}",
            "{}",
            "lifecycle: {postStart: {futureHandler: {}}}",
            "lifecycle: {preStop: {sleep: {seconds: 1}}}",
            "lifecycle: {preStop: {exec: {command: [sleep, '15']}}}",
            "lifecycle: {preStop: {exec: {command: [sh, -c, sleep 0.5]}}}",
            "lifecycle: {preStop: {exec: {command: [sleep, '0']}}}",
            "lifecycle: {preStop: {exec: {command: [sh, -c, 'sleep 2; kill 1; sleep 9']}}}",
            "lifecycle: {preStop: {httpGet: {port: 80}}}",
        ],
        &[
            "{}",
            "readinessProbe: {tcpSocket: {port: 80}}",
            "readinessProbe: {tcpSocket: {port: 80}, failureThreshold: 9}",
        ],
        &[
            "{}",
            "livenessProbe: {tcpSocket: {port: 80}}",
            "livenessProbe: {tcpSocket: {port: 80}, periodSeconds: 1, failureThreshold: 1}",
            "livenessProbe: {tcpSocket: {port: 80}, terminationGracePeriodSeconds: 20}",
        ],
        &["{}", "{}", "startupProbe: {tcpSocket: {port: 80}, terminationGracePeriodSeconds: 3}"],
    ])
}

fn any_pod() -> impl Strategy<Value = Value> {
    let around = one_of_each(&[
        &["{apiVersion: v1, kind: Pod, metadata: {name: web, labels: {app: web}}, spec: {futureField: [1]}}"],
        &[
            "metadata: {ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet}]}",
            "{}",
            r#"metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: '{}'}}"#,
        ],
        &[
            "{}",
            "{}",
            "metadata: {annotations: {drainwell.dev/app-timeout-seconds: 'c0=20,s0=7'}}",
            "metadata: {annotations: {drainwell.dev/ignore: 'grace-too-short@c0,prestop-too-short@c1'}}",
        ],
        &["{}", "{}", "{}", "spec: {restartPolicy: Never}"],
    ]);
    let grace = select(vec![1, 8, 30, 30, 33, 120, i64::MAX]);
    let containers = (prop::collection::vec(container(), 1..4), prop::collection::vec(container(), 0..3));
    (around, grace, containers).prop_map(|(mut pod, grace, (ordinary, sidecars))| {
        let name = |list: Vec<Value>, prefix: &str, extra: &str| -> Value {
            list.into_iter()
                .enumerate()
                .map(|(at, one)| merged(one, &format!("{{name: {prefix}{at}, {extra}}}")))
                .collect()
        };
        pod["spec"]["terminationGracePeriodSeconds"] = grace.into();
        pod["spec"]["containers"] = name(ordinary, "c", "");
        pod["spec"]["initContainers"] = name(sidecars, "s", "restartPolicy: Always");
        pod
    })
}

fn any_world() -> impl Strategy<Value = World> {
    let policy = one_of_each(&[
        &["{}", "{}", "preStopSeconds: 0", "preStopSeconds: 12", "preStopFor: AllPods"],
        &["{}", "{}", "appTimeoutSeconds: 3", "appTimeoutSeconds: 15", "slackSeconds: 0"],
        &["{}", "{}", "maxGracePeriodSeconds: 32", "maxGracePeriodSeconds: 50"],
        &["{}", "{}", "{}", "inject: {gracePeriod: false}", "inject: {preStop: false}"],
        &["{}", "inject: {probes: true, execForm: true}"],
        &["{}", "probes: {readiness: {tcpSocket: {port: web}}}", "probes: {readiness: {exec: {command: [ready]}}}"],
        &["{}", "probes: {liveness: {tcpSocket: {port: 80}, terminationGracePeriodSeconds: 4}}"],
        &[
            "{}",
            "{}",
            "rules: {grace-too-short: Ignore}",
            "rules: {prestop-missing: Ignore}",
            "rules: {prestop-needs-binary: Ignore}",
        ],
    ]);
    (policy, any::<bool>()).prop_map(|(policy, is_routed)| {
        let world = World::with_policy(&policy.to_string());
        if is_routed { world.service("{}") } else { world }
    })
}

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    ["containers", "initContainers"].into_iter().flat_map(|list| pod["spec"][list].as_array().unwrap())
}

fn native_sleep(container: &Value) -> Option<u64> {
    container["lifecycle"]["preStop"]["sleep"]["seconds"].as_u64()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn mutating_or_fixing_twice_equals_doing_it_once(world in any_world(), pod in any_pod()) {
        let admitted = world.admit(&pod);
        prop_assert_eq!(world.admit(&admitted), admitted);
        let fixed = world.fix(&pod);
        prop_assert_eq!(world.fix(&fixed), fixed);
    }

    #[test]
    fn the_pod_stays_valid_and_the_app_loses_no_time(world in any_world(), pod in any_pod()) {
        let admitted = world.admit(&pod);
        let (before, after) = (timing(&pod).1, timing(&admitted).1);
        prop_assert!(after >= before && i64::try_from(after).is_ok());
        prop_assert_eq!(&admitted["spec"]["futureField"], &json!([1]));
        let stated = world.review(&pod, |review, _| review.budget().rows.iter().map(|row| row.timeout_is_stated.then_some(row.timeout.seconds)).collect::<Vec<_>>());
        for ((old, new), timeout) in containers(&pod).zip(containers(&admitted)).zip(stated) {
            prop_assert_eq!(&new["futureField"], &old["futureField"]);
            prop_assert_eq!(&new["lifecycle"]["postStart"], &old["lifecycle"]["postStart"]);
            let (had, has) = (native_sleep(old).unwrap_or(0), native_sleep(new).unwrap_or(0));
            prop_assert!(native_sleep(new) != Some(0) && had <= has && has <= after);
            let needs = timeout.unwrap_or(u64::MAX).min(before - had);
            prop_assert!(after - has >= needs, "{} is left {} s of {needs}", new["name"], after - has);
        }
    }

    #[test]
    fn the_plan_foresees_the_findings_on_the_patched_pod(world in any_world(), pod in any_pod()) {
        let foreseen = world.review(&pod, |review, _| labels(&review.findings_after(&review.plan(Purpose::Admission))));
        prop_assert_eq!(world.findings(&world.admit(&pod)), foreseen);
    }
}
