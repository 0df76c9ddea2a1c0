// Peers that we did not write: `ws` for WebSocket, `busboy` for forms and zlib for codings.
// Usage: node server.js PORT
import { Buffer } from 'node:buffer'
import { createHash } from 'node:crypto'
import { createServer } from 'node:http'
import process from 'node:process'
import { pipeline } from 'node:stream/promises'
import { setInterval, clearInterval } from 'node:timers'
import { URL } from 'node:url'
import zlib from 'node:zlib'
import busboy from 'busboy'
import { WebSocketServer } from 'ws'

/** What the server has noticed, for the test to ask about. */
const notes = []

async function digest(stream) {
  const hash = createHash('sha1')
  let length = 0
  for await (const chunk of stream) {
    hash.update(chunk)
    length += chunk.length
  }
  return { length, sha1: hash.digest('hex') }
}

async function readForm(request) {
  const parser = busboy({ headers: request.headers, defParamCharset: 'utf8', preservePath: true })
  const parts = []
  parser.on('field', (name, value) => parts.push({ name, value }))
  parser.on('file', (name, stream, { filename, mimeType }) => {
    const found = digest(stream).catch(() => null)
    parts.push(found.then((file) => ({ name, filename, type: mimeType, ...file })))
  })
  const decoders = request.headers['content-encoding'] ? [zlib.createGunzip()] : []
  await pipeline(request, ...decoders, parser)
  return Promise.all(parts)
}

const routes = {
  '/notes': () => notes,
  '/digest': digest,
  '/gunzip': (request) => digest(request.pipe(zlib.createGunzip())),
  '/form': readForm,
}

const server = createServer(async (request, response) => {
  const { pathname, searchParams } = new URL(request.url, 'http://localhost')
  try {
    if (pathname === '/moved') {
      await digest(request)
      response.writeHead(307, { location: searchParams.get('to'), 'set-cookie': 'moved=yes' }).end()
    } else if (pathname === '/brotli') {
      const params = { [zlib.constants.BROTLI_PARAM_QUALITY]: 4 }
      const chunks = await request.pipe(zlib.createBrotliCompress({ params })).toArray()
      response.end(Buffer.concat(chunks))
    } else {
      response.end(JSON.stringify(await routes[pathname](request)))
    }
  } catch (error) {
    response.writeHead(400).end(String(error))
  }
})

const commands = {
  headers: (socket, request) => socket.send(JSON.stringify(request.headers)),
  close: (socket) => socket.close(4000, 'as asked'),
  vanish: (socket) => socket.terminate(),
  pause: (socket) => socket.pause(),
  bomb: (socket) => socket.send(Buffer.alloc(20 << 20)),
  pieces(socket) {
    const text = Buffer.from('één bericht')
    socket.send(text.subarray(0, 1), { binary: false, fin: false })
    socket.ping('between')
    socket.send(text.subarray(1), { binary: false, fin: true })
  },
  pings(socket) {
    const timer = setInterval(() => socket.ping('regular'), 50)
    socket.on('close', () => clearInterval(timer))
  },
  flood(socket) {
    for (let index = 0; index < 1000; index++) socket.send(Buffer.alloc(64 << 10, index))
    const timer = setInterval(() => notes.push(`unsent ${socket.bufferedAmount}`), 300)
    socket.on('close', () => clearInterval(timer))
  },
}

server.on('upgrade', (request, stream, head) => {
  const { pathname, searchParams } = new URL(request.url, 'http://localhost')
  if (pathname === '/moved') {
    const headers = `location: ${searchParams.get('to')}\r\nset-cookie: moved=yes\r\nconnection: close`
    stream.end(`HTTP/1.1 302 Found\r\n${headers}\r\ncontent-length: 0\r\n\r\n`)
    return
  }
  const deflate = JSON.parse(decodeURIComponent(searchParams.get('deflate') ?? 'false'))
  const handleProtocols = (offered) => [...offered].at(-1)
  const sockets = new WebSocketServer({ noServer: true, perMessageDeflate: deflate, handleProtocols })
  sockets.handleUpgrade(request, stream, head, (socket) => {
    let count = 0
    socket.on('message', (data, binary) => {
      count++
      const word = !binary && data.length < 10 ? data.toString() : ''
      if (Object.hasOwn(commands, word)) commands[word](socket, request)
      else if (word === 'bytes') socket.send(String(stream.bytesRead))
      else if (pathname !== '/sink') socket.send(data, { binary })
    })
    socket.on('ping', () => notes.push('ping'))
    socket.on('pong', (data) => notes.push(`pong ${data}`))
    socket.on('close', (code, reason) => notes.push(`close ${code} ${reason} after ${count}`))
    socket.on('error', (error) => notes.push(`error ${error.message}`))
  })
})

server.listen(Number(process.argv[2]), '127.0.0.1')
