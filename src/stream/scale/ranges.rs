//! Cutting a component's tasks into ranges for its new executors, so that the least keyed state moves.
//!
//! The problem is that of Ding et al., "Optimal operator state migration for elastic data stream processing", 2015. Each
//! new executor may carry on one old one, and keeps the tasks that both have. Ranges are in order, so of the old
//! executors only the one that a cut falls in can be wanted from both sides: one flag a cut is all the past that counts.

use std::ops::Range;

use crate::cancel::Cancel;
use crate::refusal::Refusal;
use crate::stream::topology::Component;

/// The exact search takes memory for tasks times executors. Past this, cuts lie between blocks of tasks.
const MOST_CUTS: usize = 1024;

/// A new executor.
#[derive(Clone, Debug)]
pub struct Heir {
    pub tasks: Range<usize>,
    /// The old executor that it carries on.
    pub of: Option<usize>,
}

#[derive(Clone, Copy)]
struct Best {
    kept_bytes: f64,
    /// The cut before, and its flag.
    from: (usize, bool),
    of: Option<usize>,
}

/// Tasks that stay together, all of one old executor.
struct Block {
    tasks: Range<usize>,
    owner: usize,
    share: f64,
    bytes: f64,
}

/// No executor's load exceeds the mean by more than `imbalance`, or by more than whole tasks force it to.
pub fn least_moving(old: &Component, executors: usize, imbalance: f64, cancel: &Cancel) -> Result<Vec<Heir>, Refusal> {
    let blocks = blocks(old, old.tasks.div_ceil(MOST_CUTS));
    if executors > blocks.len().min(MOST_CUTS) || blocks.len() > 2 * MOST_CUTS {
        return Ok(as_storm_cuts(old, executors));
    }
    let most_share =
        ((1.0 + imbalance) / executors as f64).max(least_greatest_share(&blocks, executors)) * (1.0 + 1e-9);
    // By executors so far, cut, and whether the old executor that owns the block after the cut is taken.
    let mut best: Vec<Vec<[Option<Best>; 2]>> = vec![vec![[None; 2]; blocks.len() + 1]; executors + 1];
    best[0][0][0] = Some(Best { kept_bytes: 0.0, from: (0, false), of: None });
    for count in 0..executors {
        cancel.check()?;
        for (start, is_taken) in (0..blocks.len()).flat_map(|start| [(start, false), (start, true)]) {
            let Some(Best { kept_bytes: before, .. }) = best[count][start][usize::from(is_taken)] else { continue };
            // The old executor of which most would be kept, among those that the range has left behind.
            let (mut share, mut of_last, mut passed) = (0.0, 0.0, (0.0, None));
            for (end, block) in (start + 1..).zip(&blocks[start..]) {
                share += block.share;
                if share > most_share {
                    break;
                }
                of_last += block.bytes;
                let is_last_taken = is_taken && block.owner == blocks[start].owner;
                let goes_on = blocks.get(end).is_some_and(|next| next.owner == block.owner);
                let last = (!is_last_taken).then_some((of_last, Some(block.owner)));
                let choices = [(Some(passed), is_last_taken), (last, true)];
                for ((kept, of), takes) in choices.into_iter().filter_map(|(choice, takes)| Some((choice?, takes))) {
                    let known = &mut best[count + 1][end][usize::from(goes_on && takes)];
                    if known.is_none_or(|known| before + kept > known.kept_bytes) {
                        *known = Some(Best { kept_bytes: before + kept, from: (start, is_taken), of });
                    }
                }
                if !goes_on {
                    (passed, of_last) = (last.filter(|last| last.0 >= passed.0).unwrap_or(passed), 0.0);
                }
            }
        }
    }
    let (mut heirs, mut at) = (Vec::new(), (blocks.len(), false));
    for count in (1..=executors).rev() {
        let Some(Best { from, of, .. }) = best[count][at.0][usize::from(at.1)] else {
            return Ok(as_storm_cuts(old, executors));
        };
        heirs.push(Heir { tasks: blocks[from.0].tasks.start..blocks[at.0 - 1].tasks.end, of });
        at = from;
    }
    heirs.reverse();
    Ok(heirs)
}

/// Near-equal ranges, with executors that keep their numbers.
pub fn as_storm_cuts(old: &Component, executors: usize) -> Vec<Heir> {
    let new = Component { parallelism: executors, ..old.clone() };
    (0..executors).map(|e| Heir { tasks: new.task_range(e), of: (e < old.parallelism).then_some(e) }).collect()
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

/// The least share that the busiest of `executors` ranges can have.
fn least_greatest_share(blocks: &[Block], executors: usize) -> f64 {
    let suffices = |most: f64| {
        let (mut ranges, mut share) = (1, 0.0);
        for block in blocks {
            (ranges, share) =
                if share + block.share > most { (ranges + 1, block.share) } else { (ranges, share + block.share) };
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
