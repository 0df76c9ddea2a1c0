//! Each feature of the pool, on real threads.

use std::thread;
use std::time::Duration;

use okwire_blocking::workers::*;
use okwire_testkit::{Gate, Log, PATIENCE, eventually};

/// Occupies `count` threads until the gate opens.
fn occupy(pool: &WorkerPool, count: usize) -> Gate {
    let gate = Gate::default();
    for gate in vec![gate.clone(); count] {
        pool.execute(move || gate.wait()).unwrap();
    }
    eventually("the threads are busy", || pool.stats().active == count);
    gate
}

/// One busy thread, and a task in the one place of the queue.
fn full(builder: impl FnOnce(Sizing) -> PoolBuilder) -> (WorkerPool, Gate, TaskHandle<u32>) {
    let pool = builder(Sizing { queue: 1, ..Sizing::single() }).build().unwrap();
    let (gate, waiting) = (occupy(&pool, 1), pool.submit(|| 1).unwrap());
    (pool, gate, waiting)
}

fn full_with(when_full: WhenFull) -> (WorkerPool, Gate, TaskHandle<u32>) {
    full(|sizing| WorkerPool::builder(Sizing { when_full, ..sizing }))
}

#[test]
fn threads_start_on_demand_and_are_reused() {
    let pool = WorkerPool::builder(Sizing::fixed(4)).name("job").build().unwrap();
    assert_eq!(pool.stats().threads, 0);
    for done in 1..=10 {
        let name = pool.submit(|| thread::current().name().map(String::from)).unwrap();
        assert_eq!(name.wait().unwrap().unwrap(), "job-1");
        eventually("the thread is idle", || pool.stats().completed == done);
    }
    assert_eq!(pool.stats().largest, 1);
}

#[test]
fn idle_threads_time_out_down_to_the_core_or_to_none() {
    let sizing = Sizing { core: 2, keep_alive: Duration::from_millis(5), ..Sizing::cached(5) };
    let pool = WorkerPool::new(sizing).unwrap();
    occupy(&pool, 5).open();
    eventually("only the core is left", || pool.stats().threads == 2);
    pool.resize(Sizing { core_times_out: true, ..sizing }).unwrap();
    eventually("no thread is left", || pool.stats().threads == 0);
    assert_eq!(pool.submit(|| 7).unwrap().wait(), Ok(7));
}

#[test]
fn a_refused_task_comes_back() {
    let (pool, gate, waiting) = full_with(WhenFull::Refuse);
    let refused = pool.submit(|| 2).unwrap_err();
    assert_eq!((refused.reason, (refused.task)()), (Refusal::Full, 2));
    gate.open();
    assert_eq!((waiting.wait(), pool.stats().rejected), (Ok(1), 1));
}

#[test]
fn a_full_pool_can_run_a_task_on_its_caller_until_it_is_shut_down() {
    let (pool, gate, _) = full_with(WhenFull::CallerRuns);
    assert_eq!(pool.submit(|| thread::current().id()).unwrap().wait(), Ok(thread::current().id()));
    pool.shutdown();
    assert_eq!(pool.execute(|| {}).unwrap_err().reason, Refusal::ShutDown);
    gate.open();
}

#[test]
fn a_dropped_task_says_so() {
    for (when_full, expected) in [
        (WhenFull::DropNewest, [Ok(1), Err(TaskError::Dropped)]),
        (WhenFull::DropOldest, [Err(TaskError::Dropped), Ok(2)]),
    ] {
        let (pool, gate, older) = full_with(when_full);
        let newer = pool.submit(|| 2).unwrap();
        gate.open();
        assert_eq!([older.wait(), smol::block_on(newer)], expected);
    }
}

#[test]
fn a_handler_takes_what_does_not_fit() {
    let overflow = Log::default();
    let log = overflow.clone();
    let (pool, gate, _) =
        full(|it| WorkerPool::builder(it).on_full(move |task| _ = log.push(task)));
    let handle = pool.submit(|| 2).unwrap().wait_timeout(Duration::from_millis(1)).unwrap_err();
    assert!(overflow.take(1).remove(0).run() && handle.is_finished());
    assert_eq!(handle.wait(), Ok(2));
    let error = pool.resize(Sizing { when_full: WhenFull::DropNewest, ..pool.sizing() });
    assert!(error.unwrap_err().to_string().contains("on_full"));
    gate.open();
}

#[test]
fn hooks_run_in_order_and_no_panic_costs_the_thread() {
    struct PanicsWhenDropped;
    impl Drop for PanicsWhenDropped {
        fn drop(&mut self) {
            panic!("as asked");
        }
    }
    let log = Log::default();
    let (start, before, after) = (log.clone(), log.clone(), log.clone());
    let pool = WorkerPool::builder(Sizing::single())
        .on_thread_start(move || panic!("as asked, {}", start.push("start")))
        .before_task(move || panic!("as asked, {}", before.push("before")))
        .after_task(move |panicked| _ = after.push(if panicked { "panicked" } else { "returned" }))
        .build()
        .unwrap();
    let failed = pool.submit(|| panic!("out of {}", "cheese")).unwrap().wait().unwrap_err();
    assert_eq!(failed.to_string(), "the task panicked: out of cheese");
    pool.execute(|| std::panic::panic_any(PanicsWhenDropped)).unwrap();
    let name = pool.submit(|| thread::current().name().map(String::from)).unwrap();
    assert_eq!(name.wait().unwrap().unwrap(), "worker-1");
    let expected = ["start", "before", "panicked", "before", "panicked", "before", "returned"];
    assert_eq!(log.take(7), expected);
}

#[test]
fn threads_get_the_stack_that_was_asked_for() {
    let pool = WorkerPool::builder(Sizing::single()).stack_size(64 << 20).build().unwrap();
    let deep = pool.submit(|| std::hint::black_box(&mut [1u8; 8 << 20]).len());
    assert_eq!(deep.unwrap().wait(), Ok(8 << 20));
}

#[test]
fn a_task_comes_back_if_no_thread_can_start() {
    let pool = WorkerPool::builder(Sizing::single()).stack_size(usize::MAX / 4).build().unwrap();
    let refused = pool.submit(|| 3).unwrap_err();
    assert_eq!((refused.reason, (refused.task)()), (Refusal::NoThread, 3));
    assert_eq!(pool.reserve().unwrap_err(), Refusal::NoThread);
    assert_eq!((pool.stats().threads, pool.stats().largest), (0, 0));
}

#[test]
fn growing_starts_waiting_tasks_and_shrinking_spares_running_ones() {
    let pool = WorkerPool::new(Sizing::fixed(3)).unwrap();
    let gate = occupy(&pool, 3);
    let waiting = pool.submit(|| 1).unwrap();
    pool.resize(Sizing::fixed(4)).unwrap();
    assert_eq!(waiting.wait(), Ok(1));
    pool.resize(Sizing::single()).unwrap();
    eventually("the idle thread has gone", || pool.stats().threads == 3);
    assert_eq!(pool.stats().active, 3);
    gate.open();
    eventually("one is left", || (pool.stats().threads, pool.stats().completed) == (1, 4));
}

#[test]
fn shutdown_finishes_the_queue_and_shutdown_now_returns_it() {
    let (pool, gate, waiting) = full_with(WhenFull::Refuse);
    pool.shutdown();
    assert!(pool.is_shut_down() && !pool.await_termination(Duration::from_millis(1)));
    let terminated = smol::spawn(pool.terminated());
    gate.open();
    smol::block_on(terminated);
    assert!(waiting.is_finished());
    assert_eq!(waiting.wait(), Ok(1));

    let (pool, gate, waiting) = full_with(WhenFull::Refuse);
    assert_eq!(pool.shutdown_now().len(), 1);
    assert_eq!(waiting.wait(), Err(TaskError::Dropped));
    gate.open();
    assert!(pool.await_termination(PATIENCE));
}

#[test]
fn a_dropped_pool_finishes_its_queue_and_ends() {
    let (pool, gate, waiting) = full_with(WhenFull::Refuse);
    let terminated = pool.terminated();
    drop(pool);
    gate.open();
    smol::block_on(terminated);
    assert_eq!(waiting.wait(), Ok(1));
}
