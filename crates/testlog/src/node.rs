//! What the reporters of `node --test` share. Names are `suite > test`, as neither says which file a test is in.

use crate::report::Counts;

#[derive(Default)]
pub struct Summary(Option<Counts>);

impl Summary {
    /// Reads a line such as `pass 3`, and gives the counts after the last.
    pub fn read(&mut self, text: &str) -> Option<Counts> {
        let (label, number) = text.split_once(' ')?;
        if label == "duration_ms" {
            return self.0.take();
        }
        let number: u32 = number.parse().ok()?;
        if label == "tests" {
            self.0 = Some(Counts::default());
        }
        let counts = self.0.as_mut()?;
        let count = match label {
            "pass" => &mut counts.passed,
            "fail" | "cancelled" => &mut counts.failed,
            "skipped" | "todo" => &mut counts.skipped,
            _ => return None,
        };
        *count = count.saturating_add(number);
        None
    }
}
