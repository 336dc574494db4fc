//! Container ports, and which of them carry traffic.

use super::spec::ContainerPort;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Port {
    pub number: u16,
    pub name: Box<str>,
    pub is_tcp: bool,
    /// It is plainly for metrics, health checks or debugging, so nobody's request is lost on it.
    pub is_auxiliary: bool,
}

impl Port {
    pub fn read(port: &ContainerPort) -> Option<Self> {
        Some(Self {
            number: port.container_port.parse().ok()?,
            name: Box::from(&*port.name),
            is_tcp: is_tcp(&port.protocol),
            is_auxiliary: is_auxiliary_name(&port.name),
        })
    }

    /// `reference` is a number or a name, as in a probe or a Service's `targetPort`.
    pub fn answers_to(&self, reference: &str) -> bool {
        *self.name == *reference || reference.parse() == Ok(self.number)
    }
}

pub fn is_tcp(protocol: &str) -> bool {
    matches!(protocol, "" | "TCP")
}

/// Goes by whole words, so that `healthcare-api` and `biometrics` carry traffic.
pub fn is_auxiliary_name(name: &str) -> bool {
    name.split('-').any(|word| {
        let word = word.trim_end_matches(|last: char| last.is_ascii_digit());
        let word = ["https", "http"].into_iter().find_map(|scheme| word.strip_prefix(scheme)).unwrap_or(word);
        let word =
            ["port", "checks", "check", "http"].into_iter().find_map(|end| word.strip_suffix(end)).unwrap_or(word);
        let is_for_metrics = matches!(word, "metrics" | "metric" | "prometheus" | "prom" | "exporter" | "telemetry");
        let is_for_health = matches!(word, "health" | "healthz" | "liveness" | "livez" | "readiness" | "readyz");
        is_for_metrics
            || is_for_health
            || matches!(word, "probe" | "probes" | "monitoring" | "pprof" | "profiling" | "jmx" | "debug" | "jdwp")
    })
}

#[cfg(test)]
mod tests {
    use super::is_auxiliary_name;

    #[test]
    fn only_plain_names_are_auxiliary() {
        for name in
            ["metrics", "http-metrics", "healthz", "http-envoy-prom", "tcp-prometheus", "healthcheck", "httpmetrics2"]
        {
            assert!(is_auxiliary_name(name), "{name}");
        }
        for name in ["", "http", "web", "promo", "statsd", "admin", "healthcare-api", "biometrics"] {
            assert!(!is_auxiliary_name(name), "{name}");
        }
    }
}
