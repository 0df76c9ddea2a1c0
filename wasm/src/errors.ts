// The errors of a call. An aborted call rejects with its signal's reason instead, a wrong option
// with a plain TypeError, and a call whose interceptor threw with what was thrown.

import type { Attempt, Reached } from './types.ts'

export type CallError = HTTPError | NetworkError | TimeoutError | QueueFullError | TooLargeError

/** What every error of a call tells. */
export interface Circumstances {
  /** How far the request got. */
  readonly reached: Reached
  /** Each try at sending it, in the order that they ended. */
  readonly attempts: Attempt[]
}

type Failure = new (message: string, facts: Circumstances, cause?: unknown) => Error & Circumstances

const failures = new WeakSet<Error>()

function failure(base: ErrorConstructor): Failure {
  return class extends base {
    declare reached: Reached
    declare attempts: Attempt[]

    constructor(message: string, facts: Circumstances, cause?: unknown) {
      super(message, cause ? { cause } : {})
      failures.add(Object.assign(this, facts))
    }
  }
}

/** The status is 4xx or 5xx. */
export class HTTPError extends failure(Error) {
  override readonly name = 'HTTPError'
  /** The response, with its body unread. */
  declare readonly response: Response
  declare readonly status: number
}

/** `fetch` failed. Like its own error, this is a `TypeError`. */
export class NetworkError extends failure(TypeError) {
  override readonly name = 'NetworkError'
}

/** A timer fired. */
export class TimeoutError extends failure(Error) {
  override readonly name = 'TimeoutError'
  /** Which one. */
  declare readonly timer: 'idle' | 'firstByte' | 'deadline'
}

/** `maxQueued` calls were waiting already. */
export class QueueFullError extends failure(Error) {
  override readonly name = 'QueueFullError'
}

/** The body is larger than `maxBodySize`. */
export class TooLargeError extends failure(Error) {
  override readonly name = 'TooLargeError'
}

/** Whether this is one of the errors above. */
export function isCallError(error: unknown): error is CallError {
  return failures.has(error as Error)
}

/** @internal A URL as an error shows it: without its query, which may hold a secret. */
export function redacted(url: string): string {
  return url.replace(/[?#].*/, '')
}

/** @internal The JavaScript error for one of the core's. */
export function fromCore(kind: string, url: string, text: string, facts: Circumstances, cause?: unknown): unknown {
  if (kind === 'thrown') return cause
  // The core spells the names of settings as Rust does.
  let message = (url && redacted(url) + ': ') + text.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase())
  if (kind === 'cancelled') return new DOMException(message, 'AbortError')
  if (kind === 'invalid') return cause ?? new TypeError(message)
  if (facts.reached === 'maybeProcessed') message += ' (the request may have been processed)'
  if (facts.attempts.length > 1) message += `, after ${facts.attempts.length} attempts`
  if (kind === 'network') return new NetworkError(message, facts, cause)
  if (kind === 'queueFull') return new QueueFullError(message, facts)
  return Object.assign(new TimeoutError(message, facts), { timer: kind })
}
