//! Decides which event is written next. It has no clock and does no I/O.
//!
//! Every replica fills its outbox and only the leader empties it, so a new leader writes what it saw
//! as a follower. An incident is counted once it is known to be new, or known to be unwritable.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::render::Sum;
use crate::controller::incident::Incident;
use crate::engine::termination::EVENT_LIFETIME;

const CAPACITY: usize = 10_000;
/// How long a follower gives a living leader to write something before it forgets it.
const FOLLOWER_MEMORY: SignedDuration = SignedDuration::from_mins(2);
/// An owner's event is written at most once in this time.
const GATHER_FOR: SignedDuration = SignedDuration::from_secs(2);
const LONGEST_PAUSE_SECONDS: i64 = 30;
const CLOSED_NAMESPACE_PAUSE: SignedDuration = SignedDuration::from_secs(10);

#[derive(Debug)]
pub enum Write {
    Single { incident: Arc<Incident>, counted: bool, queued: Timestamp },
    Sum(Sum),
}

impl Write {
    pub fn incident(&self) -> &Arc<Incident> {
        match self {
            Self::Single { incident, .. } => incident,
            Self::Sum(sum) => &sum.first,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Written,
    AlreadyThere,
    /// This event will never be accepted.
    Invalid,
    /// The namespace is terminating or gone.
    NamespaceClosed,
    /// It may work later.
    Failed,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Written => "written",
            Self::AlreadyThere => "already-there",
            Self::Invalid => "invalid",
            Self::NamespaceClosed => "namespace-closed",
            Self::Failed => "failed",
        }
    }
}

/// One namespace's writes. A quota or an admission rule can refuse one namespace and no other.
#[derive(Default)]
struct Lane {
    /// Standing reports wait behind all others.
    queues: [VecDeque<Write>; 2],
    in_flight: usize,
    failures: u32,
    paused_until: Timestamp,
}

impl Lane {
    fn queue_for(&mut self, write: &Write) -> &mut VecDeque<Write> {
        &mut self.queues[usize::from(write.incident().reason.is_standing())]
    }

    fn len(&self) -> usize {
        self.queues.iter().map(VecDeque::len).sum()
    }
}

#[derive(Default)]
pub struct Outbox {
    lanes: HashMap<Arc<str>, Lane>,
    /// Every lane, the one whose turn is next first.
    turns: VecDeque<Arc<str>>,
    queued: usize,
    /// Owners' events that were written lately, with what has come for them since.
    gathering: HashMap<String, Option<Sum>>,
    gathering_ends: VecDeque<(Timestamp, String)>,
    leading: bool,
    /// Incidents for the caller to log and count, each once.
    pub to_count: Vec<Arc<Incident>>,
    /// Writes that were given up, for the caller to count.
    pub dropped: u64,
}

impl Outbox {
    pub fn set_leading(&mut self, leading: bool) {
        self.leading = leading;
    }

    pub fn len(&self) -> usize {
        self.queued + self.gathering.values().flatten().count()
    }

    /// Leaves out the namespaces in which writes are failing.
    pub fn writable_len(&self) -> usize {
        self.lanes.values().filter(|lane| lane.failures == 0).map(|lane| lane.len() + lane.in_flight).sum()
    }

    pub fn is_idle(&self) -> bool {
        self.writable_len() == 0 && self.gathering.values().all(Option::is_none)
    }

    pub fn push(&mut self, incident: Incident, now: Timestamp) {
        self.enqueue(Write::Single { incident: Arc::new(incident), counted: false, queued: now });
    }

    fn enqueue(&mut self, mut write: Write) {
        let room = if write.incident().reason.is_standing() { CAPACITY / 2 } else { CAPACITY };
        if self.queued >= room {
            if self.leading {
                count(&mut write, &mut self.to_count);
                self.dropped += 1;
            }
            return;
        }
        let lane = self.lanes.entry(write.incident().subject.namespace.clone()).or_insert_with_key(|namespace| {
            self.turns.push_back(namespace.clone());
            Lane::default()
        });
        if self.leading && lane.failures > 0 {
            count(&mut write, &mut self.to_count);
        }
        lane.queue_for(&write).push_back(write);
        self.queued += 1;
    }

    /// The incidents that were counted but not written. The leader that writes them counts them.
    pub fn uncount(&mut self) -> Vec<Arc<Incident>> {
        let waiting = self.lanes.values_mut().flat_map(|lane| lane.queues.iter_mut().flatten());
        let take_back = |write: &mut Write| match write {
            Write::Single { incident, counted, .. } => std::mem::take(counted).then(|| incident.clone()),
            Write::Sum(_) => None,
        };
        waiting.filter_map(take_back).collect()
    }

    /// Another replica is leading, and by now has written all but the latest incidents.
    pub fn forget_old(&mut self, now: Timestamp) {
        self.gathering_ends.clear();
        self.gathering.clear();
        self.lanes.retain(|_, lane| {
            for queue in &mut lane.queues {
                queue.retain(
                    |write| matches!(write, Write::Single { queued, .. } if now.duration_since(*queued) < FOLLOWER_MEMORY),
                );
            }
            lane.len() + lane.in_flight > 0
        });
        self.turns.retain(|namespace| self.lanes.contains_key(namespace));
        self.queued = self.lanes.values().map(Lane::len).sum();
    }

    /// Ends the wait for more incidents to sum up, because the process is about to stop.
    pub fn hurry(&mut self) {
        self.gathering_ends.iter_mut().for_each(|(end, _)| *end = Timestamp::MIN);
    }

    pub fn next(&mut self, now: Timestamp) -> Option<Write> {
        if !self.leading {
            return None;
        }
        while let Some((_, name)) = self.gathering_ends.pop_front_if(|(end, _)| *end <= now) {
            if let Some(sum) = self.gathering.remove(&name).flatten() {
                self.add_to_owner(sum, now);
            }
        }
        for _ in 0..self.turns.len() {
            let namespace = self.turns.pop_front()?;
            let Some(lane) = self.lanes.get_mut(&namespace) else { continue };
            // While writes fail, one at a time finds out whether they work again.
            let open = lane.paused_until <= now && (lane.failures == 0 || lane.in_flight == 0);
            if open && lane.len() + lane.in_flight == 0 {
                self.lanes.remove(&namespace);
                continue;
            }
            self.turns.push_back(namespace);
            while open && let Some(write) = lane.queues.iter_mut().find_map(VecDeque::pop_front) {
                self.queued -= 1;
                // Its first copy may have expired, so the name no longer keeps it from being repeated.
                if now.duration_since(write.incident().at) > EVENT_LIFETIME {
                    self.dropped += 1;
                    continue;
                }
                lane.in_flight += 1;
                return Some(write);
            }
        }
        None
    }

    pub fn finished(&mut self, mut write: Write, outcome: Outcome, now: Timestamp) {
        let Some(lane) = self.lanes.get_mut(&write.incident().subject.namespace) else { return };
        lane.in_flight -= 1;
        if outcome != Outcome::AlreadyThere {
            count(&mut write, &mut self.to_count);
        }
        match outcome {
            Outcome::Written | Outcome::AlreadyThere | Outcome::Invalid => {
                lane.failures = 0;
                self.dropped += u64::from(outcome == Outcome::Invalid);
                // What a list finds again long after has been summed, perhaps under other words than we have now.
                if let Write::Single { incident, counted, queued } = write
                    && incident.is_summed_on_owner()
                    && (counted || queued.duration_since(incident.at) < FOLLOWER_MEMORY)
                {
                    self.add_to_owner(Sum::of(incident, !counted), now);
                }
            }
            Outcome::NamespaceClosed => {
                lane.failures += 1;
                lane.paused_until = now + CLOSED_NAMESPACE_PAUSE;
                self.dropped += 1;
                for mut waiting in lane.queues.iter_mut().flat_map(|queue| queue.drain(..)) {
                    count(&mut waiting, &mut self.to_count);
                    self.queued -= 1;
                    self.dropped += 1;
                }
            }
            Outcome::Failed => {
                // Writes that were sent together and failed together lengthen the pause once.
                if lane.paused_until <= now {
                    let seconds = 2_i64.saturating_pow(lane.failures).min(LONGEST_PAUSE_SECONDS);
                    lane.paused_until = now + SignedDuration::from_secs(seconds);
                    lane.failures = lane.failures.saturating_add(1);
                    lane.queues.iter_mut().flatten().for_each(|waiting| count(waiting, &mut self.to_count));
                }
                lane.queue_for(&write).push_back(write);
                self.queued += 1;
            }
        }
    }

    fn add_to_owner(&mut self, sum: Sum, now: Timestamp) {
        match self.gathering.entry(sum.name.clone()) {
            Entry::Occupied(entry) => match entry.into_mut() {
                Some(gathered) => gathered.merge(sum),
                nothing => *nothing = Some(sum),
            },
            Entry::Vacant(entry) => {
                entry.insert(None);
                self.gathering_ends.push_back((now + GATHER_FOR, sum.name.clone()));
                self.enqueue(Write::Sum(sum));
            }
        }
    }
}

fn count(write: &mut Write, to_count: &mut Vec<Arc<Incident>>) {
    if let Write::Single { incident, counted, .. } = write
        && !std::mem::replace(counted, true)
    {
        to_count.push(incident.clone());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::controller::incident::Reason;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn leader_with(namespace: &str, kills: usize) -> Outbox {
        let mut outbox = Outbox::default();
        outbox.set_leading(true);
        (0..kills).for_each(|pod| outbox.push(Incident::example(namespace, &format!("web-{pod}")), at(0)));
        outbox
    }

    /// Plays the API server, and returns how many writes went on subjects and how many on owners.
    fn serve(outbox: &mut Outbox, seconds: std::ops::Range<i64>, answer: impl Fn(&Write) -> Outcome) -> [usize; 2] {
        let mut writes = [0, 0];
        for now in seconds.map(at) {
            while let Some(write) = outbox.next(now) {
                writes[usize::from(matches!(write, Write::Sum(_)))] += 1;
                let outcome = answer(&write);
                outbox.finished(write, outcome, now);
            }
        }
        writes
    }

    #[test]
    fn a_large_rollout_is_counted_exactly_and_summed_up_on_the_owner() {
        let mut outbox = leader_with("shop", 1000);
        assert_eq!(serve(&mut outbox, 0..10, |_| Outcome::Written), [1000, 2]);
        assert_eq!((outbox.to_count.len(), outbox.dropped, outbox.len()), (1000, 0, 0));
        assert!(outbox.lanes.is_empty() && outbox.gathering.is_empty());
    }

    #[test]
    fn what_another_leader_wrote_is_not_counted_again() {
        let mut outbox = leader_with("shop", 10);
        serve(&mut outbox, 0..10, |_| Outcome::AlreadyThere);
        assert!(outbox.to_count.is_empty());
    }

    #[test]
    fn an_old_kill_that_is_found_again_is_not_summed_again() {
        for (outcome, sums) in [(Outcome::AlreadyThere, 0), (Outcome::Written, 1)] {
            let mut outbox = leader_with("shop", 0);
            outbox.push(Incident::example("shop", "web-1"), at(600));
            assert_eq!(serve(&mut outbox, 600..610, |_| outcome), [1, sums]);
        }
    }

    #[test]
    fn a_follower_keeps_the_latest_incidents_for_when_it_leads() {
        let mut outbox = Outbox::default();
        outbox.push(Incident::example("shop", "old"), at(0));
        outbox.push(Incident::example("shop", "recent"), at(100));
        outbox.forget_old(at(130));
        assert_eq!(serve(&mut outbox, 130..140, |_| Outcome::Written), [0, 0]);
        outbox.set_leading(true);
        assert_eq!(serve(&mut outbox, 600..601, |_| Outcome::Written), [1, 1]);
        assert_eq!(&*outbox.to_count[0].subject.name, "recent");
    }

    #[test]
    fn a_refusing_api_is_asked_seldom_and_loses_nothing() {
        let mut outbox = leader_with("shop", 500);
        assert_eq!(serve(&mut outbox, 0..120, |_| Outcome::Failed), [8, 0]);
        outbox.push(Incident::example("shop", "late"), at(120));
        assert_eq!(outbox.to_count.len(), 501);
        assert_eq!(serve(&mut outbox, 120..160, |_| Outcome::Written)[0], 501);
        assert_eq!((outbox.to_count.len(), outbox.dropped), (501, 0));
    }

    #[test]
    fn a_closed_namespace_is_asked_once_and_holds_up_no_other() {
        let mut outbox = leader_with("closing", 500);
        outbox.push(Incident::example("shop", "web-1"), at(0));
        let answer = |write: &Write| match &*write.incident().subject.namespace {
            "closing" => Outcome::NamespaceClosed,
            _ => Outcome::Written,
        };
        assert_eq!(serve(&mut outbox, 0..60, answer), [2, 1]);
        assert_eq!((outbox.to_count.len(), outbox.dropped, outbox.len()), (501, 500, 0));
    }

    #[test]
    fn the_queue_is_bounded_and_the_count_is_not() {
        let mut outbox = leader_with("shop", CAPACITY + 5);
        assert_eq!((outbox.len(), outbox.dropped), (CAPACITY, 5));
        serve(&mut outbox, 0..1, |_| Outcome::Written);
        assert_eq!(outbox.to_count.len(), CAPACITY + 5);
    }

    #[test]
    fn a_kill_goes_before_standing_reports() {
        let mut outbox = leader_with("shop", 0);
        outbox.push(Incident { reason: Reason::RestartNeeded, ..Incident::example("shop", "waiting") }, at(0));
        outbox.push(Incident::example("shop", "killed"), at(0));
        assert_eq!(&*outbox.next(at(0)).unwrap().incident().subject.name, "killed");
    }

    #[test]
    fn an_incident_older_than_an_event_is_not_written() {
        let mut outbox = leader_with("shop", 1);
        assert_eq!(serve(&mut outbox, 3601..3602, |_| Outcome::Written), [0, 0]);
    }
}
