//! Plans the pauses and the grace periods together, so that a pause never takes time from the app.

use super::{Edit, Obstacle, Plan, Purpose};
use crate::engine::budget::{Budget, Row};
use crate::engine::hook::Hook;
use crate::engine::pod::{ContainerFacts, PodOrigin};
use crate::engine::probe::ProbeKind;
use crate::engine::review::Review;
use crate::engine::rules::{grace_too_short, prestop_needs_binary, sidecar_exits_first};
use crate::engine::runtimes::Role;

/// The API's own limit on a grace period.
const MAX_GRACE: u64 = i64::MAX.unsigned_abs();

/// A native sleep that a container should have.
struct Wish {
    seconds: u64,
    /// The part of it that is sure to run today. An exec sleep may be failing, so none of it is.
    running: u64,
    /// Anything shorter would be no gain, or would cut a sleep that may be working.
    at_least: u64,
}

struct Grant {
    container: usize,
    seconds: u64,
    added: u64,
}

/// How far the pod's grace period may grow, and what stops it there.
struct Ceiling {
    seconds: u64,
    obstacle: Obstacle,
}

pub(super) fn plan<'a>(plan: &mut Plan<'a>, review: &Review<'a>) {
    let ceiling = ceiling(plan, review);
    let budget = Budget::of(&plan.pod, review);
    let binding = budget.binding(review);
    let (whole_tail, binding_tail) = (budget.sidecar_tail(), binding.sidecar_tail());
    let ignores_budget = |row: &Row| review.settings.ignores(&grace_too_short::RULE, row.container);
    let mut grace = plan.pod.grace;
    if binding.slowest().is_some() {
        grace = grace.max(binding.needed);
    }

    let mut grants = Vec::new();
    let mut withheld = Vec::new();
    // A proxy's sleep is there to outlast the app, so it moves by as much as the app's stop does.
    let follows_app = |row: &Row| {
        !row.container.is_sidecar
            && row.container.role() == Role::Proxy { waits_for_clients: false }
            && !review.settings.ignores(&sidecar_exits_first::RULE, row.container)
    };
    let rows = |are_followers| budget.rows.iter().enumerate().filter(move |(_, row)| follows_app(row) == are_followers);
    let mut app_delay = 0;
    for (place, row) in rows(false).chain(rows(true)) {
        let Some(wish) = wish(row.container, review, if follows_app(row) { app_delay } else { 0 }) else { continue };
        let after_sleep = row.container.built_in_delay() + row.timeout.seconds + budget.slack.seconds;
        let sidecar_tail = if ignores_budget(row) { whole_tail } else { binding_tail };
        let after_sleep_in_pod = after_sleep + if row.container.is_sidecar { 0 } else { sidecar_tail };
        // A sidecar that a later webhook adds was meant to have the grace period from before our first call.
        let baseline = if wish.running == 0 { plan.pod.grace_before_injection } else { plan.pod.grace };

        // The longest sleep that fits the budget, and the longest that leaves the app the time that it had.
        let fitting = ceiling.seconds.saturating_sub(after_sleep_in_pod);
        let harmless = wish.running + (ceiling.seconds - baseline);
        let in_pod = match (row.timeout_is_stated, ignores_budget(row)) {
            (true, false) => fitting,
            (true, true) => fitting.max(harmless),
            (false, false) => fitting.min(harmless),
            (false, true) => harmless,
        };
        let (longest, obstacle) =
            [Some((in_pod, ceiling.obstacle)), limit_of_fixed_fields(plan, review, row, after_sleep)]
                .into_iter()
                .flatten()
                .min_by_key(|&(longest, _)| longest)
                .unwrap_or((in_pod, ceiling.obstacle));
        if longest < wish.seconds {
            withheld.push((place, obstacle));
        }
        let seconds = wish.seconds.min(longest);
        if seconds < wish.at_least {
            continue;
        }
        let added = seconds - wish.running;
        let (to_fit, to_keep) = (seconds + after_sleep_in_pod, baseline + added);
        grace = grace.max(match (row.timeout_is_stated, ignores_budget(row)) {
            (true, false) => to_fit,
            (true, true) => to_fit.min(to_keep),
            (false, false) => to_fit.max(to_keep),
            (false, true) => to_keep,
        });
        if !row.container.is_sidecar && !matches!(row.container.role(), Role::Proxy { .. }) {
            app_delay = app_delay.max((seconds + row.container.built_in_delay()).saturating_sub(row.own_pause));
        }
        grants.push(Grant { container: place, seconds, added });
    }

    grants.sort_by_key(|grant| grant.container);
    plan.withheld = withheld;
    for grant in grants {
        carry_out(plan, review, &grant);
    }
    let grace = grace.min(ceiling.seconds);
    if grace > plan.pod.grace {
        plan.set_grace(grace);
    }
}

/// A sleep that it has already is to grow by at least `shift`.
fn wish(container: &ContainerFacts, review: &Review, shift: u64) -> Option<Wish> {
    if !review.settings.inject.pre_stop {
        return None;
    }
    let required = review.required_pause(container).map_or(0, |pause| pause.seconds);
    let missing = required.saturating_sub(container.built_in_delay());
    let wish = match container.hook {
        Hook::None => Wish { seconds: missing, running: 0, at_least: 1 },
        Hook::NativeSleep(seconds) => {
            let running = u64::from(seconds);
            Wish { seconds: missing.max(running + shift), running, at_least: running + 1 }
        }
        // A native sleep runs on after its container has exited, which would hold up a Job.
        Hook::ExecSleep { .. } if review.subject.pod.runs_to_completion => return None,
        Hook::ExecSleep { at_least, .. }
            if u64::from(at_least) >= missing && review.settings.ignores(&prestop_needs_binary::RULE, container) =>
        {
            return None;
        }
        // A native sleep of 0 is invalid before Kubernetes 1.33.
        Hook::ExecSleep { at_most, .. } => {
            Wish { seconds: missing.max(u64::from(at_most) + shift), running: 0, at_least: at_most.max(1).into() }
        }
        Hook::Script(_) | Hook::Broken(_) => return None,
    };
    (wish.seconds >= wish.at_least).then_some(wish)
}

fn ceiling(plan: &Plan, review: &Review) -> Ceiling {
    let grace = plan.pod.grace;
    let is_stated = plan.purpose == Purpose::Admission && plan.pod.origin == PodOrigin::Applied { states_grace: true };
    let obstacle = match grace {
        0 => Obstacle::GraceIsZero,
        _ if !review.settings.inject.grace_period => Obstacle::GraceInjectionIsOff,
        _ if is_stated => Obstacle::StatedByManifest,
        _ => {
            let limit = review.settings.grace_limit.map_or(MAX_GRACE, |limit| limit.seconds);
            return Ceiling { seconds: limit.max(grace), obstacle: Obstacle::Limit };
        }
    };
    Ceiling { seconds: grace, obstacle }
}

/// Why the grace periods of probes have to stay as they are, if they do.
fn probe_grace_obstacle(plan: &Plan, review: &Review) -> Option<Obstacle> {
    if !review.settings.inject.grace_period {
        return Some(Obstacle::GraceInjectionIsOff);
    }
    plan.keeps_stated_fields().then_some(Obstacle::StatedByManifest)
}

/// The longest sleep that the container's own fields allow, where they cannot change.
fn limit_of_fixed_fields(plan: &Plan, review: &Review, row: &Row, after_sleep: u64) -> Option<(u64, Obstacle)> {
    if plan.keeps_stated_fields() && row.container.hook != Hook::None {
        return Some((0, Obstacle::StatedByManifest));
    }
    let obstacle = probe_grace_obstacle(plan, review)?;
    let shortest = ProbeKind::KILLING.into_iter().filter_map(|kind| row.container.own_grace(kind)).min()?;
    Some((if row.timeout_is_stated { shortest.saturating_sub(after_sleep) } else { 0 }, obstacle))
}

fn carry_out(plan: &mut Plan, review: &Review, grant: &Grant) {
    let probes_can_grow = probe_grace_obstacle(plan, review).is_none();
    let seconds = u32::try_from(grant.seconds).unwrap_or(u32::MAX);
    let container = &mut plan.pod.to_mut().containers[grant.container];
    container.hook = Hook::NativeSleep(seconds);
    container.has_lifecycle = true;
    plan.edits.push(Edit::SetSleep { container: grant.container, seconds });
    for kind in ProbeKind::KILLING.into_iter().filter(|_| probes_can_grow) {
        if let Some(own_grace) = container.probe_mut(kind).as_mut().and_then(|probe| probe.own_grace.as_mut()) {
            *own_grace = (*own_grace + grant.added).min(MAX_GRACE);
            plan.edits.push(Edit::SetProbeGrace { container: grant.container, kind, seconds: *own_grace });
        }
    }
}
