//! Plans `inject.probes`: adds the probes that are missing, and separates identical ones.

use std::borrow::Cow;

use super::{Edit, Plan};
use crate::engine::budget::Row;
use crate::engine::pod::ContainerFacts;
use crate::engine::probe::ProbeKind;
use crate::engine::review::Review;
use crate::engine::routing::app_containers;
use crate::engine::rules::{probes_identical, readiness_missing};
use crate::engine::template::ProbeTemplate;

pub(super) fn plan<'a>(plan: &mut Plan<'a>, review: &Review<'a>) {
    let pod = review.subject.pod;
    if pod.runs_to_completion {
        return;
    }
    if let Some((container, template)) = missing_readiness(review) {
        add(plan, container, ProbeKind::Readiness, template);
    }
    if let Some(template) = review.settings.template(ProbeKind::Liveness)
        && let Some(container) = home_of(template, review)
        && container.probe(ProbeKind::Liveness).is_none()
        && plan.pod.container(&container.name).is_some_and(|planned| can_stand_apart(template, planned))
    {
        add(plan, container, ProbeKind::Liveness, fitted(template, container, ProbeKind::Liveness, review));
    }
    for (place, written) in pod.containers.iter().enumerate() {
        let is_stated = plan.keeps_stated_fields() && written.probe(ProbeKind::Liveness).is_some();
        if plan.pod.containers[place].has_identical_probes()
            && !is_stated
            && !review.settings.ignores(&probes_identical::RULE, written)
            && !separate(plan, review, place, &[ProbeKind::Readiness, ProbeKind::Liveness])
        {
            // A more patient readiness template can undo what doubling alone would do.
            separate(plan, review, place, &[]);
        }
    }
}

fn missing_readiness<'a>(review: &Review<'a>) -> Option<(&'a ContainerFacts, Cow<'a, ProbeTemplate>)> {
    let pod = review.subject.pod;
    let main = review.routing.main_container(pod)?;
    if !readiness_missing::lacks_readiness(pod) || review.settings.ignores(&readiness_missing::RULE, main) {
        return None;
    }
    let template = review.settings.template(ProbeKind::Readiness);
    let templated = template.and_then(|template| Some((home_of(template, review)?, Cow::Borrowed(template))));
    templated.or_else(|| {
        let (port, _) = review.routing.routed_port(pod).filter(|_| !main.is_portless_worker())?;
        Some((main, Cow::Owned(tcp_readiness(main, port))))
    })
}

/// The template, but no hastier than the container's own probes, which know how long it takes to start and to answer.
fn fitted<'a>(
    template: &'a ProbeTemplate,
    container: &ContainerFacts,
    kind: ProbeKind,
    review: &Review,
) -> Cow<'a, ProbeTemplate> {
    let Some(new) = template.facts_in(&container.ports) else { return Cow::Borrowed(template) };
    let old = container.probe(kind);
    let initial_delay = match old {
        _ if kind == ProbeKind::Readiness || container.probe(ProbeKind::Startup).is_some() => None,
        Some(old) => Some(old.initial_delay.saturating_add(old.patience().saturating_sub(new.patience()))),
        None => container.probe(ProbeKind::Readiness).map(|readiness| readiness.initial_delay),
    };
    let needed_grace = new.own_grace.map(|_| {
        let row = Row::of(container, review);
        row.own_pause + row.timeout.seconds + review.settings.slack.seconds
    });
    let fields = [
        ("initialDelaySeconds", initial_delay, Some(new.initial_delay)),
        ("timeoutSeconds", old.map(|old| old.timeout), Some(new.timeout)),
        ("terminationGracePeriodSeconds", old.and_then(|old| old.own_grace).max(needed_grace), new.own_grace),
    ];
    let longer: Vec<_> = fields
        .into_iter()
        .filter(|(_, own, given)| own > given)
        .filter_map(|(field, own, _)| Some((field, own?)))
        .collect();
    if longer.is_empty() { Cow::Borrowed(template) } else { Cow::Owned(template.raised(&longer)) }
}

/// Beside a liveness probe that makes the same check, it is half as patient, so that we do not make them identical.
fn tcp_readiness(container: &ContainerFacts, port: u16) -> ProbeTemplate {
    let plain = ProbeTemplate::tcp(port, None);
    match container.probe(ProbeKind::Liveness).zip(plain.facts_in(&container.ports)) {
        Some((liveness, readiness)) if liveness.duplicates(&readiness) => {
            let (period, threshold) = (liveness.period, liveness.failure_threshold);
            ProbeTemplate::tcp(
                port,
                Some(if period > 1 { (period / 2, threshold) } else { (1, threshold.div_ceil(2)) }),
            )
        }
        _ => plain,
    }
}

/// A liveness probe that would stay identical to readiness, even at twice its patience, is worse than none.
fn can_stand_apart(template: &ProbeTemplate, container: &ContainerFacts) -> bool {
    let both = template.facts_in(&container.ports).zip(container.probe(ProbeKind::Readiness));
    both.is_none_or(|(liveness, readiness)| {
        !liveness.duplicates(readiness) || liveness.patience() * 2 > readiness.patience()
    })
}

/// The container that a template is meant for. A network probe on a worker could never pass.
fn home_of<'a>(template: &ProbeTemplate, review: &Review<'a>) -> Option<&'a ContainerFacts> {
    let pod = review.subject.pod;
    let main = review.routing.main_container(pod);
    let Some(port) = template.port() else { return main };
    let declaring = app_containers(pod).find(|container| container.ports.iter().any(|own| own.answers_to(port)));
    let may_listen =
        |main: &&ContainerFacts| review.routing.is_serving && !main.is_sidecar && !main.is_portless_worker();
    declaring.or(main.filter(may_listen).filter(|main| template.facts_in(&main.ports).is_some()))
}

fn add<'a>(plan: &mut Plan<'a>, container: &ContainerFacts, kind: ProbeKind, template: Cow<'a, ProbeTemplate>) {
    let is_it =
        |other: &ContainerFacts| (other.is_sidecar, other.position) == (container.is_sidecar, container.position);
    if let Some(place) = plan.pod.containers.iter().position(is_it) {
        *plan.pod.to_mut().containers[place].probe_mut(kind) = template.facts_in(&container.ports);
        plan.edits.push(Edit::SetProbe { container: place, kind, template });
    }
}

/// Changes nothing unless the probes end up apart, so that a second pass finds nothing to do. Says whether they do.
fn separate<'a>(plan: &mut Plan<'a>, review: &Review<'a>, place: usize, templates: &[ProbeKind]) -> bool {
    let written = &review.subject.pod.containers[place];
    let mut container = plan.pod.containers[place].clone();
    let mut edits = Vec::new();
    for &kind in templates {
        let is_replaceable = written.probe(kind).is_some() && !plan.keeps_stated_fields();
        if let Some(template) = review.settings.template(kind).filter(|_| is_replaceable)
            && home_of(template, review).is_some_and(|home| std::ptr::eq(home, written))
        {
            let template = fitted(template, written, kind, review);
            *container.probe_mut(kind) = template.facts_in(&written.ports);
            edits.push(Edit::SetProbe { container: place, kind, template });
        }
    }
    if container.has_identical_probes()
        && let Some(liveness) = container.probe_mut(ProbeKind::Liveness)
        && i32::try_from(liveness.failure_threshold * 2).is_ok()
    {
        // More than twice would come close to switching the probe off.
        liveness.failure_threshold *= 2;
        edits.push(Edit::SetLivenessThreshold { container: place, threshold: liveness.failure_threshold });
    }
    let are_apart = !container.has_identical_probes();
    if are_apart {
        plan.pod.to_mut().containers[place] = container;
        plan.edits.append(&mut edits);
    }
    are_apart
}
