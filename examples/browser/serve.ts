// Serves the demo page, and three servers that it can make sick. Start it from the repository's root:
//
//   npm run demo --prefix wasm

import { once } from 'node:events'
import { readFile } from 'node:fs/promises'
import { createServer } from 'node:http'
import type { Server, ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'

export type Condition = 'well' | 'slow' | 'frozen' | 'dead'

const CONDITIONS: Condition[] = ['well', 'slow', 'frozen', 'dead']

/** Relative to wasm/, where npm runs this. */
const FILES: Record<string, string> = { '/': '../examples/browser/index.html', '/page.js': 'generated/demo/page.js' }

async function listen(server: Server, port: number): Promise<number> {
  await once(server.listen(port, '127.0.0.1'), 'listening')
  return (server.address() as AddressInfo).port
}

class Backend {
  condition: Condition = 'well'
  port = 0
  readonly #held = new Set<ServerResponse>()
  readonly #server = createServer((_, response) => this.#answer(response))

  async become(condition: Condition): Promise<void> {
    this.condition = condition
    if (condition === 'dead') this.#server.close().closeAllConnections()
    else if (!this.#server.listening) this.port = await listen(this.#server, this.port)
    if (condition !== 'frozen') this.#held.forEach(response => this.#answer(response))
  }

  #answer(response: ServerResponse): void {
    if (this.condition === 'frozen') {
      this.#held.add(response.once('close', () => this.#held.delete(response)))
      return
    }
    this.#held.delete(response)
    const delay = (this.condition === 'slow' ? 900 : 130) + Math.random() * 70
    setTimeout(() => response.writeHead(200, { 'access-control-allow-origin': '*', 'cache-control': 'no-store' }).end('{}'), delay)
  }
}

const backends = [new Backend(), new Backend(), new Backend()]
for (const backend of backends) await backend.become('well')

async function serve(method: string | undefined, path: string, response: ServerResponse): Promise<void> {
  const [, index, wanted] = /^\/servers\/(\d)\/(\w+)$/.exec(path) ?? []
  const condition = CONDITIONS.find(each => each === wanted)
  if (method === 'PUT' && condition) await backends[Number(index)]?.become(condition)
  if (path.startsWith('/servers')) {
    response.end(JSON.stringify(backends.map(backend => ({ url: `http://127.0.0.1:${backend.port}`, condition: backend.condition }))))
  } else {
    const content = await readFile(/^\/dist\/\w+\.js$/.test(path) ? path.slice(1) : (FILES[path] ?? ''))
    response.setHeader('content-type', path === '/' ? 'text/html' : 'text/javascript').end(content)
  }
}

const site = createServer((request, response) => {
  serve(request.method, request.url ?? '/', response).catch(() => response.writeHead(404).end())
})
console.log(`Open http://127.0.0.1:${await listen(site, Number(process.env.PORT ?? 0))}/`)
