//! Real threads submit, resize and shut down all at once.

use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use fastrand::Rng;
use okwire_blocking::workers::*;
use okwire_testkit::PATIENCE;

use crate::random_sizing;

const SUBMITTERS: u64 = 3;
const TASKS: usize = 1500;

enum Fate {
    Handle(TaskHandle<usize>),
    Placed,
    Refused,
}

/// Submits tasks that count their own runs. A few of them panic.
fn submit_many(pool: &WorkerPool, mut rng: Rng) -> Vec<(Fate, Arc<AtomicU8>)> {
    let submit = |number| {
        let runs = Arc::new(AtomicU8::new(0));
        let (counter, dawdles) = (runs.clone(), rng.u32(0..20) == 0);
        let task = move || {
            counter.fetch_add(1, SeqCst);
            dawdles.then(thread::yield_now);
            if number % 100 == 0 {
                std::panic::resume_unwind(Box::new("as asked"));
            }
            number
        };
        rng.bool().then(thread::yield_now);
        let fate = if rng.u32(0..5) == 0 {
            pool.reserve()
                .map(|place| place.execute(move || _ = task()))
                .map(|()| Fate::Placed)
                .ok()
        } else {
            pool.submit(task).map(Fate::Handle).ok()
        };
        (fate.unwrap_or(Fate::Refused), runs)
    };
    (0..TASKS).map(submit).collect()
}

#[test]
fn every_accepted_task_runs_exactly_once_or_is_reported() {
    for seed in 0..24 {
        let mut rng = Rng::with_seed(seed);
        let pool = WorkerPool::new(random_sizing(&mut rng)).unwrap();
        let (fates, returned) = thread::scope(|scope| {
            let pool = &pool;
            let start = |_| {
                let rng = rng.fork();
                scope.spawn(move || submit_many(pool, rng))
            };
            let submitters: Vec<_> = (0..SUBMITTERS).map(start).collect();
            let seen = |stats: PoolStats| stats.completed + stats.rejected + stats.dropped;
            let shutdown_at = rng.u64(1000..4000);
            while seen(pool.stats()) < shutdown_at {
                pool.resize(random_sizing(&mut rng)).unwrap();
                let stats = pool.stats();
                assert!(stats.active <= stats.threads && stats.threads <= stats.largest);
                thread::yield_now();
            }
            let returned = if seed % 2 == 0 { pool.shutdown_now() } else { Vec::new() };
            pool.shutdown();
            let fates: Vec<_> = submitters.into_iter().flat_map(|it| it.join().unwrap()).collect();
            (fates, returned)
        });
        assert!(pool.await_termination(PATIENCE), "seed {seed}: {pool:?}");
        let stats = pool.stats();
        assert_eq!((stats.threads, stats.active, stats.queued, stats.reserved), (0, 0, 0, 0));
        assert!(stats.largest <= 5);
        assert_eq!(stats.completed + stats.rejected + stats.dropped, fates.len() as u64);

        returned.into_iter().for_each(|task| _ = task.run());
        for (index, (fate, runs)) in fates.into_iter().enumerate() {
            let number = index % TASKS;
            let expected = match fate {
                Fate::Refused => 0,
                Fate::Placed => 1,
                Fate::Handle(handle) => match handle.wait_timeout(PATIENCE).unwrap() {
                    Ok(result) if result == number => 1,
                    Err(TaskError::Panicked(_)) if number.is_multiple_of(100) => 1,
                    Err(TaskError::Dropped) => 0,
                    other => panic!("seed {seed}: task {number} ended with {other:?}"),
                },
            };
            assert_eq!(runs.load(SeqCst), expected, "seed {seed}, task {number}");
        }
    }
}
