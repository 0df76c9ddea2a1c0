import { assert } from 'chai'
import { createClient, TimeoutError, timings } from 'okwire'

import { failure, scripted, until } from '../support/tools.mjs'

const tagging = (log, name) => async chain => {
  log.push(name)
  chain.request.headers.append('x-path', name)
  return chain.proceed(chain.request)
}

export default {
  async 'runs interceptors once a call and network interceptors once an attempt'([origin]) {
    const log = []
    const client = createClient({ retry: { backoff: 1 }, interceptors: [tagging(log, 'a')], networkInterceptors: [tagging(log, 'n')] })
    const response = await client.extend({ interceptors: [tagging(log, 'b')] }).put(scripted(origin, 'drop,200').url, { body: 'x' })
    const seen = await response.json()
    assert.deepEqual([log, seen.headers['x-path'], seen.body], [['a', 'b', 'n', 'n'], 'a, b, n', 'x'])
    assert.isAbove(timings(response).firstByte, 0)
  },

  async 'lets an interceptor answer, rewrite and proceed again'([origin]) {
    const through = interceptor => createClient({ interceptors: [interceptor] })
    assert.equal(await through(() => new Response('made up')).get(origin).text(), 'made up')
    assert.equal(await through(async chain => new Response((await (await chain.proceed()).json()).method)).delete(origin).text(), 'DELETE')
    assert.equal((await through(chain => chain.proceed(new Request(`${origin}/other`))).get(origin).json()).url, '/other')
    const again = through(chain => chain.proceed(chain.request).catch(() => chain.proceed(chain.request)))
    assert.equal((await again.post(scripted(origin, 'drop,200').url, { body: 'x' }).json()).body, 'x')
  },

  async 'fails only the call whose code throws'([origin]) {
    const thrown = new RangeError('mine')
    const boom = () => {
      throw thrown
    }
    const client = createClient({ maxRequests: 1 })
    for (const options of [{ interceptors: [boom] }, { networkInterceptors: [async () => boom()] }, { authenticator: boom }, { onEvent: boom }]) {
      assert.equal(await failure(client.extend(options).get(`${origin}/?do=401`)), thrown)
    }
    assert.equal(await failure(client.put(origin, { body: 'x', onUploadProgress: boom })), thrown)
    assert.equal(await failure(client.get(origin, { onDownloadProgress: boom }).text()), thrown)
    for (const options of [{ interceptors: [() => {}] }, { networkInterceptors: [() => new Response()] }, { fetch() {} }, { fetch: async () => Object.freeze(new Response()) }, { authenticator: () => 'a\nb' }]) {
      assert.instanceOf(await failure(client.extend(options).get(`${origin}/?do=401`)), TypeError)
    }
    assert.equal((await client.get(origin)).status, 200)
  },

  async 'tells an interceptor that its call was given up, and heeds its signal'([origin]) {
    let heard
    const watching = createClient({ interceptors: [chain => chain.proceed(chain.request).finally(() => (heard = chain.request.signal.aborted))] })
    assert.instanceOf(await failure(watching.get(`${origin}/?do=hang`, { deadline: 200 })), TimeoutError)
    await until(() => heard)

    const [{ url, seen }, controller] = [scripted(origin, 'hang,200'), new AbortController()]
    const impatient = chain => chain.proceed(new Request(chain.request, { signal: controller.signal })).catch(() => chain.proceed())
    const call = createClient({ interceptors: [impatient] }).get(url)
    await until(async () => (await seen()).length)
    controller.abort()
    assert.equal((await call).status, 200)
    await until(async () => (await seen())[0].left)
  },

  async 'does not deadlock on a nested call'([origin]) {
    const interceptor = async chain => {
      await new Promise(resolve => setTimeout(resolve))
      return chain.request.url.endsWith('/inner') ? chain.proceed() : chain.client.get(`${origin}/inner`)
    }
    assert.equal((await createClient({ maxRequests: 1, interceptors: [interceptor] }).get(origin).json()).url, '/inner')
  },

  async 'gives no caller the token of one with another API key'([origin]) {
    let refreshes = 0
    const client = createClient({ authenticator: () => (refreshes++, 'new') })
    for (const key of ['a', 'b', 'a']) await client.get(`${origin}/?do=guarded&token=new`, { headers: { 'x-api-key': key } })
    assert.equal(refreshes, 2)
  },

  async 'does not send a POST again for the 401 that its redirect led to'([origin, other]) {
    for (const [to, asked] of [[origin, 2], [other, 0]]) {
      let refreshes = 0
      for (const networkInterceptors of [[], [chain => chain.proceed().then(({ body, status }) => new Response(body, { status }))]]) {
        const { url, seen } = scripted(origin, 'onward', `&to=${encodeURIComponent(`${to}/?do=401`)}`)
        const client = createClient({ networkInterceptors, authenticator: () => `${++refreshes}` })
        assert.equal((await client.fetch(url, { method: 'POST' })).status, 401)
        assert.lengthOf(await seen(), 1)
      }
      assert.equal(refreshes, asked)
    }
  },

  async 'keeps its credentials for its own origins'([origin, other]) {
    for (const home of [{ baseUrl: `${origin}/v1` }, { servers: [origin] }]) {
      const client = createClient({ ...home, headers: { 'x-api-key': 'k', 'x-session-id': 's', 'x-app': 'a' }, authenticator: () => 'new' })
      const { headers } = await client.get(other, { headers: { 'x-token': 'asked' } }).json()
      assert.deepEqual([headers['x-api-key'], headers['x-session-id'], headers['x-app'], headers['x-token']], [undefined, undefined, 'a', 'asked'])
      assert.equal((await client.fetch(`${other}/?do=guarded&token=new`)).status, 401)
      assert.equal((await client.get(`${origin}/?do=guarded&token=new`).json()).headers['x-api-key'], 'k')
    }
  },

  async 'does not deadlock when the authenticator waits and then uses a captured client'([origin]) {
    const authenticator = () => Promise.resolve().then(() => client.get(origin)).then(() => 'new')
    const client = createClient({ maxRequests: 2, authenticator })
    await Promise.all(Array.from({ length: 5 }, () => client.get(`${origin}/?do=guarded&token=new`)))
  },

  async 'fails at once when a token call through a captured client is refused too'([origin]) {
    const fetchToken = async () => {
      await new Promise(resolve => setTimeout(resolve))
      return client.post(`${origin}/token?do=401`).text()
    }
    const client = createClient({ deadline: 20_000, authenticator: async () => `Bearer ${await fetchToken()}` })
    assert.include((await failure(client.get(`${origin}/?do=401`))).message, '/token: the status is 401')
  },

  async 'has a call that starts during a refresh wait for it'([origin]) {
    let finish
    const client = createClient({ authenticator: () => new Promise(resolve => (finish = resolve)) })
    const { url, seen } = scripted(origin, 'guarded', '&token=new')
    const first = client.get(url)
    await until(() => finish)
    const second = client.post(url)
    await until(async () => (await seen()).length === 2)
    finish('new')
    await Promise.all([first, second])
  },

  async 'times out a body that an interceptor reads'([origin]) {
    const { url, seen } = scripted(origin, 'stall')
    const client = createClient({ interceptors: [async chain => new Response(await (await chain.proceed()).clone().text())] })
    assert.instanceOf(await failure(client.get(url, { idleTimeout: 300 })), TimeoutError)
    await until(async () => (await seen()).every(request => request.left))
  },

  async 'shares one token refresh, and remembers it'([origin]) {
    for (const captured of [false, true]) {
      const challenges = []
      const client = createClient({
        maxRequests: 4,
        headers: { authorization: 'old' },
        async authenticator(challenge) {
          challenges.push([challenge.credentials, challenge.headers.get('www-authenticate')])
          await (captured ? client : challenge.client).fetch(`${origin}/?do=401`)
          return 'new'
        },
      })
      const url = `${origin}/?do=guarded&token=new`
      const all = await Promise.all(Array.from({ length: 20 }, (_, index) => client.post(url, { json: index }).json()))
      assert.deepEqual(all.map(seen => Number(seen.body)), [...all.keys()])
      await client.extend({ deadline: 1e5 }).get(url)
      assert.deepEqual(challenges, [['old', 'Bearer']])
    }
    assert.equal((await createClient({ authenticator() {} }).fetch(`${origin}/?do=401`)).status, 401)
  },
}
