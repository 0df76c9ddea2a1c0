// Carries one attempt over `fetch`, and tells the engine how it went.

import type { Parcel } from './call.ts'
import { redacted } from './errors.ts'
import type { Hub, Work } from './hub.ts'
import { discard } from './imports.ts'
import { responseLines } from './lines.ts'
import { isStream, toInit } from './message.ts'

const REDIRECTS = [301, 302, 303, 307, 308]

export async function exchange(hub: Hub, serial: number, { controller }: Work, { call, message }: Parcel, url: string, lines: string): Promise<void> {
  const { profile, options } = call
  const progress = options.onUploadProgress && call.guarded(options.onUploadProgress)
  // `fetch` fails a forbidden redirect as it does a lost connection, so it is asked to show the redirect instead.
  const showsRedirect = message.init.redirect === 'error' && !profile.options.fetch
  let fault: unknown
  try {
    const init = toInit(message, lines, controller.signal)
    if (showsRedirect) init.redirect = 'manual'
    // Few calls need this, so it is downloaded on demand.
    const upload = (isStream(message) || (progress && init.body)) && (await import('./upload.ts'))
    const response = await (upload ? upload.send(profile, url, init, isStream(message), progress, error => (fault = error)) : profile.fetch(url, init))
    if (typeof response?.status !== 'number') throw (fault = new TypeError('fetch must return a Response'))
    if (showsRedirect && (response.type === 'opaqueredirect' || REDIRECTS.includes(response.status))) {
      discard(response)
      throw (fault = new TypeError(`${redacted(url)}: the server redirected, and redirect is 'error'`))
    }
    const head = responseLines(response)
    call.heard(response, controller, url)
    hub.run(engine => engine.head(call.id, serial, response, response.status, head, call.followed))
  } catch (error) {
    if (controller.signal.aborted) return
    // `fetch` fails alike for a request that it refuses and for a network that fails it.
    try {
      void new Request(url, { ...toInit(message, lines, null), ...(message.body !== null && { body: '' }) })
    } catch (refusal) {
      fault ??= refusal
    }
    const isStrict = (message.init.redirect === 'error' && !showsRedirect) || !!message.init.integrity
    hub.run(engine => engine.failed(call.id, serial, fault ?? error, !!fault, globalThis.navigator?.onLine !== false, isStrict))
  }
}
