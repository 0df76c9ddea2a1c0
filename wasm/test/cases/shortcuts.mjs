import { assert } from 'chai'
import { createClient, HTTPError, isCallError, NetworkError, TimeoutError, timings, TooLargeError } from 'okwire'

import { failure, scripted, until } from '../support/tools.mjs'

export default {
  async 'reads a body in each way'([origin]) {
    const { get } = createClient({ baseUrl: origin })
    assert.deepEqual(await get('?do=bom').json(), { a: 1 })
    assert.equal(await get('?do=bom').text(), '{"a":1}')
    assert.lengthOf(await get('?do=bom').bytes(), 10)
    assert.equal((await get('?do=large&mebibytes=3').arrayBuffer()).byteLength, 3 << 20)
    for (const options of [{}, { idleTimeout: Infinity }]) {
      assert.equal(await (await get('?do=large&mebibytes=3', options).blob()).text(), 'x'.repeat(3 << 20))
      assert.equal((await get('', options).blob()).type, 'application/json')
    }
    assert.equal((await get('?do=form').formData()).get('a'), '1')
    assert.isUndefined(await get('?do=204').json())

    const response = await get('?do=form')
    assert.equal(await new Response(response.body).text(), 'a=1')
    assert.isTrue(response.bodyUsed)
    assert.instanceOf(await failure(response.text()), TypeError)
  },

  async 'builds the URL, headers and body'([origin]) {
    const client = createClient({ baseUrl: `${origin}/v1/`, headers: { 'x-a': '1', 'x-b': '1' } }).extend({ headers: { 'x-b': '2', 'x-c': '2' } })
    const searchParams = { q: 'a&b c', list: [1, 2], none: undefined, when: new Date(0) }
    const seen = await client.patch('/users?x=1#top', { json: { é: 1 }, searchParams, headers: { 'X-C': '3', 'x-d': undefined } }).json()
    assert.equal(seen.url, '/v1/users?x=1&q=a%26b+c&list=1&list=2&when=1970-01-01T00%3A00%3A00.000Z')
    assert.include(seen, { method: 'PATCH', body: '{"é":1}' })
    assert.include(seen.headers, { 'x-a': '1', 'x-b': '2', 'x-c': '3', 'content-type': 'application/json' })
    assert.notProperty(seen.headers, 'x-d')
    for (const [path, url] of [['users', '/v1/users'], ['../../a', '/v1/a'], ['//other.invalid/a', '/v1//other.invalid/a'], ['jobs:run', '/v1/jobs:run'], [`${origin}/b`, '/b']]) {
      assert.equal((await client.get(path).json()).url, url)
    }
  },

  async 'names a wrong option'([origin]) {
    for (const options of [{ maxRequests: 0 }, { maxQueued: 1.5 }, { timeout: 5 }, { deadline: '5' }, { idleTimeout: NaN }, { servers: [] }, { servers: ['a b'] }, { baseUrl: 'example.com' }, { interceptors: [1] }, { retry: 3 }, { strategy: 'best' }]) {
      assert.throws(() => createClient(options), TypeError, Object.keys(options)[0])
    }
    assert.throws(() => createClient({ retry: { maxAttempts: -1 } }), TypeError, 'retry.maxAttempts')
    assert.throws(() => createClient().extend({ maxRequests: 1 }), TypeError, 'maxRequests')
    for (const options of [{ jsno: 1 }, { priority: 1 }, { signal: {} }, { json: 1, body: 'a' }, { searchParams: { a: {} } }]) {
      const error = await failure(createClient().post(origin, options))
      assert.instanceOf(error, TypeError)
      assert.include(error.message, Object.keys(options)[0])
    }
  },

  async 'rejects on a status, and lists the attempts'([origin]) {
    const client = createClient({ retry: { statuses: true, backoff: 1 } })
    const error = await failure(client.get(scripted(origin, 'drop,503,404', '&key=secret').url))
    assert.instanceOf(error, HTTPError)
    assert.isTrue(isCallError(error))
    assert.notInclude(error.message, 'secret')
    assert.deepEqual(error.attempts.map(attempt => attempt.status ?? attempt.error.name), ['NetworkError', 503, 404])
    assert.equal((await error.response.json()).method, 'GET')
    assert.equal((await client.get(`${origin}/?do=404`, { throwHttpErrors: false })).status, 404)
  },

  async 'sends again only what is safe'([origin]) {
    const client = createClient({ retry: { backoff: 1 } })
    for (const [method, options, count] of [['get', {}, 3], ['post', {}, 1], ['post', { idempotent: true }, 3], ['post', { headers: { 'Idempotency-Key': 'k' } }, 3], ['put', { idempotent: false }, 1]]) {
      const { url, seen } = scripted(origin, 'drop')
      const error = await failure(client[method](url, options))
      assert.instanceOf(error, NetworkError)
      assert.deepEqual([error.reached, error.attempts.length, (await seen()).length], ['maybeProcessed', count, count])
    }
    assert.lengthOf((await failure(client.extend({ retry: false }).get(`${origin}/?do=drop`))).attempts, 1)
  },

  async 'heeds Retry-After'([origin]) {
    const response = await createClient().get(scripted(origin, 'busy,200').url)
    assert.deepEqual(timings(response).attempts.map(attempt => attempt.status), [503])
    const error = await failure(createClient({ retry: { statuses: [503] } }).get(scripted(origin, 'later,200').url))
    assert.lengthOf(error.attempts, 1)
  },

  async 'times out in the head and in the body, and says by which setting'([origin]) {
    const client = createClient()
    for (const [step, name, timer] of [['hang', 'idleTimeout', 'idle'], ['hang', 'firstByteTimeout', 'firstByte'], ['hang', 'deadline', 'deadline'], ['stall', 'idleTimeout', 'idle'], ['stall', 'deadline', 'deadline']]) {
      const { url, seen } = scripted(origin, step)
      const error = await failure(client.get(url, { [name]: 300 }).json())
      assert.instanceOf(error, TimeoutError)
      assert.equal(error.timer, timer)
      assert.include(error.message, `${name} is 300 ms`)
      await until(async () => (await seen()).every(request => request.left))
    }
    assert.instanceOf(await failure(client.fetch(`${origin}/?do=stall`, { deadline: 300 }).then(response => response.blob())), TimeoutError)
  },

  async 'does not time out a body that keeps coming, or an upload'([origin]) {
    assert.equal(await createClient({ idleTimeout: 1400 }).get(`${origin}/?do=drip`).text(), 'xxxxxx')
    const slow = createClient({ idleTimeout: 5, fetch: () => new Promise(resolve => setTimeout(resolve, 100, new Response())) })
    await slow.post(origin, { body: new Uint8Array(1 << 20) })
    assert.instanceOf(await failure(slow.post(origin, { body: 'small' })), TimeoutError)
  },

  async 'refuses a body that is cut or too large'([origin]) {
    assert.instanceOf(await failure(createClient().get(`${origin}/?do=cut`).text()), NetworkError)
    assert.instanceOf(await failure(createClient({ maxBodySize: 1 << 20 }).get(`${origin}/?do=large&mebibytes=9`).bytes()), TooLargeError)
  },

  async 'tells progress both ways, and sends a file just as without'([origin]) {
    const [client, size] = [createClient(), 8 << 20]
    const [up, down] = [[], []]
    const body = new File([new Uint8Array(size)], 'a.bin', { type: 'application/x-a' })
    const plain = await client.put(`${origin}/landed`, { body }).json()
    const response = await client.put(`${origin}/landed`, { body, onUploadProgress: progress => up.push(progress) })
    assert.deepEqual(await response.clone().json(), plain)
    assert.equal(response.clone().url, `${origin}/landed`)
    await client.get(`${origin}/?do=large&mebibytes=8`, { onDownloadProgress: progress => down.push(progress) }).blob()
    assert.isAbove(down.length, 1)
    for (const told of [up, down]) assert.deepEqual(told.at(-1), { loaded: size, total: size })
  },

  async 'tells the events of a call in order, before it settles'([origin]) {
    const events = []
    await createClient({ retry: { backoff: 1 }, onEvent: event => events.push(event) }).get(scripted(origin, 'drop,201').url)
    assert.deepEqual(events.map(event => event.type), ['callStart', 'requestHeadersStart', 'responseFailed', 'retryDecision', 'requestHeadersStart', 'responseHeadersEnd', 'callEnd'])
    assert.instanceOf(events[2].error, NetworkError)
    assert.include(events[3], { again: true, reason: 'it is idempotent' })
    assert.include(events[5], { status: 201, attempt: events[4].attempt, method: 'GET' })
  },
}
