import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

export const ROOT = fileURLToPath(new URL('../..', import.meta.url))

/** The code blocks of one language in a page. */
export function codeIn(page, language) {
  const blocks = [...readFileSync(join(ROOT, page), 'utf8').matchAll(/^```(\w*).*\n([^]*?)^```/gm)]
  return blocks.filter(([, name]) => name === language).map(([, , code]) => code)
}
