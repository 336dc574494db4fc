//! What a probe checks, and how long it waits before it acts.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use super::port::Port;
use super::spec::{NetworkAction, Probe};

const DEFAULT_PERIOD_SECONDS: u64 = 10;
const DEFAULT_FAILURE_THRESHOLD: u64 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ProbeKind {
    Readiness,
    Liveness,
    Startup,
}

impl ProbeKind {
    /// The probes whose failure stops the container, and which may have a grace period of their own.
    pub const KILLING: [Self; 2] = [Self::Liveness, Self::Startup];

    pub fn field(self) -> &'static str {
        match self {
            Self::Readiness => "readinessProbe",
            Self::Liveness => "livenessProbe",
            Self::Startup => "startupProbe",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ProbeFacts {
    /// Equal for probes that make the same check. A hash, since commands and headers may hold credentials.
    check: u64,
    pub initial_delay: u64,
    pub timeout: u64,
    pub period: u64,
    pub failure_threshold: u64,
    pub own_grace: Option<u64>,
}

impl ProbeFacts {
    /// Fills in the API server's defaults. `None` for a probe with no handler, such as the `{}` that Helm leaves.
    pub fn read(probe: &Probe, ports: &[Port]) -> Option<Self> {
        let positive =
            |value: Option<i64>| value.and_then(|value| u64::try_from(value).ok()).filter(|&value| value > 0);
        Some(Self {
            check: identify_check(probe, ports)?,
            initial_delay: positive(probe.initial_delay_seconds).unwrap_or(0),
            timeout: positive(probe.timeout_seconds).unwrap_or(1),
            period: positive(probe.period_seconds).unwrap_or(DEFAULT_PERIOD_SECONDS),
            failure_threshold: positive(probe.failure_threshold).unwrap_or(DEFAULT_FAILURE_THRESHOLD),
            own_grace: positive(probe.termination_grace_period_seconds),
        })
    }

    /// Seconds of failure before the probe acts.
    pub fn patience(&self) -> u64 {
        self.period.saturating_mul(self.failure_threshold)
    }

    /// As a liveness probe, it restarts the container no later than `readiness` takes it out of rotation.
    pub fn duplicates(&self, readiness: &Self) -> bool {
        self.check == readiness.check && self.patience() <= readiness.patience()
    }
}

fn identify_check(probe: &Probe, ports: &[Port]) -> Option<u64> {
    let hasher = FixedState::default();
    let address = |action: &NetworkAction| {
        let declared = ports.iter().find(|port| port.answers_to(&action.port)).map(|port| port.number);
        let port = declared.or_else(|| action.port.parse().ok()).ok_or(&action.port);
        hasher.hash_one((&action.host, port))
    };
    if let Some(http) = &probe.http_get {
        let path = http.path.trim_prefix('/');
        return Some(hasher.hash_one(("http", address(http), path, http.scheme == "HTTPS", &http.http_headers)));
    }
    if let Some(tcp) = &probe.tcp_socket {
        return Some(hasher.hash_one(("tcp", address(tcp))));
    }
    if let Some(grpc) = &probe.grpc {
        return Some(hasher.hash_one(("grpc", address(grpc), &grpc.service)));
    }
    probe.exec.as_ref().map(|exec| hasher.hash_one(("exec", exec)))
}
