//! JUnit XML. Names are those that the runner's log would give for pytest and nextest, and otherwise `class#test`.

use std::io::{BufRead, Read};

use anstream::adapter::strip_str;
use junit_parser::{TestCase, TestStatus, TestSuite};
use quick_xml::escape::unescape;
use quick_xml::events::{BytesCData, BytesEnd, BytesStart, Event};
use quick_xml::{Reader, Writer};

use crate::detail::Kind;
use crate::report::{Outcome, Report, Runner};
use crate::run::Run;

const MAX_XML: u64 = 64 << 20;
const MAX_DEPTH: usize = 64;
const ATTRIBUTES: [&str; 3] = ["name", "classname", "message"];

/// Reads a JUnit XML report. `None` if it is not one.
pub fn parse_junit(xml: impl BufRead) -> Option<Report> {
    let mut bytes = Vec::new();
    xml.take(MAX_XML).read_to_end(&mut bytes).ok()?;
    let (xml, cut_off) = normalise(&String::from_utf8_lossy(&bytes))?;
    let root = junit_parser::from_reader(&*xml).ok()?;
    let mut run = Run::default();
    root.suites.iter().for_each(|suite| read_suite(suite, &root.name, &mut run));
    Some(run.into_report(Runner::Junit, cut_off))
}

/// Rewrites the document so that junit-parser reads it whole, and says whether it was cut off.
///
/// That library drops entities from text, rejects a report over a number such as `time="1,000.5"` or a missing end, and
/// recurses without limit.
fn normalise(xml: &str) -> Option<(Vec<u8>, bool)> {
    let (mut reader, mut writer) = (Reader::from_str(xml), Writer::new(Vec::new()));
    let (mut open, mut text, mut has_root) = (Vec::<String>::new(), String::new(), false);
    loop {
        let tag = match reader.read_event() {
            Ok(Event::Start(tag)) if open.len() < MAX_DEPTH => {
                open.push(tag.name().into_inner().into());
                Event::Start(with_known_attributes(&tag))
            }
            Ok(Event::Start(_) | Event::Eof) | Err(_) => break,
            Ok(Event::Empty(tag)) => Event::Empty(with_known_attributes(&tag)),
            Ok(Event::End(_)) => Event::End(BytesEnd::new(open.pop()?)),
            Ok(other) => {
                match other {
                    Event::Text(part) => text += &part,
                    Event::CData(part) => text += &part,
                    Event::GeneralRef(name) => text += &unescape(&format!("&{};", &*name)).unwrap_or_default(),
                    _ => {}
                }
                continue;
            }
        };
        has_root |= matches!(&tag, Event::Start(tag) | Event::Empty(tag) if tag.name().0.starts_with("testsuite"));
        if !text.trim().is_empty() {
            BytesCData::escaped(&text).try_for_each(|part| writer.write_event(Event::CData(part))).ok()?;
        }
        text.clear();
        writer.write_event(tag).ok()?;
    }
    // A case that was cut off may have been about to fail.
    let unfinished = open.last().is_some_and(|tag| tag == "testcase");
    if unfinished {
        writer.write_event(Event::Empty(BytesStart::new("skipped"))).ok()?;
    }
    open.iter().rev().try_for_each(|tag| writer.write_event(Event::End(BytesEnd::new(tag)))).ok()?;
    has_root.then(|| (writer.into_inner(), !open.is_empty()))
}

fn with_known_attributes(tag: &BytesStart) -> BytesStart<'static> {
    let mut kept = BytesStart::new(tag.name().into_inner().to_owned());
    for attribute in tag.attributes().with_checks(false).map_while(Result::ok) {
        if ATTRIBUTES.contains(&attribute.key.0) {
            kept.push_attribute((attribute.key.0, &*unescape(&attribute.value).unwrap_or(attribute.value.clone())));
        }
    }
    kept
}

fn read_suite(suite: &TestSuite, root: &str, run: &mut Run) {
    for case in &suite.cases {
        let is_pytest = suite.name == "pytest";
        let name = name(case, is_pytest, root);
        let (outcome, message, text) = match &case.status {
            TestStatus::Success => (Outcome::Passed, "", ""),
            TestStatus::Skipped(_) => (Outcome::Skipped, "", ""),
            TestStatus::Failure(failure) => (Outcome::Failed, &*failure.message, &*failure.text),
            TestStatus::Error(error) => (Outcome::Failed, &*error.message, &*error.text),
        };
        run.progress.add_one(outcome);
        if outcome != Outcome::Failed {
            run.record(&name, outcome);
            continue;
        }
        run.explain(&name);
        let Some(detail) = run.explanation() else { continue };
        let is_repeated = message.lines().next().is_none_or(|first| text.contains(first));
        let message = if is_repeated || is_pytest && !text.is_empty() { "" } else { message };
        for line in plain_lines(message).chain(plain_lines(text)) {
            if is_pytest { detail.push_pytest(&line) } else { detail.push(&line) }
        }
        if text.is_empty() {
            let printed = [&case.system_out, &case.system_err].into_iter().flatten();
            printed.flat_map(|text| plain_lines(text)).for_each(|line| detail.push_as(Kind::Output, &line));
        }
    }
    suite.suites.iter().for_each(|inner| read_suite(inner, root, run));
}

fn plain_lines(text: &str) -> impl Iterator<Item = String> {
    text.lines().map(|line| strip_str(line.trim_end()).collect())
}

fn name(case: &TestCase, is_pytest: bool, root: &str) -> String {
    let (class, test) = (case.classname.as_deref().unwrap_or_default(), &case.original_name);
    if is_pytest {
        node_id(class, test)
    } else if class.is_empty() || class == test {
        test.clone()
    } else {
        format!("{class}{}{test}", if root == "nextest-run" { ' ' } else { '#' })
    }
}

/// pytest joins the file and the classes with dots, so the capitalised parts at the end are taken for classes.
fn node_id(class: &str, test: &str) -> String {
    if class.is_empty() {
        return test.replace('.', "/") + ".py";
    }
    let parts: Vec<_> = class.split('.').collect();
    let classes = parts[1..].iter().rev().take_while(|part| part.starts_with(char::is_uppercase)).count();
    let (path, classes) = parts.split_at(parts.len() - classes);
    [&[&*(path.join("/") + ".py")], classes, &[test]].concat().join("::")
}
