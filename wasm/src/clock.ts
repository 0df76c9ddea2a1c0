// One `setTimeout` for all that wait, since setting and clearing one costs a fifth of a call.

export interface Sleeper {
  /** Called at the time that it asked for, or a little later. */
  wake(): void
}

/** How many microtasks the timer outlives the last sleeper, as the next often follows at once. */
const LINGER = 8

const sleepers = new Map<Sleeper, number>()
const settled = Promise.resolve()
let timer: number | undefined
let armed = Infinity
let lingering = 0

/** Wakes `sleeper` at this moment of `performance.now()`, in place of any asked for before. */
export function wakeAt(sleeper: Sleeper, due: number): void {
  if (due < Infinity) {
    sleepers.set(sleeper, due)
    if (due < armed) arm(due)
  } else if (sleepers.delete(sleeper) && !sleepers.size) {
    if (!lingering) void settled.then(linger)
    lingering = LINGER
  }
}

function arm(due: number): void {
  clearTimeout(timer)
  armed = due
  if (due < Infinity) timer = setTimeout(ring, Math.min(Math.ceil(due - performance.now()), 2 ** 31 - 1))
}

function ring(): void {
  const now = performance.now()
  const due = [...sleepers].filter(([sleeper, at]) => at <= now && sleepers.delete(sleeper))
  arm([...sleepers.values()].reduce((first, at) => Math.min(first, at), Infinity))
  for (const [sleeper] of due) sleeper.wake()
}

function linger(): void {
  if (sleepers.size) lingering = 0
  else if (--lingering) void settled.then(linger)
  else arm(Infinity)
}
