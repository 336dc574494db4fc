//! The one model of a pod. It is independent of policy and holds no environment value or command, so
//! it can be cached, and shared between pods with the same spec.

use super::environment::{ConfigMaps, Environment};
use super::fuel::Fuel;
use super::hook::{self, Hook};
use super::image::ImageConfig;
use super::kind::Kind;
use super::load_balancer::LoadBalancer;
use super::object::{Metadata, Object, StatedFields};
use super::overrides::Overrides;
use super::plan::summary;
use super::port::Port;
use super::probe::{ProbeFacts, ProbeKind};
use super::runtimes::{self, Evidence, Role, Runtime};
use super::shell::{self, SignalPath};
use super::spec::{Container, Probe};

pub const DEFAULT_GRACE_SECONDS: u64 = 30;
pub const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";

/// Finds the config of an image by its reference.
pub type Images<'a> = &'a dyn Fn(&str) -> Option<&'a ImageConfig>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PodFacts {
    /// Ordinary containers, then native sidecars, each in the order of the spec.
    pub containers: Vec<ContainerFacts>,
    pub grace: u64,
    /// The grace period before an earlier injection raised it; otherwise the same as `grace`.
    pub grace_before_injection: u64,
    pub runs_to_completion: bool,
    pub load_balancer_gate: Option<LoadBalancer>,
    pub overrides: Overrides,
    pub origin: PodOrigin,
}

/// Who makes the pod, which decides how much of it may change.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PodOrigin {
    BuiltInController,
    CustomController {
        kind: Box<str>,
    },
    /// The API's copy of a static pod.
    Mirror,
    /// It has no owner, and no tool will compare it with a manifest.
    Created,
    /// It has no owner, and applying its manifest again fails if a field that it states has changed.
    Applied {
        states_grace: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ContainerFacts {
    pub name: Box<str>,
    /// Its position in `containers`, or in `initContainers` for a native sidecar.
    pub position: usize,
    pub is_sidecar: bool,
    pub ports: Vec<Port>,
    pub has_lifecycle: bool,
    pub hook: Hook,
    pub signal: SignalPath,
    pub runtime: Option<Runtime>,
    probes: [Option<ProbeFacts>; 3],
}

impl PodFacts {
    /// `pod` is a Pod, or the template of a workload of this `kind`.
    pub fn read<'a>(pod: &'a Object, kind: Kind, config_maps: ConfigMaps<'a>, images: Images<'a>) -> Self {
        let spec = &pod.spec;
        // Istio merges its stub into a sidecar that has a hook of its own, and two hooks make the pod invalid.
        let is_gateway = spec.containers.iter().all(Container::is_istio_stub);
        let is_real = |container: &Container| is_gateway || !container.is_istio_stub();
        let ordinary = spec.containers.iter().enumerate().filter(|(_, it)| is_real(it)).map(|entry| (entry, false));
        let is_sidecar = |init: &Container| init.restart_policy == "Always" && is_real(init);
        let sidecars = spec.init_containers.iter().enumerate().filter(|(_, init)| is_sidecar(init));
        let mut fuel = Fuel::full();
        let read = |((position, container), is_sidecar): ((usize, &'a Container), bool)| {
            let image = images(&container.image);
            let mut environment = Environment::new(container, config_maps, image);
            environment.fuel = fuel.clone();
            let launch = shell::launch(container, &environment, image, !spec.shares_processes());
            let runtime = runtimes::recognise(&Evidence {
                container,
                programs: &launch.programs,
                environment: &environment,
                image,
                pod_annotations: pod.metadata.annotations(),
            });
            let hook =
                hook::read(container.pre_stop(), &environment, hook::App::new(runtime.as_ref(), &launch.programs));
            fuel = environment.fuel;
            let ports: Vec<Port> = container.ports.iter().filter_map(Port::read).collect();
            let probe = |probe: &Option<Box<Probe>>| ProbeFacts::read(probe.as_ref()?, &ports);
            ContainerFacts {
                name: Box::from(&*container.name),
                position,
                is_sidecar,
                has_lifecycle: container.lifecycle.is_some(),
                hook,
                signal: launch.path,
                runtime,
                probes: [&container.readiness_probe, &container.liveness_probe, &container.startup_probe].map(probe),
                ports,
            }
        };
        // The API server turns a negative grace period into 1.
        let stated_grace = spec.termination_grace_period_seconds.map(|grace| u64::try_from(grace).unwrap_or(1));
        let grace = stated_grace.unwrap_or(DEFAULT_GRACE_SECONDS);
        let gates = spec.readiness_gates.iter();
        Self {
            containers: ordinary.chain(sidecars.map(|entry| (entry, true))).map(read).collect(),
            grace,
            grace_before_injection: summary::grace_before(&pod.metadata, grace),
            runs_to_completion: matches!(kind, Kind::Job | Kind::CronJob)
                || matches!(&*spec.restart_policy, "Never" | "OnFailure"),
            load_balancer_gate: gates.filter_map(|gate| LoadBalancer::of_readiness_gate(&gate.condition_type)).max(),
            overrides: Overrides::read(pod.metadata.annotations()),
            origin: if kind == Kind::Pod { PodOrigin::of(&pod.metadata) } else { PodOrigin::BuiltInController },
        }
    }

    pub fn container(&self, name: &str) -> Option<&ContainerFacts> {
        self.containers.iter().find(|container| *container.name == *name)
    }

    /// The containers that are not native sidecars.
    pub fn ordinary(&self) -> impl Iterator<Item = &ContainerFacts> {
        self.containers.iter().filter(|container| !container.is_sidecar)
    }
}

impl PodOrigin {
    fn of(pod: &Metadata) -> Self {
        if pod.annotation(MIRROR_ANNOTATION).is_some() {
            return Self::Mirror;
        }
        if let Some(owner) = pod.owner() {
            return match Kind::of(&owner.api_version, &owner.kind) {
                Some(kind) if kind != Kind::Pod => Self::BuiltInController,
                _ => Self::CustomController { kind: Box::from(&*owner.kind) },
            };
        }
        if let Some(manifest) = pod.annotation("kubectl.kubernetes.io/last-applied-configuration") {
            let stated = serde_json::from_str::<StatedFields>(manifest);
            return Self::Applied { states_grace: stated.map_or(true, |stated| stated.include_grace()) };
        }
        let mut appliers = pod.managed_fields.iter().filter(|entry| entry.operation == "Apply").peekable();
        if appliers.peek().is_some() {
            return Self::Applied { states_grace: appliers.any(|entry| entry.fields_v1.include_grace()) };
        }
        // Helm 3 patches a pod back to its manifest on upgrade, and leaves no record of what that states.
        match pod.annotation("meta.helm.sh/release-name") {
            Some(_) => Self::Applied { states_grace: true },
            None => Self::Created,
        }
    }
}

impl ContainerFacts {
    /// The JSON pointer from the pod to this container.
    pub fn pointer(&self) -> String {
        format!("/spec/{}/{}", if self.is_sidecar { "initContainers" } else { "containers" }, self.position)
    }

    pub fn probe(&self, kind: ProbeKind) -> Option<&ProbeFacts> {
        self.probes[kind as usize].as_ref()
    }

    pub fn probe_mut(&mut self, kind: ProbeKind) -> &mut Option<ProbeFacts> {
        &mut self.probes[kind as usize]
    }

    pub fn own_grace(&self, kind: ProbeKind) -> Option<u64> {
        self.probe(kind)?.own_grace
    }

    pub fn has_identical_probes(&self) -> bool {
        let both = self.probe(ProbeKind::Liveness).zip(self.probe(ProbeKind::Readiness));
        both.is_some_and(|(liveness, readiness)| liveness.duplicates(readiness))
    }

    pub fn declares_traffic_port(&self) -> bool {
        let is_beside_an_app = self.is_sidecar || self.position > 0;
        let is_private = is_beside_an_app && self.runtime.as_ref().is_some_and(|runtime| runtime.is_outbound);
        !is_private && self.ports.iter().any(|port| !port.is_auxiliary)
    }

    /// A Service's selector may match it by accident, but nothing in it listens.
    pub fn is_portless_worker(&self) -> bool {
        self.ports.is_empty() && self.role() == Role::Worker
    }

    pub fn role(&self) -> Role {
        self.runtime.as_ref().map_or(Role::App, |runtime| runtime.role)
    }

    /// A service mesh's proxy, whose ports and probes say nothing about the app beside it.
    pub fn is_mesh_proxy(&self) -> bool {
        matches!(&*self.name, "istio-proxy" | "linkerd-proxy")
    }

    /// Seconds for which the app itself goes on serving after its stop signal.
    pub fn built_in_delay(&self) -> u64 {
        self.runtime.as_ref().and_then(|runtime| runtime.delay.as_ref()).map_or(0, |delay| delay.seconds.into())
    }

    /// How long it is sure to go on serving once its stop begins. `None` when its hook's length is unknown.
    pub fn known_pause(&self) -> Option<u64> {
        let hook = match &self.hook {
            Hook::None | Hook::Broken(_) => 0,
            Hook::NativeSleep(seconds) | Hook::ExecSleep { at_least: seconds, .. } => *seconds,
            Hook::Script(script) => script.pause?,
        };
        Some(u64::from(hook) + self.built_in_delay())
    }
}
