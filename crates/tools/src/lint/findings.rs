//! Cuts any linter's output into findings that can be told again after their lines have moved.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

/// `a.py:3`, `a.ts(3,1)`, rustc's `--> a.rs:3` and shellcheck's `In a.sh line 3`; or ESLint's `  3:1  error`.
static PLACE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"^(?:(?<arrow> *--> )|In |vet: )?(?<path>[^\s:(][^:(]*?)(?::|\(| line )(?<line>[0-9]+)[:,)]|^ +(?<row>[0-9]+):[0-9]+ ";
    Regex::new(pattern).expect("it is valid")
});
/// Not those in a word, such as a rule's code.
static NUMBERS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)\b[0-9]+(\.[0-9]+)?(m?s)?\b|[ \t]+").expect("it is valid"));

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    /// Its file and its message, without numbers.
    pub key: String,
    pub path: String,
    pub line: usize,
    pub text: String,
}

/// If no line names a place, each line of a linter that `failed` is a finding.
pub fn read(output: &str, failed: bool) -> Vec<Finding> {
    let finding = |path: &str, line, message: &str, text: String| Finding {
        key: NUMBERS.replace_all(&format!("{path}{message}"), "").into(),
        path: path.into(),
        line,
        text,
    };
    let (mut findings, mut heading, mut is_open) = (Vec::<Finding>::new(), "", false);
    for line in output.lines() {
        if let Some(place) = PLACE.captures(line) {
            let number = place
                .name("line")
                .or(place.name("row"))
                .and_then(|digits| digits.as_str().parse().ok())
                .unwrap_or_default();
            let path = place.name("path").map_or(heading, |path| path.as_str());
            findings.push(match place.name("arrow").or(place.name("row")) {
                Some(_) => finding(path, number, &format!("{heading}{line}"), format!("{heading}\n{line}")),
                None => finding(path, number, line, line.into()),
            });
            is_open = true;
        } else if let Some(last) = findings.last_mut().filter(|last| is_open && continues(last, line)) {
            last.text.extend(["\n", line]);
        } else {
            (heading, is_open) = (line, false);
        }
    }
    if findings.is_empty() && failed {
        findings.extend(
            output.lines().filter(|line| !line.trim().is_empty()).map(|line| finding("", 0, line, line.into())),
        );
    }
    findings
}

/// The source and the hints below a finding.
fn continues(finding: &Finding, line: &str) -> bool {
    let in_gutter = line.trim_start_matches(|letter: char| letter.is_ascii_digit()).starts_with([' ', '\t'])
        && !line.starts_with(|first: char| first.is_ascii_digit())
        || line.contains(" |");
    in_gutter || line.starts_with("help: ") || finding.text.starts_with("In ") && !line.is_empty()
}

/// The findings of `after` that are new, and the others. Of several alike, those that are `touched` count as new first.
pub fn split<'a>(
    before: &[Finding],
    after: &'a [Finding],
    touched: impl Fn(&Finding) -> bool,
) -> (Vec<&'a Finding>, Vec<&'a Finding>) {
    let mut known: HashMap<&str, usize> = HashMap::new();
    before.iter().for_each(|finding| *known.entry(&finding.key).or_default() += 1);
    let mut ordered: Vec<&Finding> = after.iter().collect();
    ordered.sort_by_cached_key(|finding| touched(finding));
    ordered.into_iter().partition(|finding| match known.get_mut(&*finding.key) {
        Some(left @ 1..) => {
            *left -= 1;
            false
        }
        _ => true,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn each_linter_s_shape_gives_the_place_and_survives_moved_lines() {
        let shapes = [
            ("a.py:LINE:8: F401 `os` imported but unused\nFound LINE errors.\n", "a.py", 1),
            ("src/a.ts(LINE,5): error TS2322: wrong type\n", "src/a.ts", 1),
            (
                "warning: unused variable\n --> my dir/a.rs:LINE:9\n  |\nLINE |  let x;\n  = note: on by default\n\nwarning: LINE warnings\n",
                "my dir/a.rs",
                5,
            ),
            ("\n/project/a.js\n  LINE:7  error  'x' is unused  no-unused-vars\n\nLINE problems\n", "/project/a.js", 2),
            (
                "\nIn a.sh line LINE:\necho $x\n     ^-- SC2086 (info): Double quote\n\nFor more information\n",
                "a.sh",
                3,
            ),
        ];
        for (shape, path, length) in shapes {
            let [before, after] = ["9", "10"].map(|line| read(&shape.replace("LINE", line), true));
            let found: Vec<_> =
                after.iter().map(|finding| (&*finding.path, finding.line, finding.text.lines().count())).collect();
            assert_eq!(found, [(path, 10, length)], "{shape}");
            assert!(split(&before, &after, |_| true).0.is_empty(), "{shape}");
        }
    }

    #[test]
    fn of_two_findings_alike_the_one_on_an_edited_line_is_new() {
        let (before, after) = (read("a.py:5: too long\n", true), read("a.py:2: too long\na.py:6: too long\n", true));
        assert_eq!(split(&before, &after, |finding| finding.line == 2).0, [&after[0]]);
        assert_eq!((read("no tabs, please\n", true).len(), read("All is well\n", false).len()), (1, 0));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn an_output_holds_nothing_new_against_itself(output in "(a\\.py|:|1| |\n|--> |In | line |é|\\(|\\|){0,40}") {
            let findings = read(&output, true);
            prop_assert_eq!(split(&findings, &findings, |finding| finding.line == 1).1.len(), findings.len());
        }
    }
}
