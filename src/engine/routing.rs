//! Whether traffic reaches a pod, and through what.

use std::sync::OnceLock;

use super::index::{Index, Service, ServicePort};
use super::load_balancer::LoadBalancer;
use super::pod::{ContainerFacts, PodFacts};
use super::probe::ProbeKind::Readiness;
use super::review::Subject;

#[derive(Clone, Debug, Default)]
pub struct Routing<'a> {
    /// The Services that select the pod for more than its metrics or health.
    pub services: Vec<&'a Service>,
    pub load_balancer: Option<LoadBalancer>,
    /// A Service that is not headless selects it, or it has a load balancer's readiness gate.
    pub is_routed: bool,
    /// It is routed, a headless Service selects it, or it declares a port, since its Service may come later.
    pub is_serving: bool,
    /// The main container's place in the pod, which no plan changes.
    main: OnceLock<Option<usize>>,
}

impl<'a> Routing<'a> {
    pub fn of(subject: &Subject, index: &'a Index) -> Self {
        let pod = subject.pod;
        if pod.runs_to_completion {
            return Self::default();
        }
        let mut services = index.services_for(subject.namespace, subject.labels);
        services
            .retain(|service| service.ports.is_empty() || service.ports.iter().any(|port| carries_traffic(port, pod)));
        let behind = services.iter().filter_map(|service| index.load_balancer_of(subject.namespace, service));
        let is_routed = pod.load_balancer_gate.is_some() || services.iter().any(|service| !service.is_headless);
        Self {
            load_balancer: behind.chain(pod.load_balancer_gate).max(),
            is_routed,
            is_serving: is_routed
                || !services.is_empty()
                || app_containers(pod).any(ContainerFacts::declares_traffic_port),
            services,
            main: OnceLock::new(),
        }
    }

    /// The Services whose virtual IP leads to the pod.
    pub fn routing_services(&self) -> impl Iterator<Item = &'a Service> {
        self.services.iter().copied().filter(|service| !service.is_headless)
    }

    /// The TCP port that a Service routes to, and the container that declares it, if one does.
    pub fn routed_port<'p>(&self, pod: &'p PodFacts) -> Option<(u16, Option<&'p ContainerFacts>)> {
        let targets = || {
            let ports = self.routing_services().flat_map(|service| &service.ports);
            ports.filter(|port| port.is_tcp && carries_traffic(port, pod)).map(|port| &*port.target)
        };
        let declared = |target: &str| {
            pod.containers.iter().find_map(|container| {
                let port = container.ports.iter().find(|port| port.is_tcp && port.answers_to(target))?;
                Some((port.number, Some(container)))
            })
        };
        let undeclared =
            || Some((targets().find_map(|target| target.parse().ok().filter(|&number| number > 0))?, None));
        targets().find_map(declared).or_else(undeclared)
    }

    /// The container that most likely takes the pod's traffic.
    pub fn main_container<'p>(&self, pod: &'p PodFacts) -> Option<&'p ContainerFacts> {
        let find = || {
            let main = (self.routed_port(pod).and_then(|(_, container)| container))
                .or_else(|| app_containers(pod).find(|container| container.declares_traffic_port()))
                .or_else(|| app_containers(pod).find(|it| it.ports.is_empty() && it.probe(Readiness).is_some()))
                .or_else(|| app_containers(pod).next())?;
            pod.containers.iter().position(|container| std::ptr::eq(container, main))
        };
        pod.containers.get((*self.main.get_or_init(find))?)
    }

    pub fn serves_a_port(&self, container: &ContainerFacts, pod: &PodFacts) -> bool {
        let is_main = || self.main_container(pod).is_some_and(|main| main.name == container.name);
        self.is_serving && (container.declares_traffic_port() || !self.services.is_empty() && is_main())
    }
}

/// The pod's containers without a mesh's proxy, unless that is all it has, as in a gateway.
pub fn app_containers(pod: &PodFacts) -> impl Iterator<Item = &ContainerFacts> {
    let is_gateway = pod.ordinary().all(ContainerFacts::is_mesh_proxy);
    pod.containers.iter().filter(move |container| is_gateway || !container.is_mesh_proxy())
}

fn carries_traffic(port: &ServicePort, pod: &PodFacts) -> bool {
    let mut declared =
        pod.containers.iter().flat_map(|container| &container.ports).filter(|own| own.answers_to(&port.target));
    let Some(first) = declared.next() else { return !port.is_auxiliary };
    !port.is_auxiliary && (!first.is_auxiliary || declared.any(|own| !own.is_auxiliary))
}
