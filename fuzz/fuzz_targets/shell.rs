//! Any script gets a verdict, as a command and as a hook. After a rewrite the same programs run and nothing is lost.
//!
//! An input is a script, or with `\x01` between its words a whole command line. Nothing is ever run.
#![no_main]

use drainwell::engine::environment::Environment;
use drainwell::engine::hook;
use drainwell::engine::shell::{ExecInsertion, Launch, Word, launch};
use drainwell::engine::spec::Container;
use libfuzzer_sys::fuzz_target;
use serde_json::json;

fn read(command: &[String]) -> Launch {
    let env = json!([{"name": "A", "value": "5 b"}, {"name": "S", "valueFrom": {}}]);
    let container = json!({"command": command, "env": env, "lifecycle": {"preStop": {"exec": {"command": command}}}});
    let container: Container = serde_json::from_value(container).unwrap();
    let environment = Environment::new(&container, &|_| None, None);
    hook::read(container.pre_stop(), &environment, hook::App::default());
    launch(&container, &environment, None, true)
}

fuzz_target!(|text: &str| {
    let shell: &[&str] = if text.contains('\x01') { &[] } else { &["sh", "-c"] };
    let mut command: Vec<String> = shell.iter().copied().chain(text.split('\x01')).map(String::from).collect();
    let before = read(&command);
    if before.path.exec_insertions.is_empty() {
        return;
    }
    for insertion in before.path.exec_insertions.iter().rev() {
        let Word::Command(index) = insertion.word else { panic!("there are no args") };
        command[index].insert_str(insertion.offset, ExecInsertion::TEXT);
    }
    let after = read(&command);
    assert_eq!(after.path.shell_loss, None, "{command:?}");
    // The grammar may give up on the new text, which leaves it unknown.
    assert!(after.programs.is_empty() || after.programs == before.programs, "{command:?}: {before:?}, {after:?}");
});
