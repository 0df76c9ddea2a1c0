// A loopback server that does as its URLs say, allows every origin, and serves this folder's files.
//
//   /…?do=503,drop,200   the steps for the first, second and later requests with this `id`
//   /seen?id=…           what those requests were

import { once } from 'node:events'
import { readFile } from 'node:fs/promises'
import { createServer } from 'node:http'
import { extname, join } from 'node:path'
import { buffer } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'

export const PACKAGE = fileURLToPath(new URL('../..', import.meta.url))
const TYPES = { '.js': 'text/javascript', '.mjs': 'text/javascript', '.html': 'text/html', '.wasm': 'application/wasm' }
const MEBIBYTE = Buffer.alloc(2 ** 20, 'x')

const steps = {
  drop: response => response.socket.destroy(),
  hang() {},
  stall: response => response.writeHead(200, { 'content-type': 'application/json' }).write('{'),
  cut: response => response.writeHead(200, { 'content-length': 99 }).write('{', () => response.socket.end()),
  redirect: response => response.writeHead(307, { location: '/landed' }).end(),
  onward: (response, query) => response.writeHead(303, { location: query.get('to') }).end(),
  bom: response => response.end('\uFEFF{"a":1}'),
  busy: response => response.writeHead(503, { 'retry-after': '0' }).end(),
  later: response => response.writeHead(503, { 'retry-after': new Date(Date.now() + 3600e3).toUTCString() }).end(),
  form: response => response.setHeader('content-type', 'application/x-www-form-urlencoded').end('a=1'),
  async drip(response) {
    for (let count = 0; count < 6; count++) {
      response.write('x')
      await sleep(250)
    }
    response.end()
  },
  async large(response, query) {
    const size = Number(query.get('mebibytes'))
    response.setHeader('content-length', size * MEBIBYTE.length)
    for (let count = 0; count < size; count++) if (!response.write(MEBIBYTE)) await once(response, 'drain')
    response.end()
  },
  guarded: (response, query, seen) =>
    seen.headers.authorization === query.get('token') ? response.end(JSON.stringify(seen)) : response.writeHead(401, { 'www-authenticate': 'Bearer' }).end(),
  feed: (response, query) => response.setHeader('content-type', 'text/event-stream').write(query.get('text')),
  torn: response => response.setHeader('content-type', 'text/event-stream').write(':\n', () => response.socket.end()),
  events: (response, query) => response.setHeader('content-type', 'text/event-stream').end(query.get('text')),
}

/** Starts `count` servers that share one record. In a path, `/0:hang/1:503` gives each its own steps. */
export async function startServers(count, files = PACKAGE) {
  const record = new Map()
  const servers = Array.from({ length: count }, (_, index) =>
    createServer((request, response) => answer(request, response, index).catch(() => response.destroy())).listen(0, '127.0.0.1'),
  )

  async function answer(request, response, index) {
    const { method, headers } = request
    const { pathname, searchParams: query } = new URL(request.url, 'http://server')
    if (pathname.startsWith('/files/')) {
      const content = await readFile(join(files, pathname.slice('/files/'.length))).catch(() => undefined)
      if (query.has('csp')) response.setHeader('content-security-policy', query.get('csp'))
      return response.writeHead(content ? 200 : 404, { 'content-type': TYPES[extname(pathname)] ?? 'text/plain' }).end(content)
    }
    const log = record.get(query.get('id')) ?? []
    if (!query.has('private')) {
      response.setHeader('access-control-allow-origin', headers.origin ?? '*')
      response.setHeader('access-control-allow-credentials', 'true')
      response.setHeader('access-control-expose-headers', 'retry-after, date, www-authenticate')
    }
    // Chromium resends what fails on a kept connection, and queues identical requests that it might cache.
    response.setHeader('connection', 'close').setHeader('cache-control', (pathname !== '/seen' && query.get('control')) || 'no-store')
    if (pathname === '/seen') return response.end(JSON.stringify(log))
    if (headers['access-control-request-method']) {
      if (query.has('simple')) return response.writeHead(403).end()
      response.setHeader('access-control-allow-methods', headers['access-control-request-method'])
      return response.setHeader('access-control-allow-headers', headers['access-control-request-headers'] ?? '').end()
    }
    const body = await buffer(request)
    const seen = { server: index, method, url: request.url, headers, size: body.length, body: body.toString('utf8', 0, 4096), left: false }
    const script = (new RegExp(`/${index}:(\\w+)`).exec(pathname)?.[1] ?? query.get('do') ?? '200').split(',')
    const step = script[Math.min(log.length, script.length - 1)]
    if (query.has('id')) record.set(query.get('id'), log.concat(seen))
    response.on('close', () => (seen.left = !response.writableFinished))
    if (steps[step]) return steps[step](response, query, seen)
    response.writeHead(Number(step), { 'content-type': 'application/json' }).end(JSON.stringify(seen))
  }

  await Promise.all(servers.map(server => once(server, 'listening')))
  return {
    origins: servers.map(server => `http://127.0.0.1:${server.address().port}`),
    close: () => servers.forEach(server => server.close().closeAllConnections()),
  }
}
