import { assert } from 'chai'
import { createClient, NetworkError, TimeoutError } from 'okwire'

import { failure, scripted, until } from '../support/tools.mjs'

const inOrder = (servers, options) => createClient({ servers, strategy: 'priority', hedge: false, ...options })

export default {
  async 'moves on from a server that fails, and a POST only on the word of its caller'(servers) {
    assert.equal((await inOrder(servers).get('/0:drop/1:503').json()).server, 2)
    assert.equal((await inOrder(servers, { attemptTimeout: 1000 }).get('/0:hang/1:drop').json()).server, 2)
    const { query, seen } = scripted(servers[0], 200)
    assert.instanceOf(await failure(inOrder(servers).post(`/0:drop${query}`)), NetworkError)
    assert.lengthOf(await seen(), 1)
    assert.include(await inOrder(servers).post('/0:drop', { body: 'x', idempotent: true }).json(), { server: 1, body: 'x' })
  },

  async 'lists the servers that were tried'(servers) {
    const error = await failure(inOrder(servers, { idleTimeout: 1000 }).get('/0:drop/1:502/2:hang'))
    assert.instanceOf(error, TimeoutError)
    assert.deepEqual(error.attempts.map(({ url }) => new URL(url).origin), servers)
  },

  async 'hedges a read, and cancels the loser'(servers) {
    const { query, seen } = scripted(servers[0], 200)
    assert.isAbove((await inOrder(servers, { hedge: 100, attemptTimeout: Infinity }).get(`/0:hang${query}`).json()).server, 0)
    await until(async () => (await seen()).every(request => request.server || request.left))
  },

  async 'ejects a server whose POSTs fail, but not for aborts or refused requests'(servers) {
    const client = inOrder(servers)
    for (let count = 0; count < 10; count++) {
      await failure(client.get('/', { body: 'refused' }))
      await failure(client.get('/?do=redirect', { redirect: 'error' }))
      await failure(client.get('/0:hang', { signal: AbortSignal.timeout(5) }))
    }
    assert.include((await client.health())[0], { url: servers[0], state: 'healthy', failed: 0 })
    await until(() => client.extend({}).post('/0:drop').then(() => true, () => false))
    assert.isAbove((await client.health())[0].failed, 0)
  },

  async 'changes its list'(servers) {
    const client = inOrder(servers)
    await client.setServers([servers[2] + '/v2'])
    assert.include(await client.get('a').json(), { server: 2, url: '/v2/a' })
    assert.include((await failure(client.setServers([]))).message, 'servers')
  },

  async 'keeps a changed list when a larger build takes over, and in derived clients'(servers) {
    const client = inOrder(servers)
    await client.setServers([servers[2]])
    const apart = client.extend({ strategy: 'sticky' })
    assert.equal((await apart.get('/').json()).server, 2)
    await apart.setServers([servers[1]])
    for (const each of [client.extend({ cache: true }), client]) assert.equal((await each.get('/').json()).server, 2)
  },

  async 'lets the very first call derive a client with servers'(servers) {
    const interceptor = chain => (chain.request.url.endsWith('/in') ? chain.proceed() : chain.client.extend({ servers }).get('/in'))
    assert.equal((await createClient({ interceptors: [interceptor] }).get(servers[0]).json()).url, '/in')
  },

  async 'takes each URL as one server, whatever its path holds'(servers) {
    assert.equal((await inOrder([`${servers[0]}/a;v=1,2`]).get('b').json()).url, '/a;v=1,2/b')
  },

  async 'keeps failover under an interceptor that copies the request'(servers) {
    const urls = []
    const copy = chain => (urls.push(chain.request.url), chain.proceed(new Request(chain.request)))
    await inOrder(servers, { interceptors: [copy], networkInterceptors: [copy] }).put('/0:drop', { body: 'x' })
    assert.deepEqual(urls, [0, 0, 1].map(index => `${servers[index]}/0:drop`))
  },

  async 'gives servers to a client derived from one that is at work'(servers) {
    const [root, controller] = [createClient(), new AbortController()]
    await root.get(servers[0])
    const waiting = failure(root.get(`${servers[0]}/?do=hang`, { signal: controller.signal }))
    assert.equal((await root.extend({ servers: [servers[1]] }).get('/').json()).server, 1)
    assert.equal(root.counts().running, 1)
    controller.abort()
    await waiting
    assert.equal((await root.get(servers[0])).status, 200)
  },
}
