// Shows a request body leaving, which `fetch` does not, without changing the request.

import { make } from './made.ts'
import type { Profile } from './profile.ts'
import type { Progress } from './types.ts'

type Report = (progress: Progress) => void

/** `broke` hears of the failure of a stream itself, which `fetch` would report as the network's. */
export function send(profile: Profile, url: string, init: RequestInit, isStream: boolean, report: Report | undefined, broke: (error: unknown) => void): Promise<Response> {
  if (report && !isStream) return sendWithProgress(profile, url, init, report)
  return profile.fetch(url, { ...init, body: counted(init.body as ReadableStream, report, broke) })
}

/** The same bytes, counted as they are taken. */
function counted(source: ReadableStream, report: Report | undefined, broke?: (error: unknown) => void, total?: number): ReadableStream {
  let reader: ReadableStreamDefaultReader<Uint8Array> | undefined
  let loaded = 0
  return new ReadableStream(
    {
      async pull(controller) {
        try {
          // Node also takes an async iterable for a body.
          reader ??= (source instanceof ReadableStream ? source : (new Response(source).body as ReadableStream)).getReader()
          const { done, value } = await reader.read()
          if (done) return controller.close()
          controller.enqueue(value)
          report?.({ loaded: (loaded += value.byteLength), total })
        } catch (error) {
          broke?.(error)
          throw error
        }
      },
      cancel: reason => reader?.cancel(reason),
    },
    { highWaterMark: 0 },
  )
}

/** A stream would lose the `Content-Length`, and browsers send none over HTTP/1.1. */
async function sendWithProgress(profile: Profile, url: string, init: RequestInit, report: Report): Promise<Response> {
  const request = new Request(url, { ...init, signal: null })
  const { headers, mode, credentials, cache, redirect, referrer, referrerPolicy, integrity, keepalive } = request
  const blob = (init.body instanceof Blob ? init.body : await request.blob()).slice()
  const total = blob.size
  init.signal?.throwIfAborted()
  const needsFetch = credentials === 'omit' || integrity || keepalive || referrerPolicy || `${[mode, cache, redirect, referrer]}` !== 'cors,default,follow,about:client'
  if (globalThis.XMLHttpRequest && !profile.options.fetch && !needsFetch) return overXhr(request, blob, init.signal, report)
  // Node reads a blob through this method. A browser does not, so there only the end is told.
  let loaded = 0
  const stream = (): ReadableStream => counted(blob.slice().stream(), progress => report(({ loaded } = progress)), undefined, total)
  const response = await profile.fetch(url, { ...init, headers, body: Object.assign(blob, { stream }) })
  if (!loaded) report({ loaded: total, total })
  return response
}

function overXhr({ method, url, headers, credentials }: Request, body: Blob, signal: RequestInit['signal'], report: Report): Promise<Response> {
  const xhr = new XMLHttpRequest()
  xhr.open(method, url)
  xhr.responseType = 'blob'
  xhr.withCredentials = credentials === 'include'
  headers.forEach((value, name) => xhr.setRequestHeader(name, value))
  xhr.upload.addEventListener('progress', ({ loaded }) => report({ loaded, total: body.size }))
  signal?.addEventListener('abort', () => xhr.abort())
  xhr.send(body)
  return new Promise(ended => xhr.addEventListener('loadend', ended)).then(() => {
    const { status, statusText, responseURL } = xhr
    if (!status) throw new TypeError('Failed to fetch')
    const lines = [...xhr.getAllResponseHeaders().matchAll(/(.+?): (.*)/g)].map(line => line.slice(1) as [string, string])
    const type = new URL(responseURL).origin === origin ? 'basic' : 'cors'
    return make(xhr.response, { status, statusText, headers: lines }, { url: responseURL, redirected: responseURL !== url, type })
  })
}
