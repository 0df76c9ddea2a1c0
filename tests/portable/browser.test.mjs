// The Rust adapter in Chromium. `tests/run fetch` builds what this runs.

import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { after, test } from 'node:test'
import { promisify } from 'node:util'

import { launch } from '../../wasm/test/support/chromium.mjs'
import { startServers } from '../../wasm/test/support/server.mjs'

const servers = await startServers(4)
const [origins, home] = [servers.origins.slice(0, 3), servers.origins[3]]
const browser = await launch()
const page = await browser.newPage()
after(() => browser.close().then(servers.close))
await page.goto(`${home}/files/test/support/page.html`)
await page.evaluate(async () => {
  const program = await import('/files/generated/portable/okwire_portable.js')
  const { memory } = await program.default({ module_or_path: '/files/generated/portable/okwire_portable_bg.wasm' })
  globalThis.program = { ...program, memory: () => memory.buffer.byteLength }
})
const call = (...given) => page.evaluate(([name, ...rest]) => globalThis.program[name](...rest), given)
const timeout = 120_000

const STORY = {
  put: ['["é"]', '1', '1'],
  retries: 1,
  post: 'ConnectionLost MaybeProcessed',
  streamed: 'ab',
  guarded: 10,
  refreshes: 1,
  landed: '/landed',
  stalled: 'Timeout(Deadline)',
  cut: 'Peer(Truncated)',
  silent: 'Timeout(Idle)',
  size: 64 << 20,
  survivor: 2,
}

test('the program runs natively', async () => {
  const { stdout } = await promisify(execFile)('cargo', ['run', '--locked', '--quiet', '-p', 'okwire-portable', '--', 'native', ...origins])
  assert.deepEqual(JSON.parse(stdout), STORY)
})

test('the program runs in Chromium, in little memory, and hangs up on a dropped body', { timeout }, async () => {
  assert.deepEqual(JSON.parse(await call('run', 'page', origins)), STORY)
  assert.ok((await call('memory')) < 24 << 20)
  while (!(await (await fetch(`${home}/seen?id=pagedropped`)).json())[0].left);
})

test('it adds no header that would need a preflight, and reads a URL against the page', { timeout }, async () => {
  assert.match(await call('get', `${origins[0]}/?simple`, false, 20), /^200 /)
  assert.match(await call('get', 'page.html', false, 20), /importmap/)
})

test('cookies go only where they are told to', { timeout }, async () => {
  await page.evaluate(() => (document.cookie = 'a=secret; path=/'))
  assert.match(await call('get', origins[0], true, 20), /a=secret/)
  assert.doesNotMatch(await call('get', home, false, 20), /a=secret/)
})

test('a redirect that is not followed is a bare 302', { timeout }, async () => {
  assert.equal(await call('get', `${origins[0]}/?do=redirect`, false, 0), '302 ')
})

test('a request body without end is refused at the limit, and one declared too long at once', { timeout }, async () => {
  assert.equal(await call('send_forever', origins[0]), 'Some(TooLarge)')
  assert.equal(await call('declare', origins[0], 2 << 20), 'Some(TooLarge)')
})
