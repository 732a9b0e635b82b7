//! `serve` with 100 runs at once and 200 subscribers, and then the same beside subscribers that read nothing.
//!
//! `cargo bench --bench load`. The model is scripted, and the sandbox, git and the checks are real.

mod memory;

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Barrier, Mutex};
use std::time::{Duration, Instant};
use std::{fs, thread};

use reqwest::blocking::Client;
use serde_json::{Value, json};
use shiftboss_stubs::{Request, Step, StubModel};

const RUNS: usize = 100;
const SUBSCRIBERS_A_RUN: usize = 2;
const CLIENTS: usize = 10;
const STALLED: usize = 50;
const TOKEN: &str = "made-up-token";
/// Between the pieces of the first reply, which makes it last until all runs have begun.
const PACE: Duration = Duration::from_millis(100);

struct Server {
    process: Child,
    url: String,
    client: Client,
}

#[derive(Default)]
struct Gauge {
    now: AtomicUsize,
    most: AtomicUsize,
}

fn main() {
    for stalled in [0, STALLED] {
        let (root, model) = (tempfile::tempdir().unwrap(), StubModel::answering(script).unwrap());
        let mut server = Server::start(root.path(), &model.url());
        println!("{RUNS} runs, {} subscribers that read and {stalled} that do not", RUNS * SUBSCRIBERS_A_RUN);
        let _stalled = server.stall(stalled);
        measure(&server);
        server.process.kill().and_then(|()| server.process.wait()).unwrap();
    }
}

fn script(request: &Request) -> Step {
    match request.last_text() {
        text if text.contains("Chatter") => Step::say("words ".repeat(1_000_000)),
        text if text.contains("Mend") => {
            Step::command("grep -n answer *.txt").saying(&"Let me look at this. ".repeat(20)).slow(PACE)
        }
        text if text.contains("answer is 41") => {
            Step::call("edit_file", json!({"path": "answer.txt", "old_text": "41", "new_text": "42"}))
        }
        _ => Step::say("Done."),
    }
}

fn measure(server: &Server) {
    let (runs, creating) = from_clients(&[(); RUNS], |()| server.create());
    let (subscribed, at_work) = (Barrier::new(RUNS * SUBSCRIBERS_A_RUN + 1), Gauge::default());
    let (is_over, delays) = (AtomicBool::new(false), Mutex::new(Vec::new()));
    thread::scope(|scope| {
        let memory = scope.spawn(|| {
            let samples = std::iter::repeat_with(|| {
                (thread::sleep(Duration::from_secs(1)), memory::of_tree(server.process.id())).1
            });
            samples.take_while(|_| !is_over.load(Ordering::Relaxed)).max().unwrap_or_default()
        });
        let subscribers: Vec<_> = (runs.iter().cycle().take(RUNS * SUBSCRIBERS_A_RUN).enumerate())
            .map(|(number, run)| {
                let (subscribed, at_work, delays) = (&subscribed, (number < RUNS).then_some(&at_work), &delays);
                scope.spawn(move || follow(server, run, subscribed, at_work, delays))
            })
            .collect();
        subscribed.wait();
        let started = Instant::now();
        let (_, mut accepting) = from_clients(&runs, |run| server.send(run, "Mend the answer."));
        // These come while the server is busiest.
        let (_, later) =
            from_clients(&runs, |run| (server.send(run, "Report."), thread::sleep(Duration::from_secs(1))));
        accepting.extend(later.iter().map(|time| *time - Duration::from_secs(1)));
        subscribers.into_iter().for_each(|subscriber| subscriber.join().unwrap());
        is_over.store(true, Ordering::Relaxed);
        println!(
            "  all verified in {:.1?}; {} at work at once",
            started.elapsed(),
            at_work.most.load(Ordering::Relaxed)
        );
        println!("  making a run      {}\n  accepting a turn  {}", spread(creating), spread(accepting));
        println!("  event to reader   {}", spread(std::mem::take(&mut delays.lock().unwrap())));
        let own = memory::peak(server.process.id());
        println!("  memory: the server {} MB, with all sandboxes {} MB", own / 1000, memory.join().unwrap() / 1000);
    });
}

/// Reads both turns' events, and checks that none is missing.
fn follow(server: &Server, run: &str, subscribed: &Barrier, at_work: Option<&Gauge>, delays: &Mutex<Vec<Duration>>) {
    let url = format!("{}/v1/runs/{run}/events?deltas=true", server.url);
    let stream = BufReader::new(server.client.get(url).bearer_auth(TOKEN).send().unwrap());
    subscribed.wait();
    let (mut id, mut results) = (0, 0);
    for line in stream.lines().map(Result::unwrap) {
        if let Some(next) = line.strip_prefix("id: ") {
            id += 1;
            assert_eq!(next, id.to_string());
        }
        let Some(event) = line.strip_prefix("data: ").map(|json| serde_json::from_str::<Value>(json).unwrap()) else {
            continue;
        };
        if let Some(at) = event["at"].as_str() {
            delays.lock().unwrap().push(jiff::Timestamp::now().duration_since(at.parse().unwrap()).unsigned_abs());
        }
        match (event["type"].as_str().unwrap(), at_work) {
            ("run_started", Some(gauge)) => {
                _ = gauge.most.fetch_max(gauge.now.fetch_add(1, Ordering::Relaxed) + 1, Ordering::Relaxed)
            }
            ("result", _) => {
                at_work.map(|gauge| gauge.now.fetch_sub(1, Ordering::Relaxed));
                assert_eq!(event["status"], "verified", "{event}");
                results += 1;
            }
            _ => {}
        }
        if results == 2 {
            return;
        }
    }
    panic!("the stream ended");
}

impl Server {
    fn start(root: &Path, model: &str) -> Self {
        let command = |program: &str| {
            let mut command = Command::new(program);
            command
                .env_clear()
                .env("HOME", root.join("home"))
                .env("PATH", "/usr/bin:/bin")
                .current_dir(root.join("project"));
            command
        };
        ["home", "project"].iter().for_each(|folder| fs::create_dir(root.join(folder)).unwrap());
        for number in 0..20 {
            fs::write(
                root.join(format!("project/part{number}.py")),
                format!("def part{number}():\n    pass\n").repeat(50),
            )
            .unwrap();
        }
        fs::write(root.join("project/answer.txt"), "the answer is 41\n").unwrap();
        let committing =
            "git init -q && git add . && git -c user.name=bench -c user.email=bench@localhost commit -qm start";
        assert!(command("sh").args(["-c", committing]).status().unwrap().success());
        let provider = format!("{{type: native, model: gpt-4.1, base_url: '{model}/v1'}}");
        fs::write(
            root.join("config.yaml"),
            format!("providers: {{agent: {provider}}}\nverify: grep -q 42 answer.txt\n"),
        )
        .unwrap();

        let mut serving = command(env!("CARGO_BIN_EXE_shiftboss"));
        serving.args("serve --json --listen 0 -j 128 --config ../config.yaml".split(' ')).env("SHIFTBOSS_TOKEN", TOKEN);
        let (mut process, mut line) = (serving.stdout(Stdio::piped()).spawn().unwrap(), String::new());
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let url = serde_json::from_str::<Value>(&line).unwrap()["url"].as_str().unwrap().to_owned();
        Self { process, url, client: Client::builder().no_proxy().timeout(None).build().unwrap() }
    }

    fn create(&self) -> String {
        self.post("runs", json!({"repo": "."}))
    }

    fn send(&self, run: &str, prompt: &str) -> String {
        self.post(&format!("runs/{run}/turns"), json!({"prompt": prompt}))
    }

    fn post(&self, path: &str, body: Value) -> String {
        let request = self.client.post(format!("{}/v1/{path}", self.url)).bearer_auth(TOKEN).json(&body);
        let answer: Value = request.header("Idempotency-Key", fastrand::u64(..)).send().unwrap().json().unwrap();
        answer["id"].as_str().unwrap_or_else(|| panic!("{answer}")).to_owned()
    }

    /// They ask for more than the kernel's buffers hold.
    fn stall(&self, count: usize) -> Vec<std::net::TcpStream> {
        if count == 0 {
            return Vec::new();
        }
        let run = self.post("runs", json!({"repo": ".", "read_only": true}));
        self.send(&run, "Chatter.");
        let request =
            format!("GET /v1/runs/{run}/events HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n\r\n");
        let subscribe = |_| {
            let mut stream = std::net::TcpStream::connect(self.url.trim_start_matches("http://")).unwrap();
            stream.write_all(request.as_bytes()).map(|()| stream).unwrap()
        };
        let streams = (0..count).map(subscribe).collect();
        thread::sleep(Duration::from_secs(3));
        streams
    }
}

/// Shares the items among the clients, and times each call.
fn from_clients<T: Sync, R: Send>(items: &[T], call: impl Fn(&T) -> R + Sync) -> (Vec<R>, Vec<Duration>) {
    let timed = |item| {
        let started = Instant::now();
        (call(item), started.elapsed())
    };
    thread::scope(|scope| {
        let shares = items.chunks(items.len().div_ceil(CLIENTS));
        let clients: Vec<_> = shares.map(|share| scope.spawn(|| share.iter().map(timed).collect::<Vec<_>>())).collect();
        clients.into_iter().flat_map(|client| client.join().unwrap()).unzip()
    })
}

fn spread(mut times: Vec<Duration>) -> String {
    times.sort();
    let [median, p99] = [50, 99].map(|percent| times[(times.len() * percent).div_ceil(100) - 1]);
    format!("median {median:>8.1?}, p99 {p99:>8.1?}")
}
