//! A namespace for each test, so that tests run side by side.

use std::hash::{BuildHasher, RandomState};

use serde_json::{Value, json};

use super::api;
use super::{Output, eventually, kubectl_with_input, operator, wait_until, workload, yaml};

pub fn unique_name(prefix: &str) -> String {
    format!("{prefix}-{:06x}", RandomState::new().hash_one(()) & 0xff_ffff)
}

/// An object that is deleted when the test ends.
pub struct ClusterObject(String);

impl ClusterObject {
    /// `collection` comes from [`api::path`].
    #[track_caller]
    pub fn create(collection: &str, object: &Value) -> Self {
        let created = api::call("POST", collection, object).json();
        Self(format!("{collection}/{}", api::name(&created)))
    }

    pub fn path(&self) -> &str {
        &self.0
    }
}

impl Drop for ClusterObject {
    fn drop(&mut self) {
        api::call("DELETE", &self.0, "");
    }
}

pub struct Namespace {
    pub name: String,
    object: ClusterObject,
}

impl Namespace {
    pub fn new(purpose: &str) -> Self {
        let name = unique_name(&format!("test-{purpose}"));
        let object = ClusterObject::create(&api::path(None, "namespaces"), &json!({"metadata": {"name": name}}));
        let namespace = Self { name, object };
        wait_until("the default service account", || namespace.get("serviceaccounts", "default").is_some());
        namespace
    }

    /// A namespace under a `ShutdownPolicy` named `default`, with this spec in YAML.
    pub fn with_policy(purpose: &str, spec: &str) -> Self {
        let namespace = Self::new(purpose);
        namespace.set_policy("default", spec);
        namespace
    }

    /// Returns once every replica of the operator knows of it.
    #[track_caller]
    pub fn set_policy(&self, name: &str, spec: &str) {
        self.apply(workload::policy("ShutdownPolicy", name, yaml(spec)));
        operator::catch_up();
    }

    /// A `ClusterShutdownPolicy` that selects this namespace alone, and bears its name.
    #[must_use = "the policy is deleted when this is dropped"]
    pub fn cluster_policy(&self, spec: &str) -> ClusterObject {
        let mut spec = yaml(spec);
        spec["namespaceSelector"] = json!({"matchLabels": {"kubernetes.io/metadata.name": self.name}});
        let policy = workload::policy("ClusterShutdownPolicy", &self.name, spec);
        let policy = ClusterObject::create(&api::path(None, "clustershutdownpolicies"), &policy);
        operator::catch_up();
        policy
    }

    /// A kubeconfig for a new account that may do only this, and only here. `verbs` must include `list`.
    pub fn kubeconfig_of(&self, account: &str, verbs: &str, resources: &str) -> tempfile::NamedTempFile {
        self.kubectl(&["create", "serviceaccount", account]).ok();
        self.kubectl(&["create", "role", account, "--verb", verbs, "--resource", resources]).ok();
        let subject = format!("--serviceaccount={}:{account}", self.name);
        self.kubectl(&["create", "rolebinding", account, "--role", account, &subject]).ok();
        let first = resources.split(',').next().unwrap();
        let user = format!("--as=system:serviceaccount:{}:{account}", self.name);
        wait_until("the role to count", || self.kubectl(&["auth", "can-i", "list", first, &user]).success);

        let config = self.kubectl(&["config", "view", "--minify", "--flatten", "-o=json"]).ok();
        let mut config: Value = serde_json::from_str(&config).unwrap();
        config["users"][0]["user"] = json!({"token": self.kubectl(&["create", "token", account]).ok().trim()});
        config["contexts"][0]["context"]["namespace"] = json!(self.name);
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, config.to_string()).unwrap();
        file
    }

    pub fn kubectl(&self, args: &[&str]) -> Output {
        self.kubectl_with_input(args, "")
    }

    pub fn kubectl_with_input(&self, args: &[&str], input: impl ToString) -> Output {
        kubectl_with_input(&[&["--namespace", &self.name], args].concat(), &input.to_string())
    }

    /// `kubectl apply` of YAML text or a JSON value.
    pub fn try_apply(&self, manifest: impl ToString) -> Output {
        self.kubectl_with_input(&["apply", "--filename", "-"], manifest)
    }

    /// Returns the warnings.
    #[track_caller]
    pub fn apply(&self, manifest: impl ToString) -> String {
        self.try_apply(manifest).warnings()
    }

    pub fn path(&self, resource: &str) -> String {
        api::path(Some(&self.name), resource)
    }

    /// Creates an object as a program would, without kubectl's annotation, and returns it as stored.
    #[track_caller]
    pub fn create(&self, resource: &str, object: &Value) -> Value {
        api::call("POST", &self.path(resource), object).json()
    }

    /// The pod as admission would leave it; nothing is stored.
    #[track_caller]
    pub fn admit(&self, pod: &Value) -> Value {
        api::call("POST", &format!("{}?dryRun=All", self.path("pods")), pod).json()
    }

    #[track_caller]
    pub fn get(&self, resource: &str, name: &str) -> Option<Value> {
        api::get(&format!("{}/{name}", self.path(resource)))
    }

    #[track_caller]
    pub fn list(&self, resource: &str) -> Vec<Value> {
        api::list(&self.path(resource))
    }

    #[track_caller]
    pub fn merge_patch(&self, resource: &str, name: &str, patch: Value) -> Value {
        api::call("PATCH", &format!("{}/{name}", self.path(resource)), patch).json()
    }

    /// Starts a graceful deletion and does not wait for it.
    #[track_caller]
    pub fn delete(&self, resource: &str, name: &str) {
        api::call("DELETE", &format!("{}/{name}", self.path(resource)), "").json();
    }

    /// Waits for exactly `count` ready pods labelled `app: APP` that are not being deleted.
    #[track_caller]
    pub fn ready_pods(&self, app: &str, count: usize) -> Vec<Value> {
        eventually(&format!("{count} ready pods of {app} in {}", self.name), || {
            let mut pods = api::list(&format!("{}?labelSelector=app%3D{app}", self.path("pods")));
            pods.retain(workload::is_ready);
            (pods.len() == count).then_some(pods)
        })
    }

    #[track_caller]
    pub fn ready_pod(&self, app: &str) -> Value {
        self.ready_pods(app, 1).remove(0)
    }

    /// Returns the names of the pods, once the Service routes to them all.
    pub fn routed_pods(&self, app: &str, replicas: usize) -> Vec<String> {
        let pods = self.ready_pods(app, replicas);
        let path = format!("{}?labelSelector=kubernetes.io/service-name%3D{app}", self.path("endpointslices"));
        wait_until("the Service to route", || {
            let slices = api::list(&path);
            let endpoints = slices.iter().flat_map(|slice| api::items(&slice["endpoints"]));
            endpoints.filter(|endpoint| endpoint["conditions"]["ready"] == true).count() == replicas
        });
        pods.iter().map(|pod| api::name(pod).to_owned()).collect()
    }

    /// Waits until the pod's only container has printed `text`.
    #[track_caller]
    pub fn wait_for_log(&self, pod: &str, text: &str) {
        let path = format!("{}/{pod}/log", self.path("pods"));
        wait_until(&format!("{text:?} in the log of {pod}"), || api::call("GET", &path, "").text.contains(text));
    }

    /// Deletes a pod gracefully and returns the exit code of its first container.
    #[track_caller]
    pub fn stop(&self, pod: &str) -> i64 {
        // A finalizer keeps the last status there to be read.
        self.merge_patch("pods", pod, json!({"metadata": {"finalizers": ["example.com/test"]}}));
        self.delete("pods", pod);
        let exit_code = eventually(&format!("{pod} to exit"), || {
            self.get("pods", pod)?["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"].as_i64()
        });
        self.merge_patch("pods", pod, json!({"metadata": {"finalizers": null}}));
        exit_code
    }

    /// The `events.k8s.io` events with this reason.
    pub fn events(&self, reason: &str) -> Vec<Value> {
        let mut events = self.list("events");
        events.retain(|event| event["reason"] == reason);
        events
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.kubectl(&["get", "pods,events", "--request-timeout=10s"]).stdout);
        }
    }
}
