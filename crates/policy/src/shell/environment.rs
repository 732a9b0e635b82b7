//! Assignments: what they do to later words, and which of them change what a program runs.

use std::path::Path;

use shiftboss_core::is_secret_file;

use super::{Arg, Origin, Walker};
use crate::judgement::{Concern, quote};
use crate::wildcard::listed;

/// Variables that load code, name a program to run, or move a tool's settings or registry.
const STEERING: &str = "PATH LD_* DYLD_* GCONV_PATH BASH_ENV ENV BASH_FUNC_* BASH_CMDS BASH_ALIASES SHELL SHELLOPTS \
    BASHOPTS PS4 PROMPT_COMMAND CDPATH GLOBIGNORE IFS HOME PWD ZDOTDIR XDG_CONFIG_* GIT_* SSH_* *PAGER *EDITOR \
    VISUAL BROWSER MANOPT LESSOPEN LESSCLOSE *_ASKPASS *_PROXY *_proxy NODE_OPTIONS NODE_PATH npm_config_* \
    NPM_CONFIG_* YARN_* PYTHONSTARTUP PYTHONHOME PYTHONINSPECT PYTHONBREAKPOINT PYTEST_PLUGINS PYTEST_ADDOPTS PIP_* \
    UV_*INDEX* PERL5* PERLLIB RUBYOPT RUBYLIB *JAVA_OPTIONS JAVA_TOOL_OPTIONS RUSTC RUSTDOC RUSTFMT RUSTC_*WRAPPER \
    CARGO CARGO_HOME RUSTUP_HOME CARGO_*_RUNNER CARGO_*_LINKER CARGO_BUILD_RUSTC* CARGO_ALIAS_* CARGO_REGISTR* \
    GOPROXY GOROOT GOENV MAKEFLAGS MAKEFILES MAKE CC CXX LD AR RIPGREP_CONFIG_PATH TAR_OPTIONS AWKPATH";
/// Those among them that only change output or authorship.
const HARMLESS_NAMES: &str = "GIT_AUTHOR_* GIT_COMMITTER_* GIT_TERMINAL_PROMPT GIT_OPTIONAL_LOCKS GIT_MERGE_AUTOEDIT \
    GIT_CONFIG_NOSYSTEM GIT_LFS_SKIP_SMUDGE NO_PROXY no_proxy PIP_DISABLE_PIP_VERSION_CHECK";
/// Names, and the values with which they are harmless.
const HARMLESS_VALUES: &[(&str, &str)] = &[
    ("*PAGER *EDITOR VISUAL", "cat less true :"),
    ("GIT_TRACE*", "0 1 2 true false"),
    ("CC CXX", "cc c++ gcc g++ clang clang++"),
];
const HARMLESS_NODE_OPTIONS: &str = "--max-old-space-size=* --max_old_space_size=* --experimental-vm-modules \
    --no-warnings --trace-* --enable-source-maps --openssl-legacy-provider";
/// Variables that hold compiler flags, and the flags that name a program.
const FLAG_VARIABLES: &str = "*FLAGS";
const STEERING_FLAGS: &str = "*linker=* *toolexec* *-exec* *-fplugin* *-wrapper* *-vettool*";
const OUTPUT_FOLDERS: &str = "CARGO_TARGET_DIR GOBIN GOCACHE TMPDIR DESTDIR COVERAGE_FILE";

impl Walker<'_> {
    pub(super) fn assign(&mut self, name: &str, value: Arg) {
        if self.steers_programs(name, &value) {
            self.report.add(Concern::Risky, format!("setting {} changes what programs run or load", quote(name)));
        }
        if listed(OUTPUT_FOLDERS, name) {
            self.path(crate::files::Access::Write, &value);
        }
        self.note_secret(&value);
        self.note_subscript(&value);
        let is_uncertain = self.in_branch && self.scope.variables.get(name).is_some_and(|old| *old != value);
        let value = if is_uncertain { Arg { origin: Origin::Opaque, ..value } } else { value };
        self.scope.variables.insert(name.to_owned(), value);
    }

    fn steers_programs(&self, name: &str, value: &Arg) -> bool {
        let text = value.text.as_str();
        let is_harmless = || match name {
            "PATH" => text.split(':').all(|folder| {
                (folder == "$PATH" && value.origin == Origin::Computed)
                    || self.policy.files.is_installed(Path::new(folder))
            }),
            "IFS" => text.chars().all(|c| " \t\n,:;|=".contains(c)),
            "NODE_OPTIONS" => text.split_whitespace().all(|option| listed(HARMLESS_NODE_OPTIONS, option)),
            _ => {
                listed(HARMLESS_NAMES, name)
                    || HARMLESS_VALUES
                        .iter()
                        .any(|(names, values)| listed(names, name) && (text.is_empty() || listed(values, text)))
            }
        };
        (listed(STEERING, name) && !is_harmless()) || (listed(FLAG_VARIABLES, name) && listed(STEERING_FLAGS, text))
    }

    /// Remembers a secret file's name, in case the line hands it to a reader in a way that cannot be followed.
    pub(super) fn note_secret(&mut self, value: &Arg) {
        if !value.text.contains(' ') && is_secret_file(Path::new(value.text.trim_end_matches('*'))) {
            self.named_secret = Some(value.text.clone());
        }
    }

    /// Bash runs the substitution in `a[$(…)]` when the text is used as a name or a number, even if it was quoted.
    pub(super) fn note_subscript(&mut self, value: &Arg) {
        if listed("*[*$(*]* *[*`*]*", &value.text.replace("$(…)", "").replace("$((…))", "")) {
            self.report.add(Concern::Unknown, format!("{} can run hidden commands", quote(&value.text)));
        }
    }
}
