// Runs Mark Nottingham's http-cache-tests, in its mode for browsers, through `client.fetch`.

import assert from 'node:assert/strict'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { test } from 'node:test'

import { getResults, runTests } from 'http-cache-tests/client/runner.mjs'
import config from 'http-cache-tests/server/handle-config.mjs'
import state from 'http-cache-tests/server/handle-state.mjs'
import respond from 'http-cache-tests/server/handle-test.mjs'
import suites from 'http-cache-tests/tests/index.mjs'

import { createClient } from '../../wasm/dist/index.js'

/** The tests that fail. docs/cache.md gives the reasons. */
const EXPECTED = `
  headers-store-Set-Cookie headers-store-Set-Cookie2 304-etag-update-response-Set-Cookie 304-etag-update-response-Set-Cookie2
  stale-close-must-revalidate stale-close-proxy-revalidate stale-close-no-cache stale-close-s-maxage=2
  age-parse-dup-0 age-parse-dup-0-twoline age-parse-dup-old age-parse-prefix-twoline
  304-etag-update-response-ETag
  other-cookie vary-normalise-lang-order vary-normalise-lang-select method-POST
  partial-store-partial-complete partial-store-partial-reuse-partial partial-store-partial-reuse-partial-absent
  partial-store-partial-reuse-partial-byterange partial-store-partial-reuse-partial-suffix
`.trim().split(/\s+/)

test('http-cache-tests', { timeout: 300_000 }, async t => {
  // The suite's own server listens on every address, so its handlers get another.
  const server = createServer((request, response) => {
    const [, route, ...path] = new URL(request.url, 'http://server').pathname.split('/')
    ;({ config, state, test: respond })[route](path, request, response)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.after(() => server.close().closeAllConnections())
  const client = createClient({ cache: true })
  await runTests(suites, client.fetch, true, `http://127.0.0.1:${server.address().port}`, 100)

  const results = getResults()
  const all = new Map(suites.flatMap(suite => suite.tests).map(each => [each.id, each]))
  const passes = id => results[id] === true && (all.get(id).depends_on ?? []).every(passes)
  const failures = []
  for (const kind of ['required', 'optimal']) {
    const ids = Object.keys(results).filter(id => (all.get(id).kind ?? 'required') === kind)
    const failed = ids.filter(id => !passes(id))
    t.diagnostic(`${kind}: ${ids.length - failed.length} of ${ids.length}`)
    failures.push(...failed)
  }
  const surprises = failures.filter(id => !EXPECTED.includes(id))
  assert.deepEqual(surprises.map(id => `${id}: ${results[id]}`), [])
  assert.deepEqual(EXPECTED.filter(passes), [])
})
