// Makes calls that end in every way, and weighs what stays. It runs in Node and in a page.

import { createClient } from 'okwire'

// Capturing stacks would take most of the time.
Error.stackTraceLimit = 0

const memories = []
const instantiate = WebAssembly.instantiate
WebAssembly.instantiate = async (...given) => {
  const made = await instantiate(...given)
  memories.push(made.instance.exports.memory)
  return made
}

const timers = new Set()
const { setTimeout: set, clearTimeout: clear } = globalThis
globalThis.setTimeout = (action, delay) => {
  const timer = set(() => (timers.delete(timer), action()), delay)
  timers.add(timer)
  return timer
}
globalThis.clearTimeout = timer => (timers.delete(timer), clear(timer))

async function fetch(url, { signal }) {
  if (url.endsWith('fail')) throw new TypeError('lost')
  if (url.endsWith('hang')) return new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)))
  return new Response('{}', { status: Number(url.slice(-3)) })
}

const lasting = new AbortController().signal
let tokens = 0

function ways(client) {
  const hooked = client.extend({ interceptors: [chain => chain.proceed(chain.request)], networkInterceptors: [chain => chain.proceed()], onEvent() {} })
  const abortedAfter = through => {
    const controller = new AbortController()
    queueMicrotask(() => controller.abort())
    return through.get('hang', { signal: controller.signal })
  }
  const guarded = client.extend({ authenticator: () => `token ${tokens++}` })
  return [
    () => client.get('200').json(),
    () => client.get('200', { deadline: 1e6 }),
    () => client.fetch('200', { signal: lasting }),
    () => client.get('503'),
    () => client.post('fail', { json: {} }),
    () => client.get('hang', { deadline: 1 }),
    () => abortedAfter(client),
    () => abortedAfter(hooked),
    () => hooked.get('fail'),
    () => guarded.get('401'),
    () => hooked.extend({ headers: { a: '1' } }).put('200', { body: 'x' }).text(),
  ]
}

const options = { fetch, retry: { statuses: true, backoff: 0 } }
const all = [{ baseUrl: 'http://a.invalid' }, { servers: ['http://a.invalid', 'http://b.invalid'] }].flatMap(more => ways(createClient({ ...options, ...more })))

/** Makes this many calls, then lets the collector and the finalizers finish. */
export async function churn(count) {
  const collect = () => (globalThis.gc(), new Promise(resolve => set(resolve, 10)))
  for (let made = 0; made < count; made += 500) {
    await Promise.allSettled(Array.from({ length: 500 }, (_, index) => all[index % all.length]()))
    // A derived client's settings leave wasm memory when the collector finds it.
    if (made % 2500 === 0) await collect()
  }
  for (let round = 0; round < 5; round++) await collect()
  return {
    wasm: memories.reduce((sum, memory) => sum + memory.buffer.byteLength, 0),
    heap: globalThis.process?.memoryUsage().heapUsed ?? performance.memory.usedJSHeapSize,
    timers: timers.size,
  }
}

export async function download(url) {
  const { length } = await createClient().get(url).bytes()
  return { length, wasm: (await churn(0)).wasm }
}
