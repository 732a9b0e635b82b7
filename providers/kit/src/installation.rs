//! Works out what of the disk a program needs in order to start, wherever it is installed.

use std::env;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use shiftboss_core::{Launch, ProviderError, ProviderSettings};

use crate::Finder;

const LONGEST_WRAPPER: u64 = 16 * 1024;
const DEEPEST_WRAPPING: usize = 3;

/// A vendor's program, as npm installs it.
#[derive(Default)]
pub struct Vendor {
    /// What to call it in errors.
    pub title: &'static str,
    pub command: &'static str,
    pub package: &'static str,
    /// The real programs, if the command is only a launcher: below a `node_modules` folder, in order of preference.
    pub builds: Vec<String>,
}

/// As npm names it, and whether this system's C library is musl.
pub fn processor() -> (&'static str, bool) {
    (if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" }, Path::new("/etc/alpine-release").exists())
}

impl Vendor {
    /// A launch that can see its own installation, with the provider's own arguments, paths and hosts.
    pub fn launch(&self, settings: &ProviderSettings, workspace: &Path) -> Result<Launch, ProviderError> {
        let (finder, wanted) = (Finder::new(workspace), settings.binary.as_deref());
        let program = finder.find(wanted.unwrap_or(Path::new(self.command))).ok_or_else(|| match wanted {
            Some(path) => ProviderError::NotInstalled {
                cause: format!("{} is not a program that can be run", path.display()),
                fix: format!("correct `providers.{}.binary`", settings.name),
            },
            None => ProviderError::NotInstalled {
                cause: format!("{} is not installed", self.title),
                fix: format!(
                    "install it with `npm install -g {}`, or give its path as the provider's `binary`",
                    self.package
                ),
            },
        })?;
        let real = program.canonicalize().unwrap_or_else(|_| program.clone());
        // Going past the launcher saves a Node start-up, and works where Node is not on PATH.
        let behind_launcher = real
            .ancestors()
            .take(3)
            .find(|folder| !self.builds.is_empty() && folder.ends_with(self.package))
            .and_then(|package| {
                let mut folders = package.ancestors().map(|folder| folder.join("node_modules"));
                folders.find_map(|folder| self.builds.iter().map(|path| folder.join(path)).find(|path| path.is_file()))
            });
        let mut launch = Launch {
            program: behind_launcher.unwrap_or(program),
            args: settings.args.clone(),
            hosts: settings.hosts.clone(),
            read: settings.read.clone(),
            ..Launch::default()
        };
        let mut path = Vec::new();
        reveal(&launch.program.clone(), &finder, &mut launch.read, &mut path, DEEPEST_WRAPPING)?;
        if !path.is_empty() {
            path.extend(["/usr/local/bin", "/usr/bin", "/bin"].map(PathBuf::from));
            launch.env.extend(env::join_paths(path).map(|path| ("PATH".to_owned(), path)));
        }
        Ok(launch)
    }
}

/// Adds `program` to `read` and, for a script, its package, its interpreter and the programs that it wraps.
fn reveal(
    program: &Path,
    finder: &Finder,
    read: &mut Vec<PathBuf>,
    path: &mut Vec<PathBuf>,
    depth: usize,
) -> Result<(), ProviderError> {
    read.push(program.to_owned());
    let real = program.canonicalize().unwrap_or_else(|_| program.to_owned());
    read.extend(real.ancestors().filter(|folder| folder.ends_with("node_modules")).last().map(Path::to_owned));
    let mut start = Vec::new();
    let _ = File::open(&real).and_then(|file| file.take(LONGEST_WRAPPER).read_to_end(&mut start));
    let start = String::from_utf8_lossy(&start);
    let Some((first_line, body)) = start.strip_prefix("#!").and_then(|script| script.split_once('\n')) else {
        // An interpreter or a linked program finds its libraries, and in conda their settings, beside its `bin`.
        let prefix = real.parent().filter(|folder| folder.ends_with("bin")).and_then(Path::parent);
        read.extend(
            prefix.iter().flat_map(|prefix| ["lib", "ssl/openssl.cnf", "ssl/cacert.pem"].map(|part| prefix.join(part))),
        );
        return Ok(());
    };
    // A tool from pipx or uv has a virtual environment of its own.
    read.extend(real.ancestors().nth(2).filter(|folder| folder.join("pyvenv.cfg").exists()).map(Path::to_owned));
    if depth == 0 {
        return Ok(());
    }

    let mut words = first_line.split_whitespace().filter(|word| !word.ends_with("/env") && !word.starts_with('-'));
    let name = words.next().unwrap_or("/bin/sh");
    let beside = program.with_file_name(name);
    let interpreter =
        finder.find(&beside).or_else(|| finder.find(Path::new(name))).ok_or_else(|| ProviderError::NotInstalled {
            cause: format!("{} needs {name}, which was not found", program.display()),
            fix: format!("install {name} or put it on PATH"),
        })?;
    path.extend(interpreter.parent().map(Path::to_owned));
    reveal(&interpreter, finder, read, path, depth - 1)?;

    if name.ends_with("sh") {
        let folder = real.parent().unwrap_or(&real).to_string_lossy();
        for word in body.split(|letter: char| letter.is_whitespace() || "\"'=;".contains(letter)) {
            // `$basedir` is how the wrappers of npm and pnpm say "beside me".
            let wrapped = PathBuf::from(word.replace("$basedir", &folder));
            if wrapped.is_absolute() && which::which(&wrapped).is_ok() {
                reveal(&wrapped, finder, read, path, depth - 1)?;
            }
        }
    }
    Ok(())
}
