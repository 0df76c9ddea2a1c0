//! Races between threads: calls are cancelled, dropped, moved, let in and shut down while their I/O is
//! under way, and everyone who waits must be woken.
//!
//! A lost wake-up is easily made good by something else, so each such thing is taken away:
//!
//! | Would hide it | Here |
//! |---|---|
//! | A timeout | The clients have none |
//! | Later traffic | A round has a few calls, and the next begins when all have ended |
//! | A poll that nobody asked for | A future is polled only when its latest waker has been woken |
//! | The background thread | The `unaided` tests keep it captive, so callers must do all the I/O |
//! | That thread's longest sleep | A stall fails the test before it is over |
//!
//! The seed fixes what is done and after what pause; the scheduler does the rest. `OKWIRE_SEED`
//! chooses another, and `OKWIRE_ROUNDS` makes each test longer.

mod crew;
mod hand_overs;
mod job;
mod round;
mod strict;

use std::sync::Arc;
use std::time::Duration;

use crew::Crew;
use job::Job;
use okwire::{ErrorKind, Timer};
use round::{Aid, Round};

fn finishing(round: &mut Round) {
    round.narrow_at_random();
    for job in round.some(Job::finite) {
        round.start(job, None);
    }
    let client = round.client();
    if round.random.bool() {
        round.meanwhile(move || client.evict_idle_connections());
    }
}

fn cancelling(round: &mut Round) {
    round.narrow_at_random();
    for job in round.some(Job::any) {
        let is_victim = job.is_endless() || round.random.bool();
        let canceller = round.start(job, is_victim.then_some(ErrorKind::Cancelled));
        if is_victim {
            round.meanwhile(move || canceller.cancel());
        }
    }
}

fn cancelling_all(round: &mut Round) {
    round.narrow_at_random();
    for job in round.some(Job::any) {
        round.start(job, Some(ErrorKind::Cancelled));
    }
    // A call may start just after a sweep. Sweeping again does nothing for one that has been swept.
    let client = round.client();
    round.repeatedly(move || _ = client.cancel_all());
}

fn dropping(round: &mut Round) {
    round.narrow_at_random();
    for job in round.some(Job::any) {
        if job.is_endless() || round.random.bool() {
            let task = round.start_task(job);
            round.meanwhile(move || task.abort());
        } else {
            round.start(job, None);
        }
    }
}

fn moving(round: &mut Round) {
    round.narrow_at_random();
    for job in round.some(Job::finite) {
        let (task, executor) = (round.start_task(job), round.executor());
        round.meanwhile(move || task.take().into_iter().for_each(|rest| _ = executor.spawn(rest)));
    }
}

/// The neglected future may be the one that is woken to do the I/O for all.
fn neglecting(round: &mut Round) {
    let job = Job::any(&mut round.random);
    let task = round.start_task(job);
    let neglected = round.fetch(move || task.take());
    for job in round.some(Job::finite) {
        round.start(job, None);
    }
    round.wait_for_all_but_the_first();
    if let Some(rest) = neglected {
        let task = round.executor().spawn(rest);
        round.meanwhile(move || task.abort());
    }
}

fn changing_limits(round: &mut Round) {
    let client = round.client();
    round::limit(&client, 1);
    let holder = round.start(Job::Unanswered, Some(ErrorKind::Cancelled));
    for job in round.some(Job::finite) {
        round.start(job, None);
    }
    for limit in round.some(|random| random.usize(1..4)) {
        let client = client.clone();
        round.meanwhile(move || round::limit(&client, limit));
    }
    round.wait_for_threads();
    round.meanwhile(move || round::limit(&client, 2));
    round.wait_for_all_but_the_first();
    holder.cancel();
}

/// Each timer is set while another thread may be going to sleep with none.
fn timing_out(round: &mut Round) {
    for job in round.some(Job::endless) {
        let deadline = Duration::from_micros(round.random.u64(1..6000));
        round.derive(|builder| builder.deadline(deadline));
        round.start(job, Some(ErrorKind::Timeout(Timer::Deadline)));
    }
}

fn shutting_down_at_once(round: &mut Round) {
    round.use_a_new_client();
    round.narrow_at_random();
    for job in round.some(Job::any) {
        round.start(job, Some(ErrorKind::Shutdown));
    }
    let (client, grace) = (round.client(), Duration::from_micros(round.random.u64(0..2) * 500));
    round.await_meanwhile(async move { client.shutdown(grace).await });
}

fn shutting_down_gently(round: &mut Round) {
    round.use_a_new_client();
    round.narrow_at_random();
    for job in round.some(Job::finite) {
        round.start(job, Some(ErrorKind::Shutdown));
    }
    for _ in 0..2 {
        let client = round.client();
        round.await_meanwhile(async move { client.shutdown(Duration::from_secs(3600)).await });
    }
}

/// The calls outlive the client, and whichever thread is last must free it all.
fn dropping_the_client(round: &mut Round) {
    round.use_a_new_client();
    for job in round.some(Job::any) {
        if job.is_endless() {
            let task = round.start_task(job);
            round.meanwhile(move || task.abort());
        } else {
            round.start(job, None);
        }
    }
    let hub = Arc::downgrade(round.client().hub());
    round.let_go_of_the_client();
    round.wait_until("the engine is freed", || hub.strong_count() == 0);
    round.wait_for_connections_to_close();
}

macro_rules! tests {
    ($module:ident, $crew:expr, $aid:expr, $($race:ident),+) => {
        mod $module {
            use super::*;
            $(#[test]
            fn $race() {
                round::play($crew, $aid, super::$race);
            })+
        }
    };
}

macro_rules! crews {
    ($($module:ident: $crew:ident $(, $unaided:ident)?;)+) => {$(
        tests!(
            $module, Crew::$crew, Aid::BackgroundThread, finishing, cancelling, cancelling_all,
            dropping, moving, neglecting, changing_limits, timing_out, shutting_down_at_once,
            shutting_down_gently, dropping_the_client
        );
        $(tests!(
            $unaided, Crew::$crew, Aid::None, finishing, cancelling, dropping, moving,
            changing_limits
        );)?
    )+};
}

crews! {
    smol_on_one_thread: SmolOnOneThread, unaided_smol_on_one_thread;
    smol_on_three_threads: SmolOnThreeThreads, unaided_smol_on_three_threads;
    on_async_std: AsyncStd, unaided_on_async_std;
    blocking: Blocking, unaided_blocking;
    mixed_on_smol: MixedOnSmol, unaided_mixed_on_smol;
    mixed_without_a_runtime: MixedWithoutRuntime;
}
