//! The options that take a value, and what that value is.

use crate::programs::options::Role::{self, *};

/// Programs that accept `--rec` for `--recursive`, as git does.
pub(crate) const ABBREVIATE_OPTIONS: &str = "rm cp mv ln chmod sort shuf sed awk tar date make sdiff diff3 iconv wget";
/// Programs for which `-run` is one option, not three.
pub(crate) const SINGLE_DASH_OPTIONS: &str = "go gofmt goimports mvn gradle java javac kotlinc terraform tofu dotnet \
    gcc g++ cc c++ clang clang++ cmake openssl xcodebuild";

#[rustfmt::skip]
pub(super) const OF_GIT: [(Role, &str); 2] = [
    (Writes, "--output --output-directory"),
    (Runs, "--upload-pack --receive-pack"),
];

#[rustfmt::skip]
pub(super) const OF_CHECKS: [(Role, &str); 1] = [
    (Writes, "--output --output-file --outputFile --outDir --outFile --out-dir --outdir --outfile --target-dir \
        --junitxml --junit-xml --basetemp --cache-dir --log-file"),
];

#[rustfmt::skip]
pub(super) const ROLES: &[(&str, Role, &str)] = &[
    ("head tail", Value, "-n -c --lines --bytes"),
    ("cut paste column join", Value, "-d -f --delimiter --fields"),
    ("sort", Value, "-k -t -S --key --field-separator"),
    ("sort shuf iconv tree less xmllint zstd base64", Writes, "-o --output --log-file"),
    ("sort", Runs, "--compress-program"),
    ("sort wc du", Reads, "--files0-from"),
    ("diff", Value, "-x -I --exclude --label"),
    ("sdiff diff3", Runs, "--diff-program"),
    ("sdiff", Writes, "-o --output"),
    ("uniq", Value, "-f -s -w"),
    ("xxd", Value, "-l -s -c -g"),
    ("tree", Value, "-L -I -P"),
    ("stat", Value, "-c --format --printf"),
    ("date", Value, "-d --date"),
    ("date file", Reads, "-f --file --files-from"),
    ("mkdir", Value, "-m --mode"),
    ("touch", Value, "-d -t -r"),
    ("truncate", Value, "-s --size"),
    ("mktemp", Writes, "-p"),
    ("cp mv ln", Target, "-t --target-directory"),
    ("grep egrep fgrep zgrep rg git:grep sed", Pattern, "-e --regexp --expression"),
    ("grep egrep fgrep zgrep rg git:grep jq", PatternFile, "-f --file --from-file"),
    ("grep egrep fgrep zgrep rg ag ack git:grep", Value, "-A -B -C -m --max-count --context --exclude --exclude-dir"),
    ("grep egrep fgrep rg", Names, "--include --glob --iglob -g"),
    ("rg", Value, "-t -T -r -j -M -d --type --type-not --replace --max-depth --sort --color"),
    ("rg ag ack bat batcat", Runs, "--pre --hostname-bin --pager"),
    ("fd", Value, "-e -t -d -E --extension --type --max-depth --exclude"),
    ("awk", Value, "-F -v --field-separator --assign"),
    ("awk", Pattern, "-e --source"),
    ("jq", Value, "--indent --arg --argjson"),
    ("tar", Mentions, "-f --file"),
    ("tar", Writes, "-C --directory --index-file"),
    ("unzip", Writes, "-d"),
    ("tar", Runs, "-I -F --use-compress-program --to-command --checkpoint-action --info-script --rsh-command"),
    ("curl", Value,
        "-X -A -e -u -w -m -x --request --user-agent --user --write-out --max-time --connect-timeout --retry --url"),
    ("curl", Mentions, "-d -F -H -b --data --data-binary --data-raw --data-urlencode --json --form --header"),
    ("curl wget", Reads, "-K --upload-file --config --post-file --body-file --input-file"),
    ("curl", Reads, "-T"),
    ("curl", Writes, "-o -D -c --output --output-dir --dump-header --cookie-jar"),
    ("wget", Writes, "-O -o -P --output-document --output-file --directory-prefix"),
    ("git:commit git:merge git:tag git:stash git:notes", Value, "-m --message --author --date --trailer"),
    ("git:commit git:merge git:tag", Reads, "-F --file"),
    ("git:log git:shortlog git:rev-list git:show git:diff git:blame", Value,
        "-S -G -L --grep --author --since --until"),
    ("git:checkout", Value, "-b --orphan"),
    ("git:switch", Value, "-c --create"),
    ("git:branch git:tag", Value, "--sort --format"),
    ("git:restore", Value, "-s --source"),
    ("git:clean", Value, "-e --exclude"),
    ("git:config", Reads, "-f --file"),
    ("git:blame", Reads, "--contents"),
    ("git:archive git:format-patch", Writes, "-o"),
    ("git:rebase git:difftool", Runs, "-x --exec --extcmd"),
    ("cargo", Value,
        "-p -j -F -E --package --features --target --profile --bin --test --example --color --exclude --jobs"),
    ("cargo", Mentions, "--manifest-path --git --index --registry"),
    ("cargo make ninja go pnpm poetry", Folder, "-C --directory --dir"),
    ("npm yarn bun", Folder, "--prefix --cwd"),
    ("npm", Value, "-w --workspace --loglevel --registry"),
    ("npm pnpm", Runs, "--script-shell --node-options"),
    ("pnpm turbo", Value, "-F --filter"),
    ("pip uv", Mentions, "-r -i --index-url --extra-index-url"),
    ("go", Value, "-run -bench -tags -count -timeout -skip"),
    ("go", Writes, "-o -coverprofile -cpuprofile -memprofile -outputdir"),
    ("go", Runs, "-exec -toolexec -vettool"),
    ("pytest py.test", Value, "-k -m -n -p -W -o"),
    ("gcc g++ cc c++ clang clang++ rustc", Writes, "-o"),
    ("gcc g++ cc c++ clang clang++", Runs, "-wrapper -fplugin"),
    ("javac kotlinc", Writes, "-d"),
    ("cmake", Writes, "-B"),
    ("mvn", Mentions, "-pl -f -P -T -D -s -rf --projects --file"),
    ("gradle", Value, "-x --tests --console --exclude-task"),
    ("gradle", Folder, "-p --project-dir"),
    ("python", Value, "-c -W -X"),
    ("node", Value, "-e -p --eval --print"),
    ("perl ruby", Value, "-e -E -I -M"),
];
