//! One row of the table, and how it is read against a process.

use super::process::{self, Lookup, Process};
use super::properties::Framework;
use super::{DropsWork, Role, Runtime, Setting, Timeout};
use crate::engine::duration::Syntax;

pub struct Entry {
    pub name: &'static str,
    pub role: Role,
    /// Beside an app, only that app connects to it.
    pub is_outbound: bool,

    /// File names of programs that are this runtime.
    pub programs: &'static [&'static str],
    /// Container names that a mesh reserves for it.
    pub containers: &'static [&'static str],
    /// Ends of image repositories. After a colon comes something that the tag must contain.
    pub images: &'static [&'static str],
    /// Variables that give it away, if the program is invisible, a script or one of `hosts`. `*` ends a prefix.
    pub variables: &'static [&'static str],
    pub hosts: &'static [&'static str],
    /// Prefixes of arguments, JVM options and file names in the command that give it away.
    pub arguments: &'static [&'static str],
    /// The prefix of probe paths that give it away.
    pub probe_path: Option<&'static str>,

    /// Where its timeout is stated, highest precedence first.
    pub timeout: &'static [Source],
    pub default: Timeout,
    /// Where a built-in delay is stated.
    pub delay: &'static [Source],
    pub syntax: Syntax,
    /// It takes any unambiguous start of a long flag.
    pub abbreviates: bool,
    pub how_to_set: &'static str,
    pub signals: Option<Signals>,

    /// Whatever the fields cannot say. `None` means that the process is not this runtime after all.
    pub refine: fn(&Process, Runtime) -> Option<Runtime>,
    /// For the manual.
    pub notes: &'static str,
}

pub enum Source {
    /// All spellings of one flag.
    Flag(&'static [&'static str]),
    /// The same, inside a variable.
    FlagIn(&'static str, &'static [&'static str]),
    Variable(&'static str),
    Property(Framework, &'static str),
    /// A source that names a config file, which we do not read and which may state the timeout.
    ConfigFile(&'static Source),
    /// A function, and what the manual says of it.
    Custom(fn(&Process) -> Lookup, &'static str),
}

/// Signal names have no `SIG`.
pub struct Signals {
    pub drains_on: &'static str,
    pub drops_on: &'static [&'static str],
}

impl Entry {
    pub const BLANK: Self = Self {
        name: "",
        role: Role::App,
        is_outbound: false,
        programs: &[],
        containers: &[],
        images: &[],
        variables: &[],
        hosts: &[],
        arguments: &[],
        probe_path: None,
        timeout: &[],
        default: Timeout::Unknown,
        delay: &[],
        syntax: Syntax::Seconds,
        abbreviates: false,
        how_to_set: "",
        signals: None,
        refine: |_, runtime| Some(runtime),
        notes: "",
    };

    pub fn read(&self, process: &Process) -> Option<Runtime> {
        let runtime = Runtime {
            name: self.name,
            timeout: timeout(self.first(self.timeout, process), self.syntax, self.default.clone()),
            how_to_set: self.how_to_set,
            delay: setting(self.first(self.delay, process), self.syntax).filter(|delay| delay.seconds > 0),
            drops_work: process
                .stop_signal()
                .and_then(|signal| self.signals.as_ref()?.judge(self.name, &signal, process)),
            role: self.role,
            is_outbound: self.is_outbound,
            programs: self.programs,
            is_on_jvm: self.hosts.contains(&"java"),
            drains_on: self.signals.as_ref().map_or("TERM", |signals| signals.drains_on),
        };
        let mut runtime = (self.refine)(process, runtime)?;
        if let Timeout::Stated(Setting { seconds: 0, origin }) = &runtime.timeout
            && !matches!(runtime.role, Role::Proxy { .. })
        {
            runtime.drops(format!("{origin} is 0, so {} waits for no work", self.name), self.how_to_set);
        }
        Some(runtime)
    }

    fn first(&self, sources: &[Source], process: &Process) -> Lookup {
        sources.iter().fold(Lookup::Absent, |found, source| found.or_else(|| self.look_up(source, process)))
    }

    fn look_up(&self, source: &Source, process: &Process) -> Lookup {
        match *source {
            Source::Flag(names) => process.flag(names, self.abbreviates),
            Source::FlagIn(variable, names) => {
                process.within(variable, |text| process::flag(process::split(text), names, self.abbreviates))
            }
            Source::Variable(name) => process.variable(name),
            Source::Property(framework, name) => framework.property(process, name),
            Source::ConfigFile(source) if self.look_up(source, process) == Lookup::Absent => Lookup::Absent,
            Source::ConfigFile(_) => Lookup::Doubtful,
            Source::Custom(look_up, _) => look_up(process),
        }
    }
}

impl Signals {
    pub fn judge(&self, name: &str, signal: &str, process: &Process) -> Option<DropsWork> {
        (self.drops_on.contains(&signal) && !process.is_stopped_otherwise()).then(|| DropsWork {
            problem: format!("{name} drops its work on SIG{signal}, which is its stop signal"),
            remedy: format!("build the image with STOPSIGNAL SIG{}", self.drains_on),
        })
    }
}

impl Runtime {
    pub(super) fn drops(&mut self, problem: impl Into<String>, remedy: impl Into<String>) {
        self.drops_work = Some(DropsWork { problem: problem.into(), remedy: remedy.into() });
    }
}

impl Timeout {
    /// What it adds to a budget.
    pub(super) fn counted_seconds(&self) -> u32 {
        match *self {
            Self::Stated(Setting { seconds, .. }) | Self::Default(seconds) => seconds,
            Self::Ceiling(_) | Self::Unbounded | Self::Unknown => 0,
        }
    }
}

pub fn setting(lookup: Lookup, syntax: Syntax) -> Option<Setting> {
    let Lookup::Found { text, origin } = lookup else { return None };
    Some(Setting { seconds: syntax.seconds(&text)?, origin })
}

pub fn timeout(lookup: Lookup, syntax: Syntax, default: Timeout) -> Timeout {
    if lookup == Lookup::Absent { default } else { setting(lookup, syntax).map_or(Timeout::Unknown, Timeout::Stated) }
}

/// Two waits, one after the other.
pub fn in_sequence(first: Timeout, second: Timeout) -> Timeout {
    let seconds = first.counted_seconds() + second.counted_seconds();
    match (first, second) {
        (Timeout::Stated(first), Timeout::Stated(second)) => {
            Timeout::Stated(Setting { seconds, origin: format!("{} + {}", first.origin, second.origin) })
        }
        (Timeout::Stated(one), Timeout::Default(_)) | (Timeout::Default(_), Timeout::Stated(one)) => {
            Timeout::Stated(Setting { seconds, origin: one.origin })
        }
        (Timeout::Default(_), Timeout::Default(_)) => Timeout::Default(seconds),
        _ => Timeout::Unknown,
    }
}
