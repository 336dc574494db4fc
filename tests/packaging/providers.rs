//! `scripts/cluster` on a machine with a container engine, played by stand-ins that record their calls.
//!
//! The expected flags are those that kind's own commands declare, in `pkg/cmd/kind` of its source.

use std::os::unix::fs::symlink;
use std::process::{Command, Output};

use serde_json::json;
use tempfile::TempDir;

use crate::{documents, project_file, refusal, stdout};

struct Machine {
    home: TempDir,
    running_engine: &'static str,
}

impl Machine {
    fn with(running_engine: &'static str) -> Self {
        let home = TempDir::new().unwrap();
        std::fs::create_dir(home.path().join("bin")).unwrap();
        for program in ["kind", "kubectl", "docker", "podman", "nerdctl", "micromamba", "jq", "id"] {
            symlink(project_file("tests/packaging/stand-in"), home.path().join("bin").join(program)).unwrap();
        }
        Self { home, running_engine }
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(project_file("scripts/cluster"));
        command.args(args).env_clear().env("HOME", self.home.path()).env("RUNNING_ENGINE", self.running_engine);
        command.env("PATH", format!("{}/bin:{}", self.home.path().display(), std::env::var("PATH").unwrap()));
        command.env("KUBECONFIG", "/the/users/kubeconfig");
        command
    }

    fn cluster(&self, args: &[&str]) -> Output {
        self.command(args).output().unwrap()
    }

    fn state(&self) -> String {
        format!("{}/.cache/drainwell/clusters/drainwell", self.home.path().display())
    }

    fn calls(&self, program: &str) -> Vec<String> {
        let calls = std::fs::read_to_string(self.home.path().join("calls")).unwrap();
        let calls = calls.lines().filter_map(|call| call.strip_prefix(program)?.strip_prefix(' '));
        calls.map(|call| call.replace(&self.state(), "STATE")).collect()
    }
}

#[test]
fn kind_is_called_with_a_kubeconfig_of_its_own() {
    let machine = Machine::with("docker");
    stdout(machine.command(&["up"]).env("K8S", "1.30.3").output().unwrap());
    assert_eq!(stdout(machine.cluster(&["status"])), "kind 1.30.3\n");
    stdout(machine.cluster(&["load", "image.tar"]));
    let kubeconfig = stdout(machine.cluster(&["run", "printenv", "KUBECONFIG"]));
    assert_eq!(kubeconfig.trim(), format!("{}/kubeconfig", machine.state()));
    stdout(machine.cluster(&["down"]));

    assert_eq!(
        machine.calls("kind"),
        [
            "create cluster --name drainwell --config STATE/kind.yaml --kubeconfig STATE/kubeconfig \
             --image kindest/node:v1.30.3 --wait 3m (on docker)",
            "load image-archive image.tar --name drainwell (on docker)",
            "delete cluster --name drainwell --kubeconfig STATE/kubeconfig (on docker)",
        ]
    );
    assert!(refusal(machine.cluster(&["run", "true"])).contains("no cluster is up"));
}

#[test]
fn kind_uses_the_engine_that_answers_not_the_first_installed() {
    let machine = Machine::with("podman");
    stdout(machine.cluster(&["up"]));
    assert!(machine.calls("kind")[0].ends_with("(on podman)"));
    assert!(machine.calls("docker").iter().all(|call| call == "info" || call == "-v"));
}

#[test]
fn a_shim_named_docker_is_passed_over() {
    let machine = Machine::with("podman");
    stdout(machine.command(&["up"]).env("SHIM", "1").output().unwrap());
    assert!(machine.calls("kind")[0].ends_with("(on podman)"));
}

#[test]
fn feature_gates_reach_kinds_configuration() {
    let machine = Machine::with("docker");
    let settings = [("FEATURE_GATES", "A=true,B=false"), ("RUNTIME_CONFIG", "example.com/v1beta1=true")];
    stdout(machine.command(&["up"]).envs(settings).output().unwrap());

    let config = &documents(&std::fs::read_to_string(format!("{}/kind.yaml", machine.state())).unwrap())[0];
    assert_eq!(config["apiVersion"], "kind.x-k8s.io/v1alpha4");
    assert_eq!(config["featureGates"], json!({"A": true, "B": false}));
    assert_eq!(config["runtimeConfig"], json!({"example.com/v1beta1": true}));
}

#[test]
fn with_removes_only_a_cluster_that_it_started_and_keeps_the_exit_code() {
    let machine = Machine::with("docker");
    assert_eq!(machine.cluster(&["with", "sh", "-c", "exit 7"]).status.code(), Some(7));
    assert!(machine.calls("kind").last().unwrap().starts_with("delete cluster"));

    stdout(machine.cluster(&["up"]));
    stdout(machine.cluster(&["with", "true"]));
    stdout(machine.cluster(&["status"]));
}

#[test]
fn without_an_engine_or_root_the_error_names_both() {
    let error = refusal(Machine::with("none").cluster(&["up"]));
    assert!(error.contains("container engine") && error.contains("root on Linux"), "{error}");
}
