// The public types. Every span of time is in milliseconds, and `Infinity` is no limit.

/** Makes calls. It is cheap to keep and needs no closing. Its methods may be passed around alone. */
export interface Client {
  /** A drop-in for `fetch`: it has no default timeout, and a 4xx or 5xx is not an error. */
  readonly fetch: (input: Input, init?: RequestOptions) => Promise<Response>
  readonly get: Shortcut
  readonly head: Shortcut
  readonly post: Shortcut
  readonly put: Shortcut
  readonly patch: Shortcut
  readonly delete: Shortcut
  /**
   * Server-sent events. A stream that was open is opened again from its last id, unless it is a
   * POST. It ends on a 204, a `break` or the signal, and fails if its first call does.
   */
  readonly events: (url: string | URL, options?: EventOptions) => AsyncGenerator<ServerEvent, void>
  /**
   * A client with these options on top of this one's. Headers are merged and interceptors added.
   * The two share a dispatcher, and what is known of the servers and credentials that they share.
   */
  readonly extend: (options: DerivedOptions) => Client
  /** How many calls run and wait, over this client and all that share its dispatcher. */
  readonly counts: () => Counts
  /** Changes the dispatcher's limits. Raising one starts queued calls at once. */
  readonly setLimits: (limits: Limits) => void
  /** What is known of each server of the list. */
  readonly health: () => Promise<ServerHealth[]>
  /** Changes the server list. Servers that stay keep their health. */
  readonly setServers: (servers: readonly (string | URL)[]) => Promise<void>
  /** Its cache, if it has one. */
  readonly cache: () => Promise<Cache | undefined>
}

/** A URL, a path below `baseUrl` or for `servers`, or a whole request. */
export type Input = string | URL | Request

/** A call that rejects with an `HTTPError` on a 4xx or 5xx. */
export type Shortcut = (input: Input, options?: RequestOptions) => ResponsePromise

/** A response to come, with short cuts to its body. */
export interface ResponsePromise extends Promise<Response> {
  /** The body as JSON; `undefined` for a 204. */
  json<T = unknown>(): Promise<T>
  text(): Promise<string>
  bytes(): Promise<Uint8Array<ArrayBuffer>>
  arrayBuffer(): Promise<ArrayBuffer>
  blob(): Promise<Blob>
  formData(): Promise<FormData>
}

/** What may be set for a client and overridden for a call. */
export interface CommonOptions extends Omit<RequestInit, 'method' | 'body' | 'signal' | 'cache'> {
  /** Its place in the queue, and the browser's own hint. */
  priority?: 'high' | 'low' | 'auto'
  /** The limit on waiting with nothing received. 30 s by default, but none for `client.fetch`. */
  idleTimeout?: number
  /** The limit on waiting for each attempt's response head. */
  firstByteTimeout?: number
  /** The limit on the whole call: queue, retries and body. */
  deadline?: number
  /** Whether sending it twice is harmless. By default its method or an `Idempotency-Key` says. */
  idempotent?: boolean
  /** The most bytes of a body that are held, unless as a blob. 256 MiB by default, but no limit for `client.fetch`. */
  maxBodySize?: number
  /** Whether `get`, `post` and the like reject on a 4xx or 5xx. They do by default. */
  throwHttpErrors?: boolean
  /** Told of each event. A call's listener is told after its client's. */
  onEvent?: (event: CallEvent) => void
}

/** The options of one call: all of `fetch`'s, and these. */
export interface RequestOptions extends CommonOptions, Pick<RequestInit, 'method' | 'body' | 'signal' | 'cache'> {
  /** Sent as the body, with `Content-Type: application/json` unless a header says otherwise. */
  json?: unknown
  /** Added to the URL's query. An array repeats its name; `undefined` and `null` are left out. */
  searchParams?: SearchParams
  /** How long the server may hold it. A long poll takes no permit and waits 1.5 times this long. */
  longPoll?: number
  /** Told as the request body leaves, from the start again on a retry. */
  onUploadProgress?: (progress: Progress) => void
  /** Told as the response body is read. */
  onDownloadProgress?: (progress: Progress) => void
  /** Not needed: a stream is always sent half duplex. */
  duplex?: 'half'
}

export interface EventOptions extends RequestOptions {
  /** The id to resume after. */
  lastEventId?: string
}

export interface ServerEvent {
  /** Its name; `message` if it has none. */
  event: string
  data: string
  /** The last id that the stream has given. */
  id: string | undefined
}

type SearchValue = string | number | bigint | boolean | Date | null | undefined

export type SearchParams =
  | string
  | Iterable<readonly [string, SearchValue]>
  | Readonly<Record<string, SearchValue | readonly SearchValue[]>>

/** The options of `extend`. */
export interface DerivedOptions extends CommonOptions {
  /** Paths are put below this URL's own path. An absolute URL is left as it is. */
  baseUrl?: string | URL
  /** Base URLs that stand in for each other. Paths go to them, with failover and hedging. */
  servers?: readonly (string | URL)[]
  /** How a server is chosen among the healthy ones. `leastLoaded` by default. */
  strategy?: 'leastLoaded' | 'roundRobin' | 'priority' | 'sticky'
  /** When a read with no answer yet also goes to another server. By default that is learnt. */
  hedge?: boolean | number
  /** How long an attempt that could move on to another server has to show a head. 5 s by default. */
  attemptTimeout?: number
  /** When a request is sent again, which happens only if that is safe. `false` is never. */
  retry?: RetryOptions | false
  /** Keeps responses in memory, 32 MiB by default. A derived client shares its parent's unless it sets this. */
  cache?: boolean | { maxSize?: number }
  /** Run once a call, outermost first. */
  interceptors?: readonly Interceptor[]
  /** Run once an attempt, when its server is chosen. Each must proceed once and keep the origin. */
  networkInterceptors?: readonly Interceptor[]
  /** Answers 401s. Calls that are refused together share one run of it. */
  authenticator?: Authenticator
  /** Makes the requests in place of the global `fetch`. */
  fetch?: (url: string, init: RequestInit) => Promise<Response>
}

/** How many calls may run and wait. A call runs until its response head has come. */
export interface Limits {
  /** Running calls in all. 64 by default. */
  maxRequests?: number
  /** Running calls for one origin, or for each server of a list. By default all but 4 of the total. */
  maxRequestsPerHost?: number
  /** Waiting calls; one more gets a `QueueFullError`. 100,000 by default. */
  maxQueued?: number
}

/** The options of `createClient`. */
export interface ClientOptions extends DerivedOptions, Limits {}

export interface RetryOptions {
  /** Attempts in all; with `servers`, at least one for each. 3 by default. */
  maxAttempts?: number
  /** The wait before the first retry. It doubles each time, less up to half. 100 ms by default. */
  backoff?: number
  /** The longest back-off. 5 s by default. */
  maxBackoff?: number
  /** The longest `Retry-After` that is waited out. 60 s by default. */
  maxRetryAfter?: number
  /** The statuses that are retried: none by default, and 408, 429, 500, 502, 503 and 504 for `true`. */
  statuses?: boolean | readonly number[]
}

/** Sees a request on its way out and its response on the way back. If it throws, its call fails with that. */
export type Interceptor = (chain: Chain) => Response | Promise<Response>

export interface Chain {
  /**
   * The request, whose headers may be changed in place. Until a server is chosen, a path for
   * `servers` stands below the first of them. Its signal fires if the call is given up.
   */
  readonly request: Request
  /** Sends a request, by default that one, through the rest of the pipeline. */
  readonly proceed: (request?: Request) => Promise<Response>
  /** The client, for calls of the interceptor's own. They skip the queue, so they cannot deadlock. */
  readonly client: Client
}

/** Returns the `Authorization` value to try, such as `Bearer …`, or nothing to let the 401 stand. */
export type Authenticator = (challenge: Challenge) => string | null | undefined | Promise<string | null | undefined>

export interface Challenge {
  /** The URL that was refused. */
  readonly url: string
  /** The headers of the 401. */
  readonly headers: Headers
  /** The `Authorization` value that was refused, if one was sent. */
  readonly credentials: string | undefined
  /** The client, to fetch a token with. Its calls skip the queue and this authenticator. */
  readonly client: Client
}

/** Something that happened to a call. The first is `callStart`; the last `callEnd` or `callFailed`. */
export interface CallEvent {
  /** OkHttp's name for it. `callEnd` comes with the response head, as the body is the caller's from then on. */
  type:
    | 'callStart'
    | 'dispatcherQueueStart'
    | 'dispatcherQueueEnd'
    | 'requestHeadersStart'
    | 'responseHeadersEnd'
    | 'responseFailed'
    | 'cacheHit'
    | 'cacheMiss'
    | 'cacheConditionalHit'
    | 'satisfactionFailure'
    | 'retryDecision'
    | 'followUpDecision'
    | 'canceled'
    | 'callEnd'
    | 'callFailed'
  /** Tells calls apart. */
  call: number
  /** Tells the attempts of a call apart; 0 for an event of the whole call. */
  attempt: number
  /** When it happened, by `performance.now()`. */
  at: number
  method: string
  /** The attempt's URL, or else the call's. */
  url: string
  /** For `responseHeadersEnd`. */
  status?: number
  /** For a decision: whether the request is sent again. */
  again?: boolean
  /** For a decision: why. */
  reason?: string
  /** For a failure. */
  error?: unknown
}

/** One try at sending a request. */
export interface Attempt {
  url: string
  /** The status, if a response came. */
  status?: number
  /** Why none came. */
  error?: unknown
  /** How long after the start of the call it began. */
  started: number
  took: number
}

/** How far a request got, which says whether it is safe to send again. */
export type Reached = 'notSent' | 'refused' | 'maybeProcessed' | 'responseStarted'

/** Where a call's time went. The browser keeps DNS, connect and TLS times to itself. */
export interface Timings {
  /** Waiting in the dispatcher's queue. */
  queue: number
  /** From sending the request that was answered to its response head. */
  firstByte: number
  /** From the start of the call to its response head. */
  total: number
  /** The attempts that failed, lost a race or got a 4xx or 5xx. */
  attempts: Attempt[]
}

export interface Progress {
  /** Bytes so far. */
  loaded: number
  /** Bytes in all, if that is known. */
  total: number | undefined
}

export interface Counts {
  running: number
  queued: number
}

export interface ServerHealth {
  url: string
  /** An `ejected` server gets a call only as a probe, or if no other is left. */
  state: 'healthy' | 'ejected' | 'probing'
  /** The recent time to a response head. */
  latency: number | undefined
  inFlight: number
  answered: number
  failed: number
}

/** A client's HTTP cache. */
export interface Cache {
  stats(): CacheStats
  /** The URLs that it holds responses for. */
  urls(): string[]
  /** Removes every response for a URL. */
  remove(url: string): void
  clear(): void
}

export interface CacheStats {
  /** Requests of a kind that it can serve. */
  requests: number
  /** Requests that it sent on, conditional ones included. */
  network: number
  /** Requests answered with a stored or shared body. */
  hits: number
  writes: number
  abandonedWrites: number
  /** The bytes that it holds. */
  size: number
}

/** `shared` is the reply to an identical request that was under way; `unsatisfied` is the 504 of `only-if-cached`. */
export type CacheStatus = 'hit' | 'stale' | 'stale-on-error' | 'revalidated' | 'shared' | 'miss' | 'unsatisfied'
