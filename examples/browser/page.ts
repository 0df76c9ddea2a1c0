// The demo: a client with three servers, a steady flow of calls, and controls for the servers.

import { createClient } from 'okwire'

import type { Condition } from './serve.ts'
import { Waterfall } from './waterfall.ts'

const CALLS_A_SECOND = 6

function find<T extends HTMLElement>(selector: string, within: ParentNode = document): T {
  return within.querySelector(selector) as T
}

const servers: { url: string; condition: Condition }[] = await (await fetch('/servers')).json()
const urls = servers.map(server => server.url)
const waterfall = new Waterfall(find('canvas'), urls)

// All that an application would write.
const client = createClient({ servers: urls, strategy: 'roundRobin', maxRequests: 4, deadline: 3000, onEvent: event => waterfall.hear(event) })

let made = 0
const tally = { answered: 0, failed: 0 }

async function call(): Promise<void> {
  const outcome = await client.get(`/items/${++made}`).json().then(() => 'answered' as const, () => 'failed' as const)
  find(`#${outcome}`).textContent = `${++tally[outcome]}`
}

const cards = servers.map(({ condition }, index) => {
  const card = find<HTMLTemplateElement>('template').content.firstElementChild?.cloneNode(true) as HTMLElement
  const show = (shown: string): void => card.querySelectorAll('button').forEach(button => (button.ariaPressed = `${button.value === shown}`))
  card.style.setProperty('--server', `var(--server-${index})`)
  find('h2', card).textContent = `Server ${'ABC'[index]}`
  show(condition)
  card.addEventListener('click', ({ target }) => {
    if (target instanceof HTMLButtonElement) void fetch(`/servers/${index}/${target.value}`, { method: 'PUT' }).then(() => show(target.value))
  })
  return find('#servers').appendChild(card)
})

async function showHealth(): Promise<void> {
  const { running, queued } = client.counts()
  find('#running').textContent = `${running}`
  find('#queued').textContent = `${queued}`
  for (const [index, { state, latency, answered, failed }] of (await client.health()).entries()) {
    const badge = find('.state', cards[index])
    badge.textContent = badge.dataset.state = state
    find('.figures', cards[index]).textContent = `${latency?.toFixed(0) ?? '–'} ms · ${answered} answered · ${failed} failed`
  }
}

const pause = find<HTMLButtonElement>('#pause')
pause.addEventListener('click', () => {
  waterfall.paused = !waterfall.paused
  pause.ariaPressed = `${waterfall.paused}`
})
find('#burst').addEventListener('click', () => Array.from({ length: 10 }, call))
setInterval(() => waterfall.paused || call(), 1000 / CALLS_A_SECOND)
setInterval(showHealth, 100)
