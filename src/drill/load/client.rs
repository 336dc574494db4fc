//! One HTTP client, which says exactly what became of each request.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Body;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::TRANSFER_ENCODING;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::{Connection, Fate, Target};

/// Long enough for TCP to repeat a lost SYN twice.
const CONNECT_TIMEOUT: Duration = Duration::from_millis(3500);
/// More than a round trip inside a cluster.
const ROUND_TRIP: Duration = Duration::from_millis(20);

/// One request, from start to end.
#[derive(Clone, Copy, Debug)]
pub struct Exchange {
    pub connection: Connection,
    pub started: Instant,
    /// When it had a connection to be written to.
    pub sent: Option<Instant>,
    pub ended: Instant,
    /// It went over a connection that had carried a request before.
    pub reused: bool,
    pub status: Option<u16>,
    /// The bytes of a body that only the close of its connection ended, so that a cut does not show.
    pub unframed_bytes: Option<usize>,
    pub fate: Fate,
}

pub struct Client {
    target: Arc<Target>,
    connection: Connection,
    idle: Option<Link>,
}

struct Link {
    sender: SendRequest<Full<Bytes>>,
    driver: AbortOnDropHandle<hyper::Result<()>>,
    /// A second handle on a keep-alive socket, to ask it for its last error once hyper has let go.
    socket: Option<std::net::TcpStream>,
}

enum Failure {
    /// The server had closed the connection before the request reached it.
    ClosedWhileIdle,
    Lost(Fate),
}

impl Client {
    pub fn new(target: Arc<Target>, connection: Connection) -> Self {
        Self { target, connection, idle: None }
    }

    /// Sends one request and reads its whole reply. A request that the server can have seen is never sent again.
    pub async fn send(&mut self, limit: Duration) -> Exchange {
        let now = Instant::now();
        let mut exchange = Exchange {
            connection: self.connection,
            started: now,
            sent: None,
            ended: now,
            reused: false,
            status: None,
            unframed_bytes: None,
            fate: Fate::TimedOut,
        };
        if let Ok(fate) = timeout(limit, self.attempt(&mut exchange)).await {
            exchange.fate = fate;
        }
        exchange.ended = Instant::now();
        exchange
    }

    /// Hangs up, unless the server does so within `patience`. Returns whether the server kept the connection open.
    pub async fn hang_up(&mut self, patience: Duration) -> bool {
        match self.idle.take() {
            Some(mut link) => timeout(patience, &mut link.driver).await.is_err(),
            None => false,
        }
    }

    async fn attempt(&mut self, exchange: &mut Exchange) -> Fate {
        loop {
            let idle = self.idle.take();
            exchange.reused = idle.is_some();
            exchange.sent = None;
            let mut link = match idle {
                Some(link) => link,
                None => match self.open().await {
                    Ok(link) => link,
                    Err(fate) => return fate,
                },
            };
            exchange.sent = Some(Instant::now());
            match self.converse(&mut link, exchange).await {
                Ok(fate) => {
                    self.idle = (self.connection == Connection::KeepAlive).then_some(link);
                    return fate;
                }
                Err(Failure::ClosedWhileIdle) if exchange.reused => {}
                Err(Failure::ClosedWhileIdle) => return Fate::Reset,
                Err(Failure::Lost(fate)) => return fate,
            }
        }
    }

    async fn open(&self) -> Result<Link, Fate> {
        let stream = connect(&self.target).await?;
        let _ = stream.set_nodelay(true);
        let socket = match self.connection {
            Connection::KeepAlive => stream.as_fd().try_clone_to_owned().ok().map(Into::into),
            Connection::Fresh => None,
        };
        let (sender, driver) = http1::handshake(TokioIo::new(stream)).await.map_err(|_| Fate::Reset)?;
        Ok(Link { sender, driver: AbortOnDropHandle::new(tokio::spawn(driver)), socket })
    }

    async fn converse(&self, link: &mut Link, exchange: &mut Exchange) -> Result<Fate, Failure> {
        link.sender.ready().await.map_err(|_| Failure::ClosedWhileIdle)?;
        let response = match link.sender.try_send_request(self.target.request(self.connection)).await {
            Ok(response) => response,
            Err(error) if error.message().is_some() => return Err(Failure::ClosedWhileIdle),
            Err(error) => return Err(link.diagnose(error.error()).await),
        };
        let status = response.status().as_u16();
        exchange.status = Some(status);
        let is_chunked = response.headers().contains_key(TRANSFER_ENCODING);
        let (mut body, mut bytes) = (response.into_body(), 0);
        let is_framed = is_chunked || body.size_hint().exact().is_some();
        while let Some(frame) = body.frame().await {
            bytes += frame.map_err(|_| Failure::Lost(Fate::Cut))?.data_ref().map_or(0, Bytes::len);
        }
        exchange.unframed_bytes = (!is_framed).then_some(bytes);
        Ok(if status < 400 { Fate::Answered } else { Fate::ErrorReply })
    }
}

impl Link {
    /// TCP tells three endings apart. A server that read the request and closed sends FIN. One that
    /// closed with the request unread sends RST. One whose close crossed the request sends FIN, then RST.
    async fn diagnose(&self, error: &hyper::Error) -> Failure {
        match error.source().and_then(|source| source.downcast_ref::<io::Error>()).map(io::Error::kind) {
            Some(ErrorKind::ConnectionReset) => return Failure::Lost(Fate::Reset),
            Some(ErrorKind::BrokenPipe) => return Failure::ClosedWhileIdle,
            _ if error.is_parse() => return Failure::Lost(Fate::ErrorReply),
            _ => {}
        }
        if let Some(socket) = &self.socket {
            sleep(ROUND_TRIP).await;
            if matches!(socket.take_error(), Ok(Some(_))) {
                return Failure::ClosedWhileIdle;
            }
        }
        Failure::Lost(Fate::Cut)
    }
}

/// Opens a connection and sends nothing.
pub async fn connect(target: &Target) -> Result<TcpStream, Fate> {
    let mut fate = Fate::Unreachable;
    for address in &target.addresses {
        match timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await {
            Ok(Ok(stream)) => return Ok(stream),
            Ok(Err(error)) if matches!(error.kind(), ErrorKind::ConnectionRefused | ErrorKind::ConnectionReset) => {
                fate = Fate::Refused;
            }
            _ => {}
        }
    }
    Err(fate)
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::{TcpListener, TcpStream};
    use std::sync::mpsc;

    use super::*;
    use crate::drill::load::Message;

    const LIMIT: Duration = Duration::from_secs(60);

    fn client_of(script: impl FnOnce(TcpListener) + Send + 'static) -> Client {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let target = Target::new(&format!("http://{}/", listener.local_addr().unwrap()), &Message::default());
        std::thread::spawn(move || script(listener));
        Client::new(Arc::new(target.unwrap()), Connection::KeepAlive)
    }

    fn answer(mut stream: &TcpStream, reply: &str) {
        assert!(stream.read(&mut [0; 4096]).unwrap() > 0);
        stream.write_all(reply.as_bytes()).unwrap();
    }

    const OK: &str = "HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok";

    #[tokio::test]
    async fn tells_replies_apart() {
        for (reply, fate) in [
            (OK, Fate::Answered),
            ("HTTP/1.1 302 Found\r\ncontent-length: 0\r\n\r\n", Fate::Answered),
            ("HTTP/1.1 503 Busy\r\ncontent-length: 0\r\n\r\n", Fate::ErrorReply),
            ("-ERR not HTTP\r\n", Fate::ErrorReply),
            ("HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nhalf", Fate::Cut),
            ("HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n1\r\na\r\n", Fate::Cut),
            ("", Fate::Cut),
        ] {
            let mut client = client_of(move |listener| answer(&listener.accept().unwrap().0, reply));
            assert_eq!(client.send(LIMIT).await.fate, fate, "{reply:?}");
        }
    }

    #[tokio::test]
    async fn a_request_that_was_never_read_is_reset() {
        let mut client = client_of(|listener| drop(listener.accept().unwrap().0.peek(&mut [0])));
        assert_eq!(client.send(LIMIT).await.fate, Fate::Reset);
    }

    #[tokio::test]
    async fn silence_times_out() {
        let mut client = client_of(|listener| drop(listener.accept().unwrap().0.read_to_end(&mut Vec::new())));
        assert_eq!(client.send(Duration::from_millis(50)).await.fate, Fate::TimedOut);
    }

    #[tokio::test]
    async fn a_request_cut_on_a_reused_connection_is_not_sent_again() {
        let mut client = client_of(|listener| {
            let stream = listener.accept().unwrap().0;
            answer(&stream, OK);
            answer(&stream, "");
            drop(stream);
            answer(&listener.accept().unwrap().0, OK);
        });
        assert_eq!(client.send(LIMIT).await.fate, Fate::Answered);
        let second = client.send(LIMIT).await;
        assert_eq!((second.fate, second.reused), (Fate::Cut, true));
    }

    #[tokio::test]
    async fn a_connection_closed_while_idle_loses_nothing() {
        for client_has_noticed in [true, false] {
            let ((close, closing), (closed, has_closed)) = (mpsc::channel(), mpsc::channel());
            let mut client = client_of(move |listener| {
                let stream = listener.accept().unwrap().0;
                answer(&stream, OK);
                closing.recv().unwrap();
                drop(stream);
                closed.send(()).unwrap();
                answer(&listener.accept().unwrap().0, OK);
            });
            assert_eq!(client.send(LIMIT).await.fate, Fate::Answered);
            // Blocking here keeps the client from seeing the close before it writes.
            close.send(()).unwrap();
            has_closed.recv().unwrap();
            while client_has_noticed && !client.idle.as_ref().unwrap().sender.is_closed() {
                sleep(Duration::from_millis(1)).await;
            }
            let second = client.send(LIMIT).await;
            assert_eq!((second.fate, second.reused), (Fate::Answered, false));
        }
    }
}
