//! The signals that need a file's name, imports or text, and so are worked out for the leading files only.

use super::evidence::Evidence;
use super::query::{Query, TITLE, WHOLE};
use super::signals::{Signal, Signals};
use super::wording;
use crate::role::Role;
use crate::store::Snapshot;
use crate::terms::{Stems, Term, identifiers};
use crate::workspace::Workspace;

const TESTS_HEARD: usize = 5;
const LEADERS_HEARD: usize = 10;
/// The names of files that stand for their folder.
const FACADES: &[&str] = &["__init__", "index", "mod", "lib"];

pub(super) fn examine(
    snapshot: &Snapshot,
    workspace: &Workspace,
    query: &Query,
    evidence: &Evidence,
    files: &mut [(usize, Signals)],
) {
    let mut stems = Stems::default();
    let names: Vec<Vec<Term>> =
        files.iter().map(|(file, _)| name_terms(&snapshot.files[*file].path, &mut stems)).collect();
    for ((file, signals), name) in files.iter_mut().zip(&names) {
        let share = |reading: usize| {
            name.iter().filter(|term| query.terms.get(term).is_some_and(|weights| weights[reading] > 0.0)).count()
                as f32
                / name.len().max(1) as f32
        };
        (signals[Signal::NameInTitle], signals[Signal::NameInQuery]) = (share(TITLE), share(WHOLE));
        signals[Signal::ShortName] = query.shortness() * share(TITLE);
        let path = &*snapshot.files[*file].path;
        let words = stems.all_in(path.rsplit_once('.').map_or(path, |(name, _)| name));
        signals[Signal::PathCovered] =
            words.iter().filter(|term| query.terms.contains_key(term)).count() as f32 / words.len().max(1) as f32;
        signals[Signal::Facade] = f32::from(FACADES.contains(&stem_of(&snapshot.files[*file].path)));
    }
    if query.word_count > 1 {
        wording::compare(snapshot, workspace, query, evidence, files);
        hear_tests(snapshot, evidence, &names, files);
        hear_leaders(snapshot, files);
        for (_, signals) in files {
            signals[Signal::ShortNeighbours] = query.shortness() * signals[Signal::Neighbours];
            signals[Signal::ShortDescribed] = query.shortness() * signals[Signal::DescribedByProse];
        }
    }
}

fn stem_of(path: &str) -> &str {
    path.rsplit('/').next().and_then(|name| name.split('.').next()).unwrap_or_default()
}

fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The words of a file's name, or of its folder's if it stands for that.
fn name_terms(path: &str, stems: &mut Stems) -> Vec<Term> {
    let name = Some(stem_of(path)).filter(|stem| !FACADES.contains(stem)).unwrap_or_else(|| stem_of(folder_of(path)));
    let parts = identifiers(name).flat_map(|(_, word)| crate::terms::parts(word));
    parts.flat_map(|part| stems.terms_of(part)).collect()
}

/// A test that matches speaks for the code that it tests.
fn hear_tests(snapshot: &Snapshot, evidence: &Evidence, names: &[Vec<Term>], files: &mut [(usize, Signals)]) {
    let tests = (0..snapshot.files.len()).filter(|file| snapshot.files[*file].role == Role::Test);
    let mut tests: Vec<(usize, f32)> =
        tests.map(|file| (file, evidence.fit(snapshot, file))).filter(|(_, fit)| *fit > 0.0).collect();
    tests.sort_by(|a, b| b.1.total_cmp(&a.1));
    let mut stems = Stems::default();
    for (place, (test, fit)) in tests.into_iter().take(TESTS_HEARD).enumerate() {
        let (words, imports) = (stems.all_in(&snapshot.files[test].path), snapshot.imported_by(test));
        let voice = fit.min(1.0) / (1.0 + place as f32).sqrt();
        for ((file, signals), name) in
            files.iter_mut().zip(names).filter(|((file, _), _)| snapshot.files[*file].role == Role::Source)
        {
            let is_namesake = !name.is_empty() && name.iter().all(|term| words.contains(term));
            signals[Signal::TestedBy] = signals[Signal::TestedBy].max(voice * f32::from(is_namesake));
            signals[Signal::ImportedByTests] +=
                voice * f32::from(imports.contains(file)) / (imports.len().max(1) as f32).sqrt();
        }
    }
}

fn hear_leaders(snapshot: &Snapshot, files: &mut [(usize, Signals)]) {
    let leaders: Vec<(usize, f32)> = files
        .iter()
        .zip(1_u8..)
        .take(LEADERS_HEARD)
        .map(|((file, _), place)| (*file, 0.4 / f32::from(place)))
        .collect();
    let imports: Vec<Vec<usize>> = files.iter().map(|(file, _)| snapshot.imported_by(*file)).collect();
    for (at, (file, signals)) in files.iter_mut().enumerate() {
        for (place, (leader, voice)) in leaders.iter().enumerate().filter(|(_, (leader, _))| leader != file) {
            signals[Signal::ImportedByLeaders] += voice * f32::from(imports[place].contains(file));
            signals[Signal::ImportsLeaders] += voice * f32::from(imports[at].contains(leader));
            signals[Signal::Neighbours] +=
                voice * f32::from(folder_of(&snapshot.files[*leader].path) == folder_of(&snapshot.files[*file].path));
        }
    }
}
