//! Package managers.

use crate::programs::row::Class::*;
use crate::programs::row::{Row, row};

pub(crate) const NPM: &str = "registry.npmjs.org registry.yarnpkg.com";
pub(crate) const PYPI: &str = "pypi.org files.pythonhosted.org";
const CRATES: &str = "crates.io index.crates.io static.crates.io";
const GO: &str = "proxy.golang.org sum.golang.org";
const GEMS: &str = "rubygems.org index.rubygems.org";
const MAVEN: &str = "repo.maven.apache.org repo1.maven.org";
const GRADLE: &str = "repo.maven.apache.org repo1.maven.org plugins.gradle.org services.gradle.org";
const CONDA: &str = "conda.anaconda.org repo.anaconda.com";
const PUBLISHES: &str = "publishes a package or uses a registry account";
const RECONFIGURES: &str = "changes installed packages or a tool's settings";

#[rustfmt::skip]
pub(super) const ROWS: &[Row] = &[
    row("npm pnpm yarn bun cargo gem poetry uv pdm hatch flit twine deno dart flutter", "publish|upload|push|yank",
        Ask(PUBLISHES), "npm publish"),
    row("npm pnpm yarn cargo gem",
        "unpublish|deprecate|dist-tag|owner|access|login|logout|adduser|signin|token|whoami|npm", Ask(PUBLISHES),
        "cargo login"),
    // JavaScript.
    row("npm pnpm yarn bun",
        "install|i|in|ci|clean-install|add|update|up|upgrade|dedupe|dlx|create|install-test|it|fetch|global",
        Install(NPM), "npm ci"),
    row("npm pnpm yarn", "audit fix", Install(NPM), "npm audit fix"),
    row("npm", "init *", Install(NPM), "npm init vite"),
    row("yarn", "$", Install(NPM), "yarn --frozen-lockfile"),
    row("yarn", "workspace * add|install|upgrade", Install(NPM), "yarn workspace web add react"),
    row("npm pnpm yarn bun", "audit|outdated|view|info|show|search|ping", Network, "npm view react"),
    row("npm pnpm yarn", "config|pkg get|list|ls", Query, "npm config get registry"),
    row("npm pnpm yarn bun", "uninstall|remove|rm|un|prune|link|unlink|rebuild|config|set|cache|version|store",
        Ask(RECONFIGURES), "npm uninstall left-pad"),
    row("npm pnpm yarn", "ls|list|ll|why|explain|root|prefix|bin|help|licenses", Query, "npm ls react"),
    row("npm pnpm yarn", "run $", Query, "npm run"),
    row("npm", "pack --dry-run", Check, "npm pack --dry-run"),
    row("npm pnpm yarn bun turbo nx lerna", "run|run-script <check>", Check, "npm run test:unit"),
    row("yarn", "workspace * <check>", Check, "yarn workspace web test"),
    row("npm", "test|t|tst", Check, "npm test"),
    row("pnpm yarn turbo nx", "<check>|t", Check, "pnpm lint"),
    row("bun", "test|build", Check, "bun test"),
    row("npm pnpm yarn bun", "run", Unknown, "npm run dev"),
    row("deno", "install|add|cache", Install("jsr.io deno.land registry.npmjs.org"), "deno install"),
    row("corepack", "", Install(NPM), "corepack enable"),
    row("playwright cypress", "install|install-deps", Install(""), "playwright install"),
    // Python.
    row("pip pipx pipenv poetry pdm uv rye", "install|download|wheel|add|sync|lock|update|upgrade|inject",
        Install(PYPI), "pip install requests"),
    row("uv", "pip|tool|python install|sync|compile|run|upgrade", Install(PYPI), "uv pip install ruff"),
    row("pipx", "run", Install(PYPI), "pipx run black"),
    row("uvx pip-compile pip-sync easy_install ensurepip", "", Install(PYPI), "uvx ruff"),
    row("pip poetry", "list|show -o|--outdated", Network, "pip list --outdated"),
    row("pip pipx poetry pdm pipenv uv", "list|show|freeze|check|tree|graph|inspect|help", Query,
        "pip show requests"),
    row("uv poetry", "pip|python|env list|show|freeze|check|tree|find|info", Query, "uv pip list"),
    row("pip pipx poetry pdm pipenv uv", "uninstall|remove|config|cache|self|pip", Ask(RECONFIGURES),
        "pip uninstall -y six"),
    row("conda mamba micromamba pixi", "install|create|update|add", Install(CONDA), "conda install numpy"),
    row("conda mamba micromamba", "env create|update", Install(CONDA), "conda env create"),
    row("conda mamba micromamba", "list|info|env list...", Query, "conda env list"),
    // Rust and Go.
    row("cargo", "install|binstall|add|update|fetch|vendor|generate-lockfile|upgrade", Install(CRATES),
        "cargo add serde"),
    row("cargo", "search|info|audit|outdated", Network, "cargo search toml"),
    row("cargo", "uninstall|remove|rm", Ask(RECONFIGURES), "cargo uninstall ripgrep"),
    row("rustup", "show|which", Query, "rustup show"),
    row("rustup", "toolchain|target|component list", Query, "rustup target list"),
    row("rustup", "", Install("static.rust-lang.org"), "rustup component add clippy"),
    row("go", "get|install", Install(GO), "go get example.com/lib"),
    row("go", "mod download|tidy|vendor", Install(GO), "go mod tidy"),
    row("go", "run *@*", Install(GO), "go run example.com/tool@latest"),
    row("go", "env -w|-u", Ask(RECONFIGURES), "go env -w GOPROXY=direct"),
    // Others.
    row("gem bundle", "install|update|add|fetch|lock", Install(GEMS), "gem install rake"),
    row("bundle", "$", Install(GEMS), "bundle"),
    row("gem bundle composer", "list|show|info|check|env|which|validate", Query, "bundle list"),
    row("composer", "install|update|require|create-project|global",
        Install("repo.packagist.org packagist.org api.github.com codeload.github.com"), "composer install"),
    row("mvn", "clean|compile|test|test-compile|verify|validate|package|*:check|dependency:tree|\
         dependency:list|help:*...", Check, "mvn clean test"),
    row("mvn", "clean|test|package|install|dependency:*...", Install(MAVEN), "mvn clean install"),
    row("mvn", "", Ask("runs goals that may download or publish"), "mvn deploy"),
    row("gradle", "--refresh-dependencies|--scan", Install(GRADLE), "gradle build --refresh-dependencies"),
    row("dotnet", "restore|add|tool|workload", Install("api.nuget.org"), "dotnet restore"),
    row("dotnet", "nuget", Ask(PUBLISHES), "dotnet nuget push a.nupkg"),
    row("mix", "deps.get|deps.update|local.hex|archive.install", Install("repo.hex.pm builds.hex.pm"),
        "mix deps.get"),
    row("dart flutter", "pub get|add|upgrade", Install("pub.dev"), "dart pub get"),
    row("cabal stack", "install|update", Install("hackage.haskell.org"), "cabal update"),
    row("apt brew snap dnf yum apk", "list", Query, "apt list --installed"),
    row("dpkg rpm", "-l|-L|-s|-S|-q|--list", Text, "dpkg -l"),
    row("apt-cache dpkg-query pkg-config", "", Text, "pkg-config --libs openssl"),
    row("apt apt-get aptitude dpkg dnf yum rpm apk pacman zypper brew port snap flatpak nix nix-env nix-shell \
         cpan cpanm luarocks opam vcpkg conan pod", "", Install(""), "apt-get install jq"),
    row("nvm pyenv rbenv asdf mise volta sdk pre-commit", "install|autoupdate", Install(""), "pyenv install 3.13"),
];
