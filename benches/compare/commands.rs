//! The commands that read files, against conftest, and the image's size.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::harness::{project_file, workload};
use crate::process::{drainwell, time};
use crate::table::{Target, interleaved, row};
use crate::{corpus, registry};

pub fn measure() {
    let [once, tenfold] = [1, 10].map(against_conftest);
    for (command, growth) in [("check", tenfold[0] / once[0]), ("fix", tenfold[1] / once[1])] {
        row(&format!("{command} on ten times the corpus against once"), growth, "x", Target::AtMost(10.0), "");
    }

    let small = project_file("tests/data/cases/alb-sleep-too-short.yaml");
    let large = copies(10);
    let [check, fix, explain] = interleaved(31, |which| {
        time(drainwell().args([&["check"][..], &["fix", "--diff"], &["explain"]][which]).arg(&small))
    });
    row(
        "check on one small file",
        check,
        "ms",
        Target::AtMost(10.0),
        &format!("fix --diff {fix:.1} ms, explain {explain:.1} ms"),
    );
    let formats = ["text", "json", "sarif", "github"];
    let times: [f64; 4] =
        interleaved(5, |which| time(drainwell().args(["check", "--format", formats[which]]).arg(large.path())));
    let each: Vec<String> = formats.iter().zip(times).map(|(format, time)| format!("{format} {time:.0}")).collect();
    row(
        "The slowest output format on ten times the corpus",
        times.into_iter().fold(0.0, f64::max),
        "ms",
        Target::None,
        &each.join(", "),
    );
    let [explain] = interleaved(5, |_| time(drainwell().arg("explain").arg(large.path())));
    row("explain on ten times the corpus", explain, "ms", Target::None, "");
    images();

    let archive = fs::metadata(project_file("dist/image.tar")).unwrap().len();
    row("Image, unpacked", archive as f64 / 1e6, "MB", Target::AtMost(25.0), "");
}

/// The milliseconds of `check` and of `fix`.
fn against_conftest(times: usize) -> [f64; 2] {
    let [check, fix, conftest] = interleaved(11, |which| {
        // Fresh each time, since `fix` would otherwise find nothing to do.
        let folder = copies(times);
        let mut command = if which == 2 { Command::new("conftest") } else { drainwell() };
        command.args(
            [&["check"][..], &["fix"], &["test", "--policy", &project_file("benches/peers/shutdown.rego")]][which],
        );
        time(command.arg(folder.path()))
    });
    let input = if times == 1 { "the corpus" } else { "ten times the corpus" };
    for (command, ours, target) in [("check", check, 20.0), ("fix", fix, 10.0)] {
        let from = format!("{ours:.0} and {conftest:.0} ms");
        row(
            &format!("{command} on {input}, times as fast as conftest"),
            conftest / ours,
            "x",
            Target::AtLeast(target),
            &from,
        );
    }
    [check, fix]
}

fn copies(times: usize) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (number, file) in corpus::files().iter().cycle().take(corpus::files().len() * times).enumerate() {
        fs::write(folder.path().join(format!("{number}.yaml")), fs::read(file).unwrap()).unwrap();
    }
    folder
}

fn images() {
    let (host, folder) = (registry::start(), TempDir::new().unwrap());
    let deployment = |number| {
        let spec =
            workload::with_container(workload::server(), &format!("{{image: '{host}/app-{number}:1', args: null}}"));
        format!("---\n{}\n", workload::deployment(&format!("app-{number}"), 2, spec))
    };
    let file = folder.path().join("apps.yaml");
    fs::write(&file, (0..200).map(deployment).collect::<String>()).unwrap();
    let check = |home: &Path| {
        time(drainwell().args(["check", "--images"]).arg(&file).env("HOME", home).env("XDG_CACHE_HOME", home))
    };
    let (cold, again) = (check(folder.path()), check(folder.path()));
    let from = format!("a registry {} ms away; {again:.0} ms again, from the cache", registry::LATENCY.as_millis());
    row("check --images on 200 images", cold, "ms", Target::None, &from);
}
