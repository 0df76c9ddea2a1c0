// A response that is made here, not by `fetch`, and must pass for a fetched one.

/** What only `fetch` can give a response. */
type Provenance = Partial<Pick<Response, 'url' | 'redirected' | 'type'>>

export function hasBody(status: number): boolean {
  return ![204, 205, 304].includes(status)
}

export function make(body: BodyInit | null, init: ResponseInit & { status: number }, provenance: Provenance): Response {
  return trace(new Response(hasBody(init.status) ? body : null, init), provenance)
}

function trace(response: Response, provenance: Provenance): Response {
  const clone = (): Response => trace(Object.getPrototypeOf(response).clone.call(response), provenance)
  for (const [name, value] of Object.entries({ ...provenance, clone })) Object.defineProperty(response, name, { value })
  return response
}
