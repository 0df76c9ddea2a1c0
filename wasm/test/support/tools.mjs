// What the cases share. It runs in Node and in a page.

import { assert } from 'chai'

export const inBrowser = 'document' in globalThis

/** A URL that takes these steps, with `seen` to ask what reached it. */
export function scripted(origin, steps, more = '') {
  const id = crypto.randomUUID()
  const query = `?id=${id}&do=${steps}${more}`
  return { url: `${origin}/x${query}`, query, seen: async () => (await fetch(`${origin}/seen?id=${id}`)).json() }
}

export function failure(promise) {
  return promise.then(() => assert.fail('it did not fail'), error => error)
}

export async function until(test) {
  while (!(await test())) await new Promise(resolve => setTimeout(resolve, 5))
}

/** A `fetch` that answers only when it is told to. */
export function heldFetch() {
  const held = []
  const fetch = (url, init) => new Promise(resolve => held.push({ url, init, answer: (...parts) => resolve(new Response(...parts)) }))
  return { held, fetch }
}

export function streamOf(...texts) {
  return new Blob(texts).stream()
}
