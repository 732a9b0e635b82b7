//! Compilers, test runners, linters, build tools and interpreters.

use crate::programs::row::Class::*;
use crate::programs::row::{Row, row};

/// The checks that come from npm, under the name of their package.
pub(crate) const NODE_TOOLS: &str = "tsc vue-tsc svelte-check jest vitest mocha ava tap eslint prettier stylelint \
    biome oxlint playwright cypress next vite webpack rollup esbuild ng nx turbo astro markdownlint pyright knip";

#[rustfmt::skip]
pub(super) const ROWS: &[Row] = &[
    // Rust.
    row("cargo", "--config|-Z", Unknown, "cargo test --config build.rustc-wrapper=./x"),
    row("cargo", "test|t|build|b|check|c|clippy|fmt|doc|bench|nextest|llvm-cov|tarpaulin|expand|machete|fix", Check,
        "cargo +nightly test"),
    row("cargo", "insta|miri|deny test|check", Check, "cargo insta test"),
    row("cargo", "metadata|tree|version|help|locate-project|pkgid|verify-project|read-manifest", Query,
        "cargo tree -d"),
    row("cargo", "--list $", Query, "cargo --list"),
    row("cargo", "new|init", Write, "cargo new crates/parser"),
    row("rustfmt", "--check", Check, "rustfmt --check src/lib.rs"),
    // Go.
    row("go", "test|build|vet|fmt", Check, "go test ./..."),
    row("go", "list|version|env|doc|help", Query, "go list ./..."),
    row("go", "mod graph|why|verify", Query, "go mod graph"),
    row("go", "tool cover", Check, "go tool cover -func=cover.out"),
    row("golangci-lint", "run|version|linters", Check, "golangci-lint run"),
    row("gofmt goimports gofumpt shfmt", "-w", Format, "gofmt -w main.go"),
    // Python.
    row("pytest py.test", "--pastebin", Network, "pytest --pastebin=all"),
    row("ruff black isort", "--check|--diff|--check-only", Check, "black --check ."),
    row("ruff", "format|check", Format, "ruff format src"),
    row("ruff", "rule|version|config|linter", Query, "ruff rule E501"),
    row("coverage", "report|html|xml|json|combine|lcov", Check, "coverage report -m"),
    row("json.tool", "", Filter, "python -m json.tool data.json"),
    row("venv virtualenv", "", Write, "python3 -m venv .venv"),
    row("uv", "venv", Write, "uv venv"),
    row("source .", ".venv/bin/activate|venv/bin/activate|./.venv/bin/activate|./venv/bin/activate $", Check,
        ". .venv/bin/activate"),
    row("python", "-c", Inline, "python3 -c 'print(1)'"),
    row("python", "manage.py|./manage.py test|check", Check, "python manage.py test"),
    row("python", "setup.py install|develop", Install(super::PYPI), "python setup.py install"),
    row("pre-commit", "run", Check, "pre-commit run --all-files"),
    // JavaScript.
    row("node", "-e|-p|--eval|--print", Inline, "node -e 1"),
    row("node", "--test|--check|-c --require|-r|--import|--loader", Unknown, "node --test -r ./hook.js"),
    row("node", "--test|--check|-c", Check, "node --test"),
    row("prettier eslint stylelint", "--write|-w|--fix", Format, "prettier --write src"),
    row("deno", "* http*://*", Network, "deno test https://example.com/a.ts"),
    row("deno biome", "test|check|lint|fmt|format|ci", Check, "deno lint"),
    row("playwright cypress", "test|run", Check, "playwright test"),
    row("next vite ng astro nuxt", "build|lint|test|check", Check, "vite build"),
    // Build tools, by target.
    row("make", "--eval|-E|-f|--file|--makefile", Unknown, "make -f other.mk test"),
    row("make ninja rake", "<check>|help...", Check, "make -j4 lint test"),
    row("gradle", "-I|--init-script", Unknown, "gradle -I x.gradle test"),
    row("gradle sbt ant lein", "<check>|clean|tasks|dependencies|projects|jar|classes...", Check,
        "./gradlew clean :app:test"),
    row("just task", "--list|-l|--summary $", Query, "just --list"),
    row("cmake", "-E|-P|--install|--target|-t", Unknown, "cmake -P script.cmake"),
    row("dotnet bazel bazelisk swift zig mix stack cabal dart flutter meson dune rails composer xcodebuild",
        "test|build|compile|check|analyze|format|fmt|lint|credo|query|runtest", Check, "dotnet test"),
    row("dotnet", "--info|--list-sdks $", Query, "dotnet --info"),
    row("terraform tofu", "validate|fmt|version", Check, "terraform validate"),
    row("helm buf", "lint|template", Check, "helm lint chart"),
    row("mkdocs mdbook", "build|test", Check, "mdbook build"),
    // Other interpreters.
    row("ruby perl", "-e|-E", Inline, "perl -ne print"),
    row("php", "-r", Inline, "php -r 'echo 1;'"),
    row("ruby", "-c", Check, "ruby -c app.rb"),
    row("php", "-l", Check, "php -l index.php"),
    row("php", "artisan test", Check, "php artisan test"),
    row("python node ruby perl php lua", "$$", Inline, "python3"),
    row("python node ruby perl", "*- $", Inline, "python3 -"),
    row("python node ruby perl php lua java deno bun", "", Unknown, "python3 tools/report.py"),
    // Tools that do nothing but format, check or compile.
    row("rustfmt black isort yapf autopep8", "", Format, "black src"),
    row("clang-format", "-i", Format, "clang-format -i main.c"),
    row("pytest py.test unittest doctest tox nox mypy pyright ty pylint flake8 pyflakes pycodestyle \
         pydocstyle bandit vulture ruff compileall py_compile tsc vue-tsc svelte-check jest vitest mocha ava \
         tap eslint prettier stylelint oxlint knip webpack rollup esbuild markdownlint gofmt goimports \
         gofumpt staticcheck rustc gcc g++ cc c++ clang clang++ javac kotlinc cmake ctest clang-format \
         clang-tidy cppcheck rspec rubocop standardrb phpunit pest phpstan psalm phpcs shellcheck shfmt bats \
         yamllint hadolint actionlint codespell typos ktlint swiftlint luacheck sphinx-build", "", Check,
        "pytest -x tests"),
];
