//! Chooses the Service and port through which a workload gets its load.

use std::net::SocketAddr;

use anyhow::{Result, bail};

use super::objects::{Service, ServicePort};
use super::workload::WorkloadName;
use crate::engine::object::Labels;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    pub service: String,
    /// The cluster IP, which works with or without cluster DNS.
    pub address: SocketAddr,
    pub port_name: String,
}

#[derive(Clone, Debug, Default)]
pub struct Wanted {
    pub service: Option<String>,
    /// A Service port's number or name.
    pub port: Option<String>,
}

pub fn choose(services: &[Service], workload: &WorkloadName, pod_labels: &Labels, wanted: &Wanted) -> Result<Route> {
    let selects_pod = |service: &&Service| {
        let wanted = &service.spec.selector;
        !wanted.is_empty() && wanted.iter().all(|(key, value)| pod_labels.get(key) == Some(value))
    };
    let selecting: Vec<&Service> = services.iter().filter(selects_pod).collect();
    if selecting.is_empty() {
        bail!("no Service selects the pods of {workload}, so there is no route to test");
    }
    let all: Vec<Route> = selecting.into_iter().flat_map(routes).collect();
    if all.is_empty() {
        bail!("no Service of {workload} has a cluster IP and a TCP port; a headless Service routes nothing");
    }

    let mut fitting: Vec<&Route> = all.iter().filter(|route| route.fits(wanted)).collect();
    let likelier: [&dyn Fn(&&Route) -> bool; 3] =
        [&|route| route.service == workload.name, &|route| route.port_name == "http", &|route| {
            route.address.port() == 80
        }];
    for is_likelier in likelier {
        if fitting.iter().any(is_likelier) {
            fitting.retain(is_likelier);
        }
    }
    let choices = all.iter().map(|route| format!("--service {} --port {}", route.service, route.address.port()));
    let choices = choices.collect::<Vec<_>>().join(", or ");
    match fitting[..] {
        [route] => Ok(route.clone()),
        [] => bail!("{workload} has no such Service port; choose {choices}"),
        _ => bail!("{workload} has several Service ports; choose {choices}"),
    }
}

impl Route {
    fn fits(&self, wanted: &Wanted) -> bool {
        wanted.service.as_ref().is_none_or(|service| *service == self.service)
            && wanted
                .port
                .as_ref()
                .is_none_or(|port| *port == self.port_name || port.parse() == Ok(self.address.port()))
    }
}

fn routes(service: &Service) -> impl Iterator<Item = Route> {
    let route = |port: &ServicePort| {
        let address = SocketAddr::new(service.spec.cluster_ip.parse().ok()?, port.port);
        Some(Route { service: service.metadata.name.to_string(), address, port_name: port.name.clone() })
    };
    let ports = service.spec.ports.iter();
    ports.filter(|port| port.protocol.as_deref().is_none_or(|protocol| protocol == "TCP")).filter_map(route)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn service(name: &str, ip: &str, ports: Value) -> Service {
        let spec = json!({"selector": {"app": "web"}, "clusterIP": ip, "ports": ports});
        serde_json::from_value(json!({"metadata": {"name": name}, "spec": spec})).unwrap()
    }

    fn chosen(services: &[Service], port: Option<&str>) -> String {
        let wanted = Wanted { service: None, port: port.map(String::from) };
        let labels = Labels::from([("app".into(), "web".into())]);
        let route = choose(services, &WorkloadName::parse("deploy/web").unwrap(), &labels, &wanted);
        route.map_or_else(|error| error.to_string(), |route| route.address.to_string())
    }

    #[test]
    fn takes_the_obvious_port_or_the_one_asked_for() {
        let services = [
            service("web-peers", "None", json!([{"port": 80}])),
            service("web", "fd00::1", json!([{"name": "metrics", "port": 9090}, {"name": "http", "port": 8080}])),
            service("admin", "10.96.0.2", json!([{"port": 81}, {"port": 53, "protocol": "UDP"}])),
        ];
        assert_eq!(chosen(&services, None), "[fd00::1]:8080");
        assert_eq!(chosen(&services, Some("metrics")), "[fd00::1]:9090");
        assert_eq!(chosen(&services, Some("81")), "10.96.0.2:81");
        assert!(chosen(&services, Some("53")).contains("no such Service port"));
        assert!(chosen(&services[..1], None).contains("headless"));
        assert!(chosen(&[], None).contains("no Service selects"));
    }

    #[test]
    fn does_not_guess() {
        let services = [service("web", "10.96.0.1", json!([{"name": "a", "port": 1}, {"name": "b", "port": 2}]))];
        assert!(chosen(&services, None).ends_with("choose --service web --port 1, or --service web --port 2"));
    }
}
