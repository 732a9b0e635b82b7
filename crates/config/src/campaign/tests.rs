use std::fs;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// A folder with the repositories `a`, `b` and `c d`, and these files.
fn load(text: &str, files: &[(&str, &str)]) -> Result<Campaign, String> {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().canonicalize().unwrap();
    ["a/.git", "b/.git", "c d/.git", "plain"].iter().for_each(|path| fs::create_dir_all(folder.join(path)).unwrap());
    [("night.yaml", text)].iter().chain(files).for_each(|(name, text)| fs::write(folder.join(name), text).unwrap());
    let config = Config { providers: crate::providers::built_in(), ..Config::default() };
    let shortened = |text: &str| text.replace(&format!("{}/", folder.display()), "");
    let mut campaign =
        Campaign::load(&folder.join("night.yaml"), &folder, &config).map_err(|error| shortened(&error.to_string()))?;
    campaign.jobs.iter_mut().for_each(|job| job.repo = shortened(&job.repo));
    Ok(campaign)
}

fn each<T>(campaign: Result<Campaign, String>, part: impl Fn(JobSpec) -> T) -> Vec<T> {
    campaign.unwrap().jobs.into_iter().map(part).collect()
}

#[test]
fn repositories_come_from_paths_globs_addresses_and_lists_and_count_once() {
    let list =
        "\u{feff}# ours\r\nRepo\r\n\r\n\"c d\",\r\n- git@Example.com:acme/web.git  # the shop\r\n./a/\r\ngone\r\n";
    let text = "repos: [~/a, '*', list.txt, 'https://example.com/acme/web/', plain]\ntask: Go.";
    let jobs = each(load(text, &[("list.txt", list)]), |job| (job.repo, job.problem.is_some()));
    let expected = [
        ("a", false),
        ("b", false),
        ("c d", false),
        ("git@Example.com:acme/web.git", false),
        ("gone", true),
        ("plain", true),
    ];
    assert_eq!(jobs, expected.map(|(repo, is_bad)| (repo.to_owned(), is_bad)));
}

#[test]
fn a_table_gives_variables_however_a_spreadsheet_saved_it() {
    let text = "repos: t.csv\nvars: {node_version: 24}\ntask: 'Move {{repo}} to {{ node_version }}, keep ${{ repo }} and {{x}}.'";
    for table in [
        "repo,node_version,labels\na,22.10,chore\nb,,\n",
        "\u{feff}sep=;\r\nLabels;Node Version;URL;\r\nchore; 22.10 ;\"a\";\r\n;;b;\r\n;;;\r\n",
        "# ours\nRepository\tlabel\tnode-version\ra\tchore\t22.10\rb\r",
    ] {
        let jobs = each(load(text, &[("t.csv", table)]), |job| (job.work.text.unwrap(), job.labels.concat()));
        let expected = [("a to 22.10", "chore"), ("b to 24", "")];
        assert_eq!(
            jobs,
            expected.map(|(what, label)| (format!("Move {what}, keep ${{{{ repo }}}} and {{{{x}}}}."), label.into()))
        );
    }
}

#[test]
fn a_value_that_is_missing_or_would_be_code_is_one_repository_s_problem() {
    let text = "repos: [{repo: a, vars: {v: 1.20}}, {repo: b, vars: {v: 'x; rm y'}}, c d]\nscript: echo {{v}}";
    let jobs = each(load(text, &[]), |job| job.problem.or(job.work.script).unwrap());
    assert_eq!(
        jobs,
        ["echo 1.20", "a shell would misread its `v`; in a command, write \"$v\" instead", "it has no value for `v`"]
    );
}

#[test]
fn tasks_come_after_what_they_need_and_only_the_first_has_the_campaign_s_condition() {
    let text = "name: Node 24\nrepos: a\nif: test -f x\ntasks:\n- {id: docs, task: D, needs: [Bump, ci]}\n- {id: ci, task: C, needs: bump}\n- {id: bump, task: B}\n- Tidy.";
    let jobs =
        each(load(text, &[]), |job| format!("{} {:?} {}", job.work.branch, job.work.needs, job.work.conditions.len()));
    let expected = ["bump None 1", "ci Some(\"bump\") 0", "docs Some(\"ci\") 0", "4 None 1"];
    assert_eq!(jobs, expected.map(|rest| format!("shiftboss/Node-24-{rest}")));
}

#[test]
fn a_script_beside_the_campaign_is_taken_along_and_its_content_counts() {
    let work = |script, content| {
        let text = format!("repos: a\nif: test -f up.sh\nscript: {script}");
        each(load(&text, &[("up.sh", content)]), |job| job.work).remove(0)
    };
    let clean = work("./up.sh 24", "echo\n");
    assert_eq!(
        (clean.script.as_deref(), &clean.conditions[0][..]),
        (Some("\"$SHIFTBOSS_FILES\"/'up.sh' 24"), "test -f up.sh")
    );
    assert_eq!(work("./up.sh 24", "\u{feff}echo\r\n"), clean);
    assert_ne!(work("./up.sh 24", "echo 2\n"), clean);
    assert_eq!(work("sh  \"up.sh\"; ls", "").script.unwrap(), "sh  \"$SHIFTBOSS_FILES\"/'up.sh'; ls");
    assert_eq!(work("./own.sh", "").files, None);
}

#[test]
fn mistakes_are_named_with_their_line() {
    for (text, message) in [
        ("task: Go.", "night.yaml: it names no repository"),
        ("repos: a", "night.yaml:1: there is nothing to do here"),
        ("repos: a\ntask: Go.\nverfy: x", "night.yaml:3: unknown key `verfy`; did you mean `verify`?"),
        ("repos:\n- a\n- x*\ntask: Go.", "night.yaml:3: no git repository matches `x*`"),
        ("repos: 'https://me:made-up@example.com/x'\ntask: Go.", "night.yaml:1: the address holds a credential"),
        ("repos: t.csv\ntask: Go.", "t.csv:3: column 2 has a value but no name"),
        ("repos: a\ntask: Go.\nvars: {PATH: src}", "night.yaml:3: commands need their own PATH"),
        ("repos: a\ntask: Go.\nprovider: claud", "night.yaml:3: unknown provider `claud`"),
        ("repos: a\ntask: Go.\nbranch: a b", "night.yaml:3: a branch's name"),
        ("repos: a\nscript: x\ntasks: [Go.]", "night.yaml:2: with `tasks`"),
        ("repos: a\ntasks:\n- {id: x, task: X}\n- {id: X, task: Y}", "night.yaml:4: two tasks have the id"),
        ("repos: a\ntasks:\n- {id: x, task: X, needs: x}", "night.yaml:3: the `needs` of `x` go round"),
        ("repos: a\ntasks:\n- {id: one, task: X}\n- {task: Y, needs: on}", "night.yaml:4: unknown task `on`"),
        ("repos: a\ntasks: [X, Y, {task: Z, needs: [1, 2]}]", "night.yaml:2: a task starts from one result"),
    ] {
        let error = load(text, &[("t.csv", "repo,\n\na,b\n")]).err().unwrap_or_default();
        assert!(error.starts_with(message), "{text}: {error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_list_reads_the_same_with_any_line_ending(text in "(repo|v|a|é| |,|;|\t|\"|#|\n|- ){0,30}") {
        let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        prop_assert_eq!(list::parse(&saved), list::parse(&text));
    }

    #[test]
    fn any_name_makes_a_branch_that_git_takes(name in "[a.é/ ~^:@{-]{0,8}(.lock)?\\.?") {
        let slug = slug(&name);
        prop_assert!(!slug.contains("..") && !slug.ends_with(['.', '-']) && !slug.ends_with(".lock") && !slug.starts_with(['.', '-']), "{slug}");
    }
}
