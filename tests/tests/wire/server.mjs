// Node's HTTP/2 server. Arguments: the clear port and the TLS port.
import { readFileSync } from 'node:fs'
import { constants, createSecureServer, createServer, sensitiveHeaders } from 'node:http2'
import process from 'node:process'

// By default Node resets streams once 10 MB of responses wait to be read.
const clear = { maxSessionMemory: 1000 }
const tls = { ...clear, cert: readFileSync('certificate.pem'), key: readFileSync('key.pem'), allowHTTP1: true }

function answer(request, response) {
  const { stream, socket, authority } = request
  switch (request.url) {
    case '/large':
      return response.end(readFileSync('large'))
    case '/echo':
      return request.pipe(response)
    case '/trailers':
      response.addTrailers({ checksum: '7' })
      return response.end('body')
    case '/secrets':
      return response.end(stream.sensitive.join())
    case '/own-connection':
      response.statusCode = authority.startsWith(`${socket.servername}:`) ? 200 : 421
      return response.end(socket.servername)
    case '/http1':
      return stream ? stream.close(constants.NGHTTP2_HTTP_1_1_REQUIRED) : response.end('old')
    default:
      return response.end('small')
  }
}

for (const [index, server] of [createServer(clear), createSecureServer(tls)].entries()) {
  server.prependListener('stream', (stream, headers) => (stream.sensitive = headers[sensitiveHeaders]))
  server.on('request', answer)
  server.listen(Number(process.argv[2 + index]), '127.0.0.1')
}
