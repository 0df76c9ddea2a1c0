// How the entry `okwire/static` gets its wasm, for places that have no `import()`.

import * as caching from './caching.ts'
import type { Build } from './on-demand.ts'

export async function getBuild(): Promise<Build> {
  return caching
}
