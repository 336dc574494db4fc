//! Whether this replica sees what happens to pods. A leader that does not would keep one that does from reporting.

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use crate::cluster::Event;

/// Well within the time for which followers remember what they saw.
const LONGEST_BLINDNESS: SignedDuration = SignedDuration::from_mins(1);
/// A watch that delivers nothing shows that it works by staying open for this long.
const PROOF: SignedDuration = SignedDuration::from_secs(10);

#[derive(Default)]
pub struct Sight {
    blind_since: Option<Timestamp>,
    open_since: Option<Timestamp>,
}

impl Sight {
    pub fn note<T>(&mut self, event: &Event<T>, now: Timestamp) {
        match event {
            Event::InitDone | Event::Apply(_) | Event::Delete(_) => self.blind_since = None,
            // The list may yet break off.
            Event::InitApply(_) => {}
            Event::Following(true) => _ = self.open_since.get_or_insert(now),
            Event::Init | Event::Forbidden | Event::Following(false) => {
                self.blind_since = self.blind_since.filter(|_| !self.watch_works(now)).or(Some(now));
                self.open_since = None;
            }
        }
    }

    pub fn is_fit_to_lead(&self, now: Timestamp) -> bool {
        self.watch_works(now) || self.blind_since.is_none_or(|since| now.duration_since(since) < LONGEST_BLINDNESS)
    }

    fn watch_works(&self, now: Timestamp) -> bool {
        self.open_since.is_some_and(|since| now.duration_since(since) >= PROOF)
    }
}

#[cfg(test)]
mod tests {
    use super::Event::{Following, Init, InitApply, InitDone};
    use super::*;

    /// After two minutes of these events over and over, each followed by so many seconds.
    fn is_fit(round: &[(Event<()>, i64)]) -> bool {
        let (mut sight, mut now) = (Sight::default(), Timestamp::UNIX_EPOCH);
        while now.as_second() < 120 {
            for (event, seconds) in round {
                sight.note(event, now);
                now += SignedDuration::from_secs(*seconds);
            }
        }
        sight.is_fit_to_lead(now)
    }

    #[test]
    fn only_a_whole_list_or_a_watch_that_holds_is_sight() {
        assert!(!is_fit(&[(Following(false), 10)]));
        assert!(!is_fit(&[(Following(true), 1), (Following(false), 10)]));
        assert!(!is_fit(&[(Init, 1), (InitApply(()), 10)]));
        assert!(is_fit(&[(Init, 1), (InitDone, 1), (Following(false), 10)]));
        assert!(is_fit(&[(Following(true), 30), (Following(false), 1)]));
        assert!(is_fit(&[(Following(false), 100), (Following(true), 180), (Following(true), 1)]));
    }
}
