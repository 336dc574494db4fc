//! Says how a signal is lost, and what to do about it.

use super::Hazard;
use super::argument::Argument;
use super::ending::Place;
use super::verdict::{Delivery, Loss};
use super::wrappers::Flaw;
use super::{Word, commands};

/// Where a loss happens.
pub struct Scene<'a> {
    pub shell: &'a str,
    /// It happens only if the shell is dash.
    pub only_in_dash: bool,
    pub app: Option<&'a Argument>,
    pub place: Place,
    pub has_traps: bool,
    pub delivery: &'a Delivery,
    pub word: Option<Word>,
}

const FORWARD: &str = "start it in the background, and trap the signal with a handler that passes it on and waits";

pub fn shell_hazard(loss: Loss, scene: &Scene) -> Hazard {
    let (app, signal) = (program_name(scene.app), &scene.delivery.signal);
    let (what, remedy) = match loss {
        Loss::Stays if scene.delivery.to_pid_1 => (format!("does not pass SIG{signal} on to {app}"), way_out(scene)),
        Loss::Stays => (format!("dies of SIG{signal} and ends the container under {app}"), way_out(scene)),
        Loss::Deaf => {
            (format!("ignores SIG{signal} as PID 1, so the container waits to be killed"), prompt_trap(signal))
        }
        Loss::Abandoned => (
            format!("leaves {app} in the background, where it cannot finish on SIG{signal}"),
            format!(
                "run {app} last, with exec before it, or trap the signal with a handler that passes it on and waits"
            ),
        ),
        Loss::SecondServer => (
            format!("leaves {app} in the background, where it cannot finish on SIG{signal}"),
            "give each server a container of its own, or start both with & and trap the signal for both".into(),
        ),
        Loss::TrapWaits => (
            format!("runs its {signal} trap only once the command in the foreground has ended"),
            "start that command with & and follow it with wait; the trap must signal any app and wait for it".into(),
        ),
        Loss::TrapMisnamed => (
            "refuses a trap whose signal is spelt with SIG".into(),
            format!("write trap '...' {signal}, with no SIG before any name"),
        ),
        Loss::TrapKeepsIt => (
            format!("has a trap that does not pass SIG{signal} on to {app}"),
            "make the trap kill the app and then wait for it".into(),
        ),
        Loss::TrapMisses => (
            format!("passes SIG{signal} to the last command of a pipeline, not to {app}"),
            "drop the pipe, so that $! is the app".into(),
        ),
        Loss::TrapExpandedEarly => (
            format!("expands its trap before {app} has a process ID, so the trap signals nothing"),
            "put the trap in single quotes".into(),
        ),
        Loss::TrapSeesNoJobs => (
            format!("lists no jobs inside $(...), so its trap does not pass SIG{signal} on to {app}"),
            "keep $! in a variable, and make the trap kill that".into(),
        ),
        Loss::LeavesEarly => (
            format!("exits on SIG{signal} without waiting for {app} to finish"),
            "end the trap with wait: a signal interrupts the wait that the script is in".into(),
        ),
    };
    // Another shell may hand PID 1 to the sleep, which ignores the signal just the same.
    let when = if scene.only_in_dash && loss != Loss::Deaf { ", if it is dash as on Debian and Ubuntu," } else { "" };
    let (source, remedy) = match scene.word {
        Some(_) => ("command", remedy),
        None if loss == Loss::Stays && can_exec(scene) => {
            ("image's command", format!("use the exec form of ENTRYPOINT and CMD in the image, or {remedy}"))
        }
        None => ("image's command", remedy),
    };
    Hazard { problem: format!("{source} runs under {}, which{when} {what}", scene.shell), remedy, word: scene.word }
}

fn prompt_trap(signal: &str) -> String {
    format!(
        "start the script with trap 'kill $! 2>/dev/null; wait; exit 0' {signal}, and write each long sleep as sleep N & wait"
    )
}

fn can_exec(scene: &Scene) -> bool {
    !(scene.place.followed || scene.place.in_subshell || scene.has_traps)
}

fn way_out(scene: &Scene) -> String {
    let app = program_name(scene.app);
    match scene.place {
        Place { piped: true, .. } => {
            format!("drop the pipe and exec {app}; with bash, exec {app} > >(...) keeps a filter")
        }
        Place { in_loop: true, .. } => format!(
            "if {app} is a server, exec it and let Kubernetes restart it; if it is soon done, {}",
            prompt_trap(&scene.delivery.signal)
        ),
        Place { followed: true, .. } => format!("run {app} last, with exec before it, or {FORWARD}"),
        Place { in_subshell: true, .. } => format!("drop the parentheses and put exec before {app}"),
        _ if scene.has_traps => format!("drop the traps and put exec before {app}, or {FORWARD}"),
        _ if scene.app.is_some_and(commands::is_script_file) => {
            format!("put exec before {app}, and see that it starts the app with exec too")
        }
        _ => format!("put exec before {app}"),
    }
}

pub fn launcher_hazard(launcher: &Argument, flaw: Flaw, word: Option<Word>) -> Hazard {
    let problem = format!("app is started through {}, which {}", launcher.name(), flaw.problem);
    Hazard { problem, remedy: flaw.remedy.into(), word }
}

pub fn group_hazard(init: &GroupInit) -> Hazard {
    let problem = format!(
        "worker runs under {}, which signals the whole process group, so the worker's children die in mid-task",
        init.name
    );
    Hazard { problem, remedy: init.remedy.into(), word: init.word }
}

/// An init that is set to signal its child's whole process group.
#[derive(Clone, Copy)]
pub struct GroupInit {
    pub name: &'static str,
    pub remedy: &'static str,
    pub word: Option<Word>,
}

/// A name is shown only if it is written in the spec and is plain.
fn program_name(program: Option<&Argument>) -> &str {
    let plain = |name: &&str| {
        (1..=40).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-+".contains(&byte))
    };
    program.filter(|program| !program.from_environment).map(Argument::name).filter(plain).unwrap_or("the app")
}
