//! `drainwell drill`: stops a process or a workload under load.

mod flags;
pub mod internal;

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{ArgGroup, ValueEnum, value_parser};
use kube::config::Kubeconfig;
use serde::Serialize;

use super::Outcome;
use super::survey::ClusterArgs;
use crate::cluster::connect;
use crate::drill::cluster::route::Wanted;
use crate::drill::cluster::workload::WorkloadName;
use crate::drill::load::{Message, Target};
use crate::drill::local::supervisor::Launch;
use crate::drill::{cluster, local};
use crate::report::terminal::{self, BOLD, count, paint, safe};
use flags::{MessageFlags, StopFlags, positive_seconds, seconds};

const EXAMPLES: &str = "\
Examples:
  drainwell drill --url http://localhost:8080/slow -- node server.js
  drainwell drill --grace 60 -- python worker.py
  drainwell drill deployment/web -n shop --path /slow

Exit codes: 0 nothing was lost, 1 work was lost or SIGKILL was needed, 2 the drill could not run.";

/// Stop a process or restart a workload under load, and count what is lost
#[derive(clap::Args)]
#[command(
    after_help = EXAMPLES,
    override_usage = "drainwell drill [OPTIONS] [--url <URL>] -- <COMMAND>...\n       drainwell drill [OPTIONS] <KIND/NAME>",
    group(ArgGroup::new("subject").args(["workload", "command"]).required(true))
)]
pub struct Args {
    /// The Deployment, StatefulSet, DaemonSet or Argo Rollout to restart
    #[arg(value_name = "KIND/NAME", value_parser = WorkloadName::parse, conflicts_with_all = ["LocalFlags", "StopFlags"])]
    workload: Option<WorkloadName>,
    /// The command to start and stop on this machine
    #[arg(last = true, conflicts_with_all = ["ClusterArgs", "ClusterFlags"])]
    command: Vec<OsString>,
    #[command(flatten)]
    message: MessageFlags,
    /// Clients, of which half keep their connection alive [default: 4 for a command, 50 for a workload]
    #[arg(long, value_parser = value_parser!(u16).range(1..=500))]
    connections: Option<u16>,
    /// How to print the report
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    #[command(flatten, next_help_heading = "For a command")]
    local: LocalFlags,
    #[command(flatten)]
    stop: StopFlags,
    #[command(flatten, next_help_heading = "For a workload")]
    place: ClusterArgs,
    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(clap::Args)]
struct LocalFlags {
    /// The request to have in flight at the signal; make it a slow one. Without it, the command is a worker
    #[arg(long)]
    url: Option<String>,
    /// Wait until this answers, instead of --url
    #[arg(long, value_name = "URL")]
    ready_url: Option<String>,
    /// How long the command may take to answer
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = positive_seconds)]
    start_timeout: Duration,
    /// Let it run for this long first [default: 2 if there is no URL to wait for, else 0]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    run_for: Option<Duration>,
}

#[derive(clap::Args)]
struct ClusterFlags {
    /// The path to request
    #[arg(long, default_value = "/")]
    path: String,
    /// The Service to go through, if there are several
    #[arg(long, value_name = "NAME")]
    service: Option<String>,
    /// The Service's port, by number or name, if there are several
    #[arg(long)]
    port: Option<String>,
    /// The drainwell image that sends the load [default: the installed operator's]
    #[arg(long)]
    image: Option<String>,
    /// The most requests a second
    #[arg(long, default_value_t = 100, value_parser = value_parser!(u32).range(2..=5000))]
    rate: u32,
    /// How many times to restart it
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u32).range(1..=100))]
    restarts: u32,
    /// A request that takes longer has failed
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = positive_seconds)]
    request_timeout: Duration,
    /// The limit on the whole drill, and so on the load
    #[arg(long, value_name = "SECONDS", default_value = "600", value_parser = positive_seconds)]
    timeout: Duration,
    /// Restart it without asking
    #[arg(short, long)]
    yes: bool,
}

pub fn run(args: Args) -> Result<Outcome> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (message, connections) = (args.message.into(), args.connections.map(usize::from));
    match args.workload {
        Some(workload) => {
            let report = runtime.block_on(drill_workload(&workload, args.place, args.cluster, message, connections))?;
            print(args.format, &report, report.passed, cluster::Report::render)
        }
        None => {
            let report = runtime
                .block_on(local_drill(args.stop.launch(args.command)?, args.local, &message, connections)?.run())?;
            print(args.format, &report, report.passed, local::Report::render)
        }
    }
}

fn local_drill(
    launch: Launch,
    flags: LocalFlags,
    message: &Message,
    connections: Option<usize>,
) -> Result<local::Drill> {
    let target = |url: Option<String>, message| url.map(|url| Target::new(&url, message).map(Arc::new)).transpose();
    let probe = Message { headers: message.headers.clone(), ..Message::default() };
    let has_url = flags.url.is_some() || flags.ready_url.is_some();
    Ok(local::Drill {
        launch,
        target: target(flags.url, message)?,
        ready: target(flags.ready_url, &probe)?,
        connections: connections.unwrap_or(4),
        start_timeout: flags.start_timeout,
        run_for: flags.run_for.unwrap_or(Duration::from_secs(if has_url { 0 } else { 2 })),
    })
}

async fn drill_workload(
    workload: &WorkloadName,
    place: ClusterArgs,
    flags: ClusterFlags,
    message: Message,
    connections: Option<usize>,
) -> Result<cluster::Report> {
    let ClusterFlags { path, service, port, image, rate, restarts, request_timeout, timeout, .. } = flags;
    // No more clients than can each send a request every second.
    let connections = connections.unwrap_or(50.min(rate as usize));
    let route = Wanted { service, port };
    let options =
        cluster::Options { route, path, message, image, rate, connections, restarts, request_timeout, timeout };

    let (client, config) = connect(place.kubeconfig.as_deref(), place.context.as_deref()).await?;
    let namespace = place.namespace.unwrap_or(config.default_namespace);
    let kubeconfig = place.kubeconfig.map_or_else(Kubeconfig::read, Kubeconfig::read_from);
    let cluster_name = match place.context.or_else(|| kubeconfig.ok()?.current_context) {
        Some(context) => format!("{context} ({})", config.cluster_url),
        None => config.cluster_url.to_string(),
    };
    let drill = cluster::Drill::plan(client, &namespace, workload, options).await?;

    terminal::eprint(&format!(
        "This restarts {} ({}) in namespace {},\non cluster {},\nunder {rate} requests a second to service/{} at {},\n\
         sent by a Job with the image {}\n",
        paint(BOLD, workload),
        count(drill.pod_count, "pod"),
        paint(BOLD, safe(&namespace)),
        paint(BOLD, safe(&cluster_name)),
        safe(&drill.route.service),
        safe(&drill.url),
        safe(&drill.image),
    ));
    if !flags.yes {
        confirm()?;
    }
    drill.run().await
}

fn confirm() -> Result<()> {
    terminal::eprint("Go on? [y/N] ");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    if !answer.ends_with('\n') {
        terminal::eprint("\n");
    }
    let agrees = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
    ensure!(agrees, "nothing was restarted; answer y, or pass --yes");
    Ok(())
}

fn print<R: Serialize>(format: Format, report: &R, passed: bool, render: fn(&R, usize) -> String) -> Result<Outcome> {
    match format {
        Format::Text => terminal::print(&render(report, terminal::width()))?,
        Format::Json => terminal::print_bytes((serde_json::to_string_pretty(report)? + "\n").as_bytes())?,
    }
    Ok(if passed { Outcome::Fine } else { Outcome::Failed })
}
