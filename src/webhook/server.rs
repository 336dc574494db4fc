//! Serves the webhooks over TLS, and drains as we tell others to.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::Listener;
use hyper::header::{self, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::BufReader;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::Webhooks;
use super::connections::{Connection, Connections};
use super::lanes::{Lanes, let_waiting_reviews_pass};

const HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);
/// Longer than the API server's 90 s, so that it is the one to close: it does not retry a call that we cut.
const IDLE_LIMIT: Duration = Duration::from_secs(120);
const LAST_REQUESTS_LIMIT: Duration = Duration::from_secs(3);
const MAX_BUFFER_BYTES: usize = 32 << 10;
/// Without this buffer, TLS would read a review 4 KiB at a time.
const SOCKET_BUFFER_BYTES: usize = 16 << 10;

struct Server {
    tls: TlsAcceptor,
    webhooks: Webhooks,
    draining: CancellationToken,
    closing: CancellationToken,
}

/// The API server keeps calling a pod over the connections that it has, whatever the endpoints say. So once
/// `draining` is cancelled, this serves on for `drain_time` and ends each connection after its next reply.
pub async fn serve(
    mut listener: TcpListener,
    lanes: Lanes,
    tls: Arc<rustls::ServerConfig>,
    webhooks: Webhooks,
    draining: CancellationToken,
    drain_time: Duration,
) {
    let server = Server { tls: tls.into(), webhooks, draining: draining.clone(), closing: CancellationToken::new() };
    let server = Arc::new(server);
    let (tasks, mut connections) = (TaskTracker::new(), Connections::default());
    let mut drained = pin!(async {
        draining.cancelled().await;
        sleep(drain_time).await;
    });
    loop {
        let (stream, _) = tokio::select! {
            accepted = Listener::accept(&mut listener) => accepted,
            () = &mut drained => break,
        };
        // A socket belongs to the runtime that registered it.
        let Ok(stream) = stream.into_std() else { continue };
        let (server, connection) = (Arc::clone(&server), connections.admit());
        let conversation = async move {
            let Ok(stream) = TcpStream::from_std(stream) else { return };
            tokio::select! {
                biased;
                () = server.converse(stream, &connection) => {}
                () = connection.given_up(IDLE_LIMIT) => {}
            }
        };
        tasks.spawn_on(conversation, lanes.emptiest());
    }
    drop(listener);
    server.closing.cancel();
    tasks.close();
    if timeout(LAST_REQUESTS_LIMIT, tasks.wait()).await.is_err() {
        tracing::warn!(connections = tasks.len(), "closing connections that are still open");
    }
}

impl Server {
    async fn converse(&self, stream: TcpStream, connection: &Connection) {
        // Without it the reply is only slower.
        let _ = stream.set_nodelay(true);
        let stream = BufReader::with_capacity(SOCKET_BUFFER_BYTES, stream);
        let stream = match timeout(HANDSHAKE_LIMIT, self.tls.accept(stream)).await {
            Ok(Ok(stream)) => stream,
            Ok(Err(error)) => return tracing::debug!(%error, "a TLS handshake failed"),
            Err(_) => return,
        };
        // Looking at a token takes its lock, so each connection has its own.
        let (draining, closing) = (self.draining.child_token(), self.closing.child_token());
        let service = service_fn(|request| async {
            connection.note_request();
            let mut response = self.webhooks.respond(request).await;
            let_waiting_reviews_pass().await;
            if draining.is_cancelled() {
                response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
            }
            Ok::<_, !>(response)
        });
        let mut http = http1::Builder::new();
        http.max_buf_size(MAX_BUFFER_BYTES).auto_date_header(false).writev(false);
        let mut conversation = pin!(http.serve_connection(TokioIo::new(stream), service));
        tokio::select! {
            biased;
            _ = &mut conversation => return,
            () = closing.cancelled() => conversation.as_mut().graceful_shutdown(),
        }
        // An error here is the client's to report.
        let _ = conversation.await;
    }
}
