//! Works through a file's pieces on several threads.

use std::sync::{Mutex, PoisonError};
use std::thread;

/// As many as rayon would use, so `RAYON_NUM_THREADS` limits these too.
pub fn cores() -> usize {
    rayon::current_num_threads()
}

/// Hands out `pieces` in order until one fails. Of several failures the first in the file is returned, so that the
/// same file always gets the same refusal.
///
/// The threads are its own: in rayon's pool, a long file would hold up every short job behind it.
pub fn try_each<Piece: Send, Failure: Send>(
    pieces: impl Iterator<Item = Result<Piece, Failure>> + Send,
    threads: usize,
    work: impl Fn(Piece) -> Result<(), Failure> + Sync,
) -> Result<(), Failure> {
    let mut pieces = pieces.fuse();
    let first = pieces.next();
    let second = first.as_ref().filter(|first| first.is_ok()).and_then(|_| pieces.next());
    // A thread would cost a small file more than its one piece does.
    let threads = if second.is_some() { threads } else { 1 };
    let queue = Mutex::new(Some(first.into_iter().chain(second).chain(pieces).enumerate()));
    let queue = || queue.lock().unwrap_or_else(PoisonError::into_inner);
    let worker = || {
        loop {
            let (index, piece) = queue().as_mut()?.next()?;
            if let Err(failure) = piece.and_then(&work) {
                *queue() = None;
                return Some((index, failure));
            }
        }
    };
    thread::scope(|scope| {
        let helpers: Vec<_> =
            (1..threads).filter_map(|_| thread::Builder::new().spawn_scoped(scope, worker).ok()).collect();
        let own = worker();
        let theirs =
            helpers.into_iter().map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        theirs.chain([own]).flatten().min_by_key(|(index, _)| *index).map_or(Ok(()), |(_, failure)| Err(failure))
    })
}
