//! Reviews sent straight to the webhook over TLS.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::{Value, json};

use crate::harness::operator::review;
use crate::process::{self, Running};
use crate::scripted::{Operator, Script};
use crate::table::{Target, in_turns, interleaved, median, percentile, row};
use crate::{corpus, population};

const CLIENTS: usize = 8;
const ROUNDS: usize = 15;
const ROUND: Duration = Duration::from_secs(1);

pub fn measure() {
    let namespace = population::namespace_of(0);
    let requests: Vec<Vec<u8>> = corpus::pods().into_iter().map(|pod| request(&namespace, pod)).collect();
    let operator = start(0, false);
    let port = process::free_port();
    let mut command = Command::new(std::env::current_exe().unwrap());
    let _floor = Running::listening(command.args(["floor", &port.to_string()]).arg(operator.certificates.path()), port);

    let ports = [operator.port, port];
    let [ours, floor] =
        interleaved(ROUNDS, |which| send(ports[which], operator.certificates.path(), &requests, None).len() as f64);
    let from = format!("{ours} and {floor} a second; {} pods", requests.len());
    row("Reviews a second against the floor's", ours / floor, "x", Target::AtLeast(0.7), &from);

    let tails = [
        ("p99 against p50 at half that load", operator.port, ours / 2.0, Target::AtMost(3.0)),
        ("The same for the floor, at that load", port, ours / 2.0, Target::None),
        ("The same for the floor, at half of its own", port, floor / 2.0, Target::None),
        ("p99 against p50 at a tenth of our full load", operator.port, ours / 10.0, Target::None),
    ];
    let rounds: [_; 4] = in_turns(ROUNDS, |which| {
        let (_, port, rate, _) = tails[which];
        send(port, operator.certificates.path(), &requests, Some(rate))
    });
    for ((what, _, _, target), rounds) in tails.into_iter().zip(rounds) {
        // Pooled, since a median of rounds would hide the slow ones.
        let latencies = rounds.concat();
        let (p99, p50) = (percentile(&latencies, 0.99), median(&latencies));
        row(what, p99 / p50, "x", target, &format!("{p99:.0} and {p50:.0} µs"));
    }

    let few = start(10, true);
    for (place, is_crowded) in [("spread over namespaces", false), ("in one namespace", true)] {
        let operators = [&few, &start(10_000, is_crowded)];
        let [few, many] = interleaved(ROUNDS, |which| {
            let Operator { process, port, certificates, .. } = operators[which];
            let before = process::cpu_seconds(process.pid());
            let count = send(*port, certificates.path(), &requests, None).len();
            (process::cpu_seconds(process.pid()) - before) * 1e6 / count as f64
        });
        let from = format!("{many:.1} and {few:.1} µs of CPU");
        row(&format!("10,000 policies and Services against 10, {place}"), many / few, "x", Target::AtMost(1.5), &from);
    }
}

/// With the corpus's Services, one policy for all pods, and `extra` more of each.
fn start(extra: usize, is_crowded: bool) -> Operator {
    let in_first_namespace = |mut object: Value| {
        object["metadata"]["namespace"] = json!(population::namespace_of(0));
        object
    };
    let place = move |object| if is_crowded { in_first_namespace(object) } else { object };
    let services = corpus::services();
    let count = extra + services.len();
    let service = move |number: usize| match number.checked_sub(extra) {
        Some(own) => in_first_namespace(services[own].clone()),
        None => place(population::service(number)),
    };
    Script::default()
        .with("services", count, service)
        .with("shutdownpolicies", extra, move |number| place(population::policy(number)))
        .with("clustershutdownpolicies", 1, |_| population::cluster_policy())
        .start()
}

fn request(namespace: &str, mut pod: Value) -> Vec<u8> {
    let entry = json!({"manager": "kube-controller-manager", "operation": "Update", "fieldsV1": population::managed_fields(&pod)});
    pod["metadata"]["managedFields"] = json!([entry]);
    let body = review(namespace, &pod).to_string();
    let head = "POST /mutate HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json";
    format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).into_bytes()
}

/// The microseconds that each review took, in one round at `rate` a second or else at full speed.
fn send(port: u16, certificates: &Path, requests: &[Vec<u8>], rate: Option<f64>) -> Vec<f64> {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(certificates.join("tls.crt")).unwrap()).unwrap();
    let config = Arc::new(
        ClientConfig::builder_with_provider(drainwell::tls::provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth(),
    );
    let gap = rate.map_or(Duration::ZERO, |rate| Duration::from_secs_f64(CLIENTS as f64 / rate));
    // The API server keeps its connections, so no handshake is timed.
    let connected = Barrier::new(CLIENTS);
    let client = |number: usize| {
        let socket = TcpStream::connect(("127.0.0.1", port)).unwrap();
        socket.set_nodelay(true).unwrap();
        let tls = ClientConnection::new(config.clone(), "localhost".try_into().unwrap()).unwrap();
        let mut stream = BufReader::new(StreamOwned::new(tls, socket));
        exchange(&mut stream, &requests[0]);
        connected.wait();
        let (started, mut latencies) = (Instant::now(), Vec::new());
        let mut due = started + gap * number as u32 / CLIENTS as u32;
        for request in
            requests.iter().cycle().skip(number * requests.len() / CLIENTS).take_while(|_| started.elapsed() < ROUND)
        {
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            due += gap;
            latencies.push(crate::table::milliseconds(|| exchange(&mut stream, request)) * 1e3);
        }
        latencies
    };
    let client = &client;
    std::thread::scope(|scope| {
        let clients: Vec<_> = (0..CLIENTS).map(|number| scope.spawn(move || client(number))).collect();
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    })
}

/// Bare HTTP, so that the client takes as little of the two cores as it can.
fn exchange(stream: &mut BufReader<StreamOwned<ClientConnection, TcpStream>>, request: &[u8]) {
    stream.get_mut().write_all(request).unwrap();
    let (mut line, mut length) = (String::new(), 0);
    stream.read_line(&mut line).unwrap();
    assert!(line.starts_with("HTTP/1.1 200"), "{line}");
    while line.len() > 2 {
        line.clear();
        stream.read_line(&mut line).unwrap();
        length = line.strip_prefix("content-length: ").map_or(length, |text| text.trim().parse().unwrap());
    }
    stream.read_exact(&mut vec![0; length]).unwrap();
}
