import { assert } from 'chai'
import { NetworkError, cacheStatus, createClient } from 'okwire'

import { failure, heldFetch, inBrowser, scripted, until } from '../support/tools.mjs'

const FRESH = { headers: { 'cache-control': 'max-age=600' } }
const caching = options => createClient({ cache: true, credentials: 'omit', ...options })
const fresh = (origin, steps, more = '') => scripted(origin, steps, `&control=max-age=600${more}`)

async function how(answer) {
  const response = await answer
  await response.arrayBuffer()
  return cacheStatus(response)
}

export default {
  async 'a hit is a response like the first'([origin]) {
    const [client, { url, seen }] = [caching(), fresh(origin, 200)]
    const facts = async response => [response.status, response.statusText, response.url, response.clone().url, response.headers.get('content-type'), await response.text()]
    const first = await client.fetch(url)
    const expected = await facts(first)
    for (const response of [await client.fetch(url), await client.get(url)]) {
      assert.deepEqual([cacheStatus(first), cacheStatus(response)], ['miss', 'hit'])
      assert.deepEqual(await facts(response), expected)
    }
    assert.deepEqual(expected.slice(0, 4), [200, 'OK', url, url])
    assert.lengthOf(await seen(), 1)
  },

  async 'a thousand identical calls reach the server once'([origin]) {
    const [client, { url, seen }] = [caching(), fresh(origin, 200)]
    const responses = await Promise.all(Array.from({ length: 1000 }, () => client.get(url)))
    assert.lengthOf(new Set(await Promise.all(responses.map(response => response.text()))), 1)
    assert.lengthOf(await seen(), 1)
  },

  async 'a large body streams through, and is stored if it fits'([origin]) {
    for (const [mebibytes, second] of [[3, 'hit'], [5, 'miss']]) {
      const [client, { url }] = [caching({ cache: { maxSize: 8 << 20 } }), fresh(origin, 'large', `&mebibytes=${mebibytes}`)]
      assert.equal((await client.get(url).bytes()).length, mebibytes << 20)
      assert.equal(await how(client.get(url)), second)
    }
  },

  async 'a body that is cut, cancelled or aborted is not stored'([origin]) {
    const client = caching()
    assert.instanceOf(await failure(client.get(fresh(origin, 'cut').url).text()), NetworkError)
    const [dropped, aborted, controller] = [fresh(origin, 'stall'), fresh(origin, 'stall'), new AbortController()]
    const reader = (await client.fetch(dropped.url)).body.getReader()
    await reader.read()
    await reader.cancel()
    await until(async () => (await dropped.seen())[0].left)
    const text = (await client.fetch(aborted.url, { signal: controller.signal })).text()
    controller.abort()
    assert.equal((await failure(text)).name, 'AbortError')
    assert.deepEqual((await client.cache()).urls(), [])
  },

  async 'the first caller may leave'() {
    const [{ held, fetch }, controller] = [heldFetch(), new AbortController()]
    const client = caching({ fetch })
    const [first, second] = [client.get('http://a.test/', { signal: controller.signal }), client.get('http://a.test/')]
    await until(() => held.length)
    controller.abort()
    await failure(first)
    held[0].answer('shared', FRESH)
    assert.deepEqual([await second.text(), held.length], ['shared', 1])
  },

  async 'honours the modes of fetch'([origin]) {
    const [client, { url }] = [caching(), scripted(origin, 200, '&control=max-age=0')]
    const inMode = cache => client.fetch(url, { cache })
    assert.equal(await how(inMode('no-store')), 'miss')
    assert.instanceOf(await failure(inMode('only-if-cached')), TypeError)
    const statuses = []
    for (const mode of ['reload', 'force-cache', 'only-if-cached', 'default']) statuses.push(await how(inMode(mode)))
    assert.deepEqual(statuses, ['miss', 'stale', 'stale', 'miss'])
  },

  async 'in a browser it keeps only anonymous replies, and adds no validator'() {
    const sent = []
    const fetch = async (_, { headers }) => {
      sent.push(headers?.get('if-none-match') ?? null)
      return sent.at(-1) ? new Response(null, { status: 304 }) : new Response('x', { headers: { etag: '"1"' } })
    }
    const client = caching({ fetch })
    const get = options => how(client.get('http://a.test/', options))
    assert.deepEqual([await get(), await get()], ['miss', inBrowser ? 'miss' : 'revalidated'])
    assert.deepEqual(sent, [null, inBrowser ? null : '"1"'])
    assert.equal(await get({ credentials: 'same-origin', cache: 'force-cache' }), inBrowser ? undefined : 'stale')
  },

  async 'keeps users apart, wherever their credentials are added'() {
    const fetch = async (_, { headers }) => new Response(headers?.get('x-api-key') ?? 'nobody', FRESH)
    const signing = key => [chain => (chain.request.headers.set('x-api-key', key), chain.proceed())]
    const client = caching({ fetch })
    const users = [
      [{ networkInterceptors: signing('below') }, 'below'],
      [{}, 'nobody'],
      [{ headers: { 'x-api-key': 'header' } }, 'header'],
      [{ interceptors: signing('above') }, 'above'],
      [{ fetch: async () => new Response('own fetch', FRESH) }, 'own fetch'],
    ]
    for (const [options, expected] of users) assert.equal(await client.extend(options).get('http://a.test/').text(), expected)
    assert.include((await client.cache()).stats(), { requests: 5, writes: 4, hits: 0 })
  },

  async 'what a redirect led to is not kept under its URL'([origin]) {
    const [client, { url }] = [caching(), scripted(origin, 'redirect')]
    const fetch = async (...parts) => Object.defineProperty(await globalThis.fetch(...parts), 'headers', { value: new Headers(FRESH.headers) })
    assert.equal(await how(client.extend({ fetch }).get(url)), 'miss')
    assert.deepEqual((await client.cache()).urls(), [])
  },

  async 'a 304 that a redirect led to confirms nothing'() {
    const bodies = ['old', 'new']
    const moved = () => Object.defineProperty(new Response(null, { status: 304 }), 'redirected', { value: true })
    const client = caching({ fetch: async (_, { headers }) => (headers?.has('if-none-match') ? moved() : new Response(bodies.shift(), { headers: { etag: '"1"' } })) })
    assert.deepEqual([await client.get('http://a.test/').text(), await client.get('http://a.test/').text()], ['old', 'new'])
  },

  async 'serves a list of servers, and is emptied by a write or by hand'(servers) {
    const [client, { query }] = [caching({ servers }), fresh(servers[0], 200)]
    const twice = async () => [await how(client.get(`/x${query}`)), await how(client.get(`/x${query}`))]
    const cache = await client.cache()
    for (const empty of [() => client.post(`/x${query}`), () => cache.remove(cache.urls()[0]), () => cache.clear(), () => {}]) {
      assert.deepEqual(await twice(), ['miss', 'hit'])
      await empty()
    }
    assert.isUndefined(await client.extend({ cache: false }).cache())
  },

  async 'revalidates in the background'([origin]) {
    const events = []
    const client = caching({ onEvent: ({ type }) => type.startsWith('cache') && events.push(type) })
    const { url } = scripted(origin, 200, '&control=max-age=0,stale-while-revalidate=600')
    assert.deepEqual([await how(client.get(url)), await how(client.get(url))], ['miss', 'stale'])
    await until(async () => (await client.cache()).stats().writes === 2)
    assert.deepEqual(events, ['cacheMiss', 'cacheHit'])
  },
}
