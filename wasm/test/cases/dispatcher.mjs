import { assert } from 'chai'
import { createClient, QueueFullError, TimeoutError, timings } from 'okwire'

import { failure, heldFetch, until } from '../support/tools.mjs'

export default {
  async 'keeps to its limits and priorities, with derived clients'([origin]) {
    const { held, fetch } = heldFetch()
    const client = createClient({ fetch, baseUrl: origin, maxRequests: 1, maxQueued: 3 })
    const calls = [client.get('first'), client.get('low', { priority: 'low' }), client.extend({}).get('normal'), client.get('high', { priority: 'high' })]
    assert.instanceOf(await failure(client.get('one too many')), QueueFullError)
    assert.deepEqual(client.counts(), { running: 1, queued: 3 })
    held[0].answer()
    await calls[0]
    assert.lengthOf(held, 2)
    client.setLimits({ maxRequests: 9 })
    assert.deepEqual(held.map(({ url }) => url.slice(origin.length)), ['/first', '/high', '/normal', '/low'])
    held.forEach(({ answer }) => answer())
    assert.isAtLeast(timings(await calls[1]).queue, 0)
  },

  async 'lets one host have nearly all, and a long poll take no permit'([origin]) {
    const { held, fetch } = heldFetch()
    const [client, controller] = [createClient({ fetch }), new AbortController()]
    const calls = Array.from({ length: 101 }, (_, index) => failure(client.get(origin, { signal: controller.signal, ...(index === 100 && { longPoll: 1e5 }) })))
    await until(() => held.length)
    assert.deepEqual([held.length, client.counts()], [61, { running: 60, queued: 40 }])
    controller.abort()
    await Promise.all(calls)
    assert.deepEqual([held.length, client.counts()], [61, { running: 0, queued: 0 }])
    assert.isTrue(held.every(({ init }) => init.signal.aborted))
  },

  async 'counts the queue against the deadline'([origin]) {
    const { held, fetch } = heldFetch()
    const client = createClient({ fetch, maxRequestsPerHost: 1 })
    const first = client.get(origin)
    const error = await failure(client.get(origin, { deadline: 20 }))
    assert.instanceOf(error, TimeoutError)
    assert.equal(error.reached, 'notSent')
    held[0].answer()
    await first
  },

  async 'frees a response that comes too late or is retried'([origin]) {
    const { held, fetch } = heldFetch()
    let freed = 0
    const body = () => new ReadableStream({ cancel: () => void freed++ })
    const call = failure(createClient({ fetch, retry: { statuses: true, backoff: 0 } }).get(origin, { firstByteTimeout: 500 }))
    await until(() => held.length)
    held[0].answer(body(), { status: 503 })
    await call
    held.at(-1).answer(body())
    await until(() => freed === 2)
  },
}
