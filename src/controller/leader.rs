//! Leader election with a Lease.
//!
//! A Lease has run out when this replica has seen it unchanged for its whole duration, so the
//! clocks of two nodes are never compared. Every write carries the version that was read.

use std::time::{Duration, Instant};

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::{ObjectMeta, PostParams};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::telemetry::Telemetry;

const LEASE_SECONDS: u8 = 15;
const RENEW_EVERY: Duration = Duration::from_secs(3);
const LOOK_EVERY: Duration = Duration::from_secs(2);
const CALL_LIMIT: Duration = Duration::from_secs(4);
/// A leader that cannot renew stops writing this long after its last renewal, plus one pause and
/// one call: before anyone else may start.
const STEP_DOWN_AFTER: Duration = Duration::from_secs(7);
/// A replica that has just started lets the others go first: only they saw what the last leader
/// may have left unreported.
const NEWCOMER_WAITS: Duration = Duration::from_secs(5);

/// Sent whenever it changes, and at each renewal by another leader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Leader,
    /// Another replica has just shown that it is alive and leading.
    Follower,
    /// Nobody is known to lead.
    Candidate,
}

pub struct Election {
    api: Api<Lease>,
    name: String,
    ballot: Ballot,
    telemetry: Telemetry,
}

impl Election {
    pub fn new(api: Api<Lease>, name: String, identity: String, telemetry: Telemetry) -> Self {
        Self { api, name, ballot: Ballot::new(identity, Instant::now()), telemetry }
    }

    /// Takes part while `is_fit` and until `stop`, then gives the Lease up so that the next leader need not wait.
    pub async fn run(mut self, role: watch::Sender<Role>, is_fit: impl Fn() -> bool, stop: CancellationToken) {
        stop.run_until_cancelled(self.campaign(&role, is_fit)).await;
        role.send_replace(Role::Candidate);
        if !matches!(timeout(CALL_LIMIT, self.release()).await, Ok(Ok(()))) {
            tracing::warn!(lease = self.name, "could not release the Lease, so it will run out");
        }
    }

    async fn campaign(&mut self, role: &watch::Sender<Role>, is_fit: impl Fn() -> bool) {
        let mut renewed = Instant::now();
        loop {
            let began = Instant::now();
            self.ballot.is_fit = is_fit();
            let was_leader = *role.borrow() == Role::Leader;
            let news = match timeout(CALL_LIMIT, self.round()).await.ok().flatten() {
                None if was_leader && renewed.elapsed() > STEP_DOWN_AFTER => Some(Role::Candidate),
                news => news,
            };
            if let Some(news) = news {
                let leads = news == Role::Leader;
                if leads {
                    renewed = began;
                }
                if leads != was_leader {
                    tracing::info!(lease = self.name, "{}", if leads { "now leading" } else { "no longer leading" });
                }
                if !(leads && was_leader) {
                    role.send_replace(news);
                }
            }
            sleep(if *role.borrow() == Role::Leader { RENEW_EVERY } else { LOOK_EVERY }).await;
        }
    }

    /// The role that this round proves, if any.
    async fn round(&mut self) -> Option<Role> {
        let found = self.api.get_opt(&self.name).await.inspect_err(|error| self.failed("get", error)).ok()?;
        let exists = found.is_some();
        let mut lease = found.unwrap_or_else(|| Lease {
            metadata: ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() },
            spec: None,
        });
        let stored = lease.spec.take().unwrap_or_default();
        let (spec, role) = match self.ballot.consider(stored, Instant::now(), Timestamp::now()) {
            Step::Follow => return Some(Role::Follower),
            Step::Wait => return None,
            Step::Claim(spec) => (spec, Role::Leader),
            Step::Vacate(spec) => (spec, Role::Candidate),
        };
        lease.spec = Some(spec);
        let (verb, written) = match exists {
            true => ("update", self.api.replace(&self.name, &PostParams::default(), &lease).await),
            false => ("create", self.api.create(&PostParams::default(), &lease).await),
        };
        written.inspect_err(|error| self.failed(verb, error)).ok().map(|_| role)
    }

    fn failed(&self, verb: &'static str, error: &kube::Error) {
        // A conflict only means that another replica was quicker.
        if !matches!(error, kube::Error::Api(status) if status.code == 409) {
            self.telemetry.api_error(verb, "leases", error);
        }
    }

    async fn release(&self) -> kube::Result<()> {
        let Some(mut lease) = self.api.get_opt(&self.name).await? else { return Ok(()) };
        if let Some(spec) = &mut lease.spec
            && spec.holder_identity.take().as_ref() == Some(&self.ballot.identity)
        {
            self.api.replace(&self.name, &PostParams::default(), &lease).await?;
        }
        Ok(())
    }
}

struct Ballot {
    identity: String,
    started: Instant,
    has_claimed: bool,
    is_fit: bool,
    /// Another holder's Lease, and since when it has looked like that.
    seen: Option<(LeaseSpec, Instant)>,
}

#[derive(Debug, PartialEq)]
enum Step {
    Claim(LeaseSpec),
    /// The holder was this pod's previous process, or is no longer fit to lead.
    Vacate(LeaseSpec),
    Follow,
    Wait,
}

impl Ballot {
    fn new(identity: String, started: Instant) -> Self {
        Self { identity, started, has_claimed: false, is_fit: true, seen: None }
    }

    fn consider(&mut self, mut spec: LeaseSpec, now: Instant, wall_clock: Timestamp) -> Step {
        let holder = spec.holder_identity.as_deref().unwrap_or_default();
        if holder == self.identity && !(self.has_claimed && self.is_fit) {
            self.started = now;
            return Step::Vacate(LeaseSpec { holder_identity: None, ..spec });
        }
        if holder.is_empty() && spec.renew_time.is_some() && now.duration_since(self.started) < NEWCOMER_WAITS {
            return Step::Wait;
        }
        if holder != self.identity {
            if !holder.is_empty() {
                let Some((_, since)) = self.seen.as_ref().filter(|(seen, _)| *seen == spec) else {
                    self.seen = Some((spec, now));
                    return Step::Follow;
                };
                let seconds = spec.lease_duration_seconds.and_then(|seconds| u64::try_from(seconds).ok());
                if now.duration_since(*since) < Duration::from_secs(seconds.unwrap_or(LEASE_SECONDS.into())) {
                    return Step::Wait;
                }
            }
            if !self.is_fit {
                return Step::Wait;
            }
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = Some(MicroTime(wall_clock));
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        self.has_claimed = true;
        spec.renew_time = Some(MicroTime(wall_clock));
        spec.lease_duration_seconds = Some(LEASE_SECONDS.into());
        Step::Claim(spec)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ballot(identity: &str) -> Ballot {
        Ballot::new(identity.into(), Instant::now())
    }

    fn claimed(step: Step) -> LeaseSpec {
        match step {
            Step::Claim(spec) => spec,
            other => panic!("expected a claim, got {other:?}"),
        }
    }

    #[test]
    fn a_lease_is_taken_only_after_it_was_seen_unchanged_for_its_duration() {
        let start = Instant::now();
        let after = |seconds| start + Duration::from_secs(seconds);
        let (mut first, mut second) = (ballot("first"), ballot("second"));
        // The holder's clock is decades behind, which must not matter.
        let held = claimed(first.consider(LeaseSpec::default(), start, Timestamp::UNIX_EPOCH));
        assert_eq!(second.consider(held.clone(), start, Timestamp::now()), Step::Follow);
        assert_eq!(second.consider(held.clone(), after(14), Timestamp::now()), Step::Wait);

        let renewed = claimed(first.consider(held, after(14), Timestamp::from_second(14).unwrap()));
        assert_eq!(renewed.lease_transitions, Some(0));
        assert_eq!(second.consider(renewed.clone(), after(16), Timestamp::now()), Step::Follow);
        assert_eq!(second.consider(renewed.clone(), after(30), Timestamp::now()), Step::Wait);

        let taken = claimed(second.consider(renewed, after(31), Timestamp::now()));
        assert_eq!((taken.holder_identity.as_deref(), taken.lease_transitions), (Some("second"), Some(1)));
        assert_eq!(first.consider(taken, after(32), Timestamp::now()), Step::Follow);
    }

    #[test]
    fn an_unfit_leader_makes_way_and_stands_again_only_once_it_is_fit() {
        let (mut leader, later) = (ballot("leader"), Instant::now() + Duration::from_secs(60));
        let held = claimed(leader.consider(LeaseSpec::default(), later, Timestamp::now()));
        leader.is_fit = false;
        let Step::Vacate(vacant) = leader.consider(held, later, Timestamp::now()) else { panic!("it kept the Lease") };
        assert_eq!(leader.consider(vacant.clone(), later + NEWCOMER_WAITS, Timestamp::now()), Step::Wait);
        leader.is_fit = true;
        claimed(leader.consider(vacant, later + NEWCOMER_WAITS, Timestamp::now()));
    }

    #[test]
    fn a_restarted_leader_makes_way_for_a_replica_that_kept_watching() {
        let mut follower = ballot("follower");
        let later = Instant::now() + Duration::from_secs(60);
        let held = claimed(ballot("leader").consider(LeaseSpec::default(), later, Timestamp::now()));

        let mut restarted = Ballot::new("leader".into(), later);
        let Step::Vacate(vacant) = restarted.consider(held, later, Timestamp::now()) else {
            panic!("it kept the Lease")
        };
        assert_eq!(restarted.consider(vacant.clone(), later + LOOK_EVERY, Timestamp::now()), Step::Wait);
        claimed(follower.consider(vacant.clone(), later, Timestamp::now()));
        claimed(restarted.consider(vacant, later + NEWCOMER_WAITS, Timestamp::now()));
    }
}
