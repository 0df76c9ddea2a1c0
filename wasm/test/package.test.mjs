// The package as users get it: its size, and its tarball in fresh projects.

import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { after, test } from 'node:test'
import { promisify } from 'node:util'
import { gzipSync } from 'node:zlib'

import * as vite from 'vite'

import { launch } from './support/chromium.mjs'
import { PACKAGE, startServers } from './support/server.mjs'

const project = mkdtempSync(join(tmpdir(), 'okwire-'))
const run = async (program, parameters, cwd = project) => (await promisify(execFile)(program, parameters, { cwd, timeout: 120_000 })).stdout.trim()
const write = (name, text) => writeFileSync(join(project, name), text)

write('package.json', '{ "type": "module" }')
const tarball = await run('npm', ['pack', '--silent', '--pack-destination', project], PACKAGE)
await run('npm', ['install', '--offline', '--no-audit', `./${tarball}`])

const servers = await startServers(1, project)
const [origin] = servers.origins
const browser = await launch()
after(async () => {
  await browser.close()
  servers.close()
  rmSync(project, { recursive: true })
})

/** Uses both builds. */
const calls = entry => `
  import { createClient } from '${entry}'
  const both = Promise.all([{ baseUrl: '${origin}' }, { servers: ['${origin}'] }].map(options => createClient(options).get('/a').json()))
  const result = both.then(all => all.map(seen => seen.url).join(), String)
`

async function titleOf(url, onResponse = () => {}) {
  const page = await browser.newPage()
  page.on('response', onResponse)
  await page.goto(url)
  await page.waitForSelector('body[data-done]', { state: 'attached' })
  return page.title()
}

const SHOW = "const show = text => { document.title = text; document.body.dataset.done = '' }"
write('index.html', '<script type="module" src="./main.js"></script>')
write('worker.js', `${calls('okwire')}; result.then(postMessage)`)
write(
  'main.js',
  `${calls('okwire')}; ${SHOW}
  const worker = new Worker(new URL('./worker.js', import.meta.url), { type: 'module' })
  worker.onmessage = async ({ data }) => show(await result + ' ' + data)`,
)

test('a page downloads at most 55 KB gzipped', async t => {
  write('plain.html', `<script type="module">import { createClient } from './node_modules/okwire/dist/index.js'; ${SHOW}; show((await createClient().get('/')).status)</script>`)
  const scripts = []
  assert.equal(await titleOf(`${origin}/files/plain.html`, response => scripts.push(...(/node_modules.*/.exec(response.url()) ?? []))), '200')
  const size = scripts.reduce((sum, path) => sum + gzipSync(readFileSync(join(project, path)), { level: 9 }).length, 0)
  t.diagnostic(`${size} bytes in ${scripts.join(' and ')}`)
  assert.ok(size > 0 && size <= 55_000, `${size} bytes`)
})

test('Node runs it, and exits though a body is unread and a deadline is far off', async () => {
  write('node.js', `${calls('okwire')}; await createClient({ deadline: 1e9 }).get('${origin}'); console.log(await result)`)
  assert.equal(await run(process.execPath, ['node.js']), '/a,/a')
})

test('its types hold in a strict project', async () => {
  write(
    'typed.ts',
    `import { createClient, HTTPError, isCallError, timings } from 'okwire'
    const client = createClient({ interceptors: [chain => chain.proceed(chain.request)], retry: { statuses: true } })
    export const dropIn: typeof fetch = client.fetch
    export const id: number = (await client.get('/', { searchParams: { a: [1] } }).json<{ id: number }>()).id
    export const told = (error: unknown) => error instanceof HTTPError ? timings(error.response)?.queue : isCallError(error) && error.attempts[0]?.url
    // @ts-expect-error
    createClient({ timeout: 1 })`,
  )
  await run(process.execPath, [join(PACKAGE, 'node_modules/typescript/bin/tsc'), '--strict', '--noEmit', '--module', 'nodenext', '--target', 'es2022', 'typed.ts'])
})

const VITE = { root: project, configFile: false, logLevel: 'error' }

test('Vite serves it, in a page and in a worker', async () => {
  const server = await (await vite.createServer({ ...VITE, server: { host: '127.0.0.1', port: 0 } })).listen()
  try {
    assert.equal(await titleOf(server.resolvedUrls.local[0]), '/a,/a /a,/a')
  } finally {
    await server.close()
  }
})

test('Vite builds it, in a page and in a worker', async () => {
  await vite.build({ ...VITE, base: './' })
  assert.equal(await titleOf(`${origin}/files/dist/index.html`), '/a,/a /a,/a')
})

test('the static entry runs in a service worker', async () => {
  write('service.js', `${calls('./node_modules/okwire/dist/static.js')}; result.then(text => new BroadcastChannel('a').postMessage(text))`)
  write('service.html', `<script type="module">${SHOW}; window.channel = new BroadcastChannel('a'); channel.onmessage = ({ data }) => show(data); navigator.serviceWorker.register('service.js', { type: 'module' })</script>`)
  assert.equal(await titleOf(`${origin}/files/service.html`), '/a,/a')
})

test('under a strict Content-Security-Policy the error says what to allow', async () => {
  write('strict.js', `${calls('./node_modules/okwire/dist/index.js')}; ${SHOW}; result.then(show)`)
  write('strict.html', '<script type="module" src="strict.js"></script>')
  const url = `${origin}/files/strict.html?csp=default-src 'self'`
  assert.match(await titleOf(url), /Content-Security-Policy must allow 'wasm-unsafe-eval'/)
  assert.equal(await titleOf(`${url} 'wasm-unsafe-eval'`), '/a,/a')
})
