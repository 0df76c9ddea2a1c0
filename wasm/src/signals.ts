// Follows the caller's signals. One signal may serve any number of calls and outlive them all, so
// it gets one listener and keeps none of them alive. `AbortSignal.any` would leak in Node 20.

type Follower = (reason: unknown) => void

const followers = new WeakMap<AbortSignal, Set<Follower>>()
const kept = new WeakMap<object, Follower>()
const collected = new FinalizationRegistry<() => void>(stop => stop())

/** Calls `follower` when the signal fires, unless the function that is returned is called first. */
export function follow(signal: AbortSignal, follower: Follower): () => void {
  const all = followers.get(signal) ?? listen(signal)
  all.add(follower)
  return () => all.delete(follower)
}

/** Follows a signal for as long as `owner` lives. */
export function followWhile(owner: object, signal: AbortSignal, follower: Follower): void {
  kept.set(owner, follower)
  collected.register(owner, follow(signal, weakly(new WeakRef(follower))))
}

function weakly(follower: WeakRef<Follower>): Follower {
  return reason => follower.deref()?.(reason)
}

function listen(signal: AbortSignal): Set<Follower> {
  const all = new Set<Follower>()
  followers.set(signal, all)
  // The latest first, or ending a running call would start a queued one that is about to be ended.
  signal.addEventListener('abort', () => [...all].reverse().forEach(follower => follower(signal.reason)))
  return all
}
