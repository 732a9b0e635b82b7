//! What a file is for, judged by its path.

/// Ordered by how likely a reader is to want the file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub(crate) enum Role {
    Source,
    Test,
    Example,
    Docs,
    /// Or generated: either way, nobody edits it here.
    Vendored,
}

impl Role {
    pub fn of(original: &str) -> Self {
        let path = original.to_ascii_lowercase();
        let (folders, name) = path.rsplit_once('/').unwrap_or(("", &path));
        let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
        let under = |names: &[&str]| folders.split('/').any(|folder| names.contains(&folder));
        let ends = |text: &str, endings: &[&str]| endings.iter().any(|ending| text.ends_with(ending));

        if under(&["vendor", "_vendor", "vendored", "third_party", "thirdparty", "extern", "dist", "generated"])
            || ends(stem, &[".min", ".pb", "_pb2", "-lock", ".generated"])
            || matches!(extension, "lock" | "sum" | "map" | "po" | "svg")
        {
            Self::Vendored
        } else if under(&["test", "tests", "__tests__", "spec", "testdata", "fixtures", "e2e"])
            || stem.starts_with("test_")
            || matches!(stem, "test" | "tests" | "conftest")
            || ends(stem, &["_test", "_tests", ".test", ".spec", "_spec"])
            || ends(&original[..original.rfind('.').unwrap_or(0)], &["Test", "Tests"])
        {
            Self::Test
        } else if under(&["doc", "docs", "documentation"])
            || matches!(extension, "md" | "mdx" | "rst" | "adoc")
            || (extension == "txt" && stem != "cmakelists" && !stem.starts_with("requirements"))
            || matches!(name, "readme" | "changelog" | "changes" | "license" | "news" | "authors")
        {
            Self::Docs
        } else if under(&["examples", "samples", "demos", "benches", "benchmarks", "tutorials"]) {
            Self::Example
        } else {
            Self::Source
        }
    }

    /// The words by which a query asks for such files.
    pub fn asked_for_by(self) -> &'static [&'static str] {
        match self {
            Self::Source => &[],
            Self::Test => &["test", "tests", "fixture", "fixtures"],
            Self::Example => &["example", "examples", "benchmark", "benchmarks", "tutorial"],
            Self::Docs => &["doc", "docs", "documentation", "readme", "changelog", "guide"],
            Self::Vendored => &["vendor", "vendored", "generated", "lockfile"],
        }
    }
}
