//! Conversations that outgrow the model's window.

use std::sync::atomic::{AtomicUsize, Ordering};

use shiftboss_stubs::{Request, Step, StubModel};

use crate::support::{Agent, FORMATS, Rig, assert_contains, done, fix, read};

/// An agent that thinks, talks and reads for `turns`, and then fixes the answer. Asked without tools, it gives `summary`.
fn busy(agent: Agent, turns: usize, summary: Step) -> Rig {
    let taken = AtomicUsize::new(0);
    let answer = move |request: &Request| match (!request.tool_names().is_empty())
        .then(|| taken.fetch_add(1, Ordering::Relaxed))
    {
        None => summary.clone(),
        Some(turn) if turn < turns => read(&format!("part{}.txt", turn % 5))
            .saying(&format!("Step {turn}. {}", "Hm. ".repeat(100)))
            .thinking("hm"),
        Some(turn) if turn == turns => fix(),
        Some(_) => done(),
    };
    let mut rig = Rig::with_model(agent, StubModel::answering(answer).unwrap());
    (0..5).for_each(|part| rig.write(format!("part{part}.txt"), &format!("some words of part {part}\n").repeat(150)));
    rig.set("limits", "{turns: 1000, usd: 1000}");
    rig
}

#[test]
fn five_hundred_turns_stay_in_the_window_dropping_output_before_summarising() {
    let mut rig = busy(Agent::NativeAnthropic, 500, Step::say("NOTES OF THE MODEL"));
    rig.set_provider(Agent::NativeAnthropic, "context_window: 32000");
    rig.model.set_window(32_000);
    let outcome = rig.run(&[]);
    outcome.ended("verified");
    let requests = rig.requests();
    assert!(requests.iter().all(|request| request.bytes < 4 * 32_000) && requests.len() < 530, "{}", requests.len());
    assert_contains(outcome.events("notice")[0]["text"].as_str().unwrap(), "dropped old output");
    let last = requests.last().unwrap().body.to_string();
    assert!(
        ["Make the answer right.", "NOTES OF THE MODEL", "Step 499."].iter().all(|kept| last.contains(kept))
            && !last.contains("Step 9.")
    );
}

#[test]
fn an_overflow_in_any_format_teaches_the_window_even_if_no_summary_comes() {
    for format in FORMATS {
        let rig = busy(format, 40, Step::fail(500));
        rig.model.set_window(8000);
        rig.run(&[]).ended("verified");
        let requests = rig.requests();
        let overflows = requests.iter().filter(|request| request.bytes / 4 > 8000).count();
        assert!((1..=2).contains(&overflows), "{format:?}: {overflows}");
        assert_contains(&requests.last().unwrap().body.to_string(), "notes on them");
    }
}

#[test]
fn a_task_that_cannot_fit_is_never_cut_and_fails_with_the_reason() {
    let rig = Rig::native([done()]);
    rig.model.set_window(4000);
    let task = "word ".repeat(10_000) + "end";
    assert_contains(&rig.shiftboss(&["run", "--json", &task]).explained("failed"), "give a shorter task");
    assert!(rig.requests().len() <= 2 && rig.requests().iter().all(|request| request.last_text().ends_with(&task)));
}
