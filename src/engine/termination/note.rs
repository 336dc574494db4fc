//! The words of a report: what happened when, the likely reason, and the remedy.

use k8s_openapi::jiff::SignedDuration;

use super::cause::{Cause, Kill, Trigger, hook_length};
use super::record::Stop;
use super::status::PodStatus;
use crate::engine::hook::Hook;
use crate::engine::pod::{ContainerFacts, PodFacts};
use crate::engine::probe::ProbeKind;
use crate::engine::runtimes::Timeout;

const RAISE_GRACE: &str = "raise terminationGracePeriodSeconds";

impl Kill {
    pub fn note(&self, facts: &PodFacts) -> String {
        let (cause, name) = (self.cause.name(), &self.container);
        let after = match &self.trigger {
            Trigger::Unseen => {
                let when = self.took.map(|took| format!(" after {took} s of a {} s grace period", self.grace));
                return format!("{cause}: {name} exited with 137{}. {}", when.unwrap_or_default(), self.advice(facts));
            }
            Trigger::Deletion(None) => "deletion began".to_owned(),
            Trigger::Deletion(Some(disruption)) => format!("deletion began ({disruption})"),
            Trigger::MainContainersEnded => "the pod's work was done".to_owned(),
            Trigger::Probe(ProbeKind::Startup) => "it failed its startup probe".to_owned(),
            Trigger::Probe(_) => "it failed its liveness probe".to_owned(),
            Trigger::PostStart => "its postStart hook failed".to_owned(),
            Trigger::Node(reason) if reason.is_empty() => "the node began to stop the pod".to_owned(),
            Trigger::Node(reason) => format!("the node began to stop the pod ({reason})"),
            Trigger::Kubelet => "the kubelet began to stop it".to_owned(),
            Trigger::Deadline => "the pod passed its activeDeadlineSeconds".to_owned(),
        };
        let timeline = match self.took {
            Some(took) => format!("{took} s after {after}{}", self.timeline(facts.container(name), took)),
            None => format!("after {after}"),
        };
        format!("{cause}: {name} was killed {timeline}. {}", self.advice(facts))
    }

    fn timeline(&self, container: Option<&ContainerFacts>, took: i64) -> String {
        let hook = container.map_or(&Hook::None, |container| &container.hook);
        let rest = |spent: i64| format!("then {} s without exiting", (took - spent).max(0));
        match hook_length(hook) {
            _ if self.cause == Cause::PreStopOverran => format!(": its preStop hook took all {} s", self.grace),
            _ if self.hook_failed => ": its preStop hook failed, and it did not exit".to_owned(),
            length if self.waited > length.unwrap_or(0) => {
                format!(": {} s waiting for the other containers, {}", self.waited, rest(self.waited))
            }
            None => ": a preStop hook of unknown length, then the rest without exiting".to_owned(),
            Some(0) => format!(": no pause, {}", rest(0)),
            Some(pause) if pause >= self.grace.min(took) => format!(", with a {pause} s pause that left it no time"),
            Some(pause) => format!(": {pause} s pause, {}", rest(pause)),
        }
    }

    /// The same for every pod of a template that dies this way.
    pub fn advice(&self, facts: &PodFacts) -> String {
        let container = facts.container(&self.container);
        let hazard = container.and_then(lost_signal);
        let and_hazard = |words: String| hazard.iter().fold(words, |words, hazard| format!("{words} {hazard}"));
        match self.cause {
            Cause::Unknown if self.took.is_some() => "That is too soon for the kubelet's SIGKILL. Look for a \
                 supervisor or timeout in the container that kills it, or for memory that runs out as it stops."
                .to_owned(),
            Cause::Unknown => "Nothing shows that Kubernetes was stopping it. The program may have chosen that code, \
                 or been killed from outside, as by the kernel when memory runs out."
                .to_owned(),
            Cause::PreStopOverran => format!("Shorten the hook, or {RAISE_GRACE}."),
            Cause::GraceShortened => and_hazard(format!(
                "The request allowed {} s of the pod's {} s: drop --grace-period or --force from whatever deleted it.",
                self.grace, facts.grace
            )),
            Cause::NodeEviction => and_hazard(
                "A node that is short of resources or shutting down need not honour the grace period: \
                 check the pod's requests and the kubelet's eviction and shutdown periods."
                    .to_owned(),
            ),
            Cause::ProbeRestart => and_hazard(
                "Find out why the probe fails; if the app was only slow, raise its failureThreshold.".to_owned(),
            ),
            Cause::GraceExpired | Cause::Deadline => hazard.unwrap_or_else(|| self.slow_app(container)),
        }
    }

    fn slow_app(&self, container: Option<&ContainerFacts>) -> String {
        if self.waited >= self.grace && self.waited > 0 {
            return format!("The other containers left it no time: stop them sooner, or {RAISE_GRACE}.");
        }
        let pause = container.and_then(|container| hook_length(&container.hook)).unwrap_or(0);
        let from_runtime = container.and_then(|container| container.runtime.as_ref()).and_then(|runtime| {
            let (name, delay) = (runtime.name, runtime.delay.as_ref().map_or(0, |delay| i64::from(delay.seconds)));
            let (seconds, origin) = match &runtime.timeout {
                Timeout::Stated(setting) => (setting.seconds, setting.origin.as_str()),
                Timeout::Default(seconds) | Timeout::Ceiling(seconds) => (*seconds, "its default"),
                Timeout::Unbounded => return Some(format!("{name} waits without limit: {}.", runtime.how_to_set)),
                Timeout::Unknown => return None,
            };
            let needed = pause + delay + i64::from(seconds);
            (needed >= self.grace)
                .then(|| format!("{name} waits up to {seconds} s ({origin}): {RAISE_GRACE} above {needed}."))
        });
        from_runtime.unwrap_or_else(|| {
            format!("Make it exit on its stop signal, which PID 1 ignores unless it has a handler, or {RAISE_GRACE}.")
        })
    }
}

fn lost_signal(container: &ContainerFacts) -> Option<String> {
    let hazard = container.signal.shell_loss.as_ref().or(container.signal.launcher_loss.as_ref())?;
    Some(format!("Its {}: {}.", hazard.problem, hazard.remedy))
}

impl Stop {
    /// The container that came close to being killed, and the note about it.
    pub fn near_limit_note(&self) -> Option<(&str, String)> {
        let (Self { took, grace, .. }, (name, pause)) = (self, self.near_limit.as_ref()?);
        let pause = if *pause > 0 { format!(", after a {pause} s pause") } else { String::new() };
        let note = format!(
            "{name} exited cleanly, but the stop took {took} s of a {grace} s grace period{pause}. \
             A slightly slower one will be killed: {RAISE_GRACE}."
        );
        Some((name, note))
    }
}

pub fn force_deleted(status: &PodStatus) -> String {
    let running = status.containers().filter(|container| container.state.running.is_some());
    let names = running.map(|container| &*container.name).collect::<Vec<_>>().join(", ");
    let advice = match status.disruption() {
        Some("DeletionByPodGC") => "Its node is gone: drain a node before removing it.",
        _ => "Delete without --force, so that the pod has its grace period.",
    };
    format!("The pod was removed with {names} still running, so how it ended is unknown. {advice}")
}

pub fn stopped_while_routed(
    container: &str,
    service: &str,
    pause: u32,
    hook_failed: bool,
    service_never_drains: bool,
    routed_for: SignedDuration,
) -> String {
    let when = if pause == 0 { "as soon as deletion began".to_owned() } else { format!("{pause} s into deletion") };
    let lag = routed_for.as_secs_f64().max(0.0);
    let remedy = match pause {
        _ if service_never_drains => "remove publishNotReadyAddresses from the Service".to_owned(),
        _ if hook_failed => "its preStop hook failed, so use the native sleep action, which needs no binary".to_owned(),
        0 => "give it a preStop sleep, which a policy injects into new pods".to_owned(),
        _ => format!("raise preStopSeconds to at least {}", lag.ceil() + 1.0),
    };
    format!(
        "{container} was told to stop {when}. Service {service} dropped the pod at {lag:.2} s and proxies need \
         another second, so requests may have failed: {remedy}."
    )
}

pub fn no_ready_endpoints(
    pod: &str,
    owner: &str,
    wanted: u32,
    lasted: Option<SignedDuration>,
    still_serving: bool,
) -> String {
    let outcome = match lasted {
        Some(lasted) => format!("the next was ready {:.1} s later", lasted.as_secs_f64()),
        None => "none was ready 2 s later".to_owned(),
    };
    let remedy = match wanted {
        1 => "Run a second replica, with a PodDisruptionBudget",
        _ => "Stop its pods one at a time, with a PodDisruptionBudget and a lower maxUnavailable",
    };
    let meanwhile = match still_serving {
        true => "kube-proxy uses the old pod until it stops, which a load balancer may not",
        false => "Meanwhile connections were refused",
    };
    format!("The last ready endpoint, pod {pod} of {owner}, began terminating, and {outcome}. {meanwhile}. {remedy}.")
}
