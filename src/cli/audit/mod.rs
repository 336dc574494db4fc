//! `drainwell audit`

mod subjects;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use self::subjects::Auditor;
use super::Outcome;
use super::files::{insert_given, read_policies};
use super::images::ImageArgs;
use super::judge::{FailOn, ReportArgs};
use super::survey::{ClusterArgs, Reach, Scope, Survey};
use crate::engine::index::Index;
use crate::report::terminal::{self, count, safe};
use crate::report::{Problem, Report, Standing, Verdict, table, text};

/// Judge a cluster's workloads, worst first; it only reads, and needs no operator
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  drainwell audit -A
  drainwell audit -n shop --policy policy.yaml
  drainwell audit -n shop --restart-needed -o name | xargs -r kubectl -n shop rollout restart
  drainwell audit -A --restart-needed -o name | xargs -r -L1 kubectl rollout restart")]
pub struct Args {
    #[command(flatten)]
    cluster: ClusterArgs,

    /// Every namespace but kube-system
    #[arg(short = 'A', long)]
    all_namespaces: bool,

    /// Preview policies before they are applied: what they would change, and what they would refuse
    #[arg(long, value_name = "FILE")]
    policy: Vec<PathBuf>,

    /// Only workloads whose running pods lack what would be injected
    #[arg(long, conflicts_with = "write_baseline")]
    restart_needed: bool,

    /// Print something other than the table
    #[arg(short, long, value_enum, value_name = "STYLE", conflicts_with = "format")]
    output: Option<Style>,

    #[command(flatten)]
    images: ImageArgs,

    #[command(flatten)]
    report: ReportArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Style {
    /// Names for kubectl, each followed by its namespace under -A
    Name,
    /// The table, and every finding in full
    Wide,
}

pub fn run(args: Args) -> Result<Outcome> {
    let has_baseline = args.report.baseline.is_some() || args.report.write_baseline.is_some();
    ensure!(!has_baseline || args.output != Some(Style::Name), "`-o name` shows no findings, so it takes no baseline");
    let previewed = read_policies(&args.policy)?;
    let scope = if args.all_namespaces { Scope::Cluster } else { Scope::Namespace };
    let Survey { namespace, mut index, services, reach, workloads, pods, knows_restarts, mut problems, .. } =
        Survey::take(&args.cluster, scope, &previewed)?;
    let subjects = subjects::gather(&workloads, &pods);
    let objects = || subjects.iter().flat_map(|subject| subject.objects.iter().copied());
    let (images, unreadable) = args.images.look_up(objects())?;
    problems.extend(unreadable);
    if args.restart_needed && !knows_restarts {
        problems.push(Problem::error("without all pods and policies, workloads that need a restart may be missed"));
    }

    let judge_all = |index: &Index, reach: &Reach| -> Vec<Verdict> {
        let all_namespaces = args.all_namespaces;
        let auditor = Auditor { index, services, reach, knows_restarts, images: &images, all_namespaces };
        subjects.par_iter().filter_map(|subject| auditor.judge(subject)).collect()
    };
    let mut verdicts = judge_all(&index, &reach);
    let mut preview = String::new();
    if !previewed.is_empty() {
        let namespaces = objects().map(|object| &*object.metadata.namespace).collect();
        insert_given(&mut index, previewed, &namespaces);
        let now = std::mem::replace(&mut verdicts, judge_all(&index, &reach.once_installed()));
        preview = table::preview(&now.iter().zip(&verdicts).collect::<Vec<_>>());
    }
    verdicts.retain(|verdict| !args.restart_needed || verdict.needs_restart());
    table::sort_worst_first(&mut verdicts);
    let report = Report { workloads: verdicts, problems, known: 0 };
    if args.output == Some(Style::Name) {
        return print_names(&report, &args);
    }
    let place = if args.all_namespaces { "the cluster".into() } else { format!("namespace {}", safe(&namespace)) };
    args.report.conclude(report, |report| match &report.workloads[..] {
        [] if !report.is_complete() => String::new(),
        [] if args.restart_needed => format!("No workload in {place} needs a restart.\n"),
        [] => format!("No workload found in {place}.\n"),
        workloads => {
            let details = if args.output == Some(Style::Wide) { text::findings(report) } else { String::new() };
            let table = table::render(workloads, args.all_namespaces);
            format!("{details}{table}\n{preview}{}{}", text::summary(report, "Audited"), advice(workloads, &args))
        }
    })
}

fn advice(workloads: &[Verdict], args: &Args) -> String {
    let mut advice = String::new();
    let stale = workloads.iter().filter(|verdict| verdict.needs_restart()).count();
    if stale > 0 {
        let number = count(stale, "workload");
        advice += &format!(
            "  Only new pods get what is injected; `--restart-needed -o name` lists the {number} to restart.\n"
        );
    }
    if args.output.is_none() && workloads.iter().any(|verdict| !verdict.findings.is_empty()) {
        advice +=
            "  For the findings in full, add `-o wide`; for one workload's timeline, `drainwell explain KIND/NAME`.\n";
    }
    advice
}

/// The list feeds another command, so findings do not fail it.
fn print_names(report: &Report, args: &Args) -> Result<Outcome> {
    let (mut names, mut remarks) = (String::new(), text::problems(&report.problems));
    for verdict in report.workloads.iter().filter(|verdict| !matches!(verdict.standing, Standing::Skipped(_))) {
        if let Some(obstacle) = verdict.restart_obstacle.filter(|_| args.restart_needed) {
            remarks += &format!("{} is left out: {obstacle}.\n", safe(&verdict.to_string()));
            continue;
        }
        let namespace = if args.all_namespaces { format!(" -n {}", verdict.namespace) } else { String::new() };
        names += &format!("{}\n", safe(&(verdict.resource_name() + &namespace)));
    }
    terminal::eprint(&remarks);
    terminal::print(&names)?;
    Ok(FailOn::Never.outcome(report))
}
