//! Merges defaults, cluster policies, namespace policies and pod annotations, field by field.

use super::figure::{Figure, Origin};
use super::load_balancer::LoadBalancer;
use super::overrides::Overrides;
use super::pod::ContainerFacts;
use super::policy::Policy;
use super::probe::ProbeKind;
use super::rules::Rule;
use super::template::ProbeTemplate;
use crate::api::annotations::{APP_TIMEOUT_SECONDS, PRE_STOP_SECONDS};
use crate::api::policy::{Inject, OnViolation, PreStopFor, RuleAction, ShutdownPolicySpec};

pub const DEFAULT_PAUSE_SECONDS: u64 = 5;
const DEFAULT_SLACK_SECONDS: u64 = 5;

#[derive(Clone, Debug)]
pub struct Settings<'a> {
    /// The policies that select the pod, the one that wins a field first. Never empty.
    pub policies: Vec<&'a Policy>,
    /// Namespace policies and annotations can only tighten the cluster policies.
    pub is_locked: bool,
    pub pause: Figure<'a>,
    pub pause_for: PreStopFor,
    pub slack: Figure<'a>,
    pub grace_limit: Option<Figure<'a>>,
    pub inject: Injection,
    pub on_violation: OnViolation,
    overrides: &'a Overrides,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Injection {
    pub pre_stop: bool,
    pub grace_period: bool,
    pub probes: bool,
    pub exec_form: bool,
}

/// What policies and annotations say of a container's timeout.
#[derive(Clone, Copy, Debug, Default)]
pub struct TimeoutSetting<'a> {
    pub stated: Option<Figure<'a>>,
    /// A tenant's figure under a locked policy. It may raise the timeout, but not replace a runtime's default.
    pub floor: Option<Figure<'a>>,
}

/// The policies that may set a field, and those that may only tighten it.
struct Layers<'p, 'a> {
    binding: &'p [&'a Policy],
    tightening: &'p [&'a Policy],
}

impl<'p, 'a> Layers<'p, 'a> {
    fn of(policies: &'p [&'a Policy], is_locked: bool) -> Self {
        let tenants = if is_locked { policies.partition_point(|policy| !policy.is_cluster_wide()) } else { 0 };
        let (tightening, binding) = policies.split_at(tenants);
        Self { binding, tightening }
    }

    fn strictest<T: Ord>(&self, default: T, field: impl Fn(&ShutdownPolicySpec) -> Option<T>) -> T {
        let first = |policies: &[&Policy]| policies.iter().find_map(|policy| field(&policy.spec));
        let bound = first(self.binding).unwrap_or(default);
        first(self.tightening).filter(|tenant| *tenant > bound).unwrap_or(bound)
    }
}

fn first_figure<'a>(policies: &[&'a Policy], field: fn(&ShutdownPolicySpec) -> Option<u32>) -> Option<Figure<'a>> {
    policies.iter().find_map(|policy| Some(Figure::new(field(&policy.spec)?, Origin::Policy(&policy.id))))
}

impl<'a> Settings<'a> {
    pub fn merge(policies: Vec<&'a Policy>, overrides: &'a Overrides, load_balancer: Option<LoadBalancer>) -> Self {
        let is_locked = policies.iter().find_map(|policy| policy.allow_overrides) == Some(false);
        let layers = Layers::of(&policies, is_locked);
        let figure = |default: Figure<'a>, annotated: Option<Figure<'a>>, field| {
            let bound = first_figure(layers.binding, field).unwrap_or(default);
            let tenant = annotated.or_else(|| first_figure(layers.tightening, field));
            if is_locked { bound.at_least(tenant) } else { tenant.unwrap_or(bound) }
        };
        let default_pause = match load_balancer {
            Some(balancer) => Figure::new(balancer.pause_seconds(), Origin::LoadBalancer(balancer)),
            None => Figure::new(DEFAULT_PAUSE_SECONDS, Origin::Default),
        };
        let annotated_pause = overrides.pause.map(|pause| Figure::new(pause, Origin::Annotation(PRE_STOP_SECONDS)));
        let inject = |default, field: fn(Inject) -> Option<bool>| layers.strictest(default, |spec| field(spec.inject?));
        Self {
            is_locked,
            pause: figure(default_pause, annotated_pause, |spec| spec.pre_stop_seconds),
            pause_for: layers.strictest(PreStopFor::default(), |spec| spec.pre_stop_for),
            slack: figure(Figure::new(DEFAULT_SLACK_SECONDS, Origin::Default), None, |spec| spec.slack_seconds),
            grace_limit: first_figure(layers.binding, |spec| spec.max_grace_period_seconds),
            inject: Injection {
                pre_stop: inject(true, |inject| inject.pre_stop),
                grace_period: inject(true, |inject| inject.grace_period),
                probes: inject(false, |inject| inject.probes),
                exec_form: inject(false, |inject| inject.exec_form),
            },
            on_violation: layers.strictest(OnViolation::default(), |spec| spec.on_violation),
            overrides,
            policies,
        }
    }

    fn layers(&self) -> Layers<'_, 'a> {
        Layers::of(&self.policies, self.is_locked)
    }

    /// A pod-wide timeout does not apply to a native sidecar.
    pub fn timeout_of(&self, container: &ContainerFacts) -> TimeoutSetting<'a> {
        let pod_wide = !container.is_sidecar;
        let annotated = (self.overrides.timeout_of(&container.name))
            .or(self.overrides.pod_timeout.filter(|_| pod_wide))
            .map(|seconds| Figure::new(seconds, Origin::Annotation(APP_TIMEOUT_SECONDS)));
        let layers = self.layers();
        let from = |policies| first_figure(policies, |spec| spec.app_timeout_seconds).filter(|_| pod_wide);
        if self.is_locked {
            TimeoutSetting { stated: from(layers.binding), floor: annotated.or(from(layers.tightening)) }
        } else {
            TimeoutSetting { stated: annotated.or(from(layers.binding)), floor: None }
        }
    }

    /// `None` leaves the rule at its own level.
    pub fn action(&self, rule: &Rule, container: Option<&str>) -> Option<RuleAction> {
        if !self.is_locked && self.overrides.ignores(rule.id, container) {
            return Some(RuleAction::Ignore);
        }
        let layers = self.layers();
        let first =
            |policies: &[&Policy]| policies.iter().find_map(|policy| policy.spec.rules.as_ref()?.get(rule.id).copied());
        match (first(layers.binding), first(layers.tightening)) {
            (Some(bound), tenant) => Some(tenant.map_or(bound, |tenant| tenant.max(bound))),
            // Warn would turn the rule's errors into warnings.
            (None, tenant) => tenant.filter(|action| *action == RuleAction::Deny),
        }
    }

    /// False only if no finding can be refused.
    pub fn may_deny(&self) -> bool {
        let mut actions = self.policies.iter().flat_map(|policy| policy.spec.rules.iter().flatten());
        self.on_violation == OnViolation::Deny || actions.any(|(_, action)| *action == RuleAction::Deny)
    }

    pub fn ignores(&self, rule: &Rule, container: &ContainerFacts) -> bool {
        self.action(rule, Some(&container.name)) == Some(RuleAction::Ignore)
    }

    /// The pod has opted out with `drainwell.dev/ignore: all`.
    pub fn ignores_all(&self) -> bool {
        !self.is_locked && self.overrides.ignores_all
    }

    pub fn template(&self, kind: ProbeKind) -> Option<&'a ProbeTemplate> {
        let layers = self.layers();
        layers.binding.iter().chain(layers.tightening).find_map(|policy| match kind {
            ProbeKind::Readiness => policy.readiness_template.as_deref(),
            ProbeKind::Liveness => policy.liveness_template.as_deref(),
            ProbeKind::Startup => None,
        })
    }

    pub fn covers_owner_kind(&self, kind: &str) -> bool {
        self.layers().strictest(false, |spec| Some(spec.extra_owner_kinds.as_ref()?.iter().any(|extra| extra == kind)))
    }
}
