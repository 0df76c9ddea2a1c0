// Times the built package in Chromium beside ky with p-queue, and beside bare fetch.
//
//   node bench/run.mjs [calls|download]

import { build } from 'esbuild'

import { launch } from '../test/support/chromium.mjs'
import { PACKAGE, startServers } from '../test/support/server.mjs'

const [only] = process.argv.slice(2)
await build({ absWorkingDir: PACKAGE, entryPoints: ['bench/page.mjs'], outfile: 'generated/bench.js', bundle: true, format: 'esm' })
const servers = await startServers(2)
const browser = await launch('--js-flags=--expose-gc')
const page = await browser.newPage()
await page.goto(`${servers.origins[0]}/files/test/support/page.html`)
const time = (...given) => page.evaluate(async ([name, ...rest]) => (await import('/files/generated/bench.js'))[name](...rest), given)

if (only !== 'download') {
  console.log('Microseconds that a client adds to a call, and its share of what ky with p-queue adds')
  for (const workload of ['head', 'json', 'post']) {
    for (const atOnce of [1, 1000]) {
      const { fetch, ...others } = await time('calls', workload, atOnce)
      const cells = Object.entries(others).map(([name, took]) => `${name} ${(took - fetch).toFixed(1)} (${((took - fetch) / (others['ky + p-queue'] - fetch)).toFixed(2)})`)
      console.log(`${workload}, ${atOnce} at once: fetch takes ${fetch.toFixed(1)}; ${cells.join('; ')}`)
    }
  }
}
if (only !== 'calls') {
  console.log('Milliseconds for 100 MiB')
  for (const how of ['stream', 'arrayBuffer', 'blob']) {
    const times = await time('download', `${servers.origins[1]}/?do=large&mebibytes=100`, how)
    console.log(`${how}: ${Object.entries(times).map(([name, took]) => `${name} ${took.toFixed(0)}`).join('; ')}`)
  }
}
await browser.close()
servers.close()
