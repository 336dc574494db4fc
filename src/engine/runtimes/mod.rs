//! How long known servers and workers need after their stop signal.

mod entry;
mod identify;
mod manual;
mod process;
mod properties;
mod table;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use identify::recognise;
pub use manual::manual;

use super::environment::Environment;
use super::image::ImageConfig;
use super::shell::Program;
use super::spec::Container;
use super::wire::Text;

/// Everything that a runtime may be recognised by.
pub struct Evidence<'a> {
    pub container: &'a Container,
    pub programs: &'a [Program],
    pub environment: &'a Environment<'a>,
    pub image: Option<&'a ImageConfig>,
    pub pod_annotations: &'a BTreeMap<Text, Text>,
}

/// What a recognised runtime does on its stop signal. Times are whole seconds, rounded up.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Runtime {
    /// As people write it: `gunicorn`, `Spring Boot`.
    pub name: &'static str,
    pub timeout: Timeout,
    /// How to give it a timeout, with no full stop: `set --graceful-timeout`.
    pub how_to_set: &'static str,
    /// It keeps serving for this long after the signal, before `timeout` starts.
    pub delay: Option<Setting>,
    pub drops_work: Option<DropsWork>,
    pub role: Role,
    /// Beside an app, only that app connects to it.
    pub is_outbound: bool,
    /// The names of its processes.
    pub programs: &'static [&'static str],
    pub is_on_jvm: bool,
    /// Without `SIG`.
    pub drains_on: &'static str,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Timeout {
    /// The container's own settings state it.
    Stated(Setting),
    /// Nothing states it, and this is the runtime's default.
    Default(u32),
    /// A proxy's default upper bound, which says nothing about what it needs.
    Ceiling(u32),
    /// It waits for its work without limit.
    Unbounded,
    /// It is set where we cannot read it.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Setting {
    pub seconds: u32,
    /// The flag or variable that says so: `--graceful-timeout`.
    pub origin: String,
}

/// The app is set to drop its work on its stop signal. Both are clauses with no full stop.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DropsWork {
    pub problem: String,
    pub remedy: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    App,
    /// It takes jobs from a queue and no traffic.
    Worker,
    /// The containers beside it lose their network or database when it stops.
    Proxy {
        /// It stays for as long as they hold connections through it.
        waits_for_clients: bool,
    },
}
