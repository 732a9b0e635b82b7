//! Watches over one command and all that it starts.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use nix::sys::signal::{SigSet, Signal, kill};
use nix::unistd::{Pid, setsid};

use super::confinement::Confinement;
use super::procs::{self, Table};
use super::{adopt_orphans, readable};
use crate::wire::{self, FromWarden, Program, Start, ToWarden};

/// The codes that a shell gives for a program that is missing, and for one that cannot be run.
const NOT_FOUND: i32 = 127;
const CANNOT_RUN: i32 = 126;

pub fn run(descriptors: Vec<OwnedFd>, confinement: &Arc<Confinement>) -> ! {
    if let Ok([channel, parcel, stdin, stdout, stderr]) = <[OwnedFd; 5]>::try_from(descriptors) {
        // An error here means that the supervisor is gone, or will see that we are.
        let _ = watch(&channel, parcel, [stdin, stdout, stderr], confinement);
        procs::kill_descendants();
    }
    // SAFETY: `_exit` is always safe to call. It skips the exit handlers, which belong to the init.
    unsafe { libc::_exit(0) }
}

fn watch(channel: &OwnedFd, parcel: OwnedFd, stdio: [OwnedFd; 3], confinement: &Arc<Confinement>) -> io::Result<()> {
    let start: Start = wire::unwrap_parcel(parcel)?;
    let children = adopt_orphans()?;
    // Without a controlling terminal, a command can neither prompt the user nor type into their shell.
    setsid()?;
    let proxy = start.proxy.then(|| TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).transpose()?;

    let mut complaints = File::from(stdio[2].try_clone()?);
    let command = match spawn(&start, stdio, proxy.as_ref(), confinement) {
        Ok(pid) => pid,
        Err(error) => {
            writeln!(complaints, "{}: {error}", argv(&start.program).first().cloned().unwrap_or_default().display())?;
            let code = if error.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN };
            return wire::send(channel, &FromWarden::Exited { code, alone: true }, &[]);
        }
    };
    drop(complaints);

    loop {
        let sources = [Some(children.as_fd()), Some(channel.as_fd()), proxy.as_ref().map(AsFd::as_fd)];
        let [child_ended, asked, connected] = readable(sources)?;
        if child_ended {
            children.read_signal()?;
            let (code, alone) = reap(command);
            if let Some(code) = code {
                wire::send(channel, &FromWarden::Exited { code, alone }, &[])?;
            }
            if alone {
                return Ok(());
            }
        }
        if asked {
            match wire::receive(channel)? {
                None => return Ok(()),
                Some((ToWarden::Signal(signal), _)) => signal_all(Signal::try_from(signal)?),
                Some((ToWarden::List, _)) => wire::send(channel, &FromWarden::Jobs(procs::jobs()), &[])?,
            }
        }
        if connected
            && let Some(Ok((connection, _))) = proxy.as_ref().map(TcpListener::accept)
            && procs::descendant_made(&connection)
        {
            wire::send(channel, &FromWarden::Connection, &[connection.as_fd()])?;
        }
    }
}

fn argv(program: &Program) -> Vec<OsString> {
    match program {
        Program::Argv(argv) => argv.clone(),
        Program::Shell(line) => {
            let bash = ["/bin/bash", "/usr/bin/bash"].into_iter().find(|path| Path::new(path).exists());
            [bash.unwrap_or("/bin/sh"), "-c", line].map(OsString::from).into()
        }
    }
}

fn spawn(
    start: &Start,
    stdio: [OwnedFd; 3],
    proxy: Option<&TcpListener>,
    confinement: &Arc<Confinement>,
) -> io::Result<Pid> {
    let argv = argv(&start.program);
    let (program, arguments) = argv.split_first().ok_or(io::ErrorKind::NotFound)?;
    let mut command = Command::new(program);
    command.args(arguments).current_dir(&start.directory);
    command.env_clear().envs(confinement.image_variables()).envs(start.env.iter().cloned());
    if let Some(proxy) = proxy {
        confinement.adopt_listener(proxy)?;
        let url = format!("http://{}", proxy.local_addr()?);
        command.envs(["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"].map(|name| (name, &url)));
        command.envs(["NO_PROXY", "no_proxy"].map(|name| (name, "localhost,127.0.0.1,::1")));
        // Node's own `fetch` ignores the variables above without this one.
        command.env("NODE_USE_ENV_PROXY", "1");
    }
    let [stdin, stdout, stderr] = stdio;
    command.stdin(stdin).stdout(stdout).stderr(stderr).process_group(0);
    let prepare =
        || Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGKILL).and_then(|()| SigSet::empty().thread_set_mask())?);
    // SAFETY: both calls are async-signal-safe.
    unsafe { command.pre_exec(prepare) };
    confinement.spawn(command, start.writes_git)
}

/// Collects ended children. Returns the command's exit code if it is among them, and whether no child is left.
fn reap(command: Pid) -> (Option<i32>, bool) {
    let mut code = None;
    loop {
        let mut status = 0;
        // SAFETY: `status` is a valid place for the result. nix's wrapper would lose a real-time signal's status.
        match unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) } {
            0 => return (code, false),
            -1 => return (code, true),
            pid if pid != command.as_raw() => {}
            _ if libc::WIFEXITED(status) => code = Some(libc::WEXITSTATUS(status)),
            _ => code = Some(128 + libc::WTERMSIG(status)),
        }
    }
}

fn signal_all(signal: Signal) {
    for pid in Table::read().descendants() {
        let _ = kill(pid, signal);
        // A stopped process would never get to handle it.
        let _ = kill(pid, Signal::SIGCONT);
    }
}
