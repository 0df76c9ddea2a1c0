import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'

import { launch } from './support/chromium.mjs'
import { startServers } from './support/server.mjs'

setFlagsFromString('--expose-gc')
globalThis.gc = runInNewContext('gc')

const servers = await startServers(1)
const [origin] = servers.origins
const browser = await launch('--js-flags=--expose-gc', '--enable-precise-memory-info')
const page = await browser.newPage()
await page.goto(`${origin}/files/test/support/page.html`)
after(() => browser.close().then(servers.close))

const inPage = (name, given) => page.evaluate(async ([what, value]) => (await import('/files/test/support/churn.mjs'))[what](value), [name, given])
const inNode = async (name, given) => (await import('./support/churn.mjs'))[name](given)

for (const [place, run] of [['Chromium', inPage], ['Node', inNode]]) {
  test(`100,000 calls leave memory flat and no timer, in ${place}`, async t => {
    const before = await run('churn', 10_000)
    const later = await run('churn', 100_000)
    t.diagnostic(JSON.stringify({ before, later }))
    // Ten bytes a call would show.
    assert.ok(later.wasm > 0 && later.wasm - before.wasm <= 2 ** 18)
    assert.ok(later.heap - before.heap < 1e6)
    assert.equal(later.timers, 0)
  })
}

test('a large download never enters wasm memory', async () => {
  const { wasm } = await inPage('churn', 500)
  assert.deepEqual(await inPage('download', `${origin}/?do=large&mebibytes=100`), { length: 100 * 2 ** 20, wasm })
})
