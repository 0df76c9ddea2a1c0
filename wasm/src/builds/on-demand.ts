// How the entry `okwire` gets its wasm: only the build that its clients need is downloaded.

export type Build = typeof import('./caching.ts')

/** 0 for the build that most clients need, 1 for server lists, 2 for the cache. Each holds the one before. */
export type Level = 0 | 1 | 2

export function getBuild(level: Level): Promise<Build> {
  return (level > 1 ? import('./caching.ts') : level ? import('./servers.ts') : import('./base.ts')) as Promise<unknown> as Promise<Build>
}
