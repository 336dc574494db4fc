//! `drainwell explain`

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::Outcome;
use super::files::{Files, PolicyArgs, Sources, insert_given, no_workloads, read_policies};
use super::images::ImageArgs;
use super::judge::{self, FailOn, UNSELECTED};
use super::survey::{ClusterArgs, Owner, Scope, Survey};
use crate::engine::kind::Kind;
use crate::engine::plan::Purpose;
use crate::engine::rules;
use crate::engine::workload::Workload;
use crate::report::terminal::{self, BAD, BOLD, CAUTION, DIM, PLAIN, count, paint};
use crate::report::{Problem, Report, shutdown, table, text};

const MOST_KILLS_SHOWN: usize = 10;

/// Draw a workload's shutdown as a timeline, or explain a rule
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  drainwell explain k8s/web.yaml
  helm template shop ./chart | drainwell explain - deploy/web
  drainwell explain deploy/web -n shop
  drainwell explain grace-too-short
  drainwell explain                  # lists the rules")]
pub struct Args {
    /// Files or folders; a workload, in those files or else in the cluster; or a rule
    #[arg(value_name = "PATH|KIND/NAME|RULE")]
    targets: Vec<PathBuf>,

    #[command(flatten)]
    policies: PolicyArgs,

    #[command(flatten)]
    cluster: ClusterArgs,

    #[command(flatten)]
    images: ImageArgs,
}

pub fn run(args: Args) -> Result<Outcome> {
    let (mut paths, mut names, mut pages) = (Vec::new(), Vec::new(), Vec::new());
    for target in &args.targets {
        let word = target.to_str().unwrap_or_default();
        if word == "-" || target.exists() {
            paths.push(target.clone());
        } else if let Some(rule) = rules::find(word) {
            pages.push(shutdown::rule_page(rule, terminal::width().min(100)));
        } else if let Some(name) = workload_name(word) {
            names.push(name);
        } else {
            bail!("{} is not a file, a KIND/NAME or a rule; `drainwell explain` lists the rules", target.display());
        }
    }
    if args.targets.is_empty() {
        let row = |rule: &&rules::Rule| {
            vec![
                (text::style_of(rule.level), rule.id.into()),
                (DIM, rule.level.name().into()),
                (PLAIN, rule.summary.into()),
            ]
        };
        pages.push(table::columns(&rules::ALL.iter().map(row).collect::<Vec<_>>(), 2, 0));
    }
    let mut problems = Vec::new();
    if paths.is_empty() {
        for (kind, name) in names {
            pages.push(live(&args, kind, name, &mut problems)?);
        }
    } else {
        pages.extend(in_files(&args, &paths, &names, &mut problems)?);
    }
    terminal::eprint(&text::problems(&problems));
    terminal::print(&pages.join("\n\n"))?;
    Ok(FailOn::Never.outcome(&Report { problems, ..Report::default() }))
}

/// A mistyped `deploy/web.yaml` must not send us to a cluster.
fn workload_name(word: &str) -> Option<(Kind, &str)> {
    let (kind, name) = word.split_once('/')?;
    let is_file = Path::new(name)
        .extension()
        .is_some_and(|extension| ["yaml", "yml", "json"].iter().any(|known| extension == *known));
    let is_name = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte));
    (is_name && !is_file).then_some((Kind::typed_as(kind)?, name))
}

fn title(workload: &Workload) -> String {
    format!("{} {}/{}", workload.facts.kind.name(), workload.namespace, workload.name())
}

fn in_files(
    args: &Args,
    paths: &[PathBuf],
    names: &[(Kind, &str)],
    problems: &mut Vec<Problem>,
) -> Result<Vec<String>> {
    let sources = Sources::read(paths);
    let mut files = Files::parse(&sources, &args.policies, args.cluster.namespace.as_deref())?;
    let is_wanted = |kind: &str, name: &str| {
        names.is_empty() || names.iter().any(|wanted| (wanted.0.name(), wanted.1) == (kind, name))
    };
    let (images, unreadable) =
        args.images.look_up(files.objects().filter(|object| is_wanted(&object.kind, &object.metadata.name)))?;
    let width = terminal::width();
    let pages = files.map(|file, context| {
        let workloads = file.documents.iter().flat_map(|parsed| parsed.workloads.iter().map(move |one| (parsed, one)));
        let wanted = workloads.filter(|(_, (_, object))| is_wanted(&object.kind, &object.metadata.name));
        let pages = wanted.filter_map(|(parsed, (entry, object))| {
            let workload =
                Workload::read(object, context.namespace_of(object), context.index, &|image| images.get(image))?;
            let (review, is_selected) = judge::review(&workload, context.index, context.services);
            let location = parsed.location(file.source, entry);
            let place = location.template.unwrap_or_else(|| format!("{}:{}", location.file, location.line));
            let plan = review.plan(Purpose::File);
            let by = if is_selected { "`drainwell fix`" } else { "`drainwell fix`, if a policy selected it" };
            Some(shutdown::render(&title(&workload), &place, &review, &plan, by, width))
        });
        pages.collect::<Vec<_>>()
    });
    let is_absent = |(kind, name): &&(Kind, &str)| {
        !files.objects().any(|object| object.kind == kind.name() && object.metadata.name == *name)
    };
    let absent = names.iter().filter(is_absent);
    let absent = absent.map(|(kind, name)| Problem::error(format!("the input has no {} named {name}", kind.name())));
    let absent = absent.collect();
    problems.extend([files.into_problems(), unreadable, absent].concat());
    let pages = pages.concat();
    if pages.is_empty() && names.is_empty() {
        return Ok(vec![no_workloads(problems).into()]);
    }
    Ok(pages)
}

fn live(args: &Args, kind: Kind, name: &str, problems: &mut Vec<Problem>) -> Result<String> {
    let previewed = read_policies(&args.policies.policy)?;
    let Survey { namespace, mut index, services, reach, workloads, pods, kills, problems: unread, .. } =
        Survey::take(&args.cluster, Scope::Workload(kind, name), &previewed)?;
    ensure!(!workloads.is_empty(), "there is no {} named {name} in namespace {namespace}", kind.name());
    let reach = if previewed.is_empty() { reach } else { reach.once_installed() };
    insert_given(&mut index, previewed, &[&*namespace].into());
    let (images, unreadable) = args.images.look_up(workloads.iter())?;
    problems.extend([unread, unreadable].concat());

    let workload = Workload::read(&workloads[0], &namespace, &index, &|image| images.get(image))
        .with_context(|| format!("{name} has no pod template of its own"))?;
    let (review, is_selected) = judge::review(&workload, &index, services);
    let is_reached = reach.covers(&workload, &index);
    let is_injected = is_selected && is_reached && review.exemption().is_none();
    let place = match review.exemption() {
        _ if !is_selected => format!("in the cluster; {UNSELECTED}"),
        Some(exemption) => format!("in the cluster; not injected, since {}", exemption.reason()),
        None if !is_reached => "in the cluster; not injected, since the webhook does not cover it".to_owned(),
        None => "in the cluster".to_owned(),
    };
    let (purpose, by) =
        if is_injected { (Purpose::Admission, "injection") } else { (Purpose::File, "`drainwell fix`") };
    let width = terminal::width();
    let mut page = shutdown::render(&title(&workload), &place, &review, &review.plan(purpose), by, width);

    let own = pods.iter().filter(|group| is_injected && group.owner() == Some(Owner::of_kind(kind, name)));
    let stale: usize = own.filter(|group| group.are_stale(&index)).map(|group| group.count).sum();
    if stale > 0 {
        page.push('\n');
        let text = format!("Only new pods get what is injected. Still running without it: {}.", count(stale, "pod"));
        shutdown::paragraph(&mut page, "", CAUTION, &text, width);
    }
    if let Some(kills) = kills {
        write_kills(&mut page, &kills, width);
    }
    Ok(page)
}

fn write_kills(page: &mut String, events: &[Value], width: usize) {
    let _ = writeln!(page, "\n{}\n", paint(BOLD, "Recent kills"));
    let time = |event: &Value| {
        let times =
            [&event["series"]["lastObservedTime"], &event["eventTime"], &event["metadata"]["creationTimestamp"]];
        times.into_iter().find_map(|time| time.as_str()?.parse::<Timestamp>().ok())
    };
    let mut events: Vec<_> = events.iter().filter_map(|event| Some((time(event)?, event))).collect();
    events.sort_by_key(|(time, _)| std::cmp::Reverse(*time));
    for (time, event) in events.iter().take(MOST_KILLS_SHOWN) {
        let age = match Timestamp::now().duration_since(*time).as_secs().max(0) {
            seconds @ ..120 => format!("{seconds}s"),
            seconds @ ..7200 => format!("{}m", seconds / 60),
            seconds => format!("{}h", seconds / 3600),
        };
        let kills = count(event["series"]["count"].as_u64().unwrap_or(1) as usize, "kill");
        let _ = writeln!(page, "  {}, the last {age} ago", paint(BAD, kills));
        shutdown::paragraph(page, "    ", PLAIN, event["message"].as_str().unwrap_or_default(), width);
    }
    if events.is_empty() {
        let text = "None on record. The operator records them as events, which most clusters keep for an hour.";
        shutdown::paragraph(page, "  ", DIM, text, width);
    }
}
