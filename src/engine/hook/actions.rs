//! What one command of a hook does to the app.

use super::{App, Misfire};
use crate::engine::environment::{Environment, Value};
use crate::engine::path::last_segment;
use crate::engine::shell::argument::{Argument, mentions};
use crate::engine::shell::commands::{self, Sleep};
use crate::engine::shell::invocation::Options;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    /// It changes nothing, and takes no time.
    Nothing,
    /// It changes something, in no time.
    Instant,
    Sleep(f64),
    SleepForever,
    /// A sleep that fails at once.
    Misfire(Misfire),
    /// It tells a process to stop, and returns.
    Stop(Addressee),
    /// It lets the app serve for so many seconds, tells it to stop, and waits for it.
    Drain(f64),
    Deregister,
    /// Spring answers 405 and carries on.
    GetSpringShutdown,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Addressee {
    /// The app, or a shell in front of it.
    Pid1,
    App,
    /// The app or some helper.
    Unknown,
}

pub fn action(argv: &[Argument], environment: &Environment, app: App) -> Action {
    let Some((program, arguments)) = argv.split_first() else { return Action::Nothing };
    let stop = Action::Stop(Addressee::App);
    match program.name() {
        ":" | "true" | "set" | "exit" => Action::Nothing,
        "sleep" => match commands::sleep_length(arguments) {
            Sleep::For(seconds) if seconds.is_finite() => Action::Sleep(seconds),
            Sleep::For(_) => Action::SleepForever,
            Sleep::Unknown => Action::Unknown,
            Sleep::Refused if arguments.is_empty() => Action::Misfire(Misfire::NoLength),
            Sleep::Refused if arguments.iter().any(|length| length.text.contains('$')) => {
                Action::Misfire(Misfire::Unexpanded)
            }
            Sleep::Refused => Action::Misfire(Misfire::BadLength),
        },
        "usleep" => match commands::sleep_length(arguments) {
            Sleep::For(microseconds) if microseconds.is_finite() => Action::Sleep(microseconds / 1e6),
            _ => Action::Unknown,
        },
        name if name.starts_with("sleep ") && arguments.is_empty() => Action::Misfire(Misfire::OneWord),
        "kill" | "pkill" | "killall" => kill(program.name(), arguments, app),
        "nginx" | "openresty" if mentions(arguments, &["quit", "stop"]) => stop,
        "nginx" | "openresty" if mentions(arguments, &["reload", "reopen"]) => Action::Instant,
        "apachectl" | "apache2ctl" | "httpd" if mentions(arguments, &["graceful-stop", "stop"]) => stop,
        "wait-shutdown" => Action::Drain(0.0),
        "kong" if mentions(arguments, &["quit"]) => kong_quit(&arguments[1..]),
        "curl" | "wget" => request(program.name(), arguments, environment),
        "consul" if mentions(arguments, &["deregister", "leave"]) => Action::Deregister,
        // It may be a pipe that the app holds open.
        "cat" | "head" if arguments.iter().any(|file| file.text.contains("fifo")) => Action::Unknown,
        name if commands::is_instant(name) => Action::Instant,
        _ => Action::Unknown,
    }
}

/// It asks whether a process is still there.
pub fn probes_process(argv: &[Argument]) -> bool {
    let names_process = |argument: &Argument| argument.text.ends_with(".pid") || argument.text.starts_with("/proc/");
    match argv.first().map_or("", Argument::name) {
        "pgrep" | "pidof" | "ps" => true,
        "kill" | "pkill" | "killall" => mentions(argv, &["-0"]),
        "[" | "[[" | "test" => argv.iter().any(names_process),
        _ => false,
    }
}

fn kill(name: &str, arguments: &[Argument], App { runtime, is_jvm }: App) -> Action {
    let mut signal = "TERM";
    let mut words = arguments.iter().map(|argument| argument.text.as_str());
    while let Some(word) = words.next() {
        match word.strip_prefix('-') {
            Some("-") => break,
            Some("s" | "-signal") => signal = words.next().unwrap_or_default(),
            // `kill -TERM -1` names a signal and then every process.
            Some("1") if signal != "TERM" || words.len() == 0 => {}
            Some(flag) if flag.len() > 1 && !flag.starts_with('-') && flag != "fx" || flag.parse::<u8>().is_ok() => {
                signal = flag;
            }
            Some(flag) => signal = flag.strip_prefix("-signal=").unwrap_or(signal),
            None => {}
        }
    }
    // Other signals mean what the app makes of them: often to fail readiness, or to take no more jobs.
    let signal = commands::signal_name(signal);
    let drains = runtime.is_some_and(|runtime| runtime.drains_on == signal);
    let dumps_threads = is_jvm && signal == "QUIT";
    if dumps_threads || !drains && !matches!(signal.as_str(), "TERM" | "INT" | "QUIT" | "KILL" | "WINCH") {
        return Action::Instant;
    }
    if name == "killall" && mentions(arguments, &["-w", "--wait"]) {
        return Action::Drain(0.0);
    }
    Action::Stop(match name {
        "kill" if mentions(arguments, &["1"]) => Addressee::Pid1,
        "pkill" | "killall" if runtime.is_some_and(|runtime| mentions(arguments, runtime.programs)) => Addressee::App,
        _ => Addressee::Unknown,
    })
}

fn kong_quit(arguments: &[Argument]) -> Action {
    let mut options = Options::new(arguments, "-w --wait -t --timeout -p --prefix");
    match options.find(|(name, _)| matches!(*name, "w" | "wait")) {
        Some((_, seconds)) => seconds.parse::<u32>().map_or(Action::Unknown, |seconds| Action::Drain(seconds.into())),
        None => Action::Drain(0.0),
    }
}

fn request(client: &str, arguments: &[Argument], environment: &Environment) -> Action {
    let words = || arguments.iter().map(|argument| argument.text.as_str());
    let sends_data = |word: &str| {
        let short = client == "curl" && word.starts_with('-') && !word.starts_with("--") && word.contains(['d', 'F']);
        short || ["--data", "--json", "--form", "--post-"].iter().any(|flag| word.starts_with(flag))
    };
    let posts = words().any(|word| word.to_ascii_uppercase().ends_with("POST") || sends_data(word));
    if words().any(|word| is_spring_shutdown(word, environment)) {
        let is_url = |argument: &Argument| is_spring_shutdown(&argument.text, environment);
        return match posts {
            true => Action::Stop(Addressee::App),
            false if arguments.iter().all(|argument| argument.is_known() || is_url(argument)) => {
                Action::GetSpringShutdown
            }
            false => Action::Unknown,
        };
    }
    let deletes = words().any(|word| word.to_ascii_uppercase().ends_with("DELETE"));
    let at_registry = |word: &str| word.contains("/eureka/") || word.contains("/ns/instance");
    if words()
        .any(|word| names_deregistration(word) || at_registry(word) && (deletes || word.contains("enabled=false")))
    {
        return Action::Deregister;
    }
    Action::Unknown
}

pub fn is_spring_shutdown(url: &str, environment: &Environment) -> bool {
    let path = url.split('?').next().unwrap_or_default().trim_end_matches('/');
    let Some(base) = path.strip_suffix("/shutdown") else { return false };
    let is_stated_base = |variable| match environment.setting(variable) {
        Value::Known(stated) => Some(stated.trim_matches('/')).is_some_and(|it| !it.is_empty() && base.ends_with(it)),
        Value::Unset | Value::Unknown => false,
    };
    last_segment(base) == "actuator"
        || ["MANAGEMENT_ENDPOINTS_WEB_BASE_PATH", "MANAGEMENT_ENDPOINTS_WEB_BASEPATH"].into_iter().any(is_stated_base)
}

/// The paths of Spring Cloud, Eureka, Consul and Dubbo.
pub fn names_deregistration(url: &str) -> bool {
    let url = url.to_ascii_lowercase();
    ["deregister", "/serviceregistry", "/service-registry", "out_of_service", "/offline"]
        .iter()
        .any(|path| url.contains(path))
}
