// A client's options, and the core's form of them.

import type { Config } from '../generated/caching/okwire_wasm.js'
import type { Family } from './family.ts'
import type { Hub } from './hub.ts'
import { href } from './imports.ts'
import { mergeHeaders } from './message.ts'
import { STRATEGIES } from './options.ts'
import type { Checked } from './options.ts'
import type { CallEvent, CommonOptions, DerivedOptions, Interceptor } from './types.ts'

type Listener = (event: CallEvent) => void

/** On the `init` of an attempt: `true` if it went to the global `fetch`, or else whose it is. */
const SENDER = Symbol('okwire sender')

export class Profile {
  readonly family: Family
  readonly options: DerivedOptions
  /** What a call of `get` and the like, or of `fetch`, gets unless it says otherwise. */
  readonly forShortcuts: CommonOptions
  readonly forDropIn: CommonOptions
  readonly init: RequestInit
  readonly headers: Headers | undefined
  /** With the network interceptors last, as the core numbers them. */
  readonly interceptors: Interceptor[]
  /** What goes before a path: the base URL, or nothing for a server list. */
  readonly base: string | undefined
  /** The list as it now stands, shared with the clients that share its health. */
  readonly servers: string[] | undefined
  readonly #own: DerivedOptions
  readonly #parent: Profile | undefined
  readonly #configs = new WeakMap<Hub, Config>()

  constructor(family: Family, { own, init }: Checked<DerivedOptions>, parent?: Profile) {
    if (own.baseUrl && own.servers) throw new TypeError('baseUrl and servers cannot both be set')
    const inherited = parent?.options ?? {}
    const options = { ...inherited, ...own }
    options.interceptors = [...(inherited.interceptors ?? []), ...(own.interceptors ?? [])]
    options.networkInterceptors = [...(inherited.networkInterceptors ?? []), ...(own.networkInterceptors ?? [])]
    if (own.onEvent) options.onEvent = both(inherited.onEvent, own.onEvent)
    if (own.retry) options.retry = { ...inherited.retry, ...own.retry }
    if (own.baseUrl) delete options.servers
    this.family = family
    this.options = options
    this.forShortcuts = { throwHttpErrors: true, maxBodySize: 256 * 2 ** 20, ...options }
    this.forDropIn = { idleTimeout: Infinity, ...options }
    this.init = { ...parent?.init, ...init }
    this.headers = mergeHeaders(parent?.headers, own.headers)
    this.interceptors = [...options.interceptors, ...options.networkInterceptors]
    this.base = options.servers ? '' : options.baseUrl && baseOf(options.baseUrl)
    this.servers = options.servers && (own.servers?.map(baseOf) ?? (own.strategy ? parent?.servers?.slice() : parent?.servers))
    this.#own = own
    this.#parent = parent
    family.prepare(options.cache ? 2 : options.servers ? 1 : 0)
  }

  fetch(url: string, init: RequestInit): Promise<Response> {
    const { family, options: { fetch: own } } = this
    family.sending = true
    try {
      return (own ?? fetch)(url, Object.assign(init, { [SENDER]: own ? family : true }))
    } finally {
      family.sending = false
    }
  }

  /** Whether this is a request that a client is sending, come back because this one is the global `fetch`. */
  isEcho(init: RequestInit | undefined): boolean {
    return this.family.sending || [true, this.family].includes(Object(init)[SENDER])
  }

  setServers(hub: Hub, list: string[]): void {
    hub.engine.set_servers(hub, this.config(hub), list.join('\n'))
    this.servers?.splice(0, Infinity, ...list)
  }

  config(hub: Hub): Config {
    let config = this.#configs.get(hub)
    if (!config) this.#configs.set(hub, (config = this.#configure(hub)))
    return config
  }

  #configure(hub: Hub): Config {
    const { engine } = hub
    const { servers } = this
    const { strategy, hedge, attemptTimeout, retry, interceptors } = this.options
    const { maxAttempts, backoff, maxBackoff, maxRetryAfter, statuses } = retry === false ? { maxAttempts: 1 } : (retry ?? {})
    const parent = this.#parent?.config(hub)
    if (parent) engine.inherit(parent, !!servers && servers === this.#parent?.servers)
    if (servers) engine.serve(hub, servers.join('\n'), STRATEGIES.indexOf(strategy as string), hedge === false ? Infinity : hedge === true ? NaN : Number(hedge), Number(attemptTimeout))
    if (this.#own.cache) engine.add_cache(Number(Object(this.#own.cache).maxSize))
    else if (this.options.cache) engine.share_cache(parent as Config)
    return engine.configure(
      interceptors?.length ?? 0,
      this.interceptors.length,
      !!this.#own.authenticator,
      this.base ?? '',
      Number(maxAttempts),
      Number(backoff),
      Number(maxBackoff),
      Number(maxRetryAfter),
      statuses === true,
      Uint16Array.from(Array.isArray(statuses) ? statuses : []),
    )
  }
}

export function baseOf(url: string | URL): string {
  return href(`${url}`).replace(/\/$/, '')
}

export function both(first: Listener | undefined, second: Listener): Listener {
  return event => {
    first?.(event)
    second(event)
  }
}
