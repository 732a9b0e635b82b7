use std::fs;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

/// A long `sleep` that can be told from every other process on the machine.
pub struct Marker(String);

impl Marker {
    pub fn new() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        Self(format!("sleep 120.{}0{:04}", std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed)))
    }

    pub fn command(&self) -> &str {
        &self.0
    }

    pub fn running(&self) -> usize {
        command_lines().iter().filter(|line| line.trim() == self.0).count()
    }
}

/// Of every process, as `ps` would show them.
pub fn command_lines() -> Vec<String> {
    let lines =
        fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| fs::read(entry.path().join("cmdline")).ok());
    lines.map(|line| String::from_utf8_lossy(&line).replace('\0', " ")).collect()
}

#[track_caller]
pub fn wait_until(what: &str, condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
