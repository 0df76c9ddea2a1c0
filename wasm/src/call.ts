// One call as JavaScript sees it: its promise, its signal and its listeners.

import { wakeAt } from './clock.ts'
import { HTTPError, NetworkError, fromCore, redacted } from './errors.ts'
import type { Nest } from './hooks.ts'
import type { Hub } from './hub.ts'
import { discard, ignore } from './imports.ts'
import { toLines } from './lines.ts'
import { isStream } from './message.ts'
import type { Message } from './message.ts'
import type { Profile } from './profile.ts'
import { adopt } from './response.ts'
import { follow, followWhile } from './signals.ts'
import type { CallEvent, RequestOptions, Timings } from './types.ts'

/** What the core carries for a request, and gives back with each attempt. */
export interface Parcel {
  call: Call
  message: Message
}

let made = 0

export class Call {
  readonly number = ++made
  readonly started = performance.now()
  readonly profile: Profile
  /** Its own options on top of its client's. */
  readonly options: RequestOptions
  readonly promise: Promise<Response>
  /** Held because Node's `Request` must live for its signal to fire. */
  input: unknown
  hub: Hub | undefined
  id = 0n
  method = ''
  url = ''
  /** The response that `fetch` last gave, and in the end the one that the caller got. */
  latest: Response | undefined
  timings: Timings | undefined
  /** How long the body may be silent. */
  idle = Infinity
  /** Why it was aborted. */
  failure: { reason: unknown } | undefined
  /** What to end if it is aborted while its body is read. */
  readonly sources: Pick<AbortController, 'abort'>[] = []
  /** The client's own headers on a request that may be for a stranger. */
  lent: string[] = []
  /** Where redirects led the last attempt, as the core numbers it. */
  followed = 0
  readonly #isDropIn: boolean
  #resolve: (response: Response) => void = ignore
  #reject: (error: unknown) => void = ignore
  #unfollow = ignore

  constructor(profile: Profile, options: RequestOptions, isDropIn: boolean) {
    this.#isDropIn = isDropIn
    this.profile = profile
    this.options = options
    this.promise = new Promise((resolve, reject) => {
      this.#resolve = resolve
      this.#reject = reject
    })
    if (options.signal) this.#unfollow = follow(options.signal, reason => this.abort(reason))
  }

  /** `now` is the time, if that has only just been read. */
  start(message: Message, nest: Nest | undefined, now?: number): void {
    const { family } = this.profile
    this.method = message.method
    this.url = message.url
    if (!family.isReady) {
      // The core counts the deadline only from the launch.
      wakeAt(this, this.started + (this.options.deadline ?? Infinity))
      now = undefined
    }
    family.use(
      hub => this.failure || hub.run(() => this.#launch(hub, message, nest), now),
      error => this.reject(error),
    )
  }

  #launch(hub: Hub, message: Message, nest: Nest | undefined): void {
    const { options, method, url } = this
    const config = this.profile.config(hub)
    for (const name of this.lent) if (config.withholds(name, url)) (message.headers = new Headers(message.headers)).delete(name)
    if (nest?.turn && nest.hub === hub) hub.engine.nest(nest.turn)
    this.id = hub.engine.start(
      hub,
      config,
      { call: this, message },
      method,
      url,
      toLines(message.headers),
      message.length,
      isStream(message),
      options.priority === 'high' ? 0 : options.priority === 'low' ? 2 : 1,
      // The page may be about to go.
      !!message.init.keepalive,
      Number(options.idempotent),
      Number(options.longPoll),
      Number(options.firstByteTimeout),
      Number(options.idleTimeout),
      Number(options.deadline),
      !!options.onEvent,
    )
    this.hub = hub
    hub.calls.set(this.id, this)
  }

  /** `fetch` has answered one of its attempts. */
  heard(response: Response, controller: AbortController, url: string): void {
    this.followed = !response.redirected ? 0 : response.url.startsWith(new URL(url).origin + '/') ? 1 : 2
    this.latest = response
    this.sources.push(controller)
  }

  resolve(response: Response, timings: Timings, idle: number): void {
    if (this.failure) return discard(response)
    const { signal, throwHttpErrors } = this.options
    const { status } = response
    this.#stopWaiting()
    this.latest = response
    this.timings = timings
    this.idle = idle
    if (signal && response.body) followWhile(this, signal, response.body)
    adopt(response, this)
    if (status < 400 || !throwHttpErrors) return this.#resolve(response)
    const message = `${this.method} ${redacted(response.url || this.url)}: the status is ${status}`
    this.#reject(Object.assign(new HTTPError(message, { reached: 'responseStarted', attempts: timings.attempts }), { response, status }))
  }

  reject(error: unknown): void {
    this.#stopWaiting()
    if (!this.#isDropIn || this.failure || !(error instanceof NetworkError && error.cause instanceof Error)) return this.#reject(error)
    // Code that was written for `fetch` tests its error's name, message and cause.
    const { cause, reached, attempts } = error
    this.#reject(Object.defineProperties(cause, { reached: { value: reached, configurable: true }, attempts: { value: attempts, configurable: true } }))
  }

  /** Ends it in whatever state it is, its body included. */
  abort(reason: unknown): void {
    if (this.failure) return
    this.failure = { reason }
    this.reject(reason)
    for (const source of this.sources) source.abort(reason)
    this.hub?.run(engine => engine.cancel(this.id))
  }

  /** Its deadline has come. */
  wake(): void {
    const { deadline = Infinity } = this.options
    if (this.hub) return this.hub.run(engine => engine.expire(this.id, deadline))
    const text = `timed out while the WebAssembly loaded: deadline is ${deadline} ms`
    this.abort(fromCore('deadline', this.url, text, { reached: 'notSent', attempts: [] }))
  }

  #stopWaiting(): void {
    this.#unfollow()
    wakeAt(this, Infinity)
  }

  tell(event: CallEvent): void {
    if (this.failure && event.error) event.error = this.failure.reason
    this.guarded(this.options.onEvent ?? ignore)(event)
  }

  /** The same callback, but what it throws ends the call. */
  guarded<T>(callback: (value: T) => void): (value: T) => void {
    return value => {
      try {
        callback(value)
      } catch (error) {
        this.abort(error)
      }
    }
  }
}
