//! Decides which entry of the table a container runs. A wrong guess can block a deploy, so a program that we can see
//! outranks every hint, and a container that merely shares an image or variables with a runtime is not that runtime.

use std::cmp::Reverse;

use super::entry::Entry;
use super::process::{Process, split};
use super::properties::OPTION_VARIABLES;
use super::table::SIGNS;
use super::{Evidence, Runtime, Timeout};
use crate::engine::environment::{UNKNOWN_TEXT, Value};
use crate::engine::path::last_segment;
use crate::engine::shell::Program;
use crate::engine::spec::Container;

/// Programs that may take a runtime as their first operand: `python -m gunicorn`, `airflow celery worker`.
const LAUNCHERS: &[&str] = &["airflow", "python", "ruby"];

/// As an entrypoint's first argument these are programs, where another word may be the app's own subcommand.
const INTERPRETERS: &[&str] =
    &["bash", "bun", "deno", "java", "node", "npm", "php", "pnpm", "python", "rake", "ruby", "sh", "sleep", "yarn"];

/// Words in the names of images that are deployed beside an app, often with its variables.
const COMPANIONS: &[&str] = &[
    "agent",
    "alpine",
    "busybox",
    "collector",
    "curl",
    "database",
    "db",
    "exporter",
    "filebeat",
    "fluent",
    "fluentd",
    "flyway",
    "liquibase",
    "mariadb",
    "memcached",
    "mongo",
    "mongodb",
    "mysql",
    "postgres",
    "postgresql",
    "promtail",
    "proxy",
    "rabbitmq",
    "redis",
    "reloader",
    "sidecar",
    "vault",
    "vector",
];

pub fn recognise(evidence: &Evidence) -> Option<Runtime> {
    // An entrypoint that we cannot see either runs `args` or passes them to the app.
    let container = evidence.container;
    let operands = (container.command.is_empty() && evidence.image.is_none()).then(|| Program {
        argv: container.args.iter().map(|word| evidence.environment.expand(word).into_owned()).collect(),
        assignments: Vec::new(),
    });
    let processes = evidence.programs.iter().chain(&operands).map(|program| process_of(evidence, program));
    let mut named = processes.clone().filter_map(|process| Some((by_program(&process)?, process))).peekable();
    if named.peek().is_some() {
        return named.find_map(|(entry, process)| entry.read(&process));
    }

    let past_scripts = processes.clone().find(|process| !is_script(process.program));
    let interpreter = past_scripts.filter(|process| INTERPRETERS.contains(&unversioned(process.program)));
    let is_followed = !evidence.programs.is_empty() && !container.args.first().is_some_and(|first| is_script(first));
    let unseen = operands.as_ref().filter(|_| !is_followed);
    let unseen = unseen.map(|operands| Process { evidence, program: "", args: &operands.argv, assignments: &[] });
    by_hints(&interpreter.or(unseen).or_else(|| processes.clone().next())?)
}

fn process_of<'a>(evidence: &'a Evidence, program: &'a Program) -> Process<'a> {
    let at = |index: usize| Process {
        evidence,
        program: program.argv.get(index).map_or("", |word| last_segment(word)),
        args: program.argv.get(index + 1..).unwrap_or_default(),
        assignments: &program.assignments,
    };
    let is_launcher = |word: &String| word.starts_with('-') || LAUNCHERS.contains(&unversioned(last_segment(word)));
    let launched = program.argv.iter().position(|word| !is_launcher(word)).filter(|&index| index > 0).map(at);
    launched.filter(|process| by_program(process).is_some()).unwrap_or_else(|| at(0))
}

/// Distributions add the version: `php-fpm8.2`, `python3`.
fn unversioned(program: &str) -> &str {
    program.trim_end_matches(|last: char| last.is_ascii_digit() || last == '.')
}

fn is_script(program: &str) -> bool {
    program.ends_with(".sh") || program.contains("entrypoint")
}

fn by_program(process: &Process) -> Option<&'static Entry> {
    SIGNS.programs.get(process.program).or_else(|| SIGNS.programs.get(unversioned(process.program))).copied()
}

fn by_hints(process: &Process) -> Option<Runtime> {
    let container = process.evidence.container;
    if let Some(entry) = by_name(process) {
        return entry.read(process);
    }

    let jvm_options = OPTION_VARIABLES.map(|name| process.value(name));
    let jvm_words = jvm_options.iter().flat_map(|value| split(if let Value::Known(text) = value { text } else { "" }));
    let jvm_properties: Vec<_> = jvm_words.filter(|word| word.starts_with("-D")).collect();

    // Every entry looks at the same words and paths.
    let words: Vec<_> =
        process.words().map(|word| if word.starts_with('-') { word } else { last_segment(word) }).collect();
    let paths: Vec<_> = container.probes().filter_map(|probe| Some(&*probe.http_get.as_ref()?.path)).collect();
    let hinted = SIGNS.hinted.iter().filter_map(|entry| {
        let is_sign = |word: &str| entry.arguments.iter().any(|prefix| word.starts_with(prefix));
        let in_command = words.iter().any(|word| is_sign(word));
        // Apps in other languages copy these paths, to suit a shared chart.
        let in_probes = entry.probe_path.is_some_and(|part| paths.iter().any(|path| path.contains(part)))
            && (entry.hosts.contains(&process.program) || !INTERPRETERS.contains(&unversioned(process.program)));
        if in_command || in_probes {
            return entry.read(process);
        }

        if !has_variables(process, entry) && !jvm_properties.iter().any(|word| is_sign(word)) {
            return None;
        }
        if entry.hosts.contains(&process.program) || is_opaque(process) && !is_companion(container) {
            return entry.read(process);
        }
        // A program with a name of its own may be a native build or a start script. It counts if it is given a timeout.
        let is_its_own = container.env.iter().any(|it| entry.variables.iter().any(|name| is_variable(name, &it.name)));
        let is_other = is_companion(container) || INTERPRETERS.contains(&unversioned(process.program));
        entry.read(process).filter(|runtime| is_its_own && !is_other && matches!(runtime.timeout, Timeout::Stated(_)))
    });
    // Frameworks nest, such as Dubbo in Spring Boot, and the slowest decides.
    hinted.min_by_key(|runtime| Reverse(runtime.timeout.counted_seconds()))
}

fn by_name(process: &Process) -> Option<&'static Entry> {
    let container = process.evidence.container;
    // With an image's own entrypoint, `args: [psql]` runs something else.
    let runs_a_tool =
        process.args.first().is_some_and(|it| !it.starts_with('-') && !it.contains(':') && !is_script(it));
    SIGNS.containers.get(&*container.name).copied().or_else(|| {
        let (repository, tag) = (is_opaque(process) && !runs_a_tool).then(|| repository_and_tag(&container.image))?;
        SIGNS.image(repository, tag)
    })
}

/// Whether the program says nothing of what will run.
fn is_opaque(process: &Process) -> bool {
    process.program.is_empty() || is_script(process.program) || process.program.contains(UNKNOWN_TEXT)
}

fn is_companion(container: &Container) -> bool {
    let (repository, _) = repository_and_tag(&container.image);
    container.restart_policy == "Always"
        || last_segment(repository).split(['-', '_']).any(|it| COMPANIONS.contains(&it))
}

fn has_variables(process: &Process, entry: &Entry) -> bool {
    let Evidence { environment, image, .. } = process.evidence;
    entry.variables.iter().any(|pattern| {
        let mut baked = image.iter().flat_map(|image| &image.env).filter_map(|pair| pair.split('=').next());
        environment.names_from(pattern.trim_suffix('*')).any(|name| is_variable(pattern, &name))
            || process.assignments.iter().any(|(name, _)| is_variable(pattern, name))
            || baked.any(|name| is_variable(pattern, name))
    })
}

fn is_variable(pattern: &str, name: &str) -> bool {
    pattern.strip_suffix('*').map_or(name == pattern, |prefix| name.starts_with(prefix) && !locates_another_app(name))
}

/// A client of a Spring app may have `SPRING_API_URL`, whereas `SPRING_DATASOURCE_URL` is a Spring app's own.
fn locates_another_app(name: &str) -> bool {
    const SUFFIXES: &[&str] =
        &["_API_URL", "_SERVICE_URL", "_SERVICE_HOST", "_SERVICE_PORT", "_APP_URL", "_BACKEND_URL"];
    SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}

pub(super) fn repository_and_tag(image: &str) -> (&str, &str) {
    let image = image.split('@').next().unwrap_or(image);
    image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((image, ""))
}
