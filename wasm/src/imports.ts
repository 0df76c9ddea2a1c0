// The functions that the wasm imports.

/** The URL in full, read against `base` or else as `fetch` would read it; empty if it cannot be. */
export function href(text: string, base = ''): string {
  try {
    return new URL(text, base || (globalThis.document?.baseURI ?? globalThis.location?.href)).href
  } catch {
    return ''
  }
}

/** Frees the connection behind a response that nobody will read. */
export function discard(response: Response | undefined): void {
  // Cancelling may run the user's code, which must not happen inside the engine.
  if (response) Promise.resolve().then(() => response.body?.cancel()).catch(ignore)
}

export function ignore(): void {}
