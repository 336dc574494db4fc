//! `--images`, from the command line to the finding.

use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Output};

use serde_json::{Value, json};

use crate::User;
use crate::server::{PASSWORD, Registry};

impl User {
    /// Runs drainwell on a pod of this image.
    fn drainwell(&self, arguments: &[&str], image: &str) -> Output {
        let home = self.0.path();
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "app"}, "spec": {
            "initContainers": [{"name": "never-looked-up", "image": "NOT AN IMAGE"}],
            "containers": [{"name": "app", "image": image}],
        }});
        std::fs::write(home.join("pod.json"), pod.to_string()).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_drainwell"));
        command.env_clear().env("PATH", home).env("DOCKER_CONFIG", home).env("XDG_CACHE_HOME", home);
        command.current_dir(home).args(arguments).arg("pod.json").output().unwrap()
    }

    fn check(&self, image: &str) -> (Option<i32>, Value) {
        let output = self.drainwell(&["check", "--images", "--format", "json"], image);
        (output.status.code(), serde_json::from_slice::<Value>(&output.stdout).unwrap()["workloads"][0].take())
    }
}

#[tokio::test]
async fn a_shell_form_entrypoint_loses_the_signal_and_its_exec_form_twin_does_not() {
    for with_password in [false, true] {
        let registry = Registry::start(with_password).await;
        registry.push("app", "shell", json!({"Entrypoint": ["/bin/sh", "-c", "java -jar app.jar"]})).await;
        registry.push("app", "exec", json!({"Entrypoint": ["java", "-jar", "app.jar"]})).await;
        let [shell_form, exec_form] = ["shell", "exec"].map(|tag| format!("{}/app:{tag}", registry.host));
        let user = if with_password { User::with_password(&registry.host, PASSWORD) } else { User::anonymous() };

        let (code, workload) = user.check(&shell_form);
        let finding = &workload["findings"][0];
        assert_eq!(
            (code, &finding["rule"], &finding["fixable"]),
            (Some(1), &json!("shell-loses-signal"), &json!(false))
        );
        let (code, workload) = user.check(&exec_form);
        assert_eq!((code, &workload["findings"]), (Some(0), &json!([])));
        assert!(user.drainwell(&["check"], &shell_form).status.success());
    }
}

#[tokio::test]
async fn an_images_settings_reach_check_explain_and_fix() {
    let registry = Registry::start(false).await;
    let settings = json!({"Cmd": ["gunicorn", "wsgi"], "Env": ["GUNICORN_CMD_ARGS=-w 4 --graceful-timeout 45"]});
    registry.push("app", "latest", settings).await;
    let (user, image) = (User::anonymous(), format!("{}/app", registry.host));

    assert_eq!(user.check(&image).1["budget"]["neededSeconds"], 50);
    assert!(
        String::from_utf8_lossy(&user.drainwell(&["explain", "--images"], &image).stdout)
            .contains("--graceful-timeout")
    );
    assert!(user.drainwell(&["fix", "--images"], &image).status.success());
    let fixed: Value = serde_json::from_slice(&std::fs::read(user.0.path().join("pod.json")).unwrap()).unwrap();
    assert_eq!(fixed["spec"]["terminationGracePeriodSeconds"], 50);
}

#[tokio::test]
async fn a_credential_helper_supplies_the_password() {
    let registry = Registry::start(true).await;
    registry.push("app", "latest", json!({"Cmd": ["sh", "-c", "app"]})).await;
    let with_stale_login = json!({"credsStore": "test", "auths": {&registry.host: {"auth": "dXNlcjpvbGQ="}}});
    for user in [json!({"credHelpers": {&registry.host: "test"}}), with_stale_login].map(User::new) {
        let helper = user.0.path().join("docker-credential-test");
        let answer = json!({"Username": "user", "Secret": PASSWORD});
        std::fs::write(&helper, format!("#!/bin/sh\nread -r server\necho '{answer}'\n")).unwrap();
        std::fs::set_permissions(&helper, PermissionsExt::from_mode(0o755)).unwrap();
        assert_eq!(user.check(&format!("{}/app", registry.host)).0, Some(1));
    }
}

#[tokio::test]
async fn a_registry_that_fails_is_mentioned_and_fails_nothing() {
    let registry = Registry::start(true).await;
    let output = User::anonymous().drainwell(&["check", "--images"], &format!("{}/app", registry.host));
    let told = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!((output.status.code(), told.matches("could not read").count()), (Some(0), 1), "{told}");
}
