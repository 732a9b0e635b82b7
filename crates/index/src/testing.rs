//! What the tests share.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

use crate::Index;

/// A workspace, with a cache beside it.
pub struct Project {
    pub root: PathBuf,
    pub cache: PathBuf,
    _folder: TempDir,
}

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        let base = folder.path().canonicalize().unwrap();
        let project = Self { root: base.join("project"), cache: base.join("cache"), _folder: folder };
        fs::create_dir(&project.root).unwrap();
        files.iter().for_each(|(path, text)| project.write(path, text));
        project
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn make_pipe(&self, path: &str) {
        assert!(Command::new("mkfifo").arg(self.root.join(path)).status().unwrap().success());
    }

    pub fn index(&self) -> Index {
        Index::open(&self.root, &self.cache).unwrap()
    }
}

pub fn best_files(index: &Index, query: &str) -> Vec<String> {
    index.search_files(query, 10).unwrap().into_iter().map(|hit| hit.path).collect()
}

pub fn shown(items: Vec<impl ToString>) -> Vec<String> {
    items.iter().map(ToString::to_string).collect()
}

pub fn seeded() -> ProptestConfig {
    ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() }
}

/// Keywords, punctuation and arbitrary characters in any order.
pub fn code_like() -> impl Strategy<Value = String> {
    const PIECES: &str = "def |class |fn |func |type |struct |typedef |#define |#include |import |from |use |require\
        |const |function |mod |\n|\n|\n  |\t| |(|)|{|}|<|>|::|.|,|;| = |\"|'|*|_|é|索|İ|getURL|x|\r\n";
    let piece = prop_oneof![
        6 => prop::sample::select(PIECES.split('|').collect::<Vec<_>>()).prop_map(String::from),
        1 => any::<char>().prop_map(String::from),
    ];
    prop::collection::vec(piece, 0..80).prop_map(|pieces| pieces.concat())
}
