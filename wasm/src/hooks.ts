// Runs the user's interceptors and authenticator for the engine. What they throw fails only the
// calls that they serve.

import type { Turn } from '../generated/caching/okwire_wasm.js'
import type { Call, Parcel } from './call.ts'
import { clientOf } from './client.ts'
import type { Hub, Work } from './hub.ts'
import { discard, ignore } from './imports.ts'
import { responseLines, toLines } from './lines.ts'
import { fromRequest, isRequest, isStream, toInit } from './message.ts'
import { adopt } from './response.ts'
import { follow } from './signals.ts'
import type { Chain, Client, Interceptor } from './types.ts'

/** The code that a call is made from. Its turn is gone once it has returned. */
export interface Nest {
  hub: Hub
  turn: Turn | undefined
}

/** Set until such code first waits, so that a client which it has captured is safe that far too. */
let current: Nest | undefined
/** The authenticators that are running, by the name of the function that awaits each. */
const refreshes = new Map<string | undefined, Nest>()
let refreshCount = 0

/** The code that is making a call. Once an authenticator has waited, only an async stack trace still shows it. */
export function caller(): Nest | undefined {
  return current ?? (refreshes.size ? refreshes.get(/okwireRefresh\d+/.exec(`${new Error().stack}`)?.[0]) : undefined)
}

function within<T>(nest: Nest, code: () => T): T {
  const outer = current
  current = nest
  try {
    return code()
  } finally {
    current = outer
  }
}

export async function intercept(hub: Hub, turn: Turn, index: number, work: Work, { call, message }: Parcel, url: string, lines: string): Promise<void> {
  const { profile } = call
  const { signal } = work.controller
  const nest: Nest = { hub, turn }
  // A `Request` cannot hold a bare path.
  const home = url.startsWith('/') ? `${profile.servers?.[0]}` : ''
  let request: Request | undefined
  let proceeding = false
  /** What `proceed` last gave. The core knows more of it than JavaScript does. */
  let last: { turn: Turn; value: unknown } | undefined

  async function proceed(next = request): Promise<Response> {
    if (proceeding || !nest.turn) throw new TypeError('an interceptor must wait for each proceed')
    if (next && !isRequest(next)) throw new TypeError('proceed takes a Request')
    let stop = ignore
    proceeding = true
    try {
      const sent = next ? await fromRequest(next, message.init) : message
      const target = !next ? url : home && next.url.startsWith(home + '/') ? next.url.slice(home.length) : next.url
      const response = await new Promise<Response>((resolve, reject) => {
        signal.throwIfAborted()
        next?.signal.throwIfAborted()
        if (!nest.turn) return
        const stops = [signal, next?.signal ?? signal].map(each => follow(each, reject))
        stop = () => stops.forEach(each => each())
        work.proceeded = (given, ok, value, idle) => {
          last?.turn.free()
          last = { turn: given, value }
          if (!ok) return reject(value)
          call.idle = idle
          resolve(value as Response)
        }
        const head = toLines(sent.headers) + (next ? '' : lines)
        hub.run(engine => engine.proceed(turn, { call, message: { ...sent, url: target } }, sent.method, target, head, sent.length, isStream(sent)))
      })
      return adopt(response, call)
    } finally {
      stop()
      proceeding = false
    }
  }

  const chain: Chain = {
    get request(): Request {
      return (request ??= new Request(home + url, toInit(message, lines, signal)))
    },
    get client(): Client {
      return clientOf(profile, nest)
    },
    proceed,
  }
  const turnOf = (value: unknown): Turn => (last && last.value === value ? last.turn : turn)
  try {
    const response = await within(nest, () => (profile.interceptors[index] as Interceptor)(chain))
    if (typeof response?.status !== 'number') throw new TypeError('an interceptor must return a Response')
    const head = responseLines(response)
    if (signal.aborted) discard(response)
    else hub.run(engine => engine.respond(turnOf(response), response, response.status, head, call.followed))
  } catch (error) {
    hub.run(engine => engine.throw(turnOf(error), error))
  }
  if (signal.aborted && last?.value instanceof Response) discard(last.value)
  nest.turn = undefined
  last?.turn.free()
  turn.free()
}

export async function authenticate(hub: Hub, turn: Turn, { profile, latest, url }: Call, lines: string): Promise<void> {
  const nest: Nest = { hub, turn }
  const name = `okwireRefresh${++refreshCount}`
  refreshes.set(name, nest)
  try {
    const challenge = { url: latest?.url || url, headers: latest?.headers ?? new Headers(), credentials: /authorization\n(.*)/.exec(lines)?.[1], client: clientOf(profile, nest) }
    const refresh = async (): Promise<unknown> => await within(nest, () => profile.options.authenticator?.(challenge))
    const value = (await Object.defineProperty(refresh, 'name', { value: name })()) ?? ''
    if (typeof value !== 'string' || /[^\t -~]/.test(value.trim())) throw new TypeError('the authenticator must return an Authorization value or nothing')
    hub.run(engine => engine.authorize(turn, value.trim()))
  } catch (error) {
    hub.run(engine => engine.throw(turn, error))
  }
  refreshes.delete(name)
  nest.turn = undefined
  turn.free()
}
