// Headers as they cross to and from the core: a line for each name and a line for each value.

export function toLines(headers: Iterable<[string, string]> = []): string {
  let lines = ''
  for (const [name, value] of headers) lines += `${name}\n${value}\n`
  return lines
}

export function fromLines(lines: string): [string, string][] {
  return Array.from(lines.matchAll(/([^\n]+)\n([^\n]*)/g), ([, name, value]) => [name as string, value as string])
}

/** A copy of `headers`, with those of `lines` in place of any of the same name. */
export function withLines(headers: Headers | undefined, lines: string): Headers {
  const copy = new Headers(headers)
  if (lines) for (const [name, value] of fromLines(lines)) copy.set(name, value)
  return copy
}

/** The headers of a response that the core reads. */
export function responseLines(response: Response): string {
  return response.status < 400 ? '' : toLines([...response.headers].filter(([name]) => name === 'retry-after' || name === 'date'))
}
