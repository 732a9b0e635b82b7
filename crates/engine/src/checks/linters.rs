//! Finds the linters that a project is set up for and that are installed.

use shiftboss_tools::{Files, Linter, Target};

use super::detect::on_path;

const PYTHON: &[&str] = &["py", "pyi"];
const SCRIPTS: &[&str] = &["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts", "vue"];

pub fn detect(files: &Files) -> Vec<Linter> {
    let names: Vec<String> = files
        .root()
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect();
    let has = |starts: &[&str]| names.iter().any(|name| starts.iter().any(|start| name.starts_with(start)));
    let says =
        |name: &str, text: &str| has(&[name]) && files.project_text(name).is_some_and(|content| content.contains(text));
    let linter = |wanted: bool, program: &str, options: &str, endings, target| {
        let own = [".venv/bin", "venv/bin", "node_modules/.bin"].map(|folder| format!("{folder}/{program}"));
        let own = wanted.then(|| own.into_iter().find(|path| files.root().join(path).exists()))?;
        let program = own.or_else(|| on_path(program).map(|_| program.to_owned()))?;
        Some(Linter { command: format!("{program}{options}"), endings, target })
    };
    let ruff = has(&["ruff.toml", ".ruff.toml"]) || says("pyproject.toml", "[tool.ruff");
    let flake8 = has(&[".flake8"]) || says("setup.cfg", "[flake8]") || says("tox.ini", "[flake8]");
    let clippy = has(&["clippy.toml", ".clippy.toml"]) || says("Cargo.toml", "lints.clippy]");
    let found = [
        linter(
            ruff,
            "ruff",
            " check --no-fix --no-cache --force-exclude --output-format concise",
            PYTHON,
            Target::Files,
        )
        .or_else(|| linter(flake8, "flake8", "", PYTHON, Target::Files)),
        linter(has(&["eslint.config."]), "eslint", " --no-warn-ignored", SCRIPTS, Target::Files)
            .or_else(|| linter(has(&[".eslintrc"]), "eslint", "", SCRIPTS, Target::Files)),
        linter(has(&["go.mod"]), "go", " vet", &["go"], Target::Folders),
        linter(clippy, "cargo", " clippy --quiet --workspace --message-format short", &["rs"], Target::Nothing),
        linter(has(&[".shellcheckrc"]), "shellcheck", " --format gcc", &["sh", "bash"], Target::Files),
    ];
    found.into_iter().flatten().collect()
}
