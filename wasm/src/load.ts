// Loads the wasm. It travels packed inside a script, so that no bundler has an asset to find.

import { getBuild } from './builds/on-demand.ts'
import type { Build, Level } from './builds/on-demand.ts'

type Bindings = Build['bindings']

const started = new WeakMap<Build, Promise<unknown>>()

export async function load(level: Level): Promise<Bindings> {
  let hint = ''
  try {
    const build = await getBuild(level)
    hint = " (a Content-Security-Policy must allow 'wasm-unsafe-eval')"
    if (!started.has(build)) started.set(build, start(build))
    await started.get(build)
    return build.bindings
  } catch (cause) {
    throw new Error(`okwire could not load its WebAssembly${hint}: ${cause}`, { cause })
  }
}

async function start({ bindings, packed }: Build): Promise<unknown> {
  const binary = atob(packed)
  const bytes = new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index))
  const unpacked = new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream('gzip')))
  return bindings.default({ module_or_path: await unpacked.arrayBuffer() })
}
