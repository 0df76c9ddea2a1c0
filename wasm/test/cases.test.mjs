// Runs every case in Node, and in Chromium from a page on another origin than the servers'.

import assert from 'node:assert/strict'
import { readdirSync } from 'node:fs'
import { after, describe, test } from 'node:test'
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'

import { launch } from './support/chromium.mjs'
import { startServers } from './support/server.mjs'

setFlagsFromString('--expose-gc')
globalThis.gc = runInNewContext('gc')

const servers = await startServers(4)
const [origins, home] = [servers.origins.slice(0, 3), servers.origins[3]]
const browser = await launch('--js-flags=--expose-gc')
const page = await browser.newPage()
const uncaught = []
page.on('pageerror', error => uncaught.push(error))
await page.goto(`${home}/files/test/support/page.html`)
after(() => browser.close().then(servers.close))

const suites = []
for (const file of readdirSync(new URL('cases', import.meta.url))) {
  const path = `/files/test/cases/${file}`
  const inChromium = await page.evaluate(async url => Object.keys((await import(url)).default), path)
  suites.push({ file, path, inChromium, inNode: (await import(`./cases/${file}`)).default })
}

const timeout = 60_000
for (const { file, path, inChromium, inNode } of suites) {
  describe(`${file} in Node`, () => {
    for (const [name, run] of Object.entries(inNode)) test(name, { timeout }, () => run(origins))
  })
  describe(`${file} in Chromium`, () => {
    for (const name of inChromium) {
      test(name, { timeout }, async () => {
        await page.evaluate(async given => (await import(given.path)).default[given.name](given.origins), { path, name, origins })
        assert.deepEqual(uncaught.splice(0), [])
      })
    }
  })
}

test('a failure while offline is not held against the server', async () => {
  await page.evaluate(async list => {
    globalThis.client = (await import('okwire')).createClient({ servers: list })
    await globalThis.client.health()
  }, origins)
  await page.context().setOffline(true)
  const [message, health] = await page.evaluate(async () => [await globalThis.client.get('/').catch(String), await globalThis.client.health()])
  await page.context().setOffline(false)
  assert.match(message, /offline/)
  assert.deepEqual(health.map(server => server.failed), [0, 0, 0])
})

test('the deadline of a call counts the wait for the wasm', { timeout }, async () => {
  const slow = await browser.newPage()
  await slow.goto(page.url())
  const held = new Promise(resolve => slow.route('**/base.js', resolve))
  const call = (url, deadline) =>
    slow.evaluate(async given => {
      const [{ createClient }, began] = [await import('okwire'), performance.now()]
      const { timer, reached } = await createClient().get(given.url, { deadline: given.deadline }).catch(error => error)
      return { timer, reached, took: performance.now() - began }
    }, { url, deadline })
  const hanging = call(`${origins[0]}/?do=hang`, 8000)
  const { timer, reached } = await call(origins[0], 4000)
  assert.deepEqual([timer, reached], ['deadline', 'notSent'])
  await (await held).continue()
  const late = await hanging
  assert.equal(late.timer, 'deadline')
  assert.ok(late.took < 12_000)
})
