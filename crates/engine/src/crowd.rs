//! What a process needs before it works on many runs at once.

use nix::libc;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

/// A run holds about thirty.
const FILE_DESCRIPTORS: u64 = 65_536;

pub fn prepare_for_many_runs() {
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, hard.min(FILE_DESCRIPTORS).max(soft), hard);
    }
    // Left to itself, glibc keeps what each thread has freed, and after one large buffer keeps those too.
    #[cfg(target_env = "gnu")]
    for (parameter, value) in [(libc::M_ARENA_MAX, 2), (libc::M_MMAP_THRESHOLD, 256 << 10)] {
        // SAFETY: it only sets a parameter, under the allocator's own lock.
        unsafe { libc::mallopt(parameter, value) };
    }
}
