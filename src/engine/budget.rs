//! The sum that a grace period has to hold: pause + app timeout + slack.

use std::borrow::Cow;
use std::fmt;

use super::figure::{Figure, Origin};
use super::hook::Hook;
use super::pod::{ContainerFacts, PodFacts};
use super::review::Review;
use super::rules::grace_too_short;
use super::runtimes::Timeout;

#[derive(Clone, Debug)]
pub struct Budget<'a> {
    /// One for each of the pod's containers, in the same order.
    pub rows: Vec<Row<'a>>,
    pub slack: Figure<'a>,
    /// Seconds that the grace period has to hold.
    pub needed: u64,
    pub grace: u64,
}

/// One container's stop, in seconds from the start of the pod's.
#[derive(Clone, Debug)]
pub struct Row<'a> {
    pub container: &'a ContainerFacts,
    /// What the budget allows for: `own_pause`, or the required pause where that is longer.
    pub pause: Figure<'a>,
    /// The pause that it has, as far as it can be read.
    pub own_pause: u64,
    pub timeout: Figure<'a>,
    /// A policy, an annotation or the container's own settings state the timeout.
    pub timeout_is_stated: bool,
    /// When its timeout starts. For a native sidecar that is after the containers before it have stopped.
    pub drain_starts: u64,
}

impl<'a> Row<'a> {
    pub fn of(container: &'a ContainerFacts, review: &Review<'a>) -> Self {
        let (before_stop, whole_hook) = match &container.hook {
            Hook::None | Hook::Broken(_) => (0, 0),
            Hook::NativeSleep(seconds) | Hook::ExecSleep { at_most: seconds, .. } => (*seconds, *seconds),
            Hook::Script(script) => (script.before_stop, script.known_length),
        };
        let delay =
            container.runtime.as_ref().and_then(|runtime| runtime.delay.as_ref()).filter(|delay| delay.seconds > 0);
        let origin = match (delay, before_stop) {
            (Some(delay), 0) => Origin::Setting(&delay.origin),
            (Some(delay), _) => Origin::HookAndDelay(&delay.origin),
            (None, 0) if container.known_pause().is_none() => Origin::Unknown,
            (None, 0) => Origin::NoPause,
            (None, _) => Origin::Hook,
        };
        let own_pause = u64::from(before_stop) + container.built_in_delay();
        let required = review.required_pause(container);
        let pause = required.filter(|required| required.seconds > own_pause).unwrap_or(Figure::new(own_pause, origin));

        let (timeout, timeout_is_stated) = timeout(container, review);
        let rest_of_hook = Figure::new(u64::from(whole_hook).saturating_sub(pause.seconds), Origin::RestOfHook);
        let timeout = timeout.at_least(Some(rest_of_hook));
        Self { container, pause, own_pause, timeout, timeout_is_stated, drain_starts: pause.seconds }
    }

    pub fn ends(&self) -> u64 {
        self.drain_starts + self.timeout.seconds
    }

    /// What it needs when it is stopped alone, as after a failed probe, without the slack.
    pub fn alone(&self) -> u64 {
        self.pause.seconds + self.timeout.seconds
    }
}

impl<'a> Budget<'a> {
    pub fn of(pod: &'a PodFacts, review: &Review<'a>) -> Self {
        let rows = pod.containers.iter().map(|container| Row::of(container, review)).collect();
        Self::sum(rows, review.settings.slack, pod.grace)
    }

    /// Without the containers for which `grace-too-short` is ignored.
    pub fn binding(&self, review: &Review) -> Cow<'_, Self> {
        let is_binding = |row: &&Row| !review.settings.ignores(&grace_too_short::RULE, row.container);
        if self.rows.iter().all(|row| is_binding(&row)) {
            return Cow::Borrowed(self);
        }
        Cow::Owned(Self::sum(self.rows.iter().filter(is_binding).cloned().collect(), self.slack, self.grace))
    }

    fn sum(mut rows: Vec<Row<'a>>, slack: Figure<'a>, grace: u64) -> Self {
        let ordinary = rows.iter().filter(|row| !row.container.is_sidecar);
        let mut elapsed = ordinary.map(Row::ends).max().unwrap_or(0);
        // Every sidecar's hook starts at once, but their signals go one at a time, last first.
        for sidecar in rows.iter_mut().rev().filter(|row| row.container.is_sidecar) {
            let delay = sidecar.container.built_in_delay();
            sidecar.drain_starts = elapsed.max(sidecar.pause.seconds - delay) + delay;
            elapsed = sidecar.ends();
        }
        Self { rows, slack, needed: elapsed + slack.seconds, grace }
    }

    /// The ordinary container that stops last; the first of equals.
    pub fn slowest(&self) -> Option<&Row<'a>> {
        self.rows.iter().filter(|row| !row.container.is_sidecar).rev().max_by_key(|row| row.ends())
    }

    /// Seconds that native sidecars need after the ordinary containers, even if their hooks have ended by then.
    pub fn sidecar_tail(&self) -> u64 {
        let sidecars = self.rows.iter().filter(|row| row.container.is_sidecar);
        sidecars.map(|row| row.container.built_in_delay() + row.timeout.seconds).sum()
    }

    pub fn is_only_slack(&self) -> bool {
        self.needed == self.slack.seconds
    }
}

/// `5 (policy shop/web) + 30 (gunicorn default) + 5 = 40, has 30`
impl fmt::Display for Budget<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut elapsed = 0;
        if let Some(slowest) = self.slowest() {
            write!(formatter, "{} + {} + ", slowest.pause, slowest.timeout)?;
            elapsed = slowest.ends();
        }
        for sidecar in self.rows.iter().rev().filter(|row| row.container.is_sidecar) {
            let (name, waits) = (&sidecar.container.name, sidecar.drain_starts - elapsed);
            if waits > 0 {
                write!(formatter, "{waits} (sidecar {name}: {}) + ", sidecar.pause.origin)?;
            }
            if sidecar.timeout.seconds > 0 {
                write!(formatter, "{} (sidecar {name}: {}) + ", sidecar.timeout.seconds, sidecar.timeout.origin)?;
            }
            elapsed = sidecar.ends();
        }
        write!(formatter, "{} = {}, has {}", self.slack.seconds, self.needed, self.grace)
    }
}

fn timeout<'a>(container: &'a ContainerFacts, review: &Review<'a>) -> (Figure<'a>, bool) {
    let (own, fallback) = match container.runtime.as_ref().map(|runtime| (runtime.name, &runtime.timeout)) {
        Some((_, Timeout::Stated(own))) => {
            (Some(Figure::new(own.seconds, Origin::Setting(&own.origin))), Figure::UNKNOWN)
        }
        Some((name, Timeout::Default(seconds))) => (None, Figure::new(*seconds, Origin::RuntimeDefault(name))),
        Some((name, Timeout::Unbounded)) => (None, Figure::new(0u64, Origin::Unbounded(name))),
        Some((_, Timeout::Ceiling(_) | Timeout::Unknown)) | None => (None, Figure::UNKNOWN),
    };
    let setting = review.settings.timeout_of(container);
    let stated = own.map(|own| own.at_least(setting.stated)).or(setting.stated);
    (stated.unwrap_or(fallback).at_least(setting.floor), stated.is_some())
}
