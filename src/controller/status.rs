//! Decides each policy's status, and whether it has to be written. It has no clock and does no I/O.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::census::{Counts, Tally};
use super::incident::{Incident, Reason};
use super::objects::ObjectRef;
use crate::api::status::{LastKill, PolicyStatus, WorkloadStatus};
use crate::cluster::StoredPolicy;
use crate::engine::policy::PolicyId;
use crate::report::terminal::{count, fit, safe};

const WORST_WORKLOADS: usize = 10;
const MESSAGE_COLUMNS: usize = 1000;
const LONGEST_PAUSE_SECONDS: i64 = 60;

struct Entry {
    policy: StoredPolicy,
    /// Kills that the stored status does not include yet.
    new_kills: u64,
    /// Those of them that were in a write whose outcome is unknown.
    kills_in_doubt: u64,
    last_kill: Option<LastKill>,
    failures: u32,
    not_before: Timestamp,
}

pub struct StatusWrite {
    pub id: PolicyId,
    /// The write holds only for this version, so that kills are never added to a stale count.
    pub version: Box<str>,
    pub status: PolicyStatus,
    new_kills: u64,
}

pub enum Outcome {
    /// With the policy's new version.
    Stored(String),
    Outdated,
    /// An error or a time-out may come after the write was stored.
    Unknown,
}

#[derive(Default)]
pub struct Statuses {
    entries: HashMap<PolicyId, Entry>,
    stale: HashSet<PolicyId>,
}

impl Statuses {
    /// `None` when the policy has gone.
    pub fn apply(&mut self, id: PolicyId, policy: Option<StoredPolicy>) {
        let old = self.entries.remove(&id);
        let Some(policy) = policy else {
            self.stale.remove(&id);
            return;
        };
        let same = old.filter(|old| old.policy.uid == policy.uid);
        let (new_kills, kills_in_doubt, last_kill) = same.map_or((0, 0, None), |old| {
            let added = policy.status.kills.unwrap_or(0).saturating_sub(old.policy.status.kills.unwrap_or(0));
            // A write holds only for the version that it was made for.
            let in_doubt = if policy.version == old.policy.version { old.kills_in_doubt } else { 0 };
            (old.new_kills.saturating_sub(added.min(old.kills_in_doubt)), in_doubt, old.last_kill)
        });
        self.stale.insert(id.clone());
        let entry = Entry { policy, new_kills, kills_in_doubt, last_kill, failures: 0, not_before: Timestamp::MIN };
        self.entries.insert(id, entry);
    }

    /// Takes back a count, as far as it has not been stored.
    pub fn uncount(&mut self, incident: &Incident) {
        for id in incident.policies.iter().filter(|_| matches!(incident.reason, Reason::SigKilled(_))) {
            if let Some(entry) = self.entries.get_mut(id) {
                entry.new_kills = entry.new_kills.saturating_sub(1);
            }
        }
    }

    pub fn mark_stale(&mut self, ids: impl IntoIterator<Item = PolicyId>) {
        self.stale.extend(ids.into_iter().filter(|id| self.entries.contains_key(id)));
    }

    pub fn count(&mut self, incident: &Incident) {
        let Reason::SigKilled(cause) = incident.reason else { return };
        for id in &incident.policies {
            let Some(entry) = self.entries.get_mut(id) else { continue };
            entry.new_kills += 1;
            let kill = LastKill {
                pod: format!("{}/{}", incident.subject.namespace, incident.subject.name),
                container: incident.container.clone().unwrap_or_default(),
                cause: cause.name().into(),
                time: Time(incident.at),
            };
            entry.last_kill = latest(entry.last_kill.take(), Some(kill));
            self.stale.insert(id.clone());
        }
    }

    pub fn has_new_kills(&self) -> bool {
        self.entries.values().any(|entry| entry.new_kills > 0)
    }

    /// How many policies there are, and how many of them cannot be used.
    pub fn totals(&self) -> (usize, usize) {
        let unusable = self.entries.values().filter(|entry| entry.policy.problem.is_some());
        (self.entries.len(), unusable.count())
    }

    /// At most `limit` statuses that differ from what is stored.
    pub fn due(&mut self, tallies: &HashMap<PolicyId, Tally>, now: Timestamp, limit: usize) -> Vec<StatusWrite> {
        let mut writes = Vec::new();
        self.stale.retain(|id| {
            let Some(entry) = self.entries.get(id) else { return false };
            if writes.len() == limit || entry.not_before > now {
                return true;
            }
            let status = entry.status(tallies.get(id).unwrap_or(&Tally::default()), now);
            if status != entry.policy.status {
                writes.push(StatusWrite {
                    id: id.clone(),
                    version: entry.policy.version.clone(),
                    status,
                    new_kills: entry.new_kills,
                });
            }
            false
        });
        writes
    }

    pub fn finished(&mut self, write: StatusWrite, outcome: Outcome, now: Timestamp) {
        let Some(entry) = self.entries.get_mut(&write.id) else { return };
        match outcome {
            Outcome::Stored(version) => {
                entry.new_kills = entry.new_kills.saturating_sub(write.new_kills);
                (entry.failures, entry.kills_in_doubt) = (0, 0);
                (entry.policy.version, entry.policy.status) = (version.into(), write.status);
                return;
            }
            Outcome::Outdated => {}
            Outcome::Unknown => entry.kills_in_doubt = write.new_kills,
        }
        let seconds = 2_i64.saturating_pow(entry.failures).min(LONGEST_PAUSE_SECONDS);
        entry.not_before = now + SignedDuration::from_secs(seconds);
        entry.failures = entry.failures.saturating_add(1);
        self.stale.insert(write.id);
    }
}

impl Entry {
    fn status(&self, tally: &Tally, now: Timestamp) -> PolicyStatus {
        let Counts { selected, compliant, restart_needed, violating } = tally.counts;
        let pods = count(selected as usize, "selected pod");
        let (ready, compliance) = match &self.policy.problem {
            Some(reason) => (
                ("False", "Unusable", format!("The policy is not in force. {}", fit(&safe(reason), MESSAGE_COLUMNS))),
                ("Unknown", "Unusable", "The policy selects no pod while it cannot be used.".to_owned()),
            ),
            None => (
                ("True", "InForce", "New pods are admitted under this policy.".to_owned()),
                match (violating, restart_needed) {
                    (0, 0) => ("True", "Compliant", "Every selected pod meets its policies.".to_owned()),
                    (0, _) => ("False", "RestartNeeded", format!("Restart {restart_needed} of {pods}.")),
                    _ => ("False", "PolicyViolation", format!("Injection cannot fix {violating} of {pods}.")),
                },
            ),
        };
        let condition = |kind: &str, (status, reason, message): (&str, &str, String)| {
            let unchanged =
                self.policy.status.conditions.iter().flatten().find(|old| old.type_ == kind && old.status == status);
            let whole_second = || Time(Timestamp::from_second(now.as_second()).unwrap_or(now));
            Condition {
                type_: kind.into(),
                status: status.into(),
                reason: reason.into(),
                message,
                observed_generation: self.policy.generation,
                last_transition_time: unchanged.map_or_else(whole_second, |old| old.last_transition_time.clone()),
            }
        };
        PolicyStatus {
            observed_generation: self.policy.generation,
            conditions: Some(vec![condition("Ready", ready), condition("Compliant", compliance)]),
            selected_pods: Some(selected),
            compliant_pods: Some(compliant),
            restart_needed_pods: Some(restart_needed),
            violating_pods: Some(violating),
            worst_workloads: Some(worst(tally)),
            kills: Some(self.policy.status.kills.unwrap_or(0).saturating_add(self.new_kills)),
            last_kill: latest(self.policy.status.last_kill.clone(), self.last_kill.clone()),
        }
    }
}

fn latest(earlier: Option<LastKill>, later: Option<LastKill>) -> Option<LastKill> {
    earlier.into_iter().chain(later).max_by_key(|kill| kill.time.0)
}

fn worst(tally: &Tally) -> Vec<WorkloadStatus> {
    let mut offenders: Vec<_> = tally.offenders.iter().collect();
    offenders.sort_unstable_by_key(|&(it, counts)| {
        (Reverse((counts.selected, counts.violating)), &it.namespace, &it.name, &it.uid)
    });
    let describe = |(workload, counts): (&Arc<ObjectRef>, &Counts)| WorkloadStatus {
        kind: fit(&safe(&workload.kind), 253).into_owned(),
        namespace: workload.namespace.to_string(),
        name: fit(&safe(&workload.name), 253).into_owned(),
        restart_needed_pods: counts.restart_needed,
        violating_pods: counts.violating,
    };
    offenders.into_iter().take(WORST_WORKLOADS).map(describe).collect()
}
