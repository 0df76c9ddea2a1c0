import { assert } from 'chai'
import { createClient } from 'okwire'

import { failure, inBrowser, scripted, streamOf, until } from '../support/tools.mjs'

function form() {
  const data = new FormData()
  data.append('name', 'é')
  data.append('file', new File(['content'], 'a.txt', { type: 'text/plain' }))
  return data
}

const BODIES = {
  text: () => 'héllo',
  empty: () => '',
  buffer: () => new Uint8Array([65, 66]).buffer,
  view: () => new DataView(new Uint8Array([65, 66, 67]).buffer, 1, 1),
  blob: () => new Blob(['abc'], { type: 'text/x-thing' }),
  search: () => new URLSearchParams({ a: '1 2' }),
  object: () => ({ toString: () => 'any' }),
  form,
}

/** What the server saw, less what differs each time. */
async function shape(response) {
  const { method, headers, body } = await response.json()
  const boundary = /boundary=(.*)/.exec(headers['content-type'])?.[1] ?? 'no boundary'
  if (boundary !== 'no boundary') assert.include(body, boundary)
  return JSON.stringify({ method, headers: Object.entries(headers).sort(), body }).replaceAll(boundary, '')
}

export default {
  async 'sends what fetch sends, for each kind of body, also on a retry'([origin]) {
    const client = createClient({ retry: { backoff: 0 } })
    const intercepted = client.extend({ interceptors: [chain => chain.proceed(new Request(chain.request))] })
    for (const [kind, body] of Object.entries(BODIES)) {
      const init = () => ({ method: 'put', body: body(), headers: [['x-a', '1'], ['x-a', '2']] })
      const url = () => scripted(origin, 'drop,200').url
      const bare = await shape(await fetch(origin, init()))
      assert.equal(await shape(await client.fetch(url(), init())), bare, kind)
      assert.equal(await shape(await client.fetch(new Request(url(), init()))), bare, `${kind} in a Request`)
      assert.equal(await shape(await intercepted.fetch(url(), init())), bare, `${kind}, intercepted`)
      assert.equal(await shape(await client.fetch(url(), { ...init(), onUploadProgress() {} })), bare, `${kind} with progress`)
    }
  },

  async 'adds no header that would need a preflight'([origin]) {
    const { url } = scripted(origin, 200, '&simple')
    assert.equal(await shape(await createClient().get(url)), await shape(await fetch(url)))
  },

  async 'fixes the request when it is made'([origin]) {
    const [bytes, data, headers] = [new Uint8Array([65]), form(), { 'x-a': 'before' }]
    const calls = [bytes, data].map(body => createClient().post(origin, { body, headers }).json())
    bytes[0] = 66
    data.set('name', 'changed')
    headers['x-a'] = 'after'
    const [first, second] = await Promise.all(calls)
    assert.deepEqual([first.body, first.headers['x-a']], ['A', 'before'])
    assert.notInclude(second.body, 'changed')
  },

  async 'returns the real response'([origin]) {
    for (const method of ['fetch', 'get']) {
      const response = await createClient()[method](`${origin}/?do=redirect`)
      for (const each of [response.clone(), response]) {
        assert.equal(each.constructor, Response)
        assert.deepEqual([each.url, each.redirected, each.type], [`${origin}/landed`, true, inBrowser ? 'cors' : 'basic'])
        assert.equal(JSON.parse(await Response.prototype.text.call(each)).url, '/landed')
      }
    }
  },

  async 'does not throw on a status'([origin]) {
    assert.equal((await createClient().fetch(`${origin}/?do=500`)).status, 500)
  },

  async 'passes every option on, from init or from a Request'([origin]) {
    const inits = []
    const client = createClient({ fetch: async (_, init) => (inits.push(init), new Response()) })
    const init = { method: 'PATCH', mode: 'same-origin', credentials: 'include', cache: 'reload', redirect: 'error', referrer: '', referrerPolicy: 'origin', integrity: 'sha256-x', keepalive: true }
    await client.fetch(origin, { ...init, priority: 'low', next: 1 })
    await client.fetch(new Request(origin, init))
    await client.fetch(origin, new Request(origin, init))
    await client.fetch(new Request(origin, init), { cache: 'no-store' })
    assert.include(inits[0], { ...init, priority: 'low', next: 1 })
    assert.include(inits[1], init)
    assert.include(inits[2], init)
    assert.include(inits[3], { method: 'PATCH', cache: 'no-store' })
  },

  async 'puts the options of a Request before those of the client'([origin]) {
    const client = createClient({ credentials: 'include', fetch: async (_, init) => new Response(init.credentials) })
    assert.equal(await client.get(new Request(origin, { credentials: 'omit' })).text(), 'omit')
    assert.equal(await client.get(new Request(origin)).text(), 'include')
  },

  async 'fails with a TypeError, and at once if fetch refuses the request'([origin]) {
    const client = createClient({ retry: { backoff: 0 } })
    const [ours, bare] = await Promise.all([client.fetch, fetch].map(each => failure(each(`${origin}/?do=drop`))))
    assert.deepEqual([`${ours}`, ours.cause?.code, ours.attempts.length], [`${bare}`, bare.cause?.code, 3])
    const used = new Request(origin, { method: 'POST', body: 'x' })
    await used.text()
    for (const [input, init] of [[origin, { body: 'x' }], [origin, { mode: 'wrong' }], [origin, { method: 'a b' }], ['http://'], ['ftp://a/'], [origin.replace('//', '//me:secret@')], [used]]) {
      const error = await failure(client.fetch(input, init))
      assert.instanceOf(error, TypeError)
      assert.notProperty(error, 'attempts')
      assert.notInclude(error.message, 'secret')
    }
  },

  async 'fails a forbidden redirect at once, and still retries a lost connection'([origin]) {
    const client = createClient({ redirect: 'error', retry: { backoff: 0 } })
    const { url, seen } = scripted(origin, 'drop,redirect')
    const error = await failure(client.fetch(url))
    assert.instanceOf(error, TypeError)
    assert.include(error.message, "redirect is 'error'")
    assert.lengthOf(await seen(), 2)
    assert.equal((await client.fetch(`${origin}/?do=304`)).status, 304)
  },

  async 'reads data and blob URLs'() {
    const { fetch } = createClient({ baseUrl: 'http://unused.invalid' })
    assert.equal(await (await fetch('data:,a')).text(), 'a')
    assert.equal(await (await fetch(URL.createObjectURL(new Blob(['b'])))).text(), 'b')
  },

  async 'can take the place of the global fetch'([origin]) {
    const original = fetch
    for (const options of [{}, { fetch: (url, init) => fetch(url, { ...init }) }]) {
      const client = createClient({ ...options, headers: { 'x-a': '1' } })
      globalThis.fetch = (...given) => Promise.resolve().then(() => client.fetch(...given))
      try {
        assert.equal((await (await fetch(origin)).json()).headers['x-a'], '1')
        assert.notProperty((await createClient().get(origin).json()).headers, 'x-a')
      } finally {
        globalThis.fetch = original
      }
    }
  },

  async 'gives a byte stream, and lets a keepalive request skip the queue'([origin]) {
    const [client, controller] = [createClient({ maxRequests: 1 }), new AbortController()]
    const blocking = failure(client.get(`${origin}/?do=hang`, { signal: controller.signal }))
    const reader = (await client.get(`${origin}/?do=form`, { keepalive: true })).body.getReader({ mode: 'byob' })
    assert.lengthOf((await reader.read(new Uint8Array(9))).value, 3)
    assert.isTrue((await reader.read(new Uint8Array(9))).done)
    controller.abort()
    await blocking
  },

  async 'is aborted before, while waiting for the head, and in the body'([origin]) {
    const client = createClient()
    const early = scripted(origin, 200)
    assert.equal(await failure(client.fetch(early.url, { signal: AbortSignal.abort('early') })), 'early')
    assert.isEmpty(await early.seen())

    for (const [step, call] of [
      ['hang', (url, signal) => client.fetch(url, { signal })],
      ['hang', (url, signal) => client.fetch(new Request(url, { signal }))],
      ['stall', (url, signal) => client.get(url, { signal }).text()],
      ['stall', async (url, signal) => Promise.all(await client.fetch(url, { signal }).then(response => [response.clone(), response].map(each => each.text())))],
      ['stall', async (url, signal) => (await client.fetch(url, { signal })).body.pipeTo(new WritableStream())],
    ]) {
      const [{ url, seen }, controller] = [scripted(origin, step), new AbortController()]
      const outcome = failure(call(url, controller.signal))
      await until(async () => (await seen()).length && (step === 'hang' || !client.counts().running))
      globalThis.gc()
      controller.abort()
      assert.equal(await outcome, controller.signal.reason)
      await until(async () => (await seen())[0].left)
    }
    assert.deepEqual(client.counts(), { running: 0, queued: 0 })
  },

  async 'sends a stream once only'([origin]) {
    const bodies = []
    const client = createClient({
      async fetch(_, init) {
        bodies.push(await new Response(init.body).text())
        throw new TypeError('lost')
      },
    })
    const init = () => ({ method: 'PUT', body: streamOf('a'), duplex: 'half' })
    const pass = chain => chain.proceed(chain.request)
    await failure(client.fetch(origin, init()))
    await failure(client.fetch(new Request(origin, init())))
    await failure(client.extend({ networkInterceptors: [pass], interceptors: [pass] }).fetch(origin, init()))
    assert.deepEqual(bodies, ['a', 'a', 'a'])

    const broken = new ReadableStream({ pull: controller => controller.error(new RangeError('disk')) })
    assert.instanceOf(await failure(client.put(origin, { body: broken })), RangeError)
  },

  ...(inBrowser && {
    async 'hands over status 0 as it is'([origin]) {
      const client = createClient({ retry: { statuses: true } })
      for (const [init, type] of [[{ mode: 'no-cors' }, 'opaque'], [{ redirect: 'manual' }, 'opaqueredirect']]) {
        const { url, seen } = scripted(origin, type === 'opaque' ? 503 : 'redirect')
        const response = await client.get(url, init)
        assert.deepEqual([response.status, response.type, await response.text()], [0, type, ''])
        assert.lengthOf(await seen(), 1)
      }
    },

    async 'reads a relative URL against the page'() {
      assert.include(await createClient().get('page.html').text(), 'importmap')
      assert.include(await createClient({ baseUrl: '/files/test' }).get('/support/page.html').text(), 'importmap')
    },

    async 'does not resend a POST whose answer CORS withholds'([origin]) {
      const { url, seen } = scripted(origin, 200, '&private')
      assert.equal((await failure(createClient().post(url, { body: 'x' }))).reached, 'maybeProcessed')
      assert.lengthOf(await seen(), 1)
    },
  }),

  ...(!inBrowser && {
    async 'streams a request body'([origin]) {
      const generated = (async function* () {
        yield Buffer.from('b')
      })()
      assert.equal((await createClient().post(origin, { body: streamOf('a') }).json()).body, 'a')
      assert.equal((await createClient().post(origin, { body: generated }).json()).body, 'b')
    },
  }),
}
