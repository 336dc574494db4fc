//! What a preStop hook does, and how long it holds the stop signal back.

mod actions;
#[cfg(test)]
mod tests;
mod timeline;

use self::actions::Addressee;
use self::timeline::Timeline;
use super::environment::Environment;
use super::path::last_segment;
use super::runtimes::Runtime;
use super::shell::Program;
use super::shell::argument::Argument;
use super::spec::Handler;

/// Lengths are whole seconds, rounded down for what a hook guarantees and up for what it may cost.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Hook {
    #[default]
    None,
    /// The kubelet's own timer.
    NativeSleep(u32),
    /// An exec hook that does nothing but sleep, so a native sleep can replace it.
    ExecSleep { at_least: u32, at_most: u32 },
    /// Anything else that can run. It is never replaced.
    Script(ScriptHook),
    /// It cannot work, so the signal follows at once.
    Broken(Breakage),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ScriptHook {
    /// How long the app is left serving before the hook ends or tells it to stop, when that is
    /// certain. `None` when a step before that point takes a time that we cannot know.
    pub pause: Option<u32>,
    /// The time that the whole hook is known to take on its longest path, its sleeps after the pause included.
    pub known_length: u32,
    /// The part of `known_length` that may pass before the app's own timeout starts.
    pub before_stop: u32,
    /// No step of the hook has an unknown length.
    pub fully_known: bool,
    /// It tells the app to stop after `pause`.
    pub stops_app: bool,
    /// It then waits for the app, so the hook is the drain and the app's timeout runs inside it.
    pub waits_for_app: bool,
    /// It stops the app and waits for it, and none of that goes through PID 1.
    pub drains_directly: bool,
    /// It takes the app out of a service registry.
    pub deregisters: bool,
    /// It only sleeps, and without end.
    pub never_ends: bool,
    pub misfire: Option<Misfire>,
}

/// Why a sleep fails at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Misfire {
    /// `["sleep 5"]`
    OneWord,
    /// `[sh, -c, sleep, "5"]`
    NoLength,
    /// `[sleep, "$(PAUSE)"]`
    Unexpanded,
    /// `[sleep, 5ms]`
    BadLength,
}

impl Misfire {
    pub fn reason(self) -> &'static str {
        match self {
            Self::OneWord => "sleep and its length are one word, which names no program",
            Self::NoLength => "sleep is given no length; after sh -c, only the next word is the script",
            Self::Unexpanded => "sleep is given a variable, and the kubelet expands none in a hook",
            Self::BadLength => "sleep cannot read its length",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Breakage {
    TcpSocket,
    GetOnSpringShutdown,
}

/// What a hook's signals go to.
#[derive(Clone, Copy, Default)]
pub struct App<'a> {
    runtime: Option<&'a Runtime>,
    is_jvm: bool,
}

impl<'a> App<'a> {
    pub fn new(runtime: Option<&'a Runtime>, programs: &[Program]) -> Self {
        let runs_java = |program: &Program| program.argv.first().is_some_and(|path| last_segment(path) == "java");
        Self { runtime, is_jvm: runtime.is_some_and(|it| it.is_on_jvm) || programs.first().is_some_and(runs_java) }
    }
}

pub fn read(handler: Option<&Handler>, environment: &Environment, app: App) -> Hook {
    match handler {
        Some(Handler { sleep: Some(sleep), .. }) => Hook::NativeSleep(sleep.seconds.clamp(0, u32::MAX.into()) as u32),
        Some(Handler { exec: Some(exec), .. }) => {
            // The kubelet expands no `$(NAME)` in a hook.
            let argv: Vec<Argument> = exec.command.iter().map(|word| Argument::plain(word)).collect();
            summarise(&Timeline::of(&argv, environment, app))
        }
        Some(Handler { http_get: Some(get), .. }) if actions::is_spring_shutdown(&get.path, environment) => {
            Hook::Broken(Breakage::GetOnSpringShutdown)
        }
        Some(Handler { http_get: Some(get), .. }) => {
            Hook::Script(ScriptHook { deregisters: actions::names_deregistration(&get.path), ..ScriptHook::default() })
        }
        Some(Handler { tcp_socket: Some(_), .. }) => Hook::Broken(Breakage::TcpSocket),
        _ => Hook::None,
    }
}

fn summarise(timeline: &Timeline) -> Hook {
    // Sums of decimal fractions land a hair beside whole numbers.
    let down = |seconds: f64| (seconds + 1e-6).floor() as u32;
    let up = |seconds: f64| (seconds - 1e-6).ceil() as u32;
    let only_sleeps = !timeline.acts && !timeline.uncertain;
    if only_sleeps && timeline.gets_spring_shutdown && timeline.elapsed == 0.0 {
        return Hook::Broken(Breakage::GetOnSpringShutdown);
    }
    if only_sleeps && !timeline.gets_spring_shutdown && timeline.elapsed > 0.0 {
        return Hook::ExecSleep { at_least: down(timeline.elapsed), at_most: up(timeline.elapsed) };
    }
    let pause = timeline.pause().map(down);
    // A hook that stops or awaits the app overlaps the app's timeout, which must not count twice.
    let before_stop = match (timeline.stop, pause) {
        (stop, Some(pause)) if stop.is_some() || timeline.waits_for_app => pause,
        (Some(stop), _) if stop.addressee != Addressee::Unknown => up(stop.after_sleeps),
        _ => up(timeline.longest()),
    };
    Hook::Script(ScriptHook {
        pause,
        before_stop,
        known_length: up(timeline.longest()),
        fully_known: !timeline.uncertain,
        stops_app: timeline.stop.is_some(),
        waits_for_app: timeline.waits_for_app,
        drains_directly: timeline.waits_for_app && timeline.stop.is_some_and(|stop| stop.addressee != Addressee::Pid1),
        deregisters: timeline.deregisters,
        never_ends: timeline.never_ends,
        misfire: timeline.misfire,
    })
}
