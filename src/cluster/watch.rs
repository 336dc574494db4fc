//! Lists a collection and then follows it, for ever.
//!
//! kube's own watcher is not used: it hides the bookmarks that show a quiet watch to be alive, holds whole pages of
//! parsed objects, and logs a list that it cannot parse, environment values and all.

use std::pin::pin;
use std::time::{Duration, Instant};

use futures::{AsyncBufReadExt, StreamExt};
use kube::Client;
use kube::api::WatchParams;
use kube::core::Status;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use tokio::time::sleep;

use super::collection::{Collection, Item};
use crate::telemetry::Telemetry;

/// The server ends a watch after this long.
const WATCH_SECONDS: u32 = 180;
/// A connection that is silent for longer has been lost, whatever the request.
pub(super) const SILENCE_LIMIT: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 15);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(10);
/// A watch that opens and then fails at the same version so many times will not get past it.
const MOST_TRIES_AT_A_VERSION: u32 = 3;

#[derive(Debug)]
pub enum Event<T> {
    /// A list begins. It may break off and begin again.
    Init,
    InitApply(T),
    /// Objects that were not in the list have gone, and get no `Delete`.
    InitDone,
    Apply(T),
    Delete(T),
    /// We lack the permission to list. It is tried again.
    Forbidden,
    /// Whether changes arrive as they happen. Those in between come late, all at once.
    Following(bool),
}

#[derive(Deserialize)]
struct Line<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
struct Header {
    metadata: HeaderMetadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct HeaderMetadata {
    namespace: String,
    name: String,
    resource_version: String,
}

/// Errors are logged and counted, and the watch resumes with back-off.
pub async fn watch<T: DeserializeOwned>(
    client: Client,
    collection: Collection,
    telemetry: Telemetry,
    mut handle: impl FnMut(Event<T>),
) -> ! {
    let resource = collection.resource;
    let mut version: Option<String> = None;
    let (mut retry, mut failed_tries) = (FIRST_RETRY, 0);
    telemetry.watch_contact(resource).now();
    loop {
        let started = Instant::now();
        let Some(from) = &mut version else {
            handle(Event::Init);
            let deliver = |item: Item| parse(item, resource).map(Event::InitApply).into_iter().for_each(&mut handle);
            match collection.list(&client, deliver).await {
                Ok(listed) => {
                    version = Some(listed);
                    telemetry.listed(resource);
                    telemetry.watch_contact(resource).now();
                    handle(Event::InitDone);
                }
                Err(error) => {
                    telemetry.api_error("list", resource, &error);
                    if matches!(&error, kube::Error::Api(status) if status.code == 403) {
                        handle(Event::Forbidden);
                    }
                    back_off(&mut retry).await;
                }
            }
            continue;
        };
        let (began_at, mut was_open) = (from.clone(), false);
        let mut deliver = |event| {
            was_open = true;
            handle(event);
        };
        let ended = follow(&client, &collection, from, &telemetry, &mut deliver).await;
        let is_stuck = was_open && *from == began_at && ended.as_ref().is_err_and(may_be_of_the_version);
        failed_tries = if is_stuck { failed_tries + 1 } else { 0 };
        // A load balancer may cut a quiet watch before it has said anything.
        if was_open && started.elapsed() > LONGEST_RETRY {
            telemetry.watch_contact(resource).now();
        }
        if ended.is_err() || started.elapsed() <= LONGEST_RETRY {
            handle(Event::Following(false));
        }
        match ended {
            Err(kube::Error::Api(status)) if history_is_gone(&status) => version = None,
            Err(error) => telemetry.api_error("watch", resource, &error),
            Ok(()) => {}
        }
        if failed_tries == MOST_TRIES_AT_A_VERSION {
            (version, failed_tries) = (None, 0);
        }
        if started.elapsed() > LONGEST_RETRY {
            retry = FIRST_RETRY;
        } else {
            back_off(&mut retry).await;
        }
    }
}

async fn follow<T: DeserializeOwned>(
    client: &Client,
    collection: &Collection,
    version: &mut String,
    telemetry: &Telemetry,
    handle: &mut impl FnMut(Event<T>),
) -> kube::Result<()> {
    // Events get no bookmarks, so a quiet watch would fall behind etcd's compaction and have to list them all again.
    let mut fresh = if collection.resource == "events" { Some(collection.version(client).await?) } else { None };
    let opened = Instant::now();
    let mut params = WatchParams { field_selector: collection.field_selector.clone(), ..Default::default() };
    params.label_selector.clone_from(&collection.label_selector);
    let request =
        collection.request().watch(&params.timeout(WATCH_SECONDS), version).map_err(kube::Error::BuildRequest)?;
    let body = client.request_stream(request).await?;
    let mut lines = pin!(body.lines());
    let contact = telemetry.watch_contact(collection.resource);
    handle(Event::Following(true));
    while let Some(text) = lines.next().await {
        let text = text.map_err(kube::Error::ReadEvents)?;
        let line: Line = serde_json::from_str(&text).map_err(kube::Error::SerdeError)?;
        let item = Item(line.object);
        let event = match line.r#type {
            "ERROR" => return Err(item.parse().map_or_else(kube::Error::SerdeError, kube::Error::Api)),
            "BOOKMARK" => None,
            "DELETED" => parse(item, collection.resource).map(Event::Delete),
            _ => parse(item, collection.resource).map(Event::Apply),
        };
        *version = item.parse::<Header>().map_err(kube::Error::SerdeError)?.metadata.resource_version;
        fresh = None;
        contact.now();
        event.into_iter().for_each(&mut *handle);
    }
    // A watch that ran its course has shown all that there was when it began.
    if let Some(fresh) = fresh.filter(|_| opened.elapsed().as_secs() >= WATCH_SECONDS.into()) {
        *version = fresh;
    }
    Ok(())
}

/// Our version has been compacted away, or lies in the future of an etcd that was restored.
fn history_is_gone(status: &Status) -> bool {
    status.code == 410 || status.message.contains("Too large resource version")
}

/// Not a lost connection or a busy server, after which a list would only add to the load.
fn may_be_of_the_version(error: &kube::Error) -> bool {
    matches!(error, kube::Error::SerdeError(_)) || matches!(error, kube::Error::Api(status) if status.code != 429)
}

fn parse<T: DeserializeOwned>(item: Item, resource: &str) -> Option<T> {
    // The error's text could quote a value, so only its place is logged.
    let report = |error: &serde_json::Error| {
        let HeaderMetadata { namespace, name, .. } = item.parse::<Header>().map_or_default(|header| header.metadata);
        tracing::warn!(resource, namespace, name, column = error.column(), "skipping an object that cannot be read");
    };
    item.parse().inspect_err(report).ok()
}

/// The jitter keeps replicas from returning to a recovering API server at the same moment.
async fn back_off(retry: &mut Duration) {
    let jitter = getrandom::u32().unwrap_or(0) % 50;
    sleep(*retry * (75 + jitter) / 100).await;
    *retry = (*retry * 2).min(LONGEST_RETRY);
}

#[cfg(test)]
mod tests {
    use axum::http::Uri;
    use serde_json::{Value, json};
    use tokio::sync::mpsc::unbounded_channel;

    use super::*;

    #[tokio::test]
    async fn a_watch_that_keeps_failing_at_one_version_lists_again() {
        let _ = crate::tls::provider().install_default();
        let answer = async |uri: Uri| match uri.query().unwrap_or_default().contains("watch=") {
            true => json!({"type": "ERROR", "object": {"kind": "Status", "code": 500}}).to_string(),
            false => json!({"metadata": {"resourceVersion": "1"}, "items": []}).to_string(),
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let config = kube::Config::new(format!("http://{}", listener.local_addr().unwrap()).parse().unwrap());
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());

        let (sender, mut events) = unbounded_channel();
        let send = move |event: Event<Value>| drop(sender.send(event));
        tokio::spawn(watch(config.try_into().unwrap(), Collection::new("v1", "pods"), Telemetry::default(), send));
        let (mut lists, mut tries) = (0, 0);
        while lists < 2 && tries <= MOST_TRIES_AT_A_VERSION {
            let event = events.recv().await.unwrap();
            lists += u32::from(matches!(event, Event::InitDone));
            tries += u32::from(matches!(event, Event::Following(true)));
        }
        assert_eq!((lists, tries), (2, MOST_TRIES_AT_A_VERSION));
    }
}
