// The dispatcher that a client shares with those derived from it, and the wait for its wasm.

import { getBuild } from './builds/on-demand.ts'
import type { Level } from './builds/on-demand.ts'
import { Hub } from './hub.ts'
import { load } from './load.ts'
import type { Counts, Limits } from './types.ts'

type Job = (hub: Hub) => void
type Failed = (error: unknown) => void
type Waiter = [Job, Failed]

export class Family {
  /** `fetch` as it was before anyone could put this client in its place. */
  readonly firstFetch = globalThis.fetch
  /** Whether `fetch` is being called. */
  sending = false
  readonly #limits: Limits = {}
  #level: Level = 0
  #loading = false
  #hub: Hub | undefined
  /** That hub and those of smaller builds, which finish their calls after a larger one has taken over. */
  readonly #hubs: Hub[] = []
  readonly #waiting: Waiter[] = []

  /** Starts loading the wasm, if that is needed. */
  prepare(level: Level): void {
    if (level > this.#level) [this.#level, this.#hub] = [level, undefined]
    if (this.#hub || this.#loading) return
    this.#loading = true
    void this.#load()
  }

  get isReady(): boolean {
    return !!this.#hub
  }

  /** Runs `job` as soon as there is a hub. */
  use(job: Job, failed: Failed): void {
    const hub = this.#hub
    if (!hub) {
      this.#waiting.push([job, failed])
      return this.prepare(0)
    }
    try {
      job(hub)
    } catch (error) {
      failed(error)
    }
  }

  /** The same, for a job with a result. */
  ask<T>(job: (hub: Hub) => T): Promise<T> {
    return new Promise((done, failed) => this.use(hub => done(job(hub)), failed))
  }

  setLimits(limits: Limits): void {
    const { maxRequests, maxRequestsPerHost, maxQueued } = Object.assign(this.#limits, limits)
    this.#hub?.run(engine => engine.limit(Number(maxRequests), Number(maxRequestsPerHost), Number(maxQueued)))
  }

  counts(): Counts {
    const count = (queued: boolean): number => this.#hubs.reduce((sum, hub) => sum + hub.engine.count(queued), 0)
    return { running: count(false), queued: count(true) + this.#waiting.length }
  }

  async #load(): Promise<void> {
    // Clients are mostly derived right after they are made, and then only one build is loaded.
    await undefined
    const level = this.#level
    let settle = ([job, failed]: Waiter): void => this.use(job, failed)
    try {
      const { Engine } = await load(getBuild(level))
      if (level !== this.#level) return this.#load()
      this.#hubs.push((this.#hub = new Hub(new Engine(Math.random() * 2 ** 32))))
      this.setLimits({})
    } catch (error) {
      settle = ([, failed]) => failed(error)
    }
    // A job may derive a client that needs a larger build.
    this.#loading = false
    this.#waiting.splice(0).forEach(settle)
  }
}
