// A request as it waits in JavaScript while the core decides: fixed, and ready to be sent again.

import { href } from './imports.ts'
import { withLines } from './lines.ts'
import { POLICIES } from './options.ts'
import type { SearchParams } from './types.ts'

export interface Message {
  method: string
  /** Absolute, or a path for a server list. */
  url: string
  headers: Headers | undefined
  body: BodyInit | null
  /** The body's size, near enough; `NaN` for a stream. */
  length: number
  /** The other options of `fetch`. */
  init: RequestInit
}

/** Copies what the caller could change afterwards: `fetch` would have read it at once. */
export function fromInit(url: string, headers: Headers | undefined, { method = 'GET', body, ...init }: RequestInit): Message {
  let length = 0
  if (body == null) {
    body = null
  } else if (body instanceof Blob) {
    length = body.size
  } else if (body instanceof ArrayBuffer || ArrayBuffer.isView(body)) {
    body = (ArrayBuffer.isView(body) ? new Uint8Array(body.buffer, body.byteOffset, body.byteLength) : new Uint8Array(body)).slice()
    length = body.byteLength
  } else if (body instanceof FormData) {
    const copy = new FormData()
    for (const [name, value] of body) {
      copy.append(name, value)
      length += typeof value === 'string' ? value.length : value.size
    }
    body = copy
  } else if (body instanceof URLSearchParams) {
    body = new URLSearchParams(body)
    length = `${body}`.length
  } else if (body instanceof ReadableStream || Symbol.asyncIterator in Object(body)) {
    length = NaN
  } else {
    length = `${body}`.length
  }
  // As `fetch` does, this leaves the case of any other method alone.
  if (/^(get|head|post|put|delete|options)$/i.test(method)) method = method.toUpperCase()
  return { method, url, headers, body, length, init }
}

const bodies = new WeakMap<Request, Promise<Blob> | ReadableStream>()

/** Takes a request's body, in a form that can be sent again unless it was made from a stream. */
export async function fromRequest(request: Request, extras: RequestInit): Promise<Message> {
  const { method, url, cache } = request
  const init: Record<string, unknown> = { ...extras, method, cache, body: null }
  for (const name of POLICIES) init[name] = request[name]
  if (request.mode === 'navigate') init.mode = 'same-origin'
  const headers = new Headers(request.headers)
  // Firefox has no `body`, so only a method tells that there is none.
  if (request.body !== null && !/^(GET|HEAD)$/.test(method)) {
    if (!bodies.has(request)) bodies.set(request, takeBody(request))
    init.body = await bodies.get(request)
  }
  return fromInit(url, headers, init)
}

function takeBody(request: Request): Promise<Blob> | ReadableStream {
  if (request.bodyUsed) throw new TypeError("the request's body has been read")
  try {
    // The standard refuses this mode to a body that was made from a stream, and to no other.
    const fixed = new Request(request, { method: 'POST', mode: 'no-cors', cache: 'default', redirect: 'follow', integrity: '' })
    // A blob with a type would bring a `Content-Type` of its own.
    return fixed.blob().then(blob => blob.slice())
  } catch {
    return request.body as ReadableStream
  }
}

/** What `fetch` or `new Request` takes. `lines` are the headers that the core has set. */
export function toInit(message: Message, lines: string, signal: AbortSignal | null): RequestInit {
  const init: RequestInit & { duplex?: 'half' } = { ...message.init, method: message.method, signal }
  if (lines || message.headers) init.headers = withLines(message.headers, lines)
  if (message.body !== null) init.body = message.body
  if (isStream(message)) init.duplex = 'half'
  return init
}

export function isStream(message: Message): boolean {
  return Number.isNaN(message.length)
}

/** `over`, and those of `under` that it lacks. */
export function mergeHeaders(under: Headers | undefined, over: HeadersInit | undefined): Headers | undefined {
  if (!over) return under
  const headers = new Headers(over)
  // A value that was `undefined` has become that word.
  for (const [name, value] of Object.entries(over)) if (value === undefined) headers.delete(name)
  under?.forEach((value, name) => headers.has(name) || headers.set(name, value))
  return headers
}

/** Puts a path below `base`, which is empty for a server list. The path cannot climb out of it. */
export function resolve(input: string, base: string | undefined): string {
  if (base === undefined || /^\s*([a-z][a-z\d+.-]*:\/|data:|blob:)/i.test(input)) return input
  const [root, path] = ['http://a', input.trim().replace(/^\/?/, '/')]
  return base + (/\.|%2e/i.test(path) ? href(root + path).slice(root.length) : path)
}

export function withSearch(url: string, params: SearchParams): string {
  const search = new URLSearchParams(typeof params === 'string' ? params : '')
  if (typeof params !== 'string') {
    for (const [name, values] of Symbol.iterator in params ? params : Object.entries(params)) {
      for (const value of [values].flat() as unknown[]) {
        if (value == null) continue
        if (Object(value) === value && !(value instanceof Date || value instanceof URL)) {
          throw new TypeError(`searchParams.${name} must not be an object`)
        }
        search.append(name, value instanceof Date ? value.toISOString() : `${value}`)
      }
    }
  }
  const bare = url.trim().replace(/#.*/, '')
  return `${search}` ? bare + (bare.includes('?') ? '&' : '?') + search : url
}

/** `instanceof` would miss one from another frame. */
export function isRequest(value: unknown): value is Request {
  return Object(value)[Symbol.toStringTag] === 'Request'
}
