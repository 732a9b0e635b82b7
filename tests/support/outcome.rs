use std::process::Child;

use serde_json::Value;

#[derive(Debug)]
pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    pub fn objects(&self) -> Vec<Value> {
        self.stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}")))
            .collect()
    }

    pub fn events(&self, kind: &str) -> Vec<Value> {
        self.objects().into_iter().filter(|event| event["type"] == kind).collect()
    }

    /// Asserts that the last line is a result with this status and its exit code, and returns it.
    #[track_caller]
    pub fn ended(&self, status: &str) -> Value {
        let code = match status {
            "verified" | "unchanged" | "unverified" => 0,
            "needs_review" | "failed" => 1,
            "unavailable" => 3,
            "waiting" => 4,
            "limit" => 5,
            "interrupted" => 130,
            _ => panic!("unknown status {status}"),
        };
        let result = self.objects().pop().unwrap_or_default();
        let found = (result["type"].as_str(), result["status"].as_str(), self.code);
        assert_eq!(found, (Some("result"), Some(status), code), "{}{}", self.stdout, self.stderr);
        result
    }

    /// The reason and the hint of a run that ended with this status.
    #[track_caller]
    pub fn explained(&self, status: &str) -> String {
        let result = self.ended(status);
        format!("{}\n{}", result["reason"].as_str().unwrap(), result["hint"].as_str().unwrap_or_default())
    }

    /// Asserts that it was refused as bad usage, and returns the message.
    #[track_caller]
    pub fn refused(self) -> String {
        assert_eq!((self.code, self.stdout.as_str()), (2, ""), "{}", self.stderr);
        self.stderr
    }
}
