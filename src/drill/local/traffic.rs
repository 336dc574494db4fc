//! The requests of a local drill.
//!
//! All of them start together, just before the signal, so each has nearly its whole length to go:
//! the worst case, and the same on every run. None starts after the signal, because in a cluster the
//! preStop pause has moved traffic away by then.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use futures::StreamExt;
use futures::future::{join, maybe_done};
use futures::stream::FuturesUnordered;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::verdict::{Request, Requests};
use crate::drill::load::{Client, Connection, Exchange, Fate, Target, connect};

const RETRY: Duration = Duration::from_millis(50);
/// The grace period ends a request sooner.
const NO_LIMIT: Duration = Duration::from_secs(7 * 24 * 3600);
/// How long a server that is known to be ready has to show how long a request takes.
const LONGEST_WARM_UP: Duration = Duration::from_secs(10);
/// The bounds on the time that the server gets to read the requests before the signal.
const SHORTEST_LEAD: Duration = Duration::from_millis(20);
const LONGEST_LEAD: Duration = Duration::from_millis(250);
/// How long a server has to close a keep-alive connection after its last reply.
const CLOSE_PATIENCE: Duration = Duration::from_millis(250);
/// How long connections may take to end once their server has gone.
const AFTERMATH: Duration = Duration::from_secs(2);
const WAVES: usize = 3;

pub struct Traffic {
    target: Arc<Target>,
    clients: Vec<Client>,
    /// How long a request takes, if one has been seen to end.
    request_time: Option<Duration>,
    /// The smallest whole reply, if replies state no length.
    unframed_bytes: Option<usize>,
}

pub struct Wave {
    target: Arc<Target>,
    requests: JoinSet<(Client, Exchange)>,
    request_time: Option<Duration>,
    unframed_bytes: Option<usize>,
}

/// A request of the last wave.
struct Landing {
    exchange: Exchange,
    /// The server did not close the connection after its reply.
    kept_open: bool,
}

/// Repeats a request until the server, which is starting, answers it.
async fn first_answer(client: &mut Client, url: &str, deadline: Instant) -> Result<Exchange> {
    let mut last = "nothing listens there".to_owned();
    loop {
        let exchange = client.send(deadline.saturating_duration_since(Instant::now())).await;
        match (exchange.fate, exchange.status) {
            (Fate::Answered, _) => return Ok(exchange),
            (Fate::ErrorReply, Some(status @ 502..=504)) => last = format!("it answers {status}"),
            (Fate::ErrorReply, Some(status)) => bail!("{url} answers {status}; a drill needs a request that succeeds"),
            (Fate::ErrorReply, None) => bail!("{url} does not answer in HTTP/1.1"),
            (Fate::Cut | Fate::Reset, _) => last = "it closes the connection without a whole reply".into(),
            (Fate::TimedOut, _) if exchange.sent.is_some() && exchange.ended - exchange.started > RETRY => {
                last = "it takes the request but its reply does not end; if that is normal, give a --ready-url".into();
            }
            _ => {}
        }
        if Instant::now() + RETRY >= deadline {
            bail!("{url} did not answer within --start-timeout: {last}");
        }
        sleep(RETRY).await;
    }
}

/// Waits for a readiness URL, which may answer with any error until the app is ready.
pub async fn wait_until_ready(target: &Arc<Target>, deadline: Instant) -> Result<()> {
    let mut client = Client::new(target.clone(), Connection::Fresh);
    loop {
        match first_answer(&mut client, &target.url, deadline).await {
            Err(_) if Instant::now() + 2 * RETRY < deadline => sleep(RETRY).await,
            result => return result.map(drop),
        }
    }
}

impl Traffic {
    /// Gets a reply on each keep-alive connection, which also shows how long a request takes.
    pub async fn warm_up(target: &Arc<Target>, connections: usize, ready: bool, deadline: Instant) -> Result<Self> {
        let kinds = Connection::alternating(connections);
        let mut clients: Vec<Client> = kinds.map(|kind| Client::new(target.clone(), kind)).collect();
        let deadline = if ready { deadline.max(Instant::now() + 2 * LONGEST_WARM_UP) } else { deadline };
        let keep_alive = clients.iter_mut().step_by(2);
        let mut answers: FuturesUnordered<_> =
            keep_alive.map(|client| first_answer(client, &target.url, deadline)).collect();

        let mut request_time: Option<Duration> = None;
        let mut unframed_bytes: Option<usize> = None;
        let mut patience = Instant::now() + if ready { LONGEST_WARM_UP } else { NO_LIMIT };
        while let Ok(Some(answer)) = timeout_at(patience, answers.next()).await {
            let exchange = answer?;
            let took = exchange.ended - exchange.started;
            unframed_bytes = unframed_bytes.into_iter().chain(exchange.unframed_bytes).min();
            // A server that serves one connection at a time would never answer the others.
            patience = patience.min(Instant::now() + took + Duration::from_secs(1));
            request_time = Some(request_time.map_or(took, |shortest| shortest.min(took)));
        }
        drop(answers);
        Ok(Self { target: target.clone(), clients, request_time, unframed_bytes })
    }

    /// Returns with requests in flight, unless they are too quick to be caught.
    pub async fn launch(self) -> Result<Wave> {
        let Self { target, mut clients, mut request_time, unframed_bytes } = self;
        let mut attempts = 0;
        loop {
            let mut requests = JoinSet::new();
            for mut client in clients.drain(..) {
                requests.spawn(async move {
                    let exchange = client.send(NO_LIMIT).await;
                    (client, exchange)
                });
            }
            // The lead counts from when the requests have left, however busy this machine is.
            sleep(Duration::from_millis(5)).await;
            sleep(request_time.map_or(LONGEST_LEAD, |time| (time / 8).clamp(SHORTEST_LEAD, LONGEST_LEAD))).await;
            let mut times = Vec::new();
            while let Some(ended) = requests.try_join_next() {
                let (client, exchange) = ended?;
                if exchange.fate != Fate::Answered {
                    let how = exchange.status.map_or(exchange.fate.name().into(), |status| format!("status {status}"));
                    bail!("a request failed before any signal was sent ({how}); try fewer --connections");
                }
                clients.push(client);
                times.push(exchange.ended - exchange.started);
            }
            attempts += 1;
            if !requests.is_empty() || attempts == WAVES {
                return Ok(Wave { target, requests, request_time, unframed_bytes });
            }
            // The warm-up was slower than these, as a cold server is.
            request_time = times.into_iter().min();
        }
    }
}

impl Wave {
    /// Follows the requests and the listener from the signal until `exit`, and a little beyond.
    pub async fn land<T>(self, signalled: Instant, exit: impl Future<Output = Result<T>>) -> Result<(T, Requests)> {
        let Self { target, requests, request_time, unframed_bytes } = self;
        let have_body = target.has_body();
        let (launched, mut landings, mut knocks) = (requests.len(), Vec::new(), Knocks::default());
        let mut collecting = Box::pin(maybe_done(collect(requests, &mut landings)));
        let exit = tokio::select! {
            exit = exit => exit?,
            ((), never) = join(&mut collecting, knocks.keep_knocking(&target)) => match never {},
        };
        if timeout(AFTERMATH, collecting).await.is_err() && connect(&target).await.is_ok() {
            bail!("{} is still served after the command has gone, so something else serves it", target.url);
        }

        let seconds = |at: Instant| (at - signalled).as_secs_f64() - (signalled - at).as_secs_f64();
        let (in_flight, late): (Vec<_>, Vec<_>) =
            landings.iter().partition(|landing| landing.exchange.sent.is_some_and(|sent| sent <= signalled));
        let late_answers = late.iter().filter(|late| late.exchange.fate == Fate::Answered).count();
        // A reply may be shorter than the others by chance, but hardly both shorter and much quicker.
        let is_stub = |exchange: &Exchange| {
            exchange.unframed_bytes.zip(unframed_bytes).is_some_and(|(bytes, whole)| bytes * 2 < whole)
                && request_time.is_some_and(|whole| exchange.ended - exchange.started < whole * 3 / 4)
        };
        let request = |Landing { exchange, kept_open }: &Landing| Request {
            connection: exchange.connection,
            started: seconds(exchange.started),
            ended: seconds(exchange.ended),
            fate: if exchange.fate == Fate::Answered && is_stub(exchange) { Fate::Cut } else { exchange.fate },
            status: exchange.status,
            kept_open: *kept_open,
        };
        let requests = Requests {
            // The rest found the listener's queue full, and never got in.
            refused: knocks.refused + launched - in_flight.len() - late_answers,
            in_flight: in_flight.into_iter().map(request).collect(),
            listener_closed: knocks.refused_since.map(seconds),
            request_time: request_time.map(|time| time.as_secs_f64()),
            have_body,
        };
        Ok((exit, requests))
    }
}

/// Gathers the requests as they end. Each client then hangs up, so that none holds the server back.
async fn collect(mut requests: JoinSet<(Client, Exchange)>, landings: &mut Vec<Landing>) {
    let mut closing = JoinSet::new();
    while let Some(Ok((mut client, exchange))) = requests.join_next().await {
        let index = landings.len();
        landings.push(Landing { exchange, kept_open: false });
        closing.spawn(async move { (index, client.hang_up(CLOSE_PATIENCE).await) });
    }
    while let Some(Ok((index, kept_open))) = closing.join_next().await {
        landings[index].kept_open = kept_open;
    }
}

/// Whether the server still takes connections after the signal.
#[derive(Clone, Copy, Debug, Default)]
struct Knocks {
    refused: usize,
    /// Since when every attempt has been refused.
    refused_since: Option<Instant>,
}

impl Knocks {
    /// Connects and hangs up, ever less often, until it is dropped.
    async fn keep_knocking(&mut self, target: &Target) -> ! {
        let start = Instant::now();
        loop {
            sleep((start.elapsed() / 20).clamp(RETRY / 2, Duration::from_secs(1))).await;
            match timeout(Duration::from_millis(100), connect(target)).await {
                Ok(Err(Fate::Refused)) => {
                    self.refused += 1;
                    self.refused_since.get_or_insert_with(Instant::now);
                }
                Ok(Ok(_)) => self.refused_since = None,
                // Its queue is full.
                _ => {}
            }
        }
    }
}
