// The timed part, which runs in Chromium. Contenders take turns, and each gets its median.

import ky from 'ky'
import { createClient } from 'okwire'
import PQueue from 'p-queue'

const ORIGIN = 'https://api.invalid'
const instant = async () => new Response('{"id":1,"name":"Ada"}')
const json = { id: 1, name: 'Ada' }

async function medians(rounds, contenders, time) {
  const samples = Object.keys(contenders).map(() => [])
  for (let round = 0; round <= rounds; round++) {
    for (const [index, run] of Object.values(contenders).entries()) {
      globalThis.gc()
      await new Promise(resolve => setTimeout(resolve, 20))
      const began = performance.now()
      await time(run)
      if (round) samples[index].push(performance.now() - began)
    }
  }
  return Object.fromEntries(Object.keys(contenders).map((name, index) => [name, samples[index].toSorted((a, b) => a - b)[rounds >> 1]]))
}

/** Microseconds a call. */
export async function calls(workload, atOnce) {
  const [count, queue, other] = [3000, new PQueue({ concurrency: 60 }), ky.create({ fetch: instant })]
  const [plain, listed] = [createClient({ fetch: instant }), createClient({ fetch: instant, servers: [ORIGIN, 'https://b.invalid'] })]
  const use = {
    head: (client, url) => client.get(url),
    json: (client, url) => client.get(url).json(),
    post: (client, url) => client.post(url, { json, headers: { authorization: 'Bearer token' } }).json(),
  }[workload]
  const bare = {
    head: url => instant(url),
    json: async url => (await instant(url)).json(),
    post: async url => (await instant(url, { body: JSON.stringify(json) })).json(),
  }[workload]
  const contenders = {
    fetch: path => bare(ORIGIN + path),
    'ky + p-queue': path => queue.add(() => use(other, ORIGIN + path)),
    okwire: path => use(plain, ORIGIN + path),
    'okwire, servers': path => use(listed, path),
    ...(workload === 'head' && { 'client.fetch': path => plain.fetch(ORIGIN + path) }),
  }
  const times = await medians(7, contenders, async call => {
    for (let made = 0; made < count; made += atOnce) await Promise.all(Array.from({ length: atOnce }, (_, index) => call(`/users/${made + index}`)))
  })
  return Object.fromEntries(Object.entries(times).map(([name, time]) => [name, (time * 1000) / count]))
}

/** Milliseconds a download. */
export function download(url, how) {
  const client = createClient()
  const read = response => (how === 'stream' ? response.body.pipeTo(new WritableStream()) : response[how]())
  return medians(5, { fetch, 'client.fetch': client.fetch, 'client.get': client.get, 'without idleTimeout': client.extend({ idleTimeout: Infinity }).get }, async get => read(await get(url)))
}
