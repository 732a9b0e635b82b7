//! Works out what of the disk a program needs in order to start, wherever it is installed.

use std::env;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use shiftboss_core::{Launch, ProviderError, ProviderSettings};

use crate::Finder;

const LONGEST_WRAPPER: u64 = 16 * 1024;
const DEEPEST_WRAPPING: usize = 3;

/// The npm package that holds the real program, for which the installed command is only a Node launcher.
pub struct NativeBuild {
    /// The launcher's package, such as `@github/copilot`.
    pub launcher: &'static str,
    /// Below a `node_modules` folder, in order of preference.
    pub programs: Vec<String>,
}

/// A launch of `program` that can see its own installation, with the provider's own arguments and hosts.
pub fn launch_for(
    program: &Path,
    native: &NativeBuild,
    settings: &ProviderSettings,
    finder: &Finder,
) -> Result<Launch, ProviderError> {
    let real = program.canonicalize().unwrap_or_else(|_| program.to_owned());
    // Going past the launcher saves a Node start-up, and works where Node is not on PATH.
    let behind_launcher = real.parent().filter(|package| package.ends_with(native.launcher)).and_then(|package| {
        let mut folders = package.ancestors().map(|folder| folder.join("node_modules"));
        folders.find_map(|folder| native.programs.iter().map(|path| folder.join(path)).find(|path| path.is_file()))
    });
    let mut launch = Launch {
        program: behind_launcher.unwrap_or_else(|| program.to_owned()),
        args: settings.args.clone(),
        hosts: settings.hosts.clone(),
        ..Launch::default()
    };
    let mut path = Vec::new();
    reveal(&launch.program.clone(), finder, &mut launch.read, &mut path, DEEPEST_WRAPPING)?;
    if !path.is_empty() {
        path.extend(["/usr/local/bin", "/usr/bin", "/bin"].map(PathBuf::from));
        launch.env.extend(env::join_paths(path).map(|path| ("PATH".to_owned(), path)));
    }
    Ok(launch)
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
    let mut start = Vec::new();
    let _ = File::open(&real).and_then(|file| file.take(LONGEST_WRAPPER).read_to_end(&mut start));
    let start = String::from_utf8_lossy(&start);
    let Some((first_line, body)) = start.strip_prefix("#!").and_then(|script| script.split_once('\n')) else {
        // An interpreter or a linked program finds its libraries beside its `bin`.
        let prefix = real.parent().filter(|folder| folder.ends_with("bin")).and_then(Path::parent);
        read.extend(prefix.map(|prefix| prefix.join("lib")));
        return Ok(());
    };
    read.extend(real.ancestors().filter(|folder| folder.ends_with("node_modules")).last().map(Path::to_owned));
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
