// What the cache needs of JavaScript. The wasm of the caching build imports this, and calls it from
// inside the engine, so nothing here throws or runs the user's code at once.

import type { Inflow, Outflow } from '../generated/caching/okwire_wasm.js'
import type { Parcel } from './call.ts'
import type { Hub } from './hub.ts'
import { ignore } from './imports.ts'
import { fromLines, toLines, withLines } from './lines.ts'
import { hasBody, make } from './made.ts'
import type { CacheStats } from './types.ts'

/** Carries the status text through the cache, which has no place for it. */
const REASON = 'okwire-status-text'

let isBrowser: boolean | undefined

/** Whether this is a browser: only there may a script not set a cookie on a request. */
export function hidesCookies(): boolean {
  return (isBrowser ??= !new Request('http://a', { headers: { cookie: 'a' } }).headers.has('cookie'))
}

export function modeOf({ message: { init } }: Parcel): string {
  // Only `fetch` can check a body's integrity.
  return init.integrity ? 'no-store' : `${init.cache}`
}

export function omitsCredentials({ message }: Parcel): boolean {
  return message.init.credentials === 'omit'
}

const carriers = new WeakMap<object, number>()
let carrierCount = 0

/** A `fetch` or a `dispatcher` of the user's may add credentials unseen, so each counts as a user. */
export function linesOfRequest({ call, message }: Parcel): string {
  const numbers = [call.profile.options.fetch, (message.init as { dispatcher?: unknown }).dispatcher].map(carrier => {
    if (!(carrier instanceof Object)) return ''
    if (!carriers.has(carrier)) carriers.set(carrier, ++carrierCount)
    return carriers.get(carrier)
  })
  const headers = [...(message.headers ?? [])].filter(([name]) => name !== 'content-length')
  return toLines(numbers.some(Boolean) ? [...headers, ['okwire-carrier-token', `${numbers}`]] : headers)
}

/** The request as the cache wants it sent. A browser needs the mode for its own cache. */
export function amended(parcel: Parcel, lines: string): Parcel {
  const { call, message } = parcel
  if (hidesCookies() || !(lines || message.init.cache)) return parcel
  const { cache: _, ...init } = message.init
  return { call, message: { ...message, headers: withLines(message.headers, lines), init } }
}

export function linesOfResponse({ headers, statusText, status }: Response): string {
  return toLines(statusText && status !== 304 ? [...headers, [REASON, statusText]] : headers)
}

/** The reply to another URL is not, nor a redirect that the next request may want followed. */
export function isStorable({ status, redirected, headers }: Response): boolean {
  return status >= 200 && status < 600 && !redirected && !(status >= 300 && status < 400 && headers.has('location'))
}

export function streamed(status: number, lines: string, url: string, { call }: Parcel, outflow: Outflow): Response {
  let isDone = false
  const finish = (): void => {
    isDone = true
    outflow.free()
    call.hub?.run(ignore)
  }
  const source: UnderlyingByteSource = {
    type: 'bytes',
    async pull(controller) {
      const hub = call.hub as Hub
      let chunk: Uint8Array | undefined
      for (;;) {
        if (isDone) return
        let news: Promise<void> | undefined
        hub.run(engine => {
          chunk = engine.read(hub, outflow)
          if (!chunk) news = newsOf(hub, outflow.pipe())
        })
        if (chunk) break
        await news
      }
      if (chunk.length) return controller.enqueue(chunk as Uint8Array<ArrayBuffer>)
      finish()
      controller.close()
      controller.byobRequest?.respond(0)
    },
    cancel() {
      wake(call.hub as Hub, outflow.pipe())
      finish()
    },
  }
  const body = new ReadableStream(source)
  if (!hasBody(status)) queueMicrotask(() => body.cancel())
  return respond(status, lines, url, body)
}

export function mark(response: Response, status: string): void {
  Reflect.set(response, Symbol.for('okwire cache'), status)
}

/** Copies a response's body into a pipe as fast as the pipe takes it. */
export async function pump(hub: Hub, response: Response, inflow: Inflow): Promise<void> {
  await undefined
  try {
    const reader = response.body?.getReader()
    let news: Promise<void> | undefined
    for (let room; (room = hub.engine.room(inflow)) !== undefined; ) {
      // It listens also while it reads, as the pipe may close while the server is silent.
      news ??= newsOf(hub, inflow.pipe()).then(() => {
        news = undefined
        if (hub.engine.room(inflow) === undefined) reader?.cancel().catch(ignore)
      })
      if (room) {
        const chunk = (await reader?.read())?.value
        hub.run(engine => engine.write(inflow, chunk))
      } else {
        await news
      }
    }
    reader?.cancel().catch(ignore)
  } catch (error) {
    hub.run(engine => engine.cut(inflow, error))
  }
  waiting.get(hub)?.delete(inflow.pipe())
}

const waiting = new WeakMap<Hub, Map<bigint, () => void>>()

function newsOf(hub: Hub, pipe: bigint): Promise<void> {
  if (!waiting.has(hub)) waiting.set(hub, new Map())
  return new Promise(resolve => waiting.get(hub)?.set(pipe, resolve))
}

export function wake(hub: Hub, pipe: bigint): void {
  const pipes = waiting.get(hub)
  pipes?.get(pipe)?.()
  pipes?.delete(pipe)
}

export function statsOf([requests, network, hits, writes, abandonedWrites, size]: Float64Array): CacheStats {
  return { requests, network, hits, writes, abandonedWrites, size } as CacheStats
}

/** A `body` of bytes is a view of the wasm's memory, which `Response` copies. */
export function respond(status: number, lines: string, url: string, body: BodyInit): Response {
  const headers = fromLines(lines)
  const statusText = headers.find(([name]) => name === REASON)?.[1].replace(/[^\t -~\x80-\xff]/g, '') ?? ''
  return make(body, { status, statusText, headers: headers.filter(([name]) => name !== REASON) }, { url })
}
