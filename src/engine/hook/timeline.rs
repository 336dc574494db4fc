//! Adds up the steps of an exec hook.

use super::actions::{Action, Addressee, action, probes_process};
use super::{App, Misfire};
use crate::engine::environment::Environment;
use crate::engine::shell::argument::Argument;
use crate::engine::shell::commands;
use crate::engine::shell::invocation::Invocation;
use crate::engine::shell::resolve::resolve;
use crate::engine::shell::step::{Enclosure, Loop, Step};
use crate::engine::shell::syntax::Connector;
use crate::engine::shell::variables::Assignments;
use crate::engine::shell::wrappers::{Conduct, Started, unwrap};

/// Of shells and wrappers that start one another.
const MAX_CHAIN: usize = 8;

/// A hook up to some point. Times are seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Timeline {
    /// The time that it is sure to have taken.
    pub elapsed: f64,
    /// How much more the sleeps on its longest path take.
    detour: f64,
    /// It may have taken longer.
    pub uncertain: bool,
    /// It does more than a native sleep would.
    pub acts: bool,
    pub stop: Option<Stop>,
    pub waits_for_app: bool,
    pub deregisters: bool,
    pub gets_spring_shutdown: bool,
    pub never_ends: bool,
    pub misfire: Option<Misfire>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stop {
    at: Option<f64>,
    /// The sleeps on the longest path to it.
    pub after_sleeps: f64,
    pub addressee: Addressee,
}

impl Timeline {
    pub fn of(argv: &[Argument], environment: &Environment, app: App) -> Self {
        let mut timeline = Self::default();
        Walker { environment, app, depth: 0 }.command(argv, &Assignments::new(), &mut timeline);
        timeline
    }

    /// How long the app is left serving.
    pub fn pause(&self) -> Option<f64> {
        match self.stop {
            None => self.now(),
            Some(stop) if stop.addressee != Addressee::Unknown || self.waits_for_app => stop.at,
            // If it was some helper that it stopped, the app serves on to the end.
            Some(stop) => stop.at.filter(|at| Some(*at) == self.now()),
        }
    }

    pub fn longest(&self) -> f64 {
        self.elapsed + self.detour
    }

    fn now(&self) -> Option<f64> {
        (!self.uncertain).then_some(self.elapsed)
    }

    fn record(&mut self, action: Action) {
        // After anything but sleeps, the app may be on its way out, and that ends the hook.
        self.never_ends |= action == Action::SleepForever && !self.acts && !self.uncertain;
        self.acts |= !matches!(action, Action::Nothing | Action::Sleep(_) | Action::GetSpringShutdown);
        match action {
            Action::Nothing | Action::Instant => {}
            Action::Sleep(seconds) => self.elapsed += seconds,
            Action::Stop(addressee) => {
                if self
                    .stop
                    .is_none_or(|earlier| earlier.addressee == Addressee::Unknown && addressee != Addressee::Unknown)
                {
                    self.stop = Some(Stop { at: self.now(), after_sleeps: self.longest(), addressee });
                }
            }
            Action::Drain(seconds) => {
                self.elapsed += seconds;
                self.record(Action::Stop(Addressee::App));
                (self.waits_for_app, self.uncertain) = (true, true);
            }
            // How long the registry takes to answer, and its clients to notice, is not ours to know.
            Action::Deregister => (self.deregisters, self.uncertain) = (true, true),
            Action::GetSpringShutdown => self.gets_spring_shutdown = true,
            Action::Misfire(misfire) => self.misfire = Some(misfire),
            Action::SleepForever | Action::Unknown => self.uncertain = true,
        }
    }

    /// What holds whichever of the two happens.
    fn or(self, other: Self) -> Self {
        let stop = match (self.stop, other.stop) {
            (Some(one), Some(another)) if (one.at, one.addressee) == (another.at, another.addressee) => {
                Some(Stop { after_sleeps: one.after_sleeps.max(another.after_sleeps), ..one })
            }
            (None, None) => None,
            _ => {
                let at = self.pause().filter(|pause| Some(*pause) == other.pause());
                Some(Stop { at, after_sleeps: self.longest().max(other.longest()), addressee: Addressee::Unknown })
            }
        };
        let elapsed = self.elapsed.min(other.elapsed);
        Self {
            elapsed,
            detour: self.longest().max(other.longest()) - elapsed,
            uncertain: self.uncertain || other.uncertain || self.elapsed != other.elapsed,
            acts: self.acts || other.acts,
            stop,
            waits_for_app: self.waits_for_app || other.waits_for_app,
            deregisters: self.deregisters || other.deregisters,
            gets_spring_shutdown: self.gets_spring_shutdown || other.gets_spring_shutdown,
            never_ends: self.never_ends && other.never_ends,
            misfire: self.misfire.and(other.misfire),
        }
    }
}

#[derive(Clone, Copy)]
struct Walker<'a> {
    environment: &'a Environment<'a>,
    app: App<'a>,
    depth: usize,
}

impl Walker<'_> {
    fn command(mut self, argv: &[Argument], assignments: &Assignments, timeline: &mut Timeline) {
        self.depth += 1;
        if self.depth > MAX_CHAIN {
            timeline.record(Action::Unknown);
        } else if let Some(shell) = Invocation::of(argv) {
            let Some(script) = resolve(&shell, assignments, self.environment) else {
                return timeline.record(Action::Unknown);
            };
            // A native sleep would not follow a variable that the image sets, nor run a trap.
            timeline.acts |= script.assumed || !script.traps.is_empty();
            timeline.acts |= script.syntax.substitutes || script.syntax.opens_files;
            timeline.uncertain |= script.syntax.substitutes_programs;
            timeline.uncertain |= script.traps.iter().any(|trap| trap.signal == "EXIT");
            self.step(&script.body, timeline);
        } else if let Some(wrapped) = unwrap(argv) {
            let Started::Program(command) = wrapped.command else { return timeline.record(Action::Unknown) };
            match argv[0].name() {
                "env" | "busybox" | "timeout" | "nice" | "nohup" | "tini" | "dumb-init" => {}
                // It waits for whoever holds the lock.
                "flock" => timeline.record(Action::Unknown),
                _ => timeline.acts = true,
            }
            let own = wrapped.assignments.iter().map(|(name, value)| (name.to_string(), value.to_string()));
            let (start, detour, stop) = (timeline.elapsed, timeline.detour, timeline.stop);
            self.command(command, &assignments.iter().cloned().chain(own).collect(), timeline);
            if wrapped.conduct == Conduct::Timeout {
                (timeline.detour, timeline.never_ends) = (detour, false);
                match wrapped.operands.first().and_then(|limit| commands::seconds(&limit.text)) {
                    Some(limit) if limit == 0.0 || timeline.elapsed <= start + limit => {}
                    Some(limit) => {
                        timeline.elapsed = start + limit;
                        let is_in_time = |stop: &Stop| stop.after_sleeps <= start + detour + limit;
                        timeline.stop = timeline.stop.filter(is_in_time).or(stop);
                    }
                    None => (timeline.elapsed, timeline.uncertain) = (start, true),
                }
            }
        } else {
            timeline.record(action(argv, self.environment, self.app));
        }
    }

    fn step(self, step: &Step, timeline: &mut Timeline) {
        match step {
            Step::Run(run) => self.command(&run.argv, &run.assignments, timeline),
            Step::Sequence(steps) => self.sequence(steps, timeline),
            Step::Chain(links) => self.chain(links, timeline),
            Step::Within(enclosure, inner) => {
                // The text of an `eval` has redirects and substitutions of its own.
                timeline.acts |= *enclosure == Enclosure::Opaque;
                self.step(inner, timeline);
            }
            Step::Pipeline(stages) => {
                let start = *timeline;
                for stage in stages {
                    let (longest, uncertain) = (timeline.elapsed, timeline.uncertain);
                    (timeline.elapsed, timeline.uncertain) = (start.elapsed, start.uncertain);
                    self.step(stage, timeline);
                    (timeline.elapsed, timeline.uncertain) =
                        (timeline.elapsed.max(longest), timeline.uncertain || uncertain);
                }
            }
            // Whether the runtime waits for a job depends on what it does with its output.
            Step::Background(_) => timeline.record(Action::Unknown),
            Step::Choice(arms) => {
                let mut outcomes = Vec::new();
                for arm in arms {
                    self.step(&arm.condition, timeline);
                    if arm.reachable {
                        outcomes.push(self.after(&arm.body, *timeline));
                    }
                }
                *timeline = outcomes.into_iter().reduce(Timeline::or).unwrap_or(*timeline);
                timeline.acts = true;
            }
            Step::Loop(repeated) => self.repeated(repeated, timeline),
        }
    }

    fn after(self, step: &Step, mut timeline: Timeline) -> Timeline {
        self.step(step, &mut timeline);
        timeline
    }

    /// What follows a step that may leave the script may not happen.
    fn sequence(self, steps: &[Step], timeline: &mut Timeline) {
        let mut left_early: Option<Timeline> = None;
        for (index, step) in steps.iter().enumerate() {
            match (step, steps.get(index + 1)) {
                (Step::Background(job), Some(next)) if is_wait(next) => self.step(job, timeline),
                _ if is_wait(step) && matches!(steps[..index], [.., Step::Background(_)]) => timeline.acts = true,
                _ => self.step(step, timeline),
            }
            if left_early.is_none() && index + 1 < steps.len() && mentions_any(step, &["exit", "return"]) {
                left_early = Some(*timeline);
            }
        }
        *timeline = left_early.map_or(*timeline, |early| early.or(*timeline));
    }

    /// Commands are taken to succeed, and tests to go either way.
    fn chain(self, links: &[(Connector, Step)], timeline: &mut Timeline) {
        let mut succeeded = Some(true);
        for (connector, step) in links {
            let runs = succeeded.map(|succeeded| succeeded == (*connector == Connector::And));
            let outcome = step.succeeds().or(match step {
                Step::Run(run) if !run.is_test() && !probes_process(&run.argv) => Some(true),
                _ => None,
            });
            let after = self.after(step, *timeline);
            match runs {
                Some(true) => (*timeline, succeeded) = (after, outcome),
                // `a || sleep 5` sleeps if `a` fails after all, unless `a` is a sleep.
                Some(false) if timeline.acts => *timeline = timeline.or(after),
                Some(false) => timeline.acts = after.acts,
                None => *timeline = timeline.or(after),
            }
        }
    }

    fn repeated(self, repeated: &Loop, timeline: &mut Timeline) {
        let start = *timeline;
        let once = self.after(&repeated.body, self.after(&repeated.condition, start));
        let breaks = mentions_any(&repeated.body, &["break", "continue", "exit", "return"]);
        if let Some(rounds) = repeated.rounds.filter(|_| !breaks) {
            let in_all = |before: f64, after: f64| before + (after - before) * f64::from(rounds);
            let (elapsed, detour) = (in_all(start.elapsed, once.elapsed), in_all(start.detour, once.detour));
            *timeline = Timeline { elapsed, detour, acts: true, ..once };
            return;
        }
        let probes = [&repeated.condition, &repeated.body]
            .iter()
            .flat_map(|step| step.runs())
            .any(|run| probes_process(&run.argv));
        // Unless something came first that may have stopped the app, it waits for some other process.
        let waits_for_app = once.waits_for_app || once.stop.is_some() || probes && start.uncertain;
        *timeline = Timeline { uncertain: true, acts: true, waits_for_app, ..once };
        (timeline.elapsed, timeline.detour, timeline.never_ends) = (start.elapsed, start.detour, start.never_ends);
    }
}

fn is_wait(step: &Step) -> bool {
    matches!(step, Step::Run(run) if run.name() == "wait")
}

fn mentions_any(step: &Step, commands: &[&str]) -> bool {
    step.runs().iter().any(|run| commands.contains(&run.name()))
}
