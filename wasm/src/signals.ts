// Follows the caller's signals. One signal may serve any number of calls and outlive them all, so
// it gets one listener and keeps none of them alive. `AbortSignal.any` would leak in Node 20.

type Follower = (reason: unknown) => void
type Abortable = Pick<AbortController, 'abort'>

const followers = new WeakMap<AbortSignal, Set<Follower>>()
const kept = new WeakMap<object, Abortable>()
const collected = new FinalizationRegistry<() => void>(stop => stop())

/** Calls `follower` when the signal fires, unless the function that is returned is called first. */
export function follow(signal: AbortSignal, follower: Follower): () => void {
  const all = followers.get(signal) ?? listen(signal)
  all.add(follower)
  return () => all.delete(follower)
}

/** Passes a signal on to `target` for as long as that lives, which is at least as long as `owner`. */
export function followWhile(target: Abortable, signal: AbortSignal, owner: object): void {
  keep(owner, target)
  collected.register(target, follow(signal, weakly(new WeakRef(target))))
}

/** Has `target` live as long as `owner`. */
export function keep(owner: object, target: Abortable): void {
  kept.set(owner, target)
}

function weakly(target: WeakRef<Abortable>): Follower {
  return reason => target.deref()?.abort(reason)
}

function listen(signal: AbortSignal): Set<Follower> {
  const all = new Set<Follower>()
  followers.set(signal, all)
  // The latest first, or ending a running call would start a queued one that is about to be ended.
  signal.addEventListener('abort', () => [...all].reverse().forEach(follower => follower(signal.reason)))
  return all
}
