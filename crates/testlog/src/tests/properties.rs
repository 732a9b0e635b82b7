use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::*;

static LOGS: LazyLock<Vec<(String, String)>> = LazyLock::new(|| logs(""));

fn assert_sound(text: &[u8]) {
    for report in [crate::parse(text), crate::parse_junit(text)].into_iter().flatten() {
        assert!(report.digest().len() < 10_000);
        for failure in &report.failures {
            assert!(failure.detail.len() <= 2500, "{failure:?}");
            assert!(report.tests.contains(&(failure.name.clone(), crate::Outcome::Failed)), "{failure:?}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn spliced_logs_give_a_sound_report(pieces: Vec<(Index, Index, u16)>) {
        let piece = |(log, start, length): &(Index, Index, u16)| {
            let bytes = log.get(&LOGS).1.as_bytes();
            bytes[start.index(bytes.len())..].iter().copied().take(usize::from(length % 1500))
        };
        assert_sound(&pieces.iter().take(20).flat_map(piece).collect::<Vec<_>>());
    }

    #[test]
    fn shuffled_and_truncated_lines_give_a_sound_report(log: Index, picks: Vec<(Index, Option<Index>)>) {
        let lines: Vec<_> = log.get(&LOGS).1.lines().map(str::as_bytes).collect();
        let pick = |(line, end): &(Index, Option<Index>)| {
            let line = line.get(&lines);
            &line[..end.map_or(line.len(), |end| end.index(line.len() + 1))]
        };
        assert_sound(&picks.iter().map(pick).collect::<Vec<_>>().join(&b'\n'));
    }

    #[test]
    fn the_size_of_reads_changes_nothing(log: Index, size in 1usize..64) {
        let text = &log.get(&LOGS).1;
        prop_assert_eq!(crate::parse(std::io::BufReader::with_capacity(size, text.as_bytes())), parse(text));
    }
}
