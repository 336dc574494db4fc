//! A probe that is ready to be put into a pod.

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::Deserialize;
use serde_json::{Value, json};

use super::port::Port;
use super::probe::{ProbeFacts, ProbeKind};
use super::spec::Probe;

#[derive(Clone, Debug)]
pub struct ProbeTemplate {
    pub json: Value,
    probe: Box<Probe>,
}

impl PartialEq for ProbeTemplate {
    fn eq(&self, other: &Self) -> bool {
        self.json == other.json
    }
}

impl ProbeTemplate {
    /// Refuses what the API server would refuse in a pod, since that would block every pod that it is put into.
    /// The CRD's schema says the same, but files and policies stored under another schema never met it.
    pub fn parse(probe: &core::Probe, kind: ProbeKind) -> Result<Self, String> {
        validate(probe, kind)?;
        let json = json!(probe);
        Ok(Self { probe: Box::deserialize(&json).map_err(|error| error.to_string())?, json })
    }

    /// With a period and a failure threshold, unless the defaults will do.
    pub fn tcp(port: u16, pace: Option<(u64, u64)>) -> Self {
        let mut json = json!({"tcpSocket": {"port": port}});
        if let Some((period, threshold)) = pace {
            json["periodSeconds"] = period.into();
            json["failureThreshold"] = threshold.into();
        }
        Self::of_valid(json)
    }

    /// With these fields raised to so many seconds.
    pub fn raised(&self, fields: &[(&str, u64)]) -> Self {
        let mut json = self.json.clone();
        for &(field, seconds) in fields {
            json[field] = seconds.min(i32::MAX.unsigned_abs().into()).into();
        }
        Self::of_valid(json)
    }

    fn of_valid(json: Value) -> Self {
        Self { probe: Box::deserialize(&json).unwrap_or_default(), json }
    }

    /// The number or name of the port that it calls; `None` for an exec probe.
    pub fn port(&self) -> Option<&str> {
        let Probe { http_get, tcp_socket, grpc, .. } = &*self.probe;
        [http_get, tcp_socket, grpc].into_iter().flatten().map(|action| &*action.port).next()
    }

    /// `None` where it could never pass: it names a port that the container does not have.
    pub fn facts_in(&self, ports: &[Port]) -> Option<ProbeFacts> {
        let resolves = |port: &str| port.parse::<u16>().is_ok() || ports.iter().any(|own| own.answers_to(port));
        ProbeFacts::read(&self.probe, ports).filter(|_| self.port().is_none_or(resolves))
    }
}

fn validate(probe: &core::Probe, kind: ProbeKind) -> Result<(), &'static str> {
    let require = |holds: bool, reason| if holds { Ok(()) } else { Err(reason) };
    let handlers = [probe.exec.is_some(), probe.http_get.is_some(), probe.tcp_socket.is_some(), probe.grpc.is_some()];
    require(
        handlers.iter().filter(|given| **given).count() == 1,
        "needs exactly one of exec, httpGet, tcpSocket and grpc",
    )?;
    require(probe.exec.iter().all(|exec| exec.command.iter().flatten().count() > 0), "exec needs a command")?;

    let grpc_port = probe.grpc.as_ref().map(|grpc| IntOrString::Int(grpc.port));
    let http = probe.http_get.as_ref();
    let ports = [http.map(|http| &http.port), probe.tcp_socket.as_ref().map(|tcp| &tcp.port), grpc_port.as_ref()];
    require(ports.into_iter().flatten().all(is_valid_port), "port must be from 1 to 65535, or the name of a port")?;
    let scheme = http.and_then(|http| http.scheme.as_deref());
    require(matches!(scheme, None | Some("HTTP" | "HTTPS")), "scheme must be HTTP or HTTPS")?;
    let is_token = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    let mut headers = http.into_iter().flat_map(|http| http.http_headers.iter().flatten());
    require(headers.all(|header| is_token(&header.name)), "a header's name may hold only letters, digits and '-'")?;

    let counts = [
        probe.initial_delay_seconds,
        probe.timeout_seconds,
        probe.period_seconds,
        probe.success_threshold,
        probe.failure_threshold,
    ];
    require(counts.into_iter().flatten().all(|count| count >= 0), "times and thresholds cannot be negative")?;
    let grace = probe.termination_grace_period_seconds;
    if kind == ProbeKind::Readiness {
        return require(grace.is_none(), "a readiness probe cannot have terminationGracePeriodSeconds");
    }
    require(grace.is_none_or(|grace| grace > 0), "terminationGracePeriodSeconds must be above 0")?;
    require(probe.success_threshold.is_none_or(|threshold| threshold <= 1), "successThreshold must be 1")
}

fn is_valid_port(port: &IntOrString) -> bool {
    match port {
        IntOrString::Int(number) => (1..=65535).contains(number),
        IntOrString::String(name) => {
            let is_word = |word: &str| !word.is_empty() && word.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9'));
            name.len() <= 15 && name.split('-').all(is_word) && name.contains(|c: char| c.is_ascii_lowercase())
        }
    }
}
