// The dispatcher that a client shares with those derived from it, and the wait for its wasm.

import { Hub } from './hub.ts'
import { load } from './load.ts'
import type { Counts, Limits } from './types.ts'

type Job = (hub: Hub) => void
type Failed = (error: unknown) => void

export class Family {
  /** `fetch` as it was before anyone could put this client in its place. */
  readonly firstFetch = globalThis.fetch
  /** Whether the global `fetch` is being called. */
  sending = false
  readonly #limits: Limits = {}
  #full = false
  #loading = false
  #hub: Hub | undefined
  /** The hub of the small build, which finishes its calls after the full build has taken over. */
  #former: Hub | undefined
  #waiting: [Job, Failed][] = []

  /** Starts loading the wasm, if that is needed. */
  prepare(full: boolean): void {
    if (full && !this.#full) [this.#full, this.#former, this.#hub] = [true, this.#hub, undefined]
    if (this.#hub || this.#loading) return
    this.#loading = true
    void this.#load()
  }

  /** Runs `job` as soon as there is a hub. */
  use(job: Job, failed: Failed): void {
    const hub = this.#hub
    if (!hub) {
      this.#waiting.push([job, failed])
      return this.prepare(false)
    }
    try {
      job(hub)
    } catch (error) {
      failed(error)
    }
  }

  setLimits(limits: Limits): void {
    const { maxRequests, maxRequestsPerHost, maxQueued } = Object.assign(this.#limits, limits)
    this.#hub?.run(engine => engine.limit(Number(maxRequests), Number(maxRequestsPerHost), Number(maxQueued)))
  }

  counts(): Counts {
    const count = (queued: boolean): number => (this.#hub?.engine.count(queued) ?? 0) + (this.#former?.engine.count(queued) ?? 0)
    return { running: count(false), queued: count(true) + this.#waiting.length }
  }

  async #load(): Promise<void> {
    // Clients are mostly derived right after they are made, and then only one build is loaded.
    await undefined
    const full = this.#full
    try {
      const { Engine } = await load(full)
      if (full !== this.#full) return this.#load()
      this.#hub = new Hub(new Engine(Math.random() * 2 ** 32))
      this.setLimits({})
      for (const [job, failed] of this.#waiting.splice(0)) this.use(job, failed)
    } catch (error) {
      for (const [, failed] of this.#waiting.splice(0)) failed(error)
    }
    this.#loading = false
  }
}
