import { assert } from 'chai'
import { createClient, HTTPError, NetworkError } from 'okwire'

import { failure, scripted, until } from '../support/tools.mjs'

const stream = (origin, steps, text) => scripted(origin, steps, `&text=${encodeURIComponent(text)}`)

async function all(events) {
  const found = []
  for await (const event of events) found.push(event)
  return found
}

export default {
  async 'reads events, reconnects from the last id, and ends on a 204'([origin]) {
    const { url, seen } = stream(origin, 'events,drop,503,events,204', 'retry: 1\n\nid: 7\nevent: note\ndata: é\ndata: b\n\ndata: half')
    const event = { event: 'note', data: 'é\nb', id: '7' }
    assert.deepEqual(await all(createClient({ retry: false }).events(url, { lastEventId: '6' })), [event, event])
    assert.deepEqual((await seen()).map(({ headers }) => headers['last-event-id']), ['6', '7', '7', '7', '7'])
  },

  async 'does not send a POST again'([origin]) {
    const { url, seen } = stream(origin, 'events', 'data: a\n\n')
    assert.lengthOf(await all(createClient().events(url, { method: 'POST', json: 1 })), 1)
    assert.lengthOf(await seen(), 1)
  },

  async 'fails if the first call does, or is no event stream'([origin]) {
    const { events } = createClient({ retry: false, baseUrl: origin })
    assert.instanceOf(await failure(all(events('?do=drop'))), NetworkError)
    assert.instanceOf(await failure(all(events('?do=503'))), HTTPError)
    assert.include((await failure(all(events('?do=200')))).message, 'application/json')
  },

  async 'leaves the body of a refusal to the caller'([origin]) {
    const { response } = await failure(all(createClient().events(`${origin}/?do=400`)))
    assert.equal((await response.json()).method, 'GET')
  },

  async 'reconnects after a cut, whatever the client limits'([origin]) {
    for (const options of [{}, { maxBodySize: Infinity }]) {
      const { url, seen } = stream(origin, 'events,torn,204', 'retry: 1\n\n')
      await all(createClient(options).events(url))
      assert.lengthOf(await seen(), 3)
    }
  },

  async 'hangs up on break, and on its signal also between calls'([origin]) {
    const { url, seen } = stream(origin, 'feed', 'data: a\n\n')
    for await (const event of createClient().events(url)) if (event.data === 'a') break
    await until(async () => (await seen())[0].left)

    for (const step of ['feed', 'events']) {
      const controller = new AbortController()
      const events = createClient().events(stream(origin, step, 'retry: 3600000\ndata: a\n\n').url, { signal: controller.signal })
      await events.next()
      setTimeout(() => controller.abort('enough'), 50)
      assert.equal(await failure(events.next()), 'enough')
    }
  },
}
