//! Finds the files that an import or a mention stands for, by the ends of their paths. No build file is read.

use std::collections::HashMap;

use crate::language::Language;

/// The stems of files that stand for their folder.
const FOLDER_STEMS: &[&str] = &["__init__", "index", "mod", "lib"];
const MOST_PACKAGE_FILES: usize = 30;

pub(crate) struct Modules<'a> {
    paths: Vec<&'a str>,
    /// Each file under the last part of its module's name.
    by_name: HashMap<&'a str, Vec<usize>>,
    /// Each file under the name of its folder.
    by_folder: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Modules<'a> {
    /// A file's number is its place in `paths`.
    pub fn new(paths: impl Iterator<Item = &'a str>) -> Self {
        let mut modules = Self { paths: paths.collect(), by_name: HashMap::new(), by_folder: HashMap::new() };
        for (file, path) in modules.paths.iter().enumerate() {
            modules.by_name.entry(last_part(module_of(path))).or_default().push(file);
            modules.by_folder.entry(last_part(folder_of(path))).or_default().push(file);
        }
        modules
    }

    /// The files that best fit a path, perhaps from another machine, or a dotted name such as `pkg.module.Class`.
    pub fn mentioned_by(&self, mention: &str) -> Vec<usize> {
        let namesakes = self.named(module_of(mention)).chain(self.in_folder_named(folder_of(mention)));
        let mut by_path = best(namesakes, |file| shared_ending(self.paths[file], mention));
        by_path.sort_unstable();
        by_path.dedup();
        if !by_path.is_empty() || mention.contains('/') {
            return by_path;
        }
        let dotted = mention.replace('.', "/");
        let mut modules = prefixes(&dotted).filter(|module| module.contains('/'));
        modules.find_map(|module| Some(self.ending_in(module)).filter(|files| !files.is_empty())).unwrap_or_default()
    }

    /// The files that `import`, as [`crate::syntax::scan_imports`] gives it, brings into the file `from`.
    pub fn imported_by(&self, from: usize, import: &str) -> Vec<usize> {
        let importer = self.paths[from];
        let Some(language) = Language::of_path(importer) else { return Vec::new() };
        let kin =
            |file: &usize| *file != from && Language::of_path(self.paths[*file]).map(family) == Some(family(language));
        let nearest = |files: Vec<usize>| {
            let closeness =
                |file: usize| self.paths[file].split('/').zip(importer.split('/')).take_while(|(a, b)| a == b).count();
            best(files.into_iter().filter(kin), |file| 1 + closeness(file)).first().map(|&file| vec![file])
        };
        let found = match language {
            Language::Go | Language::CSharp => {
                let package = if language == Language::Go { import.into() } else { import.replace('.', "/") };
                let fit = |file: usize| {
                    let folder = folder_of(self.paths[file]);
                    let shared = shared_ending(folder, &package);
                    // A Go import ends in the whole folder; else `errors` would be any folder of that name.
                    if language == Language::Go && package.split('/').count() == 1 { 0 } else { shared }
                };
                Some(
                    best(self.in_folder_named(&package).filter(kin), fit)
                        .into_iter()
                        .take(MOST_PACKAGE_FILES)
                        .collect(),
                )
            }
            Language::Python if import.starts_with('.') => {
                let name = import.trim_start_matches('.');
                let up = "../".repeat(import.len() - name.len() - 1);
                let target = joined(folder_of(importer), &format!("{up}{}", name.replace('.', "/")));
                prefixes(&target).take(2).find_map(|module| nearest(self.exactly(module)))
            }
            Language::Rust => {
                let is_anchor = |part: &&str| matches!(*part, "crate" | "self" | "super");
                let target = import.split("::").filter(|part| !is_anchor(part)).collect::<Vec<_>>().join("/");
                let first = import.split("::").next().unwrap_or_default();
                let root = importer.rfind("src/").map_or("", |at| &importer[..at + 3]);
                let base = match first {
                    "crate" => root,
                    "super" => folder_of(module_of(importer)),
                    _ if importer.ends_with("main.rs") || importer.ends_with("lib.rs") => folder_of(importer),
                    _ => module_of(importer),
                };
                let local = prefixes(&target).find_map(|module| nearest(self.exactly(&joined(base, module))));
                // Another crate of the workspace, whose folder often lacks the project's prefix.
                let crate_folders =
                    [first.into(), first.replace('_', "-"), first.rsplit('_').next().unwrap_or(first).into()];
                local.or_else(|| {
                    crate_folders.iter().find_map(|folder: &String| nearest(self.ending_in(&format!("{folder}/src"))))
                })
            }
            Language::Python | Language::Java | Language::Kotlin | Language::Php if !import.ends_with(".php") => {
                let target = import.replace(['.', '\\'], "/");
                // PHP maps the first part of a namespace to a folder of any name.
                let unrooted = target.split_once('/').filter(|_| language == Language::Php).map(|(_, rest)| rest);
                prefixes(&target).take(2).chain(unrooted).find_map(|module| nearest(self.ending_in(module)))
            }
            _ => {
                let module = if Language::of_path(import).is_some() { module_of(import) } else { import };
                let header = |files: Vec<usize>| {
                    files
                        .into_iter()
                        .filter(|&file| {
                            family(language) != Language::C || last_part(self.paths[file]) == last_part(import)
                        })
                        .collect()
                };
                let is_package = family(language) == Language::JavaScript && !import.contains('/');
                let beside = || nearest(header(self.exactly(&joined(folder_of(importer), module))));
                let anywhere = || nearest(header(self.ending_in(module.trim_start_matches(['.', '/', '@', '~']))));
                if is_package && !import.starts_with('.') { None } else { beside().or_else(anywhere) }
            }
        };
        found.unwrap_or_default()
    }

    fn named(&self, module: &str) -> impl Iterator<Item = usize> {
        self.by_name.get(last_part(module)).into_iter().flatten().copied()
    }

    fn in_folder_named(&self, folder: &str) -> impl Iterator<Item = usize> {
        self.by_folder.get(last_part(folder)).into_iter().flatten().copied()
    }

    fn exactly(&self, module: &str) -> Vec<usize> {
        self.named(module).filter(|&file| module_of(self.paths[file]) == module).collect()
    }

    fn ending_in(&self, module: &str) -> Vec<usize> {
        let parts = module.split('/').count();
        self.named(module).filter(|&file| shared_ending(module_of(self.paths[file]), module) == parts).collect()
    }
}

/// Languages that import each other's files count as one.
fn family(language: Language) -> Language {
    match language {
        Language::TypeScript => Language::JavaScript,
        Language::Cpp => Language::C,
        Language::Kotlin => Language::Java,
        other => other,
    }
}

/// The files that share the highest fit above zero.
fn best(files: impl Iterator<Item = usize>, fit: impl Fn(usize) -> usize) -> Vec<usize> {
    let fits: Vec<_> = files.map(|file| (file, fit(file))).collect();
    let highest = fits.iter().map(|&(_, fit)| fit).fold(1, usize::max);
    fits.into_iter().filter(|&(_, fit)| fit == highest).map(|(file, _)| file).collect()
}

fn shared_ending(a: &str, b: &str) -> usize {
    a.rsplit('/').zip(b.rsplit('/')).take_while(|(a, b)| a == b).count()
}

/// `a/b/c`, `a/b`, `a`: an import may go on to name something inside the module.
fn prefixes(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| Some(path.rsplit_once('/')?.0))
}

fn last_part(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

fn module_of(path: &str) -> &str {
    let module = path.rsplit_once('.').filter(|(_, extension)| !extension.contains('/')).map_or(path, |(stem, _)| stem);
    if FOLDER_STEMS.contains(&last_part(module)) { folder_of(module) } else { module }
}

fn joined(folder: &str, relative: &str) -> String {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." => parts.truncate(parts.len().saturating_sub(1)),
            _ => parts.push(part),
        }
    }
    if parts.last() == Some(&"index") {
        parts.pop();
    }
    parts.join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn imports_resolve_in_each_style() {
        let cases = [
            ("app/views/a.py", "..db.Model", "app/db/__init__.py"),
            ("app/views/b.py", "app.util.slug", "app/util.py"),
            ("web/ui/a.tsx", "../api.js", "web/api.ts"),
            ("web/ui/b.ts", "../state", "web/state/index.ts"),
            ("x/src/a.rs", "crate::net::Client", "x/src/net/mod.rs"),
            ("x/src/b.rs", "my_core::Event", "core/src/lib.rs"),
            ("cmd/main.go", "example.com/m/pkg/log", "pkg/log/log.go"),
            ("j/A.java", "com.acme.B", "j/com/acme/B.java"),
            ("c/main.c", "util.h", "c/util.h"),
            ("p/a.php", "App\\Models\\User", "p/src/Models/User.php"),
        ];
        let paths: Vec<_> =
            ["c/util.c"].into_iter().chain(cases.iter().flat_map(|&(from, _, to)| [from, to])).collect();
        let modules = Modules::new(paths.into_iter());
        for (case, (_, import, _)) in cases.iter().enumerate() {
            assert_eq!(modules.imported_by(2 * case + 1, import), [2 * case + 2], "{import}");
        }
        assert!(modules.imported_by(1, "os.path").is_empty());
    }
}
