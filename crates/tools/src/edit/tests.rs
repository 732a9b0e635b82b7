use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn replace(file: &[u8], old: &str, new: &str) -> ToolResult<Vec<u8>> {
    let mut document = Document::new(file);
    document.replace(old, new, false).map(|()| document.into_bytes())
}

fn patched(file: &str, patch: &str) -> ToolResult {
    let mut document = Document::new(file.as_bytes());
    for file in patch::parse(patch)? {
        let Operation::Update { hunks, .. } = file.operation else { panic!("not an update: {file:?}") };
        document.apply(&hunks)?;
    }
    Ok(String::from_utf8(document.into_bytes()).unwrap())
}

#[test]
fn untouched_bytes_stay_as_they_were() {
    let cases: [(&[u8], &str, &str, &[u8]); 7] = [
        (b"a\r\nb\r\nc\r\n", "a\nb\n", "a\nx\ny\n", b"a\r\nx\r\ny\r\nc\r\n"),
        (b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "A\nb\nc\nD", b"A\r\nb\nc\r\nD\n"),
        (b"\xef\xbb\xbfa\nb", "a", "x", b"\xef\xbb\xbfx\nb"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"caf\xe9 = 1\n# \xfc\n", "= 1", "= 2", b"caf\xe9 = 2\n# \xfc\n"),
        (b"caf\xe9 = 1\n", "1", "'é'", b"caf\xe9 = '\xe9'\n"),
        (b"a\nb\n", "a\nb\n", "", b""),
    ];
    for (file, old, new, expected) in cases {
        assert_eq!(replace(file, old, new).unwrap(), expected, "{old:?}");
    }
}

#[test]
fn drifted_indentation_is_corrected_when_the_match_is_unique() {
    let file = b"class A:\n    def f():\n        return 1\n";
    let expected = b"class A:\n    def f():\n        if x:\n            y()\n        return 1\n";
    assert_eq!(
        replace(file, "def f():\n    return 1", "def f():\n    if x:\n        y()\n    return 1").unwrap(),
        expected
    );
    assert_eq!(replace(file, "    return 1", "    if x:\n        y()\n    return 1").unwrap(), expected);
    assert_eq!(
        replace(b"if a {\n\tb()\n}\n", "if a {\n    b()\n}", "if a {\n    c()\n}").unwrap(),
        b"if a {\n\tc()\n}\n"
    );
}

#[test]
fn a_miss_shows_the_closest_lines_and_an_ambiguity_lists_the_places() {
    let file = b"one\ntwo\nthree\nfour = 4\nfive\ntwo\n";
    assert!(
        replace(file, "three\nfour = 5", "")
            .unwrap_err()
            .ends_with("1\tone\n2\ttwo\n3\tthree\n4\tfour = 4\n5\tfive\n6\ttwo")
    );
    assert!(replace(file, "two", "2").unwrap_err().contains("several places (lines 2, 6)"));
    assert!(replace(b"aaa", "aa", "b").unwrap_err().contains("several places"));
}

#[test]
fn the_three_forms_of_patch_give_the_same_result() {
    let file = "def a():\n    return 1\n\ndef b():\n    return 1\n";
    let patches = [
        "--- a/m.py\n+++ b/m.py\n@@ -5,9 +5,9 @@\n-    return 1\n+    return 2\n",
        "```diff\r\n--- m.py\r\n+++ m.py\r\n@@ ... @@\r\n\r\n def b():\r\n-    return 1\r\n+    return 2\r\n\r\n```\r\n",
        "m.py\n```python\n<<<<<<< SEARCH\ndef b():\n    return 1\n=======\ndef b():\n    return 2\n>>>>>>> REPLACE\n```\n",
        "*** Begin Patch\n*** Update File: m.py\n@@ def b():\n-    return 1\n+    return 2\n*** End Patch\n",
    ];
    for patch in patches {
        assert_eq!(patched(file, patch).unwrap(), "def a():\n    return 1\n\ndef b():\n    return 2\n", "{patch}");
    }
    assert!(
        patched(file, "--- m.py\n+++ m.py\n@@ -40 +40 @@\n-    return 1\n+    return 2\n")
            .unwrap_err()
            .contains("several")
    );
}

#[test]
fn a_hunk_never_lands_away_from_where_the_patch_puts_it() {
    let file = "def a():\n    x = 1\n\ndef b():\n        x = 1\n    return 2\n";
    let envelope =
        |hunk: &str| patched(file, &format!("*** Begin Patch\n*** Update File: m.py\n{hunk}*** End Patch\n"));
    assert_eq!(envelope("@@ def b():\n-    x = 1\n+    x = 2\n").unwrap(), file.replace("     x = 1", "     x = 2"));
    assert!(envelope("@@ def c():\n+inserted\n").unwrap_err().contains("`def c():` was not found"));
    assert!(
        patched(file, "--- m.py\n+++ m.py\n@@ -5 +5 @@\n-    x = 1\n+    x = 2\n").unwrap_err().contains("lines 2, 5")
    );
    assert_eq!(patched("a\na\n", "*** Update File: m\n-a\n+b\n*** End of File\n*** End Patch").unwrap(), "a\nb\n");
}

#[test]
fn a_git_diff_can_create_delete_and_rename() {
    let patch = "diff --git a/old b/new\nsimilarity index 100%\nrename from old\nrename to new\n\
                 diff --git a/run b/run\nnew file mode 100755\n--- /dev/null\n+++ b/run\n@@ -0,0 +1 @@\n+hi\n\\ No newline at end of file\n\
                 --- a/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-bye\n";
    let file = |path: &str, operation, mode| FilePatch { path: path.into(), operation, mode };
    let expected = [
        file("old", Operation::Update { hunks: Vec::new(), rename_to: Some("new".into()) }, None),
        file("run", Operation::Create("hi".into()), Some(0o755)),
        file("gone", Operation::Delete(vec!["bye".into()]), None),
    ];
    assert_eq!(patch::parse(patch).unwrap(), expected);
}

#[test]
fn a_cut_or_malformed_patch_is_refused_whole() {
    let patches = [
        "just words",
        "m.py\n<<<<<<< SEARCH\na\n=======\nb\n",
        "*** Begin Patch\n*** Update File: m.py\n-a\n+b\n",
        "--- a/m.py\n+++ b/m.py\n@@ -1 +1 @@\n-a\nforgot the space\n+b\n",
        "--- /dev/null\n+++ b/n.txt\n@@ -0,0 +1,3 @@\n+first\n\nsecond\n",
        "--- a/m.py\n+++ b/m.py\n@@ ... @@\n-b\n+B\nB2\n c\n",
        "*** Begin Patch\n*** Add File: n.txt\n+first\nsecond\n*** End Patch\n",
        "*** Begin Patch\n*** Create File: n.txt\n+first\n*** Delete File: m.py\n*** End Patch\n",
        "diff --git a/m.py b/m.py\n-a\n+b\n",
    ];
    for patch in patches {
        assert!(patch::parse(patch).is_err(), "{patch}");
    }
}

fn text() -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(vec!["a\n", "b\n", "  a\n", "\n", "-- é\n", "@@\n"]), 1..12)
        .prop_flat_map(|lines| prop::sample::select(vec!["", "end"]).prop_map(move |end| lines.concat() + end))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_bytes_come_back_unchanged(bytes in prop::collection::vec(prop::sample::select(b"a\r\n\xe9\xef\xbb\xbf".to_vec()), 0..16)) {
        prop_assert_eq!(Document::new(&bytes).into_bytes(), bytes);
    }

    #[test]
    fn the_diff_of_two_texts_turns_one_into_the_other(old in text(), new in text(), crlf in any::<bool>()) {
        let diff = unified_diff(Path::new("f"), Some(old.as_bytes()), Some(new.as_bytes()));
        let saved = |text: &str| if crlf { text.replace('\n', "\r\n") } else { text.to_owned() };
        prop_assert_eq!(patched(&saved(&old), &diff), Ok(saved(&new)), "{}", diff);
    }

    #[test]
    fn no_patch_panics_or_hangs(pieces in prop::collection::vec(prop::sample::select(vec![
        "--- a/f", "+++ b/f", "--- /dev/null", "diff --git ", "@@ -1,2 +1 @@", "@@", "-a", "+é", " a", "", "\\", "é", "f",
        "<<<<<<< SEARCH", "=======", ">>>>>>> REPLACE", "*** Update File: f", "*** Add File: f", "*** End Patch",
    ]), 0..14)) {
        for file in patch::parse(&pieces.join("\n")).unwrap_or_default() {
            if let Operation::Update { hunks, .. } = file.operation {
                let mut document = Document::new(b"a\n\na");
                prop_assert!(document.apply(&hunks).is_err() || String::from_utf8(document.into_bytes()).is_ok());
            }
        }
    }
}
