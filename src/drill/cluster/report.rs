//! Puts a cluster drill's findings into words, as text or JSON. Times count from the first restart.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Drill;
use super::feed::SLOT_MS;
use super::findings::{Findings, stopped_pods};
use super::history::History;
use crate::drill::drawing::{EXIT, KILL, STOPPING, conclude, ink, rounded};
use crate::drill::load::{Connection, Counts, Fate};
use crate::report::terminal::{ACCENT, BAD, BOLD, DIM, PLAIN, count};
use crate::report::timeline::{Ink, Line, Row, Timeline};

const PAUSE: Ink = Ink { symbol: '▒', style: ACCENT, meaning: "pause" };
const FULL: Ink = Ink { symbol: '━', style: DIM, meaning: "" };
const MOST_POD_ROWS: usize = 12;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub passed: bool,
    summary: String,
    /// Why the drill ended before its restarts did.
    #[serde(skip_serializing_if = "Option::is_none")]
    broken_off: Option<String>,
    remedies: Vec<String>,
    namespace: String,
    workload: String,
    service: String,
    url: String,
    sent: u64,
    failed: u64,
    requests: BTreeMap<Connection, Counts>,
    traffic_lag_seconds: Option<f64>,
    endpoint_lag_seconds: Option<f64>,
    recommended_pre_stop_seconds: u32,
    restarts: Vec<f64>,
    failures: Vec<Failure>,
    ready_endpoints: Vec<Endpoints>,
    pods: Vec<StoppedPod>,
    #[serde(skip)]
    span: (f64, f64),
    #[serde(skip)]
    routing: String,
}

#[derive(Serialize)]
struct Failure {
    at: f64,
    connection: Connection,
    kind: Fate,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<u16>,
    count: u64,
}

#[derive(Serialize)]
struct Endpoints {
    at: f64,
    count: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct StoppedPod {
    name: String,
    pause_seconds: u32,
    deleted_at: f64,
    unrouted_at: Option<f64>,
    exited_at: Option<f64>,
    exit_code: Option<i32>,
    killed: bool,
}

impl Report {
    pub(super) fn new(drill: &Drill, history: &History, from: f64, to: f64) -> Self {
        let zero = history.restarts.first().copied().unwrap_or(from);
        let time = |at: f64| rounded(at - zero);
        let findings = Findings::new(history, from, to);

        let (mut all, mut requests, mut failures) = (Counts::default(), BTreeMap::<_, Counts>::new(), Vec::new());
        for (at, batch, count) in history.requests(from, to) {
            all.add(batch.fate, count);
            requests.entry(batch.connection).or_default().add(batch.fate, count);
            if batch.fate != Fate::Answered {
                let (connection, kind, status) = (batch.connection, batch.fate, batch.error_status);
                failures.push(Failure { at: time(at), connection, kind, status, count });
            }
        }
        let pods = stopped_pods(history, from).into_iter().map(|(deleted, life)| StoppedPod {
            name: life.name.clone(),
            pause_seconds: life.pause,
            deleted_at: time(deleted),
            unrouted_at: life.unrouted.map(time),
            exited_at: life.exited.map(time),
            exit_code: life.exit_code,
            killed: life.killed,
        });
        let pods: Vec<StoppedPod> = pods.collect();
        let killed = pods.iter().filter(|pod| pod.killed).count();
        let unseen = pods.iter().filter(|pod| pod.exit_code.is_none()).count();
        let first_change = history.ready_endpoints.iter().rposition(|(at, _)| *at <= from).unwrap_or(0);
        let changes = history.ready_endpoints.iter().skip(first_change);

        Self {
            passed: all.failed() == 0 && killed == 0,
            summary: summary(&all, history.restarts.len(), killed, unseen),
            broken_off: None,
            remedies: remedies(&findings, &all, killed),
            namespace: drill.namespace.clone(),
            workload: drill.workload.name.to_string(),
            service: drill.route.service.clone(),
            url: drill.url.clone(),
            sent: all.total(),
            failed: all.failed(),
            requests,
            traffic_lag_seconds: findings.traffic_lag.map(rounded),
            endpoint_lag_seconds: findings.endpoint_lag.map(rounded),
            recommended_pre_stop_seconds: findings.recommended_pause(),
            restarts: history.restarts.iter().copied().map(time).collect(),
            failures,
            ready_endpoints: changes.map(|(at, count)| Endpoints { at: time(at.max(from)), count: *count }).collect(),
            pods,
            span: (time(from), time(to)),
            routing: routing(&findings),
        }
    }

    pub(super) fn broken_off(self, reason: String) -> Self {
        Self { broken_off: Some(reason), ..self }
    }

    pub fn render(&self, width: usize) -> String {
        let mut out = format!("\n{}\n", self.timeline().render(width));
        let policy = format!("preStopSeconds: {}", self.recommended_pre_stop_seconds);
        let mut remarks = vec![("seen", self.routing.as_str())];
        remarks.extend(self.broken_off.as_deref().map(|reason| ("ended", reason)));
        remarks.extend(self.remedies.iter().map(|remedy| ("remedy", remedy.as_str())));
        remarks.push(("policy", &policy));
        remarks.retain(|(_, text)| !text.is_empty());
        conclude(&mut out, self.passed, &self.summary, &remarks, width);
        out
    }

    fn timeline(&self) -> Timeline {
        let (from, to) = self.span;
        let mut rows = Vec::new();
        for (connection, counts) in &self.requests {
            let row = Row::new(connection.name()).span(from, to, ink(Fate::Answered));
            rows.push(row.note(&format!("{} answered", counts.of(Fate::Answered)), PLAIN));
            let mut kinds = BTreeMap::new();
            for failure in self.failures.iter().filter(|failure| failure.connection == *connection) {
                kinds.entry(failure.kind).or_insert_with(Vec::new).push(failure.at);
            }
            for (kind, times) in kinds {
                let draw = |row: Row, at: f64| row.span(at, at + SLOT_MS as f64 / 1000.0, ink(kind));
                let row = times.into_iter().fold(Row::new(&format!("  {}", kind.name())), draw);
                rows.push(row.note(&format!("{} failed", counts.of(kind)), BAD));
            }
        }
        rows.push(self.endpoints_row());

        // Killed pods are the last to be left out.
        let mut shown: Vec<&StoppedPod> = self.pods.iter().collect();
        shown.sort_by_key(|pod| !pod.killed);
        shown.truncate(MOST_POD_ROWS);
        shown.sort_by(|a, b| a.deleted_at.total_cmp(&b.deleted_at));
        rows.extend(shown.iter().map(|pod| pod.row()));
        if self.pods.len() > shown.len() {
            rows.push(Row::new(&format!("and {} more", self.pods.len() - shown.len())));
        }
        let lines = self.restarts.iter().map(|at| Line { at: *at, label: "restart".into(), style: BOLD });
        Timeline { rows, lines: lines.collect() }
    }

    /// The number of ready endpoints, written along the row where it is one digit.
    fn endpoints_row(&self) -> Row {
        let ends = self.ready_endpoints.iter().skip(1).map(|change| change.at).chain([self.span.1]);
        let mut stretches: Vec<_> = self.ready_endpoints.iter().zip(ends).collect();
        // The lowest is drawn last, so that no dip is hidden.
        stretches.sort_by_key(|(change, _)| std::cmp::Reverse(change.count));
        let mut row = Row::new("ready endpoints");
        for (change, end) in &stretches {
            let symbol = u32::try_from(change.count).ok().and_then(|count| char::from_digit(count, 10));
            let style = if change.count == 0 { BAD } else { DIM };
            row = row.span(change.at, *end, symbol.map_or(FULL, |symbol| Ink { symbol, style, meaning: "" }));
        }
        row.note(&format!("at least {}", stretches.last().map_or(0, |(change, _)| change.count)), PLAIN)
    }
}

impl StoppedPod {
    fn row(&self) -> Row {
        let end = self.exited_at.unwrap_or(self.deleted_at);
        let signalled = (self.deleted_at + f64::from(self.pause_seconds)).min(end);
        let row = Row::new(&self.name).span(self.deleted_at, signalled, PAUSE).span(signalled, end, STOPPING);
        let row = row.mark(end, if self.killed { KILL } else { EXIT });
        let note = self.exit_code.map_or("exit unknown".into(), |code| format!("exit {code}"));
        row.note(&note, if self.killed { BAD } else { PLAIN })
    }
}

fn summary(all: &Counts, restarts: usize, killed: usize, unseen: usize) -> String {
    let mut summary = format!("{} of {} requests failed in {}", all.failed(), all.total(), count(restarts, "restart"));
    if all.failed() > 0 {
        summary += &format!(": {}", all.describe_failures());
    }
    if killed > 0 {
        summary += &format!("; SIGKILL ended {}", count(killed, "pod"));
    }
    if unseen > 0 {
        summary += &format!("; the exit of {} was not seen, so SIGKILL is not ruled out", count(unseen, "pod"));
    }
    summary + "."
}

fn routing(findings: &Findings) -> String {
    let mut text = match findings.traffic_lag {
        Some(lag) => format!("Traffic kept arriving for {lag:.1} s after a deletion."),
        None if findings.outage_lost_requests || findings.blames_new_pods => String::new(),
        None => "Traffic had left each pod before it stopped listening.".to_owned(),
    };
    if let Some(lag) = findings.endpoint_lag {
        text += &format!(" Endpoints took {lag:.2} s to follow.");
    }
    let outage: f64 = findings.outages.iter().map(|outage| outage.end - outage.start).sum();
    if outage > 0.0 {
        text += &format!(" The Service had no ready endpoint for {outage:.1} s.");
    }
    text.trim_start().to_owned()
}

fn remedies(findings: &Findings, all: &Counts, killed: usize) -> Vec<String> {
    let mut remedies = Vec::new();
    if findings.traffic_lag.is_some() {
        remedies.push(match findings.pause {
            0 => "Give the pods a preStop pause: apply a ShutdownPolicy. Only new pods get it, so restart once more \
                  before the next drill."
                .to_owned(),
            pause if findings.pause_may_fail => format!(
                "The exec hook's pause of {pause} s is too short, or its command failed: see the FailedPreStopHook \
                 events. A ShutdownPolicy makes a plain sleep native."
            ),
            pause => format!("The pause of {pause} s is too short: raise preStopSeconds, and restart once more."),
        });
    }
    if findings.blames_new_pods {
        remedies.push("New pods may get traffic before they listen: give them a readiness probe that shows it.".into());
    }
    if findings.outage_lost_requests {
        remedies.push("No pause covers a time with no ready pod: run two or more, and replace them in turn.".into());
    }
    if [Fate::Cut, Fate::TimedOut, Fate::ErrorReply].into_iter().any(|fate| all.of(fate) > 0) || killed > 0 {
        remedies.push(
            "The app may not finish its work and exit on its stop signal. Find out with \
             drainwell drill --url URL -- COMMAND."
                .into(),
        );
    }
    if remedies.is_empty() && all.failed() > 0 {
        remedies.push(
            "Connections failed that no deletion explains. See that the app answers with Connection: close \
             before it closes a keep-alive connection."
                .into(),
        );
    }
    remedies
}
