// The demo starts by its one command, and its buttons work.

import assert from 'node:assert/strict'
import { spawn } from 'node:child_process'
import { createInterface } from 'node:readline'
import { test } from 'node:test'

import { launch } from './support/chromium.mjs'
import { PACKAGE } from './support/server.mjs'

test('the demo ejects a killed server and takes it back', { timeout: 120_000 }, async t => {
  const demo = spawn('npm', ['run', 'demo'], { cwd: PACKAGE, detached: true, stdio: ['ignore', 'pipe', 'inherit'] })
  t.after(() => process.kill(-demo.pid))
  let url
  for await (const line of createInterface(demo.stdout)) if ((url = /^Open (.*)/.exec(line)?.[1])) break

  const browser = await launch()
  t.after(() => browser.close())
  const page = await browser.newPage()
  const uncaught = []
  page.on('pageerror', error => uncaught.push(error))
  await page.goto(url)
  const card = page.locator('#servers section').first()
  await card.getByText('Kill').click()
  await card.getByText('ejected').waitFor()
  await card.getByText('Well').click()
  await card.getByText('healthy').waitFor()
  assert.deepEqual(uncaught, [])
  assert.notEqual(await page.locator('#answered').textContent(), '0')
})
