//! Finds the files that an import or a mention stands for, by the ends of their paths. No build file is read.

use std::sync::Arc;

use foldhash::HashMap;

use crate::language::Language;

/// The stems of files that stand for their folder.
const FOLDER_STEMS: &[&str] = &["__init__", "index", "mod", "lib"];
const MOST_PACKAGE_FILES: usize = 30;

pub(crate) struct Modules {
    paths: Vec<Arc<str>>,
    /// Each file under the last part of its module's name.
    by_name: HashMap<u64, Vec<usize>>,
    /// Each file under the name of its folder.
    by_folder: HashMap<u64, Vec<usize>>,
}

impl Modules {
    /// A file's number is its place in `paths`.
    pub fn new(paths: impl Iterator<Item = Arc<str>>) -> Self {
        let mut modules = Self { paths: paths.collect(), by_name: HashMap::default(), by_folder: HashMap::default() };
        for (file, path) in modules.paths.iter().enumerate() {
            modules.by_name.entry(key(module_of(path))).or_default().push(file);
            modules.by_folder.entry(key(folder_of(path))).or_default().push(file);
        }
        modules
    }

    /// The files that best fit a path, perhaps from another machine, or a dotted name such as `pkg.module.Class`.
    pub fn mentioned_by(&self, mention: &str) -> Vec<usize> {
        let namesakes = self.named(module_of(mention)).chain(self.in_folder_named(folder_of(mention)));
        let mut by_path = best(namesakes, |file| shared_ending(&self.paths[file], mention));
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
        let file = match Language::of_path(&self.paths[from]) {
            // A Go import with no slash is of the standard library.
            Some(Language::Go) if import.contains('/') => return self.package(from, import),
            Some(Language::CSharp) => return self.package(from, &import.replace('.', "/")),
            Some(Language::Go) | None => None,
            Some(Language::Rust) => self.rust_module(from, import),
            Some(Language::Python) if import.starts_with('.') => self.relative_python_module(from, import),
            Some(Language::Python | Language::Java | Language::Kotlin) => self.dotted_module(from, import),
            // PHP maps the first part of a namespace to a folder of any name.
            Some(Language::Php) if import.contains('\\') => {
                import.split_once('\\').and_then(|(_, rest)| self.dotted_module(from, &rest.replace('\\', ".")))
            }
            Some(Language::JavaScript | Language::TypeScript) if !import.contains(['/', '.']) => None,
            Some(_) => self.file_at(from, import),
        };
        file.into_iter().collect()
    }

    fn package(&self, from: usize, package: &str) -> Vec<usize> {
        let members = self.in_folder_named(package).filter(|&file| self.can_import(from, file));
        let mut members = best(members, |file| shared_ending(folder_of(&self.paths[file]), package));
        members.truncate(MOST_PACKAGE_FILES);
        members
    }

    fn rust_module(&self, from: usize, import: &str) -> Option<usize> {
        let importer = &*self.paths[from];
        let (first, rest) = import.split_once("::").unwrap_or((import, ""));
        let own = if importer.ends_with("/main.rs") { folder_of(importer) } else { module_of(importer) };
        let (base, target) = match first {
            "crate" => (importer.rfind("src/").map_or("", |at| &importer[..at + "src".len()]), rest),
            "super" => (folder_of(own), rest),
            "self" => (own, rest),
            _ => (own, import),
        };
        let target = target.replace("::", "/");
        prefixes(&target).find_map(|module| self.nearest(from, self.exactly(&joined(base, module)))).or_else(|| {
            // Another crate of the workspace, whose folder often lacks the project's prefix.
            let folders = [first, &first.replace('_', "-"), first.rsplit('_').next()?];
            folders.iter().find_map(|folder| self.nearest(from, self.ending_in(&format!("{folder}/src"))))
        })
    }

    fn relative_python_module(&self, from: usize, import: &str) -> Option<usize> {
        let name = import.trim_start_matches('.');
        let up = "../".repeat(import.len() - name.len() - 1);
        let target = joined(folder_of(&self.paths[from]), &(up + &name.replace('.', "/")));
        prefixes(&target).take(2).find_map(|module| self.nearest(from, self.exactly(module)))
    }

    fn dotted_module(&self, from: usize, import: &str) -> Option<usize> {
        prefixes(&import.replace('.', "/")).take(2).find_map(|module| self.nearest(from, self.ending_in(module)))
    }

    /// A path beside the importer, or else under some search path. Only a header's extension is taken at its word.
    fn file_at(&self, from: usize, import: &str) -> Option<usize> {
        let module = if Language::of_path(import).is_some() { module_of(import) } else { import };
        let is_include = self.family_of(from) == Some(Language::C);
        let pick = |mut files: Vec<usize>| {
            files.retain(|&file| !is_include || last_part(&self.paths[file]) == last_part(import));
            self.nearest(from, files)
        };
        pick(self.exactly(&joined(folder_of(&self.paths[from]), module)))
            .or_else(|| pick(self.ending_in(module.trim_start_matches(['.', '/', '@', '~']))))
    }

    /// Of `files`, the one that shares the most folders with `from`.
    fn nearest(&self, from: usize, files: Vec<usize>) -> Option<usize> {
        let folders = |file: usize| self.paths[file].split('/');
        let closeness = |file| 1 + folders(file).zip(folders(from)).take_while(|(a, b)| a == b).count();
        best(files.into_iter().filter(|&file| self.can_import(from, file)), closeness).first().copied()
    }

    fn can_import(&self, from: usize, file: usize) -> bool {
        file != from && self.family_of(file) == self.family_of(from)
    }

    fn family_of(&self, file: usize) -> Option<Language> {
        Language::of_path(&self.paths[file]).map(family)
    }

    fn named(&self, module: &str) -> impl Iterator<Item = usize> {
        self.by_name.get(&key(module)).into_iter().flatten().copied()
    }

    fn in_folder_named(&self, folder: &str) -> impl Iterator<Item = usize> {
        self.by_folder.get(&key(folder)).into_iter().flatten().copied()
    }

    fn exactly(&self, module: &str) -> Vec<usize> {
        self.named(module).filter(|&file| module_of(&self.paths[file]) == module).collect()
    }

    fn ending_in(&self, module: &str) -> Vec<usize> {
        let parts = module.split('/').count();
        self.named(module).filter(|&file| shared_ending(module_of(&self.paths[file]), module) == parts).collect()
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

fn key(path: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(last_part(path).as_bytes())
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
        let modules = Modules::new(paths.into_iter().map(Arc::from));
        for (case, (_, import, _)) in cases.iter().enumerate() {
            assert_eq!(modules.imported_by(2 * case + 1, import), [2 * case + 2], "{import}");
        }
        assert!(modules.imported_by(1, "os.path").is_empty());
    }
}
