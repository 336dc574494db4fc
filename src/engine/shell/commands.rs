//! What the commands that scripts are made of are for.

use super::argument::{Argument, mentions};
use crate::engine::environment::UNKNOWN_TEXT;

/// A sleep this long is there to keep the container alive.
const IDLE_SECONDS: f64 = 600.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// It could be the app.
    Program,
    /// It is soon done, and is never the app.
    Chore,
    /// It only keeps the container alive.
    Idle,
    Wait,
    /// It runs commands that we cannot see, in the shell itself.
    Hidden,
}

pub fn purpose(argv: &[Argument]) -> Purpose {
    let Some((program, arguments)) = argv.split_first() else { return Purpose::Chore };
    let follows = |argument: &Argument| {
        let flag = argument.text.strip_prefix('-').unwrap_or_default();
        flag.starts_with("-follow") || !flag.starts_with('-') && flag.contains(['f', 'F'])
    };
    match program.name() {
        "." | "source" | "eval" => Purpose::Hidden,
        name if name.contains(UNKNOWN_TEXT) => Purpose::Hidden,
        "wait" => Purpose::Wait,
        "sleep" if matches!(sleep_length(arguments), Sleep::For(seconds) if seconds >= IDLE_SECONDS) => Purpose::Idle,
        "tail" if arguments.iter().any(follows) => Purpose::Idle,
        "nc" if arguments.iter().any(|flags| flags.text.starts_with('-') && flags.text.contains('z')) => Purpose::Chore,
        "kubectl" if mentions(arguments, &["apply", "create", "delete", "patch", "label", "annotate"]) => {
            Purpose::Chore
        }
        name if is_instant(name) || is_tool(name) => Purpose::Chore,
        _ => Purpose::Program,
    }
}

/// Builtins, and tools that are done in a moment.
#[rustfmt::skip]
pub fn is_instant(name: &str) -> bool {
    matches!(
        name,
        "" | ":" | "[" | "[[" | "alias" | "bg" | "break" | "builtin" | "caller" | "cd" | "command" | "compgen"
            | "complete" | "compopt" | "continue" | "declare" | "dirs" | "disown" | "echo" | "enable" | "exec" | "exit"
            | "export" | "false" | "fc" | "getopts" | "hash" | "help" | "history" | "jobs" | "kill" | "let" | "local"
            | "logout" | "popd" | "printf" | "pushd" | "pwd" | "readonly" | "return" | "set" | "shift" | "shopt"
            | "test" | "times" | "trap" | "true" | "type" | "typeset" | "ulimit" | "umask" | "unalias" | "unset"
            | "bind" | "chdir" | "suspend"
            | "awk" | "base64" | "basename" | "cat" | "chgrp" | "chmod" | "chown" | "cut" | "date" | "dirname"
            | "egrep" | "envsubst" | "expr" | "grep" | "head" | "hostname" | "id" | "jq" | "killall" | "ln" | "logger"
            | "ls" | "mkdir" | "mkfifo" | "mktemp" | "pgrep" | "pidof" | "pkill" | "printenv" | "ps" | "rm" | "rmdir"
            | "sed" | "seq" | "sort" | "stat" | "tee" | "touch" | "tr" | "uname" | "uniq" | "wc" | "which" | "whoami"
    )
}

/// Commands that take a while, and still are never the app.
#[rustfmt::skip]
fn is_tool(name: &str) -> bool {
    matches!(
        name,
        "cp" | "curl" | "df" | "du" | "fg" | "find" | "getent" | "gzip" | "mapfile" | "mv" | "netstat" | "nslookup"
            | "read" | "readarray" | "sleep" | "ss" | "sync" | "tail" | "tar" | "ts" | "umount" | "usleep" | "wget"
    )
}

/// A server that stays in the foreground, so that it is the app even when another program follows it.
pub fn is_server(argv: &[Argument]) -> bool {
    let Some((program, arguments)) = argv.split_first() else { return false };
    let returns = ["-D", "-d", "--daemon", "--detach", "--check-config", "--print-config", "-t", "-T"];
    let asks = ["-h", "--help", "-v", "-V", "--version"];
    let serves = match program.name() {
        // Its config file may make it a daemon.
        "gunicorn" | "uvicorn" | "hypercorn" | "daphne" => !mentions(arguments, &["-c", "--config"]),
        "celery" => mentions(arguments, &["worker"]),
        "nginx" => arguments.iter().any(|argument| argument.text.contains("daemon off")),
        _ => false,
    };
    serves && !mentions(arguments, &returns) && !mentions(arguments, &asks)
}

/// A worker whose jobs run in child processes that die of the signal which their parent drains on.
pub fn is_forking_worker(argv: &[Argument]) -> bool {
    let named = |names: &[&str]| argv.iter().take(4).any(|argument| names.contains(&argument.name()));
    let one_process = argv.iter().any(|argument| {
        let pool = argument.text.strip_prefix("--pool=").or(argument.text.strip_prefix("-P")).unwrap_or(&argument.text);
        matches!(pool, "solo" | "threads" | "gevent" | "eventlet")
    });
    named(&["celery", "airflow", "rq"]) && mentions(argv, &["worker"]) && !one_process
        || named(&["rqworker", "resque:work"])
}

/// Its name says that it is a script, which may or may not end in `exec`.
pub fn is_script_file(program: &Argument) -> bool {
    let name = program.name();
    name.ends_with(".sh") || name.ends_with(".bash") || name.contains("entrypoint")
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sleep {
    For(f64),
    Unknown,
    /// `sleep` refuses its operands, and returns at once.
    Refused,
}

pub fn sleep_length(operands: &[Argument]) -> Sleep {
    if !operands.iter().all(Argument::is_known) {
        return Sleep::Unknown;
    }
    let mut lengths = operands.iter().filter(|operand| operand.text != "--").map(|operand| seconds(&operand.text));
    let total = lengths.next().flatten().and_then(|first| Some(first + lengths.sum::<Option<f64>>()?));
    total.map_or(Sleep::Refused, Sleep::For)
}

/// A length as `sleep` and `timeout` take it.
pub fn seconds(text: &str) -> Option<f64> {
    let units = [('s', 1.0), ('m', 60.0), ('h', 3600.0), ('d', 86400.0)];
    let with_unit = units.iter().find_map(|(suffix, unit)| Some((text.strip_suffix(*suffix)?, *unit)));
    let (number, unit) = with_unit.unwrap_or((text, 1.0));
    number.trim_start().parse::<f64>().ok().filter(|number| *number >= 0.0).map(|number| number * unit)
}

/// Whether a command succeeds, for constants and comparisons of known words.
pub fn outcome(argv: &[Argument]) -> Option<bool> {
    if argv.len() > 6 || !argv.iter().all(Argument::is_known) {
        return None;
    }
    let words: Vec<&str> = argv.iter().map(|argument| argument.text.as_str()).collect();
    match words.as_slice() {
        [":" | "true", ..] => Some(true),
        ["false", ..] => Some(false),
        ["test", operands @ ..] | ["[", operands @ .., "]"] => compare(operands),
        ["[[", operands @ .., "]]"] if !operands.iter().any(|word| word.contains(['*', '?', '[', '('])) => {
            compare(operands)
        }
        _ => None,
    }
}

fn compare(operands: &[&str]) -> Option<bool> {
    match operands {
        [left, "=" | "==", right] => Some(left == right),
        [left, "!=", right] => Some(left != right),
        ["!", rest @ ..] => compare(rest).map(|outcome| !outcome),
        ["-z", word] => Some(word.is_empty()),
        ["-n", word] | [word] => Some(!word.is_empty()),
        _ => None,
    }
}

/// A signal's name without `SIG`, from any spelling.
pub fn signal_name(text: &str) -> String {
    let upper = text.to_ascii_uppercase();
    let name = match upper.trim_prefix("SIG") {
        "0" => "EXIT",
        "1" => "HUP",
        "2" => "INT",
        "3" => "QUIT",
        "9" => "KILL",
        "10" => "USR1",
        "12" => "USR2",
        "15" => "TERM",
        "28" => "WINCH",
        name => name,
    };
    name.into()
}
