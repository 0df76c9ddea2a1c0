// Loads the wasm. It travels packed inside a script, so that no bundler has an asset to find.

/** A wasm module with its bindings. */
interface Packed {
  bindings: { default(source: { module_or_path: ArrayBuffer }): Promise<unknown> }
  packed: string
}

const started = new WeakMap<Packed, Promise<unknown>>()

export async function load<Build extends Packed>(coming: Build | Promise<Build>): Promise<Build['bindings']> {
  let hint = ''
  try {
    const build = await coming
    hint = " (a Content-Security-Policy must allow 'wasm-unsafe-eval')"
    if (!started.has(build)) started.set(build, start(build))
    await started.get(build)
    return build.bindings
  } catch (cause) {
    throw new Error(`okwire could not load its WebAssembly${hint}: ${cause}`, { cause })
  }
}

async function start({ bindings, packed }: Packed): Promise<unknown> {
  const binary = atob(packed)
  const bytes = new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index))
  const unpacked = new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream('gzip')))
  return bindings.default({ module_or_path: await unpacked.arrayBuffer() })
}
