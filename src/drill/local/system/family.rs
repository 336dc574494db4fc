//! The command and its descendants, as `/proc` shows them.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;
use std::time::Duration;

use nix::sys::prctl::set_child_subreaper;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid, waitpid};
use nix::unistd::Pid;

use crate::drill::local::supervisor::Portrait;

const SHELLS: [&str; 7] = ["sh", "dash", "bash", "ash", "busybox", "ksh", "zsh"];

pub struct Family {
    pid1: bool,
    /// Processes older than the command, which need not be read again and again.
    strangers: HashSet<Pid>,
    /// The command's descendants at the last look.
    seen: Vec<Process>,
    /// The command's `reaped_faults` at that look.
    seen_reaped_faults: u64,
}

#[derive(Clone, Debug, PartialEq)]
struct Process {
    pid: Pid,
    parent: Pid,
    name: String,
    zombie: bool,
    /// It is made to end only after its parent.
    is_attendant: bool,
    /// Minor page faults: its own, and those of the children that it has waited for.
    faults: u64,
    reaped_faults: u64,
}

impl Family {
    /// Call it before the command starts.
    pub fn new(pid1: bool) -> Self {
        // Orphans then become our children, so none escapes by forking twice.
        let _ = set_child_subreaper(true);
        Self { pid1, strangers: all_pids().collect(), seen: Vec::new(), seen_reaped_faults: 0 }
    }

    pub fn look(&mut self, main: Pid) {
        let reaped_faults = read(main).map_or(0, |main| main.reaped_faults);
        let seen = descendants(main, &self.strangers);
        // A process that has begun to exit has no executable, and may have taken its children with it already.
        if fs::read_link(format!("/proc/{main}/exe")).is_ok() {
            (self.seen, self.seen_reaped_faults) = (seen, reaped_faults);
        }
    }

    pub fn portrait(&self, main: Pid, signal: Signal) -> Option<Portrait> {
        let status = fs::read_to_string(format!("/proc/{main}/status")).ok()?;
        let has_signal = |field: &str| {
            let mask = status.lines().find_map(|line| line.strip_prefix(field));
            mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok())
                .is_some_and(|mask| mask >> (signal as i32 - 1) & 1 == 1)
        };
        // Init programs block signals and wait for them, and the mask is lifted while they wait.
        let waits = fs::read_to_string(format!("/proc/{main}/wchan")).is_ok_and(|call| call.contains("sigtimedwait"));
        let executable = fs::read_link(format!("/proc/{main}/exe")).ok()?;
        let executable = executable.file_name()?.to_string_lossy().into_owned();
        let is_shell = SHELLS.contains(&executable.as_str());
        Some(Portrait {
            // A script has its own name, and npm is only node by its executable.
            program: if is_shell { executable } else { read(main)?.name },
            is_shell,
            uses_tcp: uses_tcp(main),
            handles_signal: has_signal("SigCgt:") || has_signal("SigBlk:") || waits,
            has_children: self.seen.iter().any(|process| !process.zombie),
        })
    }

    /// Once the command has exited: its status, and the names of the processes that outlived it.
    pub fn reap(&mut self, main: Pid) -> nix::Result<Option<(WaitStatus, Vec<String>)>> {
        let peek = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
        while let Some(exited) = waitid(Id::All, peek)?.pid() {
            if exited != main {
                waitpid(exited, None)?;
                continue;
            }
            let left = if self.pid1 {
                let reaped_faults = read(main).map_or(u64::MAX, |main| main.reaped_faults);
                not_waited_for(std::mem::take(&mut self.seen), reaped_faults.saturating_sub(self.seen_reaped_faults))
            } else {
                descendants(Pid::this(), &self.strangers)
            };
            let names =
                left.into_iter().filter(|it| !it.zombie && !it.is_attendant).map(|process| process.name).collect();
            return Ok(Some((waitpid(main, None)?, names)));
        }
        Ok(None)
    }

    /// Returns when we have no descendant left, or none that we may kill.
    pub fn kill_all(&mut self, _main: Pid) {
        loop {
            match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
                Err(_) => return,
                Ok(WaitStatus::StillAlive) => {
                    let family = descendants(Pid::this(), &HashSet::new());
                    if family.iter().filter(|process| kill(process.pid, Signal::SIGKILL).is_ok()).count() == 0 {
                        return;
                    }
                    std::thread::sleep(Duration::from_millis(5));
                }
                Ok(_) => {}
            }
        }
    }
}

/// When PID 1 exits, the kernel kills its namespace before anyone can look. So of the processes seen
/// just before, which did it wait for, and which were killed? Waiting for a child adds the child's
/// page faults to the parent's account, and those that do not fit into the increase were killed.
fn not_waited_for(mut seen: Vec<Process>, mut increase: u64) -> Vec<Process> {
    seen.sort_by_key(|process| (!process.zombie, Reverse(process.pid)));
    seen.retain(|process| match increase.checked_sub(process.faults + process.reaped_faults) {
        Some(rest) => {
            increase = rest;
            false
        }
        None => true,
    });
    seen
}

fn uses_tcp(pid: Pid) -> bool {
    let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    let links: HashSet<_> = descriptors.filter_map(|descriptor| fs::read_link(descriptor.path()).ok()).collect();
    let tables =
        ["tcp", "tcp6"].map(|table| fs::read_to_string(format!("/proc/{pid}/net/{table}")).unwrap_or_default());
    let mut inodes = tables.iter().flat_map(|table| table.lines()).filter_map(|row| row.split_whitespace().nth(9));
    inodes.any(|inode| links.contains(Path::new(&format!("socket:[{inode}]"))))
}

fn all_pids() -> impl Iterator<Item = Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).map(Pid::from_raw)
}

fn descendants(ancestor: Pid, strangers: &HashSet<Pid>) -> Vec<Process> {
    let mut children: HashMap<Pid, Vec<Process>> = HashMap::new();
    for process in all_pids().filter(|pid| !strangers.contains(pid)).filter_map(read) {
        children.entry(process.parent).or_default().push(process);
    }
    let mut found = children.remove(&ancestor).unwrap_or_default();
    let mut next = 0;
    while let Some(process) = found.get(next) {
        found.extend(children.remove(&process.pid).unwrap_or_default());
        next += 1;
    }
    found
}

fn read(pid: Pid) -> Option<Process> {
    let process = parse_stat(pid, &String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/stat")).ok()?))?;
    Some(Process { is_attendant: process.name.starts_with("python") && serves_multiprocessing(&process), ..process })
}

/// Python never waits for these. The workers that a fork server makes have its command line too.
fn serves_multiprocessing(process: &Process) -> bool {
    const TRACKER: &str = "from multiprocessing.resource_tracker import main";
    const FORK_SERVER: &str = "from multiprocessing.forkserver import main";
    let command_of = |pid: Pid| fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    let command = command_of(process.pid);
    command.contains(TRACKER) || command.contains(FORK_SERVER) && !command_of(process.parent).contains(FORK_SERVER)
}

fn parse_stat(pid: Pid, stat: &str) -> Option<Process> {
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
    let fields: Vec<&str> = rest.split_whitespace().collect();
    Some(Process {
        pid,
        parent: Pid::from_raw(fields.get(1)?.parse().ok()?),
        name: name.to_owned(),
        zombie: *fields.first()? == "Z",
        is_attendant: false,
        faults: fields.get(7)?.parse().ok()?,
        reaped_faults: fields.get(8)?.parse().ok()?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn process(pid: i32, name: &str, faults: u64) -> Process {
        parse_stat(Pid::from_raw(pid), &format!("{pid} ({name}) S 1 2 2 0 -1 4194304 {faults} 0 0 0")).unwrap()
    }

    #[test]
    fn a_name_may_hold_anything() {
        let process = process(7, "a) Z (b", 90);
        assert_eq!((process.name.as_str(), process.zombie, process.faults), ("a) Z (b", false, 90));
    }

    #[test]
    fn children_whose_faults_reached_the_parent_were_waited_for() {
        let seen = vec![process(5, "old", 100), process(9, "young", 100)];
        assert_eq!(not_waited_for(seen.clone(), 0).len(), 2);
        assert_eq!(not_waited_for(seen.clone(), 110), seen[..1]);
        assert_eq!(not_waited_for(seen, 210), []);
    }
}
