//! Puts a local drill's verdict into words, as text or JSON.

use std::collections::BTreeMap;

use serde::Serialize;

use super::verdict::{Observation, Requests, Verdict};
use crate::drill::drawing::{EXIT, KILL, STOPPING, conclude, ink, rounded};
use crate::drill::load::Fate;
use crate::report::terminal::{BAD, BOLD, DIM, PLAIN, count};
use crate::report::timeline::{Ink, Line, Row, Timeline};

const REFUSED: Ink = Ink { symbol: '·', style: DIM, meaning: "refused" };
const RUNNING: Ink = Ink { symbol: '━', style: PLAIN, meaning: "" };

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub passed: bool,
    verdict: Verdict,
    summary: String,
    remedy: Option<String>,
    notes: Vec<String>,
    signal: &'static str,
    grace_seconds: f64,
    pid1: bool,
    exit_code: i32,
    exit_seconds: f64,
    killed: bool,
    left_behind: Vec<String>,
    requests: Option<RequestCounts>,
    suggested_app_timeout_seconds: Option<u32>,
    #[serde(skip)]
    seen: Observation,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RequestCounts {
    in_flight: usize,
    answered: usize,
    cut: usize,
    error_replies: usize,
    queued: usize,
    refused_after_signal: usize,
}

impl RequestCounts {
    fn new(requests: &Requests) -> Self {
        Self {
            in_flight: requests.in_flight.len(),
            answered: requests.with_fate(Fate::Answered).count(),
            cut: requests.cut().count(),
            error_replies: requests.with_fate(Fate::ErrorReply).count(),
            queued: requests.in_flight.iter().filter(|request| requests.is_queued(request)).count(),
            refused_after_signal: requests.refused,
        }
    }
}

impl Report {
    pub(super) fn new(seen: Observation) -> Self {
        let verdict = seen.verdict();
        let requests = seen.requests.as_ref().map(RequestCounts::new);
        let (summary, remedy) = explain(verdict, &seen);
        Self {
            passed: verdict.passes(),
            verdict,
            summary,
            remedy,
            notes: notes(verdict, &seen, requests.as_ref()),
            signal: seen.signal.as_str(),
            grace_seconds: seen.grace,
            pid1: seen.pid1,
            exit_code: seen.exit.code,
            exit_seconds: rounded(seen.exited),
            killed: seen.exit.killed,
            left_behind: seen.exit.left_behind.clone(),
            requests,
            suggested_app_timeout_seconds: seen.suggested_app_timeout(),
            seen,
        }
    }

    pub fn render(&self, width: usize) -> String {
        let mut out = format!("\n{}\n", self.timeline().render(width));
        let mut facts = format!("exit code {} after {:.1} s", self.exit_code, self.exit_seconds);
        facts += if self.pid1 { ", as PID 1" } else { ", not as PID 1" };
        if let Some(RequestCounts { in_flight, answered, cut, error_replies, queued, refused_after_signal }) =
            self.requests
        {
            facts += &format!("; {in_flight} in flight: {answered} answered, {cut} cut, {error_replies} with an error");
            if queued > 0 {
                facts += &format!(", {queued} still queued");
            }
            facts += &format!("; {} refused after the signal", count(refused_after_signal, "connection"));
            facts += if refused_after_signal > 0 { " (expected: that is what the preStop pause is for)" } else { "" };
        }
        let suggestion = self.suggested_app_timeout_seconds.map(|seconds| format!("appTimeoutSeconds: {seconds}"));
        let mut remarks = vec![("seen", facts.as_str())];
        remarks.extend(self.remedy.as_deref().map(|remedy| ("remedy", remedy)));
        remarks.extend(suggestion.as_deref().map(|suggestion| ("policy", suggestion)));
        remarks.extend(self.notes.iter().map(|note| ("note", note.as_str())));
        conclude(&mut out, self.passed, &self.summary, &remarks, width);
        out
    }

    fn timeline(&self) -> Timeline {
        let seen = &self.seen;
        let mut rows = Vec::new();
        let mut start = 0f64;
        if let Some(requests) = &seen.requests {
            let mut groups = BTreeMap::new();
            for request in &requests.in_flight {
                let ending = match request.status {
                    Some(status) if request.fate == Fate::ErrorReply => format!("answered {status}"),
                    _ if requests.is_queued(request) => "still queued".to_owned(),
                    _ if request.fate == Fate::Reset => Fate::Cut.name().to_owned(),
                    _ => request.fate.name().to_owned(),
                };
                groups.entry((request.connection, ending)).or_insert_with(Vec::new).push(request);
                start = start.min(request.started);
            }
            for ((connection, ending), group) in groups {
                let end = group.iter().map(|request| request.ended).fold(0.0, f64::max);
                let (ink, style) = match group[0].fate {
                    _ if requests.is_queued(group[0]) => (Ink { meaning: "", ..REFUSED }, DIM),
                    Fate::Answered => (ink(Fate::Answered), PLAIN),
                    fate => (ink(fate), BAD),
                };
                let note = format!("{} {ending}", group.len());
                rows.push(Row::new(connection.name()).span(start, end, ink).note(&note, style));
            }
            let closed = requests.listener_closed.unwrap_or(seen.exited).min(seen.exited);
            let listener = Row::new("listener").span(start, closed, RUNNING).span(closed, seen.exited, REFUSED);
            let note = if closed < seen.exited { format!("closed at {closed:.1} s") } else { "open to the end".into() };
            rows.push(listener.note(&note, PLAIN));
        }
        let process = Row::new("process").span(start, 0.0, RUNNING).span(0.0, seen.exited, STOPPING);
        let process = process.mark(seen.exited, if self.killed { KILL } else { EXIT });
        rows.push(process.note(&format!("exit {}", self.exit_code), if self.killed { BAD } else { PLAIN }));
        Timeline { rows, lines: vec![Line { at: 0.0, label: self.signal.to_owned(), style: BOLD }] }
    }
}

/// What happened, and what to do about it.
fn explain(verdict: Verdict, seen: &Observation) -> (String, Option<String>) {
    let Observation { signal, grace, exited, .. } = seen;
    let none = Requests::default();
    let requests = seen.requests.as_ref().unwrap_or(&none);
    let cut = match requests.cut().count() {
        1 => "1 request was".to_owned(),
        many => format!("{many} requests were"),
    };
    let cut_at = requests.first_cut().unwrap_or(0.0);
    let (summary, remedy) = match verdict {
        Verdict::Drains => return (format!("It drains: it finished its requests and exited in {exited:.1} s."), None),
        Verdict::ExitsInTime => return (format!("It exits in time, after {exited:.1} s, and leaves no children."), None),
        Verdict::NotTested => (
            "It exited, but draining was not tested: no request was in flight at the signal.".into(),
            "Give --url a request that takes a second or more.".into(),
        ),
        Verdict::ExitsWithoutDraining if let Some(wrapper) = seen.hasty_wrapper() => (
            format!("It exits without draining: {wrapper} did not wait for the app, and {cut} cut."),
            "Start the app directly, or have the script wait for it again after passing the signal on.".into(),
        ),
        Verdict::ExitsWithoutDraining => (
            format!("It exits without draining: {cut} cut {cut_at:.1} s after {signal}."),
            format!(
                "On {signal}, stop listening, wait for the requests in flight, then exit. If the program drains on \
                 another signal, as nginx does on SIGQUIT, make that the image's STOPSIGNAL and pass it as --signal."
            ),
        ),
        Verdict::AppTimeoutTooShort => (
            format!("The app's own timeout is too short: it waited {cut_at:.1} s, then {cut} cut."),
            match seen.suggested_app_timeout() {
                Some(seconds) => format!("Raise the app's own shutdown timeout to {seconds} s or more."),
                None => "Raise the app's own shutdown timeout above its longest request.".into(),
            },
        ),
        Verdict::ErrorReplies => (
            format!(
                "It answered {} in flight with an error.",
                count(requests.with_fate(Fate::ErrorReply).count(), "request")
            ),
            "Let requests finish before closing what they need, such as connection pools, and do not cancel them."
                .into(),
        ),
        Verdict::SignalNeverArrived => {
            let end = if seen.exit.killed { format!("was killed after {grace} s") } else { "died with it".into() };
            match seen.wrapper() {
                Some(wrapper) if !seen.exit.killed && !seen.has_no_handler() => (
                    format!("The signal never arrived, or came to nothing: {wrapper} exited on {signal} while the app was still serving."),
                    "Start the app directly, or have the script pass the signal on and then wait for it again.".into(),
                ),
                Some(wrapper) => (
                    format!("The signal never arrived: {wrapper} did not get {signal} through to the app, which {end}."),
                    "Put exec before the app's command, or start it without a shell or launcher.".into(),
                ),
                None => (
                    format!("The signal never arrived: the process ignored {signal}, and {end}."),
                    format!("Give the app a handler for {signal}. Without one, PID 1 ignores the signal. A handler that runs only once, as with process.once, looks the same afterwards: if yours ran, raise --grace."),
                ),
            }
        }
        Verdict::Killed if requests.cut().next().is_some() => (
            format!("It was killed at the end of the grace period: {cut} cut after {grace} s."),
            "Raise terminationGracePeriodSeconds (here, --grace) above the longest request, or end long requests early."
                .into(),
        ),
        Verdict::Killed => (
            format!("It was killed at the end of the grace period: still running {grace} s after {signal}."),
            "If it was still working, raise terminationGracePeriodSeconds (here, --grace). If not, see that its \
             handler ends the process: a thread, timer or open connection may be keeping it alive."
                .into(),
        ),
        Verdict::LeavesChildren => (
            format!("It left children behind, which a container's end kills: {}.", children(seen)),
            format!("Pass {signal} on to each child and wait for it before exiting."),
        ),
        Verdict::UncleanExit => (
            format!("It exited with code {}, which is not a clean exit (0 or 143).", seen.exit.code),
            "Look in its output for an error while stopping.".into(),
        ),
    };
    (summary, Some(remedy))
}

fn children(seen: &Observation) -> String {
    let mut names = BTreeMap::new();
    for name in &seen.exit.left_behind {
        *names.entry(name).or_insert(0) += 1;
    }
    let names = names.into_iter().map(|(name, n)| if n == 1 { name.clone() } else { format!("{name} ({n})") });
    names.collect::<Vec<_>>().join(", ")
}

fn notes(verdict: Verdict, seen: &Observation, counts: Option<&RequestCounts>) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(obstacle) = &seen.obstacle {
        notes.push(format!("It could not run as PID 1 ({obstacle}). In a container it may never get the signal."));
    }
    if !seen.pid1 && seen.has_no_handler() && !seen.exit.killed {
        notes.push(format!("It has no handler for {}, so as PID 1 it would ignore the signal.", seen.signal));
    }
    if !seen.exit.left_behind.is_empty() && !seen.exit.killed && verdict != Verdict::LeavesChildren {
        notes.push(format!("Still running when it exited, and so killed: {}.", children(seen)));
    }
    if let Some(wrapper) = seen.wrapper().filter(|_| verdict == Verdict::Killed) {
        notes.push(format!("The signal went to {wrapper}. See that it passes it on, or start the app directly."));
    }
    if let Some(queued) = counts.map(|counts| counts.queued).filter(|queued| *queued > 0) {
        notes.push(format!(
            "It never read {} waiting in its queue, having fewer workers than there were --connections. \
             In a cluster, the preStop pause must be long enough for that queue to empty.",
            count(queued, "request")
        ));
    }
    if seen.requests.iter().any(|all| all.have_body && all.with_fate(Fate::Reset).next().is_some()) {
        notes.push(
            "A request with a body that was reset counts as cut, though it may only have been waiting for a worker. \
             To rule that out, lower --connections to the number of workers."
                .into(),
        );
    }
    if verdict == Verdict::Drains && seen.requests.iter().flat_map(|all| &all.in_flight).any(|one| one.kept_open) {
        notes.push(
            "It kept a keep-alive connection open after the last reply, so a client that went on using it could \
             hold up the exit or be cut. Answer with Connection: close while stopping."
                .into(),
        );
    }
    notes
}
