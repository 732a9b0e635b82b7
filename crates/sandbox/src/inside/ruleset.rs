//! Grants as Landlock rules.
//!
//! Landlock can only add: a rule on a folder covers all that is in it. So a readable folder with something hidden in it
//! is granted entry by entry, and a writable one with something read-only in it (a workspace with `.git`) is only made
//! readable, and the broker does its writing.

use std::path::Path;
use std::{fs, io};

use landlock::{
    ABI, Access as _, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, RulesetStatus,
};

use crate::grants::{Access, Grants};

/// The first that can stop `truncate`, from Linux 6.2.
const VERSION: ABI = ABI::V3;
/// Not /dev/pts, where the user's other terminals are.
const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

pub fn build(grants: &Grants) -> io::Result<RulesetCreated> {
    let (read, all) = (AccessFs::from_read(VERSION), AccessFs::from_all(VERSION));
    let required = Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(all);
    let mut ruleset = required
        .and_then(Ruleset::create)
        .map_err(|_| io::Error::other("this kernel has no Landlock, or too old a one"))?;

    // Landlock keeps a command out of other processes' environments, memory and descriptors there.
    allow(&mut ruleset, Path::new("/proc"), read)?;
    for device in DEVICES {
        allow(&mut ruleset, Path::new(device), all)?;
    }
    for (path, access) in grants.iter() {
        match access {
            Access::Write if !grants.has_exceptions(path) => {
                allow(&mut ruleset, path, all & !(AccessFs::MakeChar | AccessFs::MakeBlock))?
            }
            // Binding a socket makes a file, and only the command itself can do that.
            Access::Write => allow(&mut ruleset, path, read | AccessFs::MakeSock)?,
            Access::Read => allow_reading(&mut ruleset, path, grants)?,
            Access::Hidden | Access::Empty => {}
        }
    }
    Ok(ruleset)
}

pub fn enforce(ruleset: RulesetCreated) -> io::Result<()> {
    let status = ruleset.restrict_self().map_err(io::Error::other)?;
    if status.ruleset == RulesetStatus::FullyEnforced { Ok(()) } else { Err(io::ErrorKind::Unsupported.into()) }
}

fn allow_reading(ruleset: &mut RulesetCreated, path: &Path, grants: &Grants) -> io::Result<()> {
    if !grants.below(path).any(|(_, access)| matches!(access, Access::Hidden | Access::Empty)) {
        return allow(ruleset, path, AccessFs::from_read(VERSION));
    }
    allow(ruleset, path, AccessFs::ReadDir.into())?;
    for entry in fs::read_dir(path).into_iter().flatten().flatten() {
        // A link is judged by where it leads.
        if grants.is_visible(&entry.path()) && !entry.file_type()?.is_symlink() {
            allow_reading(ruleset, &entry.path(), grants)?;
        }
    }
    Ok(())
}

fn allow(ruleset: &mut RulesetCreated, path: &Path, rights: BitFlags<AccessFs>) -> io::Result<()> {
    let Ok(place) = PathFd::new(path) else { return Ok(()) };
    let rights = if path.is_dir() { rights } else { rights & AccessFs::from_file(VERSION) };
    ruleset.add_rule(PathBeneath::new(place, rights)).map(drop).map_err(io::Error::other)
}
