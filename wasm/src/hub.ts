// One engine with its timer: gives it inputs, and takes what it hands out to whoever waits for it.
// The engine calls the methods from `send` on. They only queue chores, so the user's code never runs
// inside it. It leaves a URL empty if that is the message's own.

import type { Engine, Turn } from '../generated/caching/okwire_wasm.js'
import type { Call, Parcel } from './call.ts'
import { wakeAt } from './clock.ts'
import { fromCore, redacted } from './errors.ts'
import { exchange } from './exchange.ts'
import { authenticate, intercept } from './hooks.ts'
import type { Attempt, CallEvent, Reached } from './types.ts'

/** An exchange or an interceptor that is under way. */
export interface Work {
  /** Fires if the engine no longer wants it. */
  controller: AbortController
  proceeded?: (turn: Turn, ok: boolean, value: unknown, idle: number) => void
}

const REACHED: Reached[] = ['notSent', 'refused', 'maybeProcessed', 'responseStarted']

export class Hub {
  readonly engine: Engine
  readonly calls = new Map<bigint, Call>()
  readonly #work = new Map<bigint, Work>()
  #chores: (() => void)[] = []
  #busy = false
  #now = 0
  #attempts: Attempt[] = []

  constructor(engine: Engine) {
    this.engine = engine
  }

  /** Gives the engine an input, and does all that follows. */
  run(input: (engine: Engine) => void, now = performance.now()): void {
    this.engine.at((this.#now = now), Date.now())
    input(this.engine)
    wakeAt(this, this.engine.drain(this))
    if (this.#busy) return
    this.#busy = true
    for (const chore of this.#chores) chore()
    this.#chores = []
    this.#busy = false
  }

  /** The error of a body that passed its deadline, or else its idle timeout. */
  late(url: string, isDeadline: boolean, limit: number): unknown {
    const error = this.engine.late(this, isDeadline, limit) as Error
    error.message = `${redacted(url)}: ${error.message}`
    return error
  }

  wake(): void {
    this.run(engine => engine.tick())
  }

  /** Runs `job` as a chore, unless it is withdrawn first, and knows it until it ends. */
  #begin(call: bigint, serial: number, job: (work: Work) => Promise<void>): void {
    const [id, work] = [key(call, serial), { controller: new AbortController() }]
    this.#work.set(id, work)
    this.#chores.push(() => this.#work.has(id) && job(work).then(() => this.#work.delete(id)))
  }

  send(call: bigint, serial: number, parcel: Parcel, url: string, lines: string): void {
    this.#begin(call, serial, work => exchange(this, serial, work, parcel, url || parcel.message.url, lines))
  }

  intercept(turn: Turn, call: bigint, serial: number, index: number, parcel: Parcel, url: string, lines: string): void {
    this.#begin(call, serial, work => intercept(this, turn, index, work, parcel, url || parcel.message.url, lines))
  }

  authenticate(turn: Turn, { call }: Parcel, lines: string): void {
    this.#chores.push(() => authenticate(this, turn, call, lines))
  }

  proceeded(turn: Turn, call: bigint, serial: number, ok: boolean, value: unknown, idle: number): void {
    this.#work.get(key(call, serial))?.proceeded?.(turn, ok, value, idle)
  }

  withdraw(call: bigint, serial: number): void {
    const work = this.#work.get(key(call, serial))
    this.#work.delete(key(call, serial))
    this.#chores.push(() => work?.controller.abort())
  }

  resolve(id: bigint, response: Response, queue: number, firstByte: number, idle: number): void {
    const attempts = this.#attempts.splice(0)
    this.#finish(id, call => call.resolve(response, { queue, firstByte, total: this.#now - call.started, attempts }, idle))
  }

  reject(id: bigint, error: unknown): void {
    this.#finish(id, call => call.reject(error))
  }

  #finish(id: bigint, settle: (call: Call) => void): void {
    this.#chores.push(() => {
      const call = this.calls.get(id) as Call
      // The call's last event may be behind its outcome, and is heard first.
      this.#chores.push(() => call.guarded(settle)(call))
      this.calls.delete(id)
    })
  }

  notice(id: bigint, attempt: number, at: number, type: CallEvent['type'], url: string, reason: string, again: boolean, error: unknown): void {
    const call = this.calls.get(id) as Call
    const event: CallEvent = { type, call: call.number, attempt, at, method: call.method, url }
    if (type === 'responseHeadersEnd') event.status = call.latest?.status as number
    if (reason) Object.assign(event, { again, reason })
    if (error) event.error = error
    this.#chores.push(() => call.tell(event))
  }

  /** Adds to the attempts of the response or error that comes next. */
  attempt(url: string, status: number, error: unknown, started: number, took: number): void {
    this.#attempts.push({ url, ...(status ? { status } : { error }), started, took })
  }

  error(kind: string, reached: number, url: string, message: string, attempts: number, cause: unknown): unknown {
    const facts = { reached: REACHED[reached] as Reached, attempts: this.#attempts.splice(this.#attempts.length - attempts) }
    return fromCore(kind, url, message, facts, cause)
  }
}

function key(call: bigint, serial: number): bigint {
  return (call << 32n) | BigInt(serial)
}
