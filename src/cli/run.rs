//! `drainwell run`

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use kube::Client;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::level_filters::LevelFilter;

use super::Outcome;
use crate::cluster::{self, LiveIndex};
use crate::engine::selector::Selector;
use crate::registry::{AllowList, Background};
use crate::telemetry::{Telemetry, endpoints, logs};
use crate::tls::{Certificates, Source};
use crate::webhook::lanes::Lanes;
use crate::{controller, webhook};

/// Run the operator: the admission webhooks and the controller
#[derive(clap::Args)]
#[command(
    after_help = "The Helm chart runs this for you:\n  helm install drainwell charts/drainwell -n drainwell-system --create-namespace --wait"
)]
pub struct Args {
    /// The name of the Service, both webhook configurations and the Lease; the CA's Secret is NAME-ca
    #[arg(long, default_value = "drainwell")]
    name: String,
    /// The namespace that the operator runs in
    #[arg(long, env = "POD_NAMESPACE")]
    namespace: String,
    /// This replica's name, for the Lease and for events
    #[arg(long, env = "POD_NAME")]
    pod_name: String,
    /// The HTTPS port of the webhooks
    #[arg(long, value_name = "PORT", default_value_t = 8443)]
    webhook_port: u16,
    /// The HTTP port of /metrics, /healthz and /readyz
    #[arg(long, value_name = "PORT", default_value_t = 8080)]
    metrics_port: u16,
    /// Serve tls.crt and tls.key from this directory instead of managing a CA
    #[arg(long, value_name = "DIR")]
    tls_dir: Option<PathBuf>,
    /// How long a CA that the operator makes is valid
    #[arg(long, value_name = "SECONDS", default_value_t = 365 * 86_400, value_parser = clap::value_parser!(u32).range(10..))]
    ca_lifetime: u32,
    /// How long a replica's certificate is valid
    #[arg(long, value_name = "SECONDS", default_value_t = 86_400, value_parser = clap::value_parser!(u32).range(3..))]
    leaf_lifetime: u32,
    /// The webhooks' namespaceSelector. The controller applies no policy to pods outside it
    #[arg(long, value_name = "JSON", value_parser = selector)]
    namespace_selector: Option<Selector>,
    /// Let the controller read image configs from this registry; repeatable
    #[arg(long, value_name = "HOST")]
    image_registry: Vec<String>,
    /// How long to go on answering reviews after SIGTERM
    #[arg(long, value_name = "SECONDS", default_value_t = 5)]
    drain_seconds: u32,
    /// error, warn, info, debug or trace
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
    /// The format of log lines
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: logs::Format,
}

fn selector(json: &str) -> Result<Selector, String> {
    Selector::parse(&serde_json::from_str(json).map_err(|error| error.to_string())?)
}

pub fn run(args: Args) -> Result<Outcome> {
    logs::init(args.log_level, args.log_format);
    // Two, so that a list never holds up the Lease or a health check. The webhooks have threads of their own.
    tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?.block_on(operate(args))?;
    Ok(Outcome::Fine)
}

async fn operate(args: Args) -> Result<()> {
    let registries = AllowList::parse(&args.image_registry)?;
    let stopping = stop_signal()?;
    let (client, mut connection) = cluster::connect(None, None).await?;
    connection.default_retry = false;
    let (telemetry, index, certificates) = (Telemetry::default(), LiveIndex::default(), Certificates::new());
    let is_ready = Arc::new(AtomicBool::new(false));

    // None of these ever ends, and a replica that has lost one must not go on.
    let mut background = JoinSet::new();
    let health = endpoints::router(scraper(&telemetry, &certificates), Arc::clone(&is_ready));
    let health_listener = listen(args.metrics_port).await?;
    background.spawn(async { drop(axum::serve(health_listener, health).await) });
    let Some(version) = stopping.run_until_cancelled(server_version(&client, &telemetry)).await else { return Ok(()) };
    cluster::require_native_sleep(&version)?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), kubernetes = version, "starting");

    let keep_certificates = certificates.clone().maintain(client.clone(), args.certificate_source(), telemetry.clone());
    let keep_index = index.clone().maintain(client.clone(), telemetry.clone());
    background.spawn(async { match keep_certificates.await {} });
    background.spawn(async { match keep_index.await {} });
    let config = controller::Config {
        namespace: args.namespace.clone(),
        lease: args.name.clone(),
        pod_name: args.pod_name.clone(),
        writer: connection.try_into()?,
        covered_namespaces: args.namespace_selector.clone().unwrap_or_default(),
        images: (!args.image_registry.is_empty()).then(|| Arc::new(Background::new(registries))),
    };
    let controller = controller::run(config, client, index.clone(), telemetry.clone(), stopping.clone());

    let webhooks = async {
        let prepared = async { tokio::join!(index.filled(), certificates.ready()) };
        if stopping.run_until_cancelled(prepared).await.is_none() {
            return Ok(());
        }
        // The port opens only now, so no review is answered from a half-filled index.
        let listener = listen(args.webhook_port).await?;
        let lanes = Lanes::start().context("cannot start the webhooks' threads")?;
        let webhooks = webhook::Webhooks::new(index.clone(), telemetry.clone());
        let drain_time = Duration::from_secs(args.drain_seconds.into());
        is_ready.store(true, Ordering::Relaxed);
        tracing::info!("ready");
        let tls = certificates.server_config();
        Ok(tokio::spawn(webhook::server::serve(listener, lanes, tls, webhooks, stopping.clone(), drain_time)).await?)
    };
    tokio::select! {
        ended = async { tokio::try_join!(webhooks, controller) } => ended.map(drop),
        _ = background.join_next() => Err(anyhow!("a background task has ended")),
    }
}

impl Args {
    fn certificate_source(&self) -> Source {
        match &self.tls_dir {
            Some(dir) => Source::Mounted { dir: dir.clone() },
            None => Source::SelfManaged {
                namespace: self.namespace.clone(),
                secret_name: format!("{}-ca", self.name),
                service_name: self.name.clone(),
                mutating_configuration: self.name.clone(),
                validating_configuration: self.name.clone(),
                ca_lifetime: Duration::from_secs(self.ca_lifetime.into()),
                leaf_lifetime: Duration::from_secs(self.leaf_lifetime.into()),
            },
        }
    }
}

fn stop_signal() -> Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stopping = CancellationToken::new();
    let trigger = stopping.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("draining");
        trigger.cancel();
    });
    Ok(stopping)
}

/// On both IP families where the node has IPv6.
async fn listen(port: u16) -> Result<TcpListener> {
    let addresses = [SocketAddr::from((Ipv6Addr::UNSPECIFIED, port)), SocketAddr::from((Ipv4Addr::UNSPECIFIED, port))];
    TcpListener::bind(&addresses[..]).await.with_context(|| format!("cannot listen on port {port}"))
}

async fn server_version(client: &Client, telemetry: &Telemetry) -> String {
    loop {
        match client.apiserver_version().await {
            Ok(info) => return info.git_version,
            Err(error) => telemetry.api_error("get", "version", &error),
        }
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
}

fn scraper(telemetry: &Telemetry, certificates: &Certificates) -> impl Fn() -> String + Clone + use<> {
    let (telemetry, certificates) = (telemetry.clone(), certificates.clone());
    move || {
        telemetry.certificate_expiry("leaf", certificates.leaf_expiry());
        telemetry.certificate_expiry("ca", certificates.ca_expiry());
        telemetry.encode()
    }
}
