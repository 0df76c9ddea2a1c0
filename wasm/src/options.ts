// Checks options, and parts ours from those that go to `fetch`.

import { href } from './imports.ts'

/** What a value must be, and the test of it. */
type Rule = [string, (value: unknown) => unknown]
type Rules = Record<string, Rule>

const isNumber = (value: unknown, least: number): value is number => typeof value === 'number' && value >= least
const isFunction = (value: unknown): boolean => typeof value === 'function'
const isBoolean = (value: unknown): boolean => typeof value === 'boolean'
const isObject = (value: unknown): boolean => Object(value) === value
const isBase = (value: unknown): boolean => /^(https?:\/)?\//i.test(`${value}`.trim()) && /^http[^?#]*$/.test(href(`${value}`))
const oneOf = (...words: unknown[]): Rule => [words.join(' or '), value => words.includes(value)]
const count = (least: number): Rule => [`a whole number from ${least}`, value => isNumber(value, least) && !(value % 1)]

const span: Rule = ['a number of milliseconds', value => isNumber(value, 0)]
const limit: Rule = ['a number of milliseconds above 0, or Infinity', value => isNumber(value, 0) && value]
const flag: Rule = ['true or false', isBoolean]
const callback: Rule = ['a function', isFunction]
const callbacks: Rule = ['an array of functions', value => Array.isArray(value) && value.every(isFunction)]

/** In the order of the core's own. */
export const STRATEGIES = ['leastLoaded', 'roundRobin', 'priority', 'sticky']

const COMMON: Rules = {
  headers: ['an object or a list of pairs', isObject],
  priority: oneOf('high', 'low', 'auto'),
  idleTimeout: limit,
  firstByteTimeout: limit,
  deadline: span,
  idempotent: flag,
  maxBodySize: count(0),
  throwHttpErrors: flag,
  onEvent: callback,
}

export const CALL: Rules = {
  ...COMMON,
  signal: ['an AbortSignal', value => value === null || isFunction((value as AbortSignal).addEventListener)],
  json: ['a value that JSON can hold', value => !isFunction(value) && typeof value !== 'symbol'],
  searchParams: ['a string, an object or a list of pairs', value => typeof value === 'string' || isObject(value)],
  longPoll: limit,
  onUploadProgress: callback,
  onDownloadProgress: callback,
}

export const DERIVED: Rules = {
  ...COMMON,
  baseUrl: ['an http or https URL without a query', isBase],
  servers: ['an array of http or https URLs without a query', value => Array.isArray(value) && value.length && value.every(isBase)],
  strategy: oneOf(...STRATEGIES),
  hedge: ['true, false or a number of milliseconds', value => isBoolean(value) || isNumber(value, 0)],
  attemptTimeout: limit,
  retry: ['false or an object', value => value === false || (isObject(value) && check(value, RETRY, 'retry.'))],
  cache: ['true, false or an object', value => isBoolean(value) || (isObject(value) && check(value, { maxSize: count(0) }, 'cache.'))],
  interceptors: callbacks,
  networkInterceptors: callbacks,
  authenticator: callback,
  fetch: callback,
}

export const LIMITS: Rules = { maxRequests: count(1), maxRequestsPerHost: count(1), maxQueued: count(0) }

const RETRY: Rules = {
  maxAttempts: count(1),
  backoff: span,
  maxBackoff: span,
  maxRetryAfter: span,
  statuses: [
    'true, false or an array of statuses from 400 to 599',
    value => isBoolean(value) || (Array.isArray(value) && value.every(status => isNumber(status, 400) && status < 600)),
  ],
}

/** The options of `fetch` that a `Request` shows and a client may set. */
export const POLICIES = ['mode', 'credentials', 'redirect', 'referrer', 'referrerPolicy', 'integrity', 'keepalive'] as const

/** `dispatcher` is Node's. */
export const CLIENT_INIT: readonly string[] = [...POLICIES, 'window', 'dispatcher']
export const CALL_INIT: readonly string[] = [...CLIENT_INIT, 'method', 'body', 'cache', 'duplex']

/** Options, parted. One that was `undefined` is in neither. */
export interface Checked<T> {
  own: T
  init: RequestInit
}

/** A name with no rule goes to `fetch` if it is among `passed`, or if that is `true`. */
export function check<T>(options: T | undefined, rules: Rules, prefix = '', passed: readonly string[] | true = []): Checked<T> {
  if (!isObject(options ?? {})) throw new TypeError('the options must be an object')
  const own: Record<string, unknown> = {}
  const init: Record<string, unknown> = {}
  for (const name in options) {
    const value = options[name]
    // A `Request` may stand for options, and has a method of this name.
    if (value === undefined || (name === 'json' && options instanceof Request)) continue
    if (Object.hasOwn(rules, name)) {
      const [wanted, test] = rules[name] as Rule
      if (!test(value)) throw new TypeError(`${prefix}${name} must be ${wanted}`)
      own[name] = value
    } else if (passed === true || passed.includes(name)) {
      init[name] = value
    } else {
      throw new TypeError(`${prefix}${name} is not an option here`)
    }
  }
  return { own: own as T, init }
}
