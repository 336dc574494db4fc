//! `explain` on files and rules.

use drainwell::engine::rules;

use crate::{Folder, Run, WEB, case, pipe};

fn row<'a>(picture: &'a str, label: &str) -> Vec<&'a str> {
    picture.lines().filter(|line| line.trim_start().starts_with(label) && line.contains('┃')).collect()
}

fn column(line: &str, symbol: char) -> usize {
    line.chars().position(|drawn| drawn == symbol).unwrap_or_else(|| panic!("no {symbol} in {line}"))
}

#[test]
fn draws_the_shutdown_before_and_after_the_fix() {
    let run = pipe(&case("gunicorn-default-timeout.yaml"), "explain -").exits(0);
    let run = run.says("SIGKILL at 30s").says("SIGKILL at 40s").says("30s   gunicorn default").says("unserved for 5s");
    let [before, after] = row(&run.stdout, "notices")[..] else { panic!("{}", run.stdout) };
    let (start, end) = (column(before, '▼'), column(after, '┃'));
    let seconds = |column: usize| ((column - start) as f64 / (end - start) as f64 * 40.0).round();
    assert_eq!(seconds(column(before, '┃')), 30.0);
    assert_eq!((column(after, '░'), seconds(column(after, '▼'))), (start, 5.0));
}

#[test]
fn a_native_sidecar_is_signalled_after_the_app() {
    let pod = format!(
        "{WEB}          command: [gunicorn, app]\n      initContainers: [{{name: proxy, image: p, restartPolicy: Always}}]\n"
    );
    let run = pipe(&pod, "explain -").exits(0).says("waits its turn");
    let (app, proxy) = (row(&run.stdout, "app")[1], row(&run.stdout, "proxy (sidecar)")[1]);
    assert_eq!(column(proxy, '▼'), column(app, '█') + app.matches('█').count());
}

#[test]
fn the_picture_fits_the_terminal() {
    let folder = Folder::with(&[("a.yaml", &case("gunicorn-default-timeout.yaml"))]);
    for columns in [70, 80, 120] {
        let run = Run::of(folder.drainwell("explain .").env("COLUMNS", columns.to_string()), "").exits(0);
        assert!(run.stdout.lines().all(|line| line.chars().count() <= columns), "{}", run.stdout);
    }
}

#[test]
fn a_name_picks_one_workload_from_the_files() {
    let both = format!("{WEB}---\n{}", WEB.replace("web", "api"));
    assert!(!pipe(&both, "explain - deploy/api").exits(0).says("default/api").stdout.contains("default/web"));
    pipe(&both, "explain - sts/api").exits(2).says("no StatefulSet named api");
    pipe(&both, "explain - deploy/api deploy/nope").exits(2).says("default/api").says("no Deployment named nope");
    pipe("", "explain deploy/web.yaml").exits(2).says("is not a file");
    pipe("", "explain deploy/web").exits(2).says("cannot find a cluster");
}

#[test]
fn a_rule_is_explained_in_the_words_of_the_manual() {
    let words = |text: &str| {
        text.lines()
            .filter(|line| !line.starts_with("```"))
            .flat_map(str::split_whitespace)
            .collect::<Vec<_>>()
            .join(" ")
    };
    let list = pipe("", "explain").exits(0).stdout;
    for rule in rules::ALL {
        let page = pipe("", &format!("explain {}", rule.id)).exits(0).stdout;
        assert!(words(&rules::manual()).contains(&format!("## {}", words(&page))), "{page}");
        assert!(list.contains(rule.summary));
    }
}

#[test]
fn no_name_starts_a_line_with_a_workflow_command() {
    let page = pipe(&WEB.replace("name: app", "name: '::error::x'"), "explain -").exits(0).says("::error::x").stdout;
    assert!(!page.lines().any(|line| line.trim_start().starts_with("::")), "{page}");
}
