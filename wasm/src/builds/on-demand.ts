// How the entry `okwire` gets its wasm: only the build that its clients need is downloaded.

export type Build = typeof import('./full.ts')

export function getBuild(full: boolean): Promise<Build> {
  return full ? import('./full.ts') : (import('./base.ts') as Promise<unknown> as Promise<Build>)
}
