//! Puts tasks in the order of their `needs`.

use std::collections::{BTreeSet, HashMap};

use super::Draft;
use crate::ConfigError;

/// Each after the one that it starts from. That is the last of those it needs, which must follow from one another.
pub(super) fn in_order(mut drafts: Vec<Draft>) -> Result<Vec<Draft>, ConfigError> {
    let ids: Vec<String> = drafts.iter().map(|draft| draft.spec.task.clone()).collect();
    let places: HashMap<String, usize> = ids.iter().map(|id| id.to_lowercase()).zip(0..).collect();
    let place = |(need, line): &(String, u64)| {
        let unknown = || {
            ConfigError::at(*line, crate::error::unknown("task", need, &Vec::from_iter(ids.iter().map(String::as_str))))
        };
        places.get(&need.to_lowercase()).copied().ok_or_else(unknown)
    };
    let needs: Vec<Vec<usize>> =
        drafts.iter().map(|draft| draft.needs.iter().map(place).collect()).collect::<Result<_, _>>()?;
    let (mut dependants, mut missing) = (vec![Vec::new(); ids.len()], Vec::from_iter(needs.iter().map(Vec::len)));
    needs.iter().enumerate().for_each(|(at, needs)| needs.iter().for_each(|need| dependants[*need].push(at)));
    let mut ready: BTreeSet<usize> = (0..ids.len()).filter(|at| missing[*at] == 0).collect();
    let (mut ranks, mut parents, mut next_rank) = (vec![None; ids.len()], vec![None; ids.len()], 0..);
    while let Some(at) = ready.pop_first() {
        (ranks[at], parents[at]) = (next_rank.next(), needs[at].iter().copied().max_by_key(|need| ranks[*need]));
        let is_in_chain =
            |need: &usize| std::iter::successors(parents[at], |at| parents[*at]).any(|earlier| earlier == *need);
        if let Some((apart, last)) = needs[at].iter().find(|need| !is_in_chain(need)).zip(parents[at]) {
            let (apart, last) = (&ids[*apart], &ids[last]);
            let cause = format!("a task starts from one result, but `{last}` does not follow from `{apart}`");
            return Err(ConfigError::at(drafts[at].line, cause).with_hint(format!("give `{last}` `needs: {apart}`")));
        }
        drafts[at].spec.work.needs = parents[at].map(|parent| ids[parent].clone());
        for dependant in &dependants[at] {
            missing[*dependant] -= 1;
            ready.extend((missing[*dependant] == 0).then_some(*dependant));
        }
    }
    if let Some(at) = ranks.iter().position(Option::is_none) {
        return Err(ConfigError::at(drafts[at].line, format!("the `needs` of `{}` go round in a circle", ids[at])));
    }
    let mut ranked: Vec<_> = ranks.into_iter().zip(drafts).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    Ok(ranked.into_iter().map(|(_, draft)| draft).collect())
}
