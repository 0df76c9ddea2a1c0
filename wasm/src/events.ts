// Server-sent events: makes the calls of a subscription, whose rules are the core's.
// It is downloaded on demand as a file of its own, so it shares no state or class with the rest.

import * as build from './builds/subscription.ts'
import { wakeAt } from './clock.ts'
import type { CallError } from './errors.ts'
import { discard, ignore } from './imports.ts'
import { load } from './load.ts'
import { follow } from './signals.ts'
import type { EventOptions, RequestOptions, ServerEvent } from './types.ts'

/** The core's verdicts that are not a wait. */
const [FINISH, FAIL] = [-1, -2]

/** A stream takes no permit, is not hedged, has 30 s for its head, and may then be silent for ever. */
const OPEN_ENDED: RequestOptions = { longPoll: 20_000, idleTimeout: Infinity, deadline: Infinity, cache: 'no-store' }

type Open = (options: RequestOptions, method: string) => Promise<Response>

export async function* events(open: Open, { lastEventId = '', method = 'GET', ...options }: EventOptions = {}): AsyncGenerator<ServerEvent, void> {
  const { Subscription } = await load(build)
  const subscription = new Subscription(method.toUpperCase(), Number(options.idempotent), `${lastEventId}`, Math.random() * 2 ** 32)
  for (;;) {
    const [headers, id] = [new Headers(options.headers), subscription.resume_from()]
    if (!headers.has('accept')) headers.set('accept', 'text/event-stream')
    if (id) headers.set('last-event-id', id)
    let response: Response | undefined
    let reader: ReadableStreamDefaultReader<Uint8Array> | undefined
    let failure: unknown
    let verdict = FINISH
    try {
      response = await open({ ...OPEN_ENDED, ...options, headers, throwHttpErrors: true }, method).catch((error: CallError) => {
        if (error?.name !== 'HTTPError') throw error
        failure = error
        return error.response
      })
      const { status, headers: head } = response
      verdict = subscription.head(status, head.get('content-type') ?? '', head.get('retry-after') ?? '', Date.now())
      if (Number.isNaN(verdict)) {
        reader = response.body?.getReader()
        for (let part; (part = (await reader?.read())?.value); ) {
          const found: ServerEvent[] = []
          subscription.decode(part, { event: (event: string, data: string, last: string) => found.push({ event, data, id: last || undefined }) })
          yield* found
        }
        verdict = subscription.end(false)
      }
    } catch (error) {
      options.signal?.throwIfAborted()
      const isLost = ['NetworkError', 'TimeoutError'].includes(Object(error).name) || (reader && error instanceof TypeError)
      if (!isLost) throw error
      failure = error
      verdict = subscription.end(true)
    } finally {
      // The body behind an `HTTPError` is the caller's to read.
      if (reader) reader.cancel().catch(ignore)
      else if (!(failure && verdict === FAIL)) discard(response)
    }
    if (verdict === FINISH) return
    if (verdict === FAIL) throw failure ?? new TypeError('the response is not an event stream')
    await sleep(verdict, options.signal)
  }
}

/** Ends early if the signal fires. */
function sleep(span: number, signal: AbortSignal | null | undefined): Promise<void> {
  return new Promise(done => {
    const wake = (): void => {
      stop?.()
      wakeAt(sleeper, Infinity)
      done()
    }
    const [sleeper, stop] = [{ wake }, signal && follow(signal, wake)]
    wakeAt(sleeper, signal?.aborted ? 0 : performance.now() + span)
  })
}
