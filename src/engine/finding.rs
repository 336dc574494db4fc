//! What a rule found. The engine words it once; adapters lay it out.

use std::fmt;

use super::rules::Rule;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Level {
    /// A hazard that depends on something that we cannot see.
    Warning,
    /// It breaks the policy.
    Error,
}

impl Level {
    pub fn name(self) -> &'static str {
        match self {
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

/// Text from the manifest, such as a container's name, stands in it as it was given.
#[derive(Clone, Debug)]
pub struct Finding {
    pub rule: &'static Rule,
    pub level: Level,
    pub container: Option<String>,
    /// The JSON pointer to the field, from the object's root. The field may be one that is missing.
    pub field: String,
    /// What is wrong and what follows from it, with no full stop.
    pub message: String,
    /// An instruction, with no full stop.
    pub remedy: String,
    /// Seconds by which a figure misses; 0 for rules that have none.
    pub shortfall: u64,
    /// The policy refuses an object that has it.
    pub is_denied: bool,
    pub repair: Repair,
}

/// What would make a finding go away.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Repair {
    pub by_injection: bool,
    pub by_fix: bool,
    /// Neither does as things are set, but `fix` does with this turned on.
    pub by_opting_in: Option<OptIn>,
}

/// The injections that change how an app runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OptIn {
    Probes,
    ExecForm,
}

impl OptIn {
    /// The value for `fix --inject`.
    pub fn flag_value(self) -> &'static str {
        match self {
            Self::Probes => "probes",
            Self::ExecForm => "exec-form",
        }
    }

    pub fn policy_field(self) -> &'static str {
        match self {
            Self::Probes => "inject.probes",
            Self::ExecForm => "inject.execForm",
        }
    }
}

impl Finding {
    /// The container that it stays with from one edit to the next; empty for the pod as a whole. A finding on the
    /// pod's grace period only names whichever container is the slowest.
    pub fn subject(&self) -> &str {
        let is_pod_wide = self.field.ends_with("/spec/terminationGracePeriodSeconds");
        self.container.as_deref().filter(|_| !is_pod_wide).unwrap_or_default()
    }

    pub fn is_about_the_same(&self, other: &Self) -> bool {
        self.rule.id == other.rule.id && self.subject() == other.subject()
    }
}

/// `grace-too-short: MESSAGE. To fix it, REMEDY.`
impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}. To fix it, {}.", self.rule.id, self.message, self.remedy)
    }
}
