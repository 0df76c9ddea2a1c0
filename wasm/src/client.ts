// The front door: turns what the caller wrote into a call.

import { Call } from './call.ts'
import { Family } from './family.ts'
import { caller } from './hooks.ts'
import type { Nest } from './hooks.ts'
import type { Hub } from './hub.ts'
import { href } from './imports.ts'
import { fromInit, fromRequest, isRequest, mergeHeaders, resolve, toInit, withSearch } from './message.ts'
import type { Message } from './message.ts'
import { CALL, CALL_INIT, CLIENT_INIT, DERIVED, LIMITS, POLICIES, check } from './options.ts'
import { Profile, baseOf, both } from './profile.ts'
import type { Client, ClientOptions, Input, RequestOptions, ResponsePromise, ServerHealth, Shortcut } from './types.ts'

const readers = Object.fromEntries(
  (['json', 'text', 'bytes', 'arrayBuffer', 'blob', 'formData'] as const).map(name => [
    name,
    function (this: Promise<Response>): Promise<unknown> {
      return this.then((response): unknown => (name === 'json' && response.status === 204 ? undefined : response[name]()))
    },
  ]),
)

/**
 * Makes a client. A wrong option throws a `TypeError` that names it.
 *
 * @example
 * const client = createClient({ servers: ['https://a.example', 'https://b.example'] })
 * const user = await client.get('/users/1').json<User>()
 */
export function createClient(options?: ClientOptions): Client {
  const checked = check(options, { ...DERIVED, ...LIMITS }, '', CLIENT_INIT)
  const family = new Family()
  family.setLimits(checked.own)
  return clientOf(new Profile(family, checked))
}

/** @internal Calls through it are part of `nest`, if one is given. */
export function clientOf(profile: Profile, nest?: Nest): Client {
  const { family } = profile
  const shortcut =
    (method: string): Shortcut =>
    (input, options) =>
      Object.assign(send(profile, nest, input, options, method), readers) as unknown as ResponsePromise
  const withServers = <T>(job: (hub: Hub) => T): Promise<T> =>
    profile.servers ? family.ask(job) : Promise.reject(new TypeError('the client has no servers'))
  return {
    fetch: (input, init) => (profile.isEcho(init) ? (0, family.firstFetch)(input, init) : send(profile, nest, input, init)),
    get: shortcut('GET'),
    head: shortcut('HEAD'),
    post: shortcut('POST'),
    put: shortcut('PUT'),
    patch: shortcut('PATCH'),
    delete: shortcut('DELETE'),
    async *events(input, options) {
      yield* (await import('./events.ts')).events((each, method) => send(profile, nest, input, each, method), options)
    },
    extend: options => clientOf(new Profile(family, check(options, DERIVED, '', CLIENT_INIT), profile), nest),
    counts: () => family.counts(),
    setLimits: limits => family.setLimits(check(limits, LIMITS).own),
    health: () =>
      withServers(hub => {
        const all: ServerHealth[] = []
        hub.engine.health(profile.config(hub), {
          server: (url: string, state: ServerHealth['state'], latency: number, inFlight: number, answered: number, failed: number) =>
            all.push({ url: baseOf(url), state, latency: latency < Infinity ? latency : undefined, inFlight, answered, failed }),
        })
        return all
      }),
    cache: () => family.ask(hub => (profile.options.cache ? hub.engine.cache(profile.config(hub)) : undefined)),
    setServers: servers =>
      withServers(hub => {
        check({ servers: servers ?? null }, DERIVED)
        profile.setServers(hub, servers.map(baseOf))
      }),
  }
}

/** `method` is given by the short cuts. Without it this is `client.fetch`. */
function send(profile: Profile, nest: Nest | undefined, input: Input, given: RequestOptions | undefined, method?: string): Promise<Response> {
  try {
    const { own, init } = check(given, CALL, '', method ? CALL_INIT : true)
    const options: RequestOptions = Object.assign({ ...(method ? profile.forShortcuts : profile.forDropIn) }, own)
    const request = isRequest(input) ? input : undefined
    if (method) init.method = method
    else options.throwHttpErrors = false
    if (own.onEvent) options.onEvent = both(profile.options.onEvent, own.onEvent)
    if (request && own.signal === undefined) options.signal = request.signal
    options.signal?.throwIfAborted()

    const asked = mergeHeaders(undefined, own.headers ?? request?.headers)
    let headers = asked && profile.headers ? mergeHeaders(profile.headers, asked) : (asked ?? profile.headers)
    if ('json' in own) {
      if (init.body != null) throw new TypeError('json and body cannot both be set')
      init.body = JSON.stringify(own.json)
      headers = mergeHeaders(new Headers({ 'content-type': 'application/json' }), headers ?? {})
    }
    let url = request?.url ?? resolve(`${input}`, profile.base)
    // The page's own URL may change while the call waits.
    if (profile.base === undefined && !/^https?:\/\//.test(url)) url = href(url) || url
    if (own.searchParams) url = withSearch(url, own.searchParams)
    const rest = Object.assign({ ...profile.init }, request && setOn(request), init)
    if (options.priority) rest.priority = options.priority
    // These never reach a server, so there is nothing to decide.
    if (/^\s*(data|blob|file|[a-z-]+-extension):/i.test(url)) {
      return profile.fetch(url, toInit(fromInit(url, headers, rest), '', options.signal ?? null))
    }

    const parent = nest ?? caller()
    const message = request
      ? fromRequest(new Request(request, { ...rest, ...(headers && { headers }), signal: null, duplex: 'half' } as RequestInit), rest)
      : fromInit(url, headers, rest)
    const call = new Call(profile, options, !method)
    if (profile.base !== undefined && !url.startsWith(profile.base + '/')) call.lent = [...(profile.headers?.keys() ?? [])].filter(name => !asked?.has(name))
    call.input = request
    if (request) (message as Promise<Message>).then(made => call.start({ ...made, url }, parent), error => call.reject(error))
    else call.start(message as Message, parent, call.started)
    return call.promise
  } catch (error) {
    return Promise.reject(error)
  }
}

/** The options that a request was given. They go before the client's. */
function setOn(request: Request): RequestInit {
  const blank = new Request('data:,')
  const given = POLICIES.filter(name => request[name] !== blank[name] && request[name] !== 'navigate')
  return Object.fromEntries(given.map(name => [name, request[name]]))
}
