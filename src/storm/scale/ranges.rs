//! Cutting a component's tasks into ranges for its new executors, so that the least keyed state moves.
//!
//! For example, two executors hold tasks 0 to 3 and 4 to 7, and a third is added. Storm's cut (0-2, 3-5, 6-7) moves
//! tasks 3, 6 and 7. If task 7 holds most of the state, it is cheaper to let the new executor take the middle range.
//!
//! This is the problem of Ding et al., "Optimal operator state migration for elastic data stream processing", 2015,
//! solved by dynamic programming. Each new executor may succeed one old one, and keeps the tasks that both have. Ranges
//! are in order, so only the old executor that a cut falls in can be claimed from both sides. One flag for each cut
//! records that.

use std::ops::Range;

use crate::storm::topology::Component;
use crate::types::cancel::Cancel;
use crate::types::refusal::Refusal;

/// The exact search needs memory for tasks times executors. Beyond this many tasks, it cuts only between blocks of
/// them.
const MAX_CUTS: usize = 1024;

/// A new executor.
#[derive(Clone, Debug)]
pub struct NewExecutor {
    pub tasks: Range<usize>,
    /// The old executor that it succeeds.
    pub predecessor: Option<usize>,
}

#[derive(Clone, Copy)]
struct Best {
    kept_bytes: f64,
    /// The previous cut, and its flag.
    from: (usize, bool),
    predecessor: Option<usize>,
}

/// Consecutive tasks of one old executor that are not split.
struct Block {
    tasks: Range<usize>,
    owner: usize,
    share: f64,
    bytes: f64,
}

/// Finds the ranges that move the fewest bytes. No executor's load exceeds the mean by more than `imbalance`, unless
/// indivisible tasks force it to.
pub fn min_migration_ranges(
    old: &Component,
    executors: usize,
    imbalance: f64,
    cancel: &Cancel,
) -> Result<Vec<NewExecutor>, Refusal> {
    let blocks = blocks(old, old.tasks.div_ceil(MAX_CUTS));
    if executors > blocks.len().min(MAX_CUTS) || blocks.len() > 2 * MAX_CUTS {
        return Ok(even_ranges(old, executors));
    }
    let max_share = ((1.0 + imbalance) / executors as f64).max(min_largest_share(&blocks, executors)) * (1.0 + 1e-9);
    // The table is indexed by executors so far, cut, and whether the old owner of the block after the cut has a
    // successor.
    let mut best: Vec<Vec<[Option<Best>; 2]>> = vec![vec![[None; 2]; blocks.len() + 1]; executors + 1];
    best[0][0][0] = Some(Best { kept_bytes: 0.0, from: (0, false), predecessor: None });
    for count in 0..executors {
        cancel.check()?;
        for (start, is_taken) in (0..blocks.len()).flat_map(|start| [(start, false), (start, true)]) {
            let Some(Best { kept_bytes: before, .. }) = best[count][start][usize::from(is_taken)] else { continue };
            // `passed` is the best predecessor among the old executors whose tasks end inside this range.
            let (mut share, mut of_last, mut passed) = (0.0, 0.0, (0.0, None));
            for (end, block) in (start + 1..).zip(&blocks[start..]) {
                share += block.share;
                if share > max_share {
                    break;
                }
                of_last += block.bytes;
                let is_last_taken = is_taken && block.owner == blocks[start].owner;
                let goes_on = blocks.get(end).is_some_and(|next| next.owner == block.owner);
                let last = (!is_last_taken).then_some((of_last, Some(block.owner)));
                let choices = [(Some(passed), is_last_taken), (last, true)];
                for ((kept, predecessor), takes) in
                    choices.into_iter().filter_map(|(choice, takes)| Some((choice?, takes)))
                {
                    let known = &mut best[count + 1][end][usize::from(goes_on && takes)];
                    if known.is_none_or(|known| before + kept > known.kept_bytes) {
                        *known = Some(Best { kept_bytes: before + kept, from: (start, is_taken), predecessor });
                    }
                }
                if !goes_on {
                    (passed, of_last) = (last.filter(|last| last.0 >= passed.0).unwrap_or(passed), 0.0);
                }
            }
        }
    }
    let (mut new_executors, mut at) = (Vec::new(), (blocks.len(), false));
    for count in (1..=executors).rev() {
        let Some(Best { from, predecessor, .. }) = best[count][at.0][usize::from(at.1)] else {
            return Ok(even_ranges(old, executors));
        };
        new_executors.push(NewExecutor { tasks: blocks[from.0].tasks.start..blocks[at.0 - 1].tasks.end, predecessor });
        at = from;
    }
    new_executors.reverse();
    Ok(new_executors)
}

/// Storm's own cut: near-equal ranges, with executors that keep their indexes.
pub fn even_ranges(old: &Component, executors: usize) -> Vec<NewExecutor> {
    let new = Component { parallelism: executors, ..old.clone() };
    (0..executors)
        .map(|e| NewExecutor { tasks: new.task_range(e), predecessor: (e < old.parallelism).then_some(e) })
        .collect()
}

fn blocks(old: &Component, size: usize) -> Vec<Block> {
    let block = |owner: usize, tasks: Range<usize>| Block {
        owner,
        share: old.task_shares.get(tasks.clone()).map_or(tasks.len() as f64 / old.tasks as f64, |it| it.iter().sum()),
        bytes: old.task_state_bytes[tasks.clone()].iter().sum(),
        tasks,
    };
    let of_owner = |owner: usize| {
        let Range { start, end } = old.task_range(owner);
        (start..end).step_by(size).map(move |first| block(owner, first..end.min(first + size)))
    };
    (0..old.parallelism).flat_map(of_owner).collect()
}

/// The smallest share of the load that the busiest of `executors` ranges can have.
fn min_largest_share(blocks: &[Block], executors: usize) -> f64 {
    let suffices = |max: f64| {
        let (mut ranges, mut share) = (1, 0.0);
        for block in blocks {
            (ranges, share) =
                if share + block.share > max { (ranges + 1, block.share) } else { (ranges, share + block.share) };
        }
        ranges <= executors
    };
    let (mut low, mut high) = (blocks.iter().map(|block| block.share).fold(0.0, f64::max), 1.0 + 1e-9);
    for _ in 0..60 {
        let middle = low.midpoint(high);
        if suffices(middle) { high = middle } else { low = middle }
    }
    high
}
