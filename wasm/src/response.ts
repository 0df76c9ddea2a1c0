// Watches a response's body for the call's timeouts, limit and progress.
//
// The response stays the very one that `fetch` made, and only the ways to read it are overridden.
// So one that is never read costs nothing and holds no timer.

import type { Call } from './call.ts'
import { wakeAt } from './clock.ts'
import { NetworkError, TooLargeError, redacted } from './errors.ts'
import type { Hub } from './hub.ts'
import { ignore } from './imports.ts'
import { keep } from './signals.ts'
import type { CacheStatus, Timings } from './types.ts'

const CALL = Symbol('okwire')
const BODY = Symbol('okwire body')

type Adopted = Response & { [CALL]: Call; [BODY]?: ReadableStream | null | undefined }
type Chunk = Uint8Array<ArrayBuffer>

const decoder = new TextDecoder()

/** Where the time of a response's call went; `undefined` if it did not come from a client. */
export function timings(response: Response): Timings | undefined {
  return (response as Partial<Adopted>)[CALL]?.timings
}

/** How the cache took part in a response; `undefined` if it took none. */
export function cacheStatus(response: Response): CacheStatus | undefined {
  return Reflect.get(response, Symbol.for('okwire cache'))
}

/** @internal */
export function adopt(response: Response, call: Call): Response {
  const { maxBodySize = Infinity, signal } = call.options
  const isWatched = maxBodySize < Infinity || needsProgress(response, call)
  ;(response as Adopted)[CALL] = call
  const isPlain = Object.getPrototypeOf(response) === Response.prototype
  return (isWatched || signal) && isPlain ? Object.setPrototypeOf(response, isWatched ? watched : cloning) : response
}

function needsProgress(response: Response, { idle, options: { deadline = Infinity, onDownloadProgress, signal } }: Call): boolean {
  // A body that the cache has made knows nothing of the signal.
  return Math.min(idle, deadline) < Infinity || !!onDownloadProgress || !!(signal && cacheStatus(response))
}

const cloning: ThisType<Adopted> & object = {
  __proto__: Response.prototype,

  clone(): Response {
    const copy = Response.prototype.clone.call(this)
    // Both have new streams, which may outlive them and must still hear the signal.
    for (const body of [rawBody(this), rawBody(copy)]) if (body) keep(body, this[CALL])
    return adopt(copy, this[CALL])
  },
}

const watched: ThisType<Adopted> & object = {
  __proto__: cloning,

  get body(): ReadableStream | null {
    const self = this as Adopted
    return (self[BODY] ??= rawBody(self) && stream(self))
  },
  bytes(): Promise<Chunk> {
    return collect(this, joined)
  },
  arrayBuffer(): Promise<ArrayBuffer> {
    return collect(this, chunks => joined(chunks).buffer)
  },
  text(): Promise<string> {
    return collect(this, text)
  },
  json(): Promise<unknown> {
    return collect(this, chunks => JSON.parse(text(chunks)))
  },
  async blob(): Promise<Blob> {
    // The browser fills a blob far faster by itself, but then shows no progress.
    if (!needsProgress(this, this[CALL])) return Response.prototype.blob.call(this)
    const { type } = await new Response(null, { headers: this.headers }).blob()
    return collect(this, chunks => new Blob(chunks, { type }), Infinity)
  },
  formData(): Promise<FormData> {
    return collect(this, chunks => new Response(joined(chunks), { headers: this.headers }).formData())
  },
}

function rawBody(response: Response): ReadableStream<Chunk> | null {
  return Reflect.get(Response.prototype, 'body', response)
}

function stream(response: Adopted): ReadableStream {
  let reading: Reading | undefined
  // Safari before 26 has no byte streams.
  const source = {
    type: globalThis.ReadableByteStreamController && 'bytes',
    async pull(controller: ReadableByteStreamController): Promise<void> {
      const isOpen = await (reading ??= new Reading(response)).pull(chunk => {
        // A byte stream takes a chunk's buffer away, and one that `fetch` did not make may be in use.
        controller.enqueue(response.type === 'default' ? new Uint8Array(chunk) : chunk)
        return true
      })
      if (isOpen) return
      controller.close()
      controller.byobRequest?.respond(0)
    },
    cancel: (reason: unknown) => (reading ?? new Reading(response)).abort(reason),
  }
  return new ReadableStream(source as UnderlyingByteSource, { highWaterMark: 0 })
}

async function collect<T>(response: Adopted, make: (chunks: Chunk[]) => T | Promise<T>, limit = response[CALL].options.maxBodySize): Promise<T> {
  const chunks: Chunk[] = []
  await new Reading(response, limit).pull(chunk => void chunks.push(chunk))
  return make(chunks)
}

function text(chunks: Chunk[]): string {
  return decoder.decode(chunks.length === 1 ? chunks[0] : joined(chunks))
}

function joined(chunks: Chunk[]): Chunk {
  const all = new Uint8Array(chunks.reduce((sum, chunk) => sum + chunk.length, 0))
  let offset = 0
  for (const chunk of chunks) {
    all.set(chunk, offset)
    offset += chunk.length
  }
  return all
}

/** One pass over a body. A timer runs only while the reader waits. */
class Reading {
  readonly #response: Adopted
  readonly #reader: ReadableStreamDefaultReader<Chunk> | undefined
  readonly #limit: number
  #loaded = 0

  constructor(response: Adopted, limit = Infinity) {
    this.#response = response
    this.#reader = rawBody(response)?.getReader()
    this.#limit = limit
    response[CALL].sources.push(this)
  }

  /** Gives `take` each chunk until it returns `true`, and then so does this, or until the body ends. */
  async pull(take: (chunk: Chunk) => boolean | undefined): Promise<boolean> {
    const call = this.#response[CALL]
    const { deadline = Infinity } = call.options
    try {
      for (;;) {
        const now = performance.now()
        const due = Math.min(call.started + deadline, now + call.idle)
        if (due <= now && this.#reader) this.wake()
        wakeAt(this, due)
        let chunk: Chunk | undefined
        try {
          chunk = (await this.#reader?.read())?.value
        } catch (cause) {
          this.#fail(NetworkError, 'the body was cut', cause)
        }
        if (chunk) this.#count(chunk.length)
        if (call.failure) throw call.failure.reason
        if (!chunk || (chunk.length && take(chunk))) return !!chunk
      }
    } finally {
      wakeAt(this, Infinity)
    }
  }

  wake(): void {
    const call = this.#response[CALL]
    const { deadline = Infinity } = call.options
    const isPast = call.started + deadline <= performance.now()
    call.abort((call.hub as Hub).late(call.url, isPast, isPast ? deadline : call.idle))
  }

  abort(reason: unknown): void {
    // Node throws, where nobody can catch it, if a clone is cancelled before it has heard of an abort.
    Promise.resolve().then(() => this.#reader?.cancel(reason)).catch(ignore)
  }

  #count(bytes: number): void {
    const call = this.#response[CALL]
    const { onDownloadProgress } = call.options
    this.#loaded += bytes
    if (this.#loaded > this.#limit) this.#fail(TooLargeError, `the body is too large to hold: maxBodySize is ${this.#limit} bytes`)
    if (onDownloadProgress && call.timings && call.latest === this.#response) call.guarded(onDownloadProgress)({ loaded: this.#loaded, total: this.#total() })
  }

  #fail(kind: typeof NetworkError | typeof TooLargeError, message: string, cause?: unknown): void {
    const call = this.#response[CALL]
    call.abort(new kind(`${redacted(call.url)}: ${message}`, { reached: 'responseStarted', attempts: call.timings?.attempts ?? [] }, cause))
  }

  /** `Content-Length` counts coded bytes, and CORS may hide that there is a coding. */
  #total(): number | undefined {
    const { headers } = this.#response
    const declared = Number(headers.get('content-length'))
    return declared >= this.#loaded && !headers.has('content-encoding') ? declared : undefined
  }
}
