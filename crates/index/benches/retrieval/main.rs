//! How often `search --files` puts the right file first, and the weights that would do it best.
//!
//! `cargo bench -p shiftboss-index --bench retrieval -- TREES FILE... [--model NAME]`
//!
//! Each line of a FILE has `id`, `repo`, `query` and `gold_files`, and perhaps `secondary_files` and a `root` to index. Its
//! tree is `TREES/<pypi>` or, without that field, `TREES/<repository's name>-<base_commit>`. Rows without a tree are left out.

mod fit;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use shiftboss_index::{Index, SIGNALS, Signals, WEIGHTS};

const FOLDS: usize = 10;

#[derive(Deserialize)]
struct Row {
    repo: String,
    base_commit: String,
    pypi: Option<String>,
    root: Option<String>,
    query: String,
    gold_files: Vec<String>,
    #[serde(default)]
    secondary_files: Vec<String>,
}

pub struct Case {
    file: String,
    repo: String,
    /// Each candidate, and whether it is a right answer.
    pub candidates: Vec<(Signals, bool)>,
    right_answers: usize,
}

fn main() {
    let mut arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let model = arguments
        .iter()
        .position(|argument| argument == "--model")
        .map(|at| arguments.drain(at..at + 2).next_back().unwrap());
    let Some((trees, files)) = arguments.split_first() else {
        return println!("usage: retrieval TREES FILE... [--model NAME]");
    };
    let cases: Vec<Case> = files.iter().flat_map(|file| cases(Path::new(trees), file, model.as_deref())).collect();
    let all: Vec<&Case> = cases.iter().collect();

    report("with the built-in weights", &all, |_| WEIGHTS.into());
    if model.is_some() {
        let meaning = SIGNALS.len() - 1;
        return report("with those, but without the model", &all, |_| [&WEIGHTS[..meaning], &[0.0]].concat());
    }
    let without = |held_out: &dyn Fn(usize, &Case) -> bool| {
        fit::weights(
            &all.iter()
                .enumerate()
                .filter(|(at, case)| !held_out(*at, case))
                .map(|(_, case)| *case)
                .collect::<Vec<_>>(),
        )
    };
    let by_fold: Vec<_> = (0..FOLDS).map(|fold| without(&|at, _| at % FOLDS == fold)).collect();
    report("cross-validated in ten folds", &all, |at| by_fold[at % FOLDS].clone());
    let repos: BTreeSet<&str> = cases.iter().map(|case| case.repo.as_str()).collect();
    let by_repo: BTreeMap<_, _> = repos.into_iter().map(|repo| (repo, without(&|_, case| case.repo == repo))).collect();
    report("each repository held out in turn", &all, |at| by_repo[all[at].repo.as_str()].clone());
    println!("  and by repository, for {}:", cases[0].file);
    for (repo, weights) in &by_repo {
        summarise(
            repo,
            all.iter()
                .filter(|case| case.repo == *repo && case.file == cases[0].file)
                .map(|case| case.measure(weights)),
        );
    }
    println!("\nfitted to all rows:");
    SIGNALS.iter().zip(fit::weights(&all)).for_each(|(name, weight)| println!("    {name} = {weight:.2},"));
}

fn cases(trees: &Path, file: &str, model: Option<&str>) -> Vec<Case> {
    let cache = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("retrieval");
    let embedder = model.map(|model| shiftboss_embed::local(model, &cache).into());
    let mut indexes = BTreeMap::new();
    let text = std::fs::read_to_string(file).unwrap_or_else(|error| panic!("{file}: {error}"));
    let case = |row: Row| {
        let name = row.pypi.unwrap_or_else(|| format!("{}-{}", row.repo.rsplit('/').next().unwrap(), row.base_commit));
        let root = row.root.filter(|root| root != ".").unwrap_or_default();
        let tree = trees.join(name).join(&root).canonicalize().ok()?;
        let index = indexes
            .entry(tree.clone())
            .or_insert_with(|| Index::open(&tree, &cache).unwrap().with_embedder(embedder.clone()));
        index.embed(|_, _| {}).unwrap();
        let right: BTreeSet<PathBuf> = row.gold_files.iter().chain(&row.secondary_files).map(PathBuf::from).collect();
        let found = index.explain(&row.query).unwrap().into_iter();
        let candidates = found.map(|(path, signals)| (signals, right.contains(&Path::new(&root).join(path)))).collect();
        Some(Case { file: file.rsplit('/').next()?.into(), repo: row.repo, candidates, right_answers: right.len() })
    };
    text.lines().map(|line| serde_json::from_str(line).unwrap()).filter_map(case).collect()
}

impl Case {
    /// Acc@1, Acc@5 and NDCG@10.
    fn measure(&self, weights: &[f32]) -> [f32; 3] {
        let mut ranked: Vec<_> =
            self.candidates.iter().map(|(signals, right)| (fit::score(signals, weights), *right)).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let within = |count| f32::from(ranked.iter().take(count).any(|(_, right)| *right));
        let gain = |place: usize| (place as f32 + 2.0).log2().recip();
        let gained: f32 =
            ranked.iter().take(10).enumerate().filter(|(_, (_, right))| *right).map(|(place, _)| gain(place)).sum();
        [within(1), within(5), gained / (0..self.right_answers.min(10)).map(gain).sum::<f32>()]
    }
}

fn report(title: &str, cases: &[&Case], weights_for: impl Fn(usize) -> Vec<f32>) {
    println!("\n{title}:");
    for file in cases.iter().map(|case| &case.file).collect::<BTreeSet<_>>() {
        summarise(
            file,
            cases
                .iter()
                .enumerate()
                .filter(|(_, case)| case.file == *file)
                .map(|(at, case)| case.measure(&weights_for(at))),
        );
    }
}

fn summarise(name: &str, measures: impl Iterator<Item = [f32; 3]>) {
    let measures: Vec<_> = measures.collect();
    let [first, five, ndcg] =
        [0, 1, 2].map(|kind| measures.iter().map(|measure| measure[kind]).sum::<f32>() / measures.len() as f32);
    if !measures.is_empty() {
        println!(
            "  {name:28} {:4} rows   Acc@1 {:5.1}   Acc@5 {:5.1}   NDCG@10 {ndcg:.3}",
            measures.len(),
            100.0 * first,
            100.0 * five
        );
    }
}
