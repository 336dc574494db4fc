//! The admission webhooks. They do no I/O: a review is answered from the index that watches keep current.
//!
//! `server` accepts the connection and gives it to one of the `lanes`, `body` reads the request within limits, and
//! `review` turns it into the engine's decision and that into a reply.

mod body;
mod connections;
pub mod lanes;
pub mod review;
pub mod server;
mod wording;

use std::time::Instant;

use bytes::Bytes;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::header::{self, HeaderValue};
use hyper::{Method, Request, Response, StatusCode};
use tokio::sync::Semaphore;

use self::body::{BodyReader, Refusal};
use self::review::{Answer, Webhook};
use crate::cluster::LiveIndex;
use crate::telemetry::{Admission, AdmissionMeter, Telemetry};

const JSON: &str = "application/json";
const TEXT: &str = "text/plain; charset=utf-8";

pub struct Webhooks {
    index: LiveIndex,
    telemetry: Telemetry,
    /// In the order of [`Webhook::ALL`].
    meters: [AdmissionMeter; 2],
    bodies: BodyReader,
    /// Large reviews are judged one at a time and off the lanes, so ordinary ones never queue behind them.
    large_review: Semaphore,
}

impl Webhooks {
    pub fn new(index: LiveIndex, telemetry: Telemetry) -> Self {
        let meters = Webhook::ALL.map(|webhook| telemetry.admission_meter(webhook.name()));
        Self { index, telemetry, meters, bodies: BodyReader::new(), large_review: Semaphore::new(1) }
    }

    async fn respond(&self, request: Request<Incoming>) -> Response<Full<Bytes>> {
        let started = Instant::now();
        let name = request.uri().path().trim_prefix('/');
        let found = Webhook::ALL.into_iter().zip(&self.meters).find(|(webhook, _)| webhook.name() == name);
        let Some((webhook, meter)) = found.filter(|_| request.method() == Method::POST) else {
            return reply(StatusCode::NOT_FOUND, TEXT, "POST a review to /mutate or /validate");
        };
        let (result, response) = match self.answer(webhook, request.into_body()).await {
            Ok(answer) => {
                let decision = &answer.decision;
                decision
                    .refused
                    .iter()
                    .chain(&decision.tolerated)
                    .for_each(|finding| self.telemetry.violation(finding));
                (answer.result(), reply(StatusCode::OK, JSON, answer.json))
            }
            Err(Refusal { status, reason }) => {
                tracing::debug!(webhook = webhook.name(), status = status.as_u16(), "refused a review");
                (Admission::Failed, reply(status, TEXT, reason))
            }
        };
        meter.record(result, started.elapsed());
        response
    }

    async fn answer(&self, webhook: Webhook, body: Incoming) -> Result<Answer, Refusal> {
        let received = self.bodies.read(body).await?;
        let is_large = received.is_large();
        let judge = move |index: &LiveIndex| {
            let review =
                review::parse(received.bytes()).map_err(|reason| Refusal::new(StatusCode::BAD_REQUEST, reason))?;
            Ok(review.answer(webhook, &index.read()))
        };
        if !is_large {
            return judge(&self.index);
        }
        let _turn = self.large_review.acquire().await;
        let index = self.index.clone();
        let judged = tokio::task::spawn_blocking(move || judge(&index)).await;
        judged.map_err(|_| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "the review could not be judged"))?
    }
}

fn reply(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
