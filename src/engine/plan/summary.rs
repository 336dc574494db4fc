//! A plan in words, and the one line of `drainwell.dev/injected`:
//! `preStop 5s on app; grace 30s to 35s; under policy shop/web`.

use super::{Edit, Plan};
use crate::api::annotations::INJECTED;
use crate::engine::object::Metadata;
use crate::engine::review::Review;

const SEPARATOR: &str = "; ";
/// Keeps the annotation small in a pod with hundreds of containers.
const MAX_STEPS: usize = 16;
const MAX_POLICIES: usize = 3;

impl Plan<'_> {
    /// One phrase for each edit.
    pub fn steps(&self) -> impl Iterator<Item = String> {
        let name = |container: &usize| &self.pod.containers[*container].name;
        self.edits.iter().map(move |edit| match edit {
            Edit::RemoveMisplacedGrace(_) => "misplaced grace period moved".into(),
            Edit::SetGrace(seconds) if *seconds == self.pod.grace_before_injection => format!("grace {seconds}s"),
            Edit::SetGrace(seconds) => format!("grace {}s to {seconds}s", self.pod.grace_before_injection),
            Edit::SetSleep { container, seconds } => format!("preStop {seconds}s on {}", name(container)),
            Edit::SetProbe { container, kind, .. } => format!("{} on {}", kind.field(), name(container)),
            Edit::SetProbeGrace { container, kind, seconds } => {
                format!("{} grace {seconds}s on {}", kind.field(), name(container))
            }
            Edit::SetLivenessThreshold { container, threshold } => {
                format!("livenessProbe failureThreshold {threshold} on {}", name(container))
            }
            Edit::InsertExec { container, .. } => format!("exec in {}", name(container)),
        })
    }
}

/// When we are called again for a pod, the line keeps what the first call did.
pub(super) fn annotation(plan: &Plan, review: &Review, pod: &Metadata) -> String {
    let earlier = pod.annotation(INJECTED).into_iter().flat_map(|line| line.split(SEPARATOR));
    let earlier = earlier.filter(|step| step.len() < 128 && (step.contains(" on ") || step.starts_with("exec in ")));
    let mut steps: Vec<String> = Vec::new();
    for step in earlier.map(String::from).chain(plan.steps()).filter(|step| !step.starts_with("grace ")) {
        if steps.len() == MAX_STEPS {
            steps.push("and more".into());
            break;
        }
        if !steps.contains(&step) {
            steps.push(step);
        }
    }
    let (before, after) = (plan.pod.grace_before_injection, plan.pod.grace);
    if before != after {
        steps.push(format!("grace {before}s to {after}s"));
    }
    let policies = review.settings.policies.iter().take(MAX_POLICIES).map(|policy| policy.id.to_string());
    steps.push(format!("under {}", policies.collect::<Vec<_>>().join(", ")));
    steps.join(SEPARATOR)
}

/// The grace period that we raised to `grace`, or `grace` itself if we did not.
pub fn grace_before(pod: &Metadata, grace: u64) -> u64 {
    let raised_from = |step: &str| {
        let (before, after) = step.strip_circumfix("grace ", 's')?.split_once("s to ")?;
        before.parse().ok().filter(|&before| after.parse() == Ok(grace) && before < grace)
    };
    pod.annotation(INJECTED).and_then(|line| line.split(SEPARATOR).find_map(raised_from)).unwrap_or(grace)
}
