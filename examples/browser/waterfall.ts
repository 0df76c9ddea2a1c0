// Draws the latest calls from their events: a row for each call, and a bar for each wait and attempt.

import type { CallEvent } from 'okwire'

interface Span {
  from: number
  to?: number
}

interface Bar extends Span {
  attempt: number
  server: number
  /** Attempts that overlap are drawn one above the other. */
  lane: number
  outcome?: 'failed' | 'lost'
}

interface Row extends Span {
  path: string
  queue?: Span
  bars: Bar[]
  error?: string
}

const [ROWS, ROW_HEIGHT, AXIS_HEIGHT] = [22, 20, 24]
const [LEFT, RIGHT] = [120, 190]

export class Waterfall {
  paused = false
  #now = 0
  /** The milliseconds that fit across. It eases towards the age of the oldest row. */
  #window = 2000
  readonly #rows = new Map<number, Row>()
  readonly #canvas: HTMLCanvasElement
  readonly #pen: CanvasRenderingContext2D
  readonly #servers: string[]

  constructor(canvas: HTMLCanvasElement, servers: string[]) {
    this.#canvas = canvas
    this.#pen = canvas.getContext('2d') as CanvasRenderingContext2D
    this.#servers = servers
    canvas.style.height = `${ROWS * ROW_HEIGHT + AXIS_HEIGHT}px`
    this.#draw()
  }

  hear({ type, call, attempt, at, url, error }: CallEvent): void {
    if (type === 'callStart') this.#rows.set(call, { path: url, from: at, bars: [] })
    if (this.#rows.size > ROWS) this.#rows.delete(Math.min(...this.#rows.keys()))
    const row = this.#rows.get(call)
    if (!row) return
    const bar = row.bars.find(each => each.attempt === attempt)
    const name = (error as Error | undefined)?.name
    if (type === 'dispatcherQueueStart') row.queue = { from: at }
    if (type === 'dispatcherQueueEnd' && row.queue) row.queue.to = at
    if (type === 'requestHeadersStart') {
      const lane = row.bars.some(each => each.lane === 0 && !each.to) ? 1 : 0
      row.bars.push({ attempt, from: at, lane, server: this.#servers.indexOf(new URL(url).origin) })
    }
    if (bar && (type === 'responseHeadersEnd' || type === 'responseFailed')) bar.to = at
    if (bar && type === 'responseFailed') bar.outcome = name === 'AbortError' ? 'lost' : 'failed'
    if (type === 'callEnd' || type === 'callFailed') Object.assign(row, { to: at, error: name })
  }

  #draw(): void {
    requestAnimationFrame(() => this.#draw())
    const [canvas, pen] = [this.#canvas, this.#pen]
    if (!this.paused) this.#now = performance.now()
    const [oldest] = this.#rows.values()
    this.#window += (Math.max(this.#now - (oldest?.from ?? this.#now) + 150, 1500) - this.#window) / 10
    canvas.width = canvas.clientWidth * devicePixelRatio
    canvas.height = canvas.clientHeight * devicePixelRatio
    pen.scale(devicePixelRatio, devicePixelRatio)
    pen.font = `12px ${getComputedStyle(canvas).fontFamily}`
    pen.textBaseline = 'middle'
    for (let age = 0; age <= this.#window; age += 500) {
      const x = this.#x(this.#now - age)
      this.#use('line').fillRect(x, AXIS_HEIGHT - 4, 1, canvas.clientHeight)
      if (age % 1000 === 0) this.#write(age ? `${age / 1000} s ago` : 'now', x, 8, 'dim', 'center')
    }
    for (const [index, row] of [...this.#rows.values()].entries()) this.#drawRow(row, AXIS_HEIGHT + index * ROW_HEIGHT)
  }

  #drawRow(row: Row, top: number): void {
    const middle = top + ROW_HEIGHT / 2
    const isHedged = row.bars.some(bar => bar.lane)
    this.#write(`GET ${row.path}`, 0, middle, 'dim')
    if (row.queue) this.#fill(row.queue, middle - 2, 4, 'queue')
    for (const bar of row.bars) {
      const [y, height] = isHedged ? [top + 2 + bar.lane * 8.5, 7.5] : [top + 4, 12]
      this.#pen.globalAlpha = bar.outcome === 'lost' ? 0.35 : 1
      this.#fill(bar, y, height, `server-${bar.server}`)
      this.#pen.globalAlpha = 1
    }
    for (const { outcome, from, to } of row.bars) {
      if (outcome === 'failed' && to && to > this.#now - this.#window) this.#write('✕', this.#x(from) - 7, middle, 'bad', 'center')
    }
    const notes = [row.queue && 'queued', row.bars.some(bar => bar.outcome === 'failed') && row.bars.length > 1 && 'retried', isHedged && 'hedged']
    const x = this.#canvas.clientWidth - RIGHT
    if (row.to) this.#write(`${(row.to - row.from).toFixed(0)} ms`, x + 66, middle, row.error ? 'bad' : 'text', 'right')
    this.#write(row.error ?? notes.filter(Boolean).join(', '), x + 78, middle, row.error ? 'bad' : 'dim')
  }

  #fill({ from, to = this.#now }: Span, y: number, height: number, colour: string): void {
    if (to < this.#now - this.#window) return
    const pen = this.#use(colour)
    pen.beginPath()
    pen.roundRect(this.#x(from), y, Math.max(this.#x(to) - this.#x(from), 2), height, 2)
    pen.fill()
  }

  #write(text: string, x: number, y: number, colour: string, align: CanvasTextAlign = 'left'): void {
    this.#use(colour).textAlign = align
    this.#pen.fillText(text, x, y)
  }

  #use(colour: string): CanvasRenderingContext2D {
    this.#pen.fillStyle = getComputedStyle(this.#canvas).getPropertyValue(`--${colour}`)
    return this.#pen
  }

  #x(time: number): number {
    const share = Math.min(Math.max(1 - (this.#now - time) / this.#window, 0), 1)
    return LEFT + share * (this.#canvas.clientWidth - LEFT - RIGHT)
  }
}
