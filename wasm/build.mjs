// Builds the package into dist/: the Rust four times (see src/builds/), then the TypeScript and its types.

import { execFileSync } from 'node:child_process'
import { copyFileSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { join, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'

import { gzipAsync } from '@gfx/zopfli'
import { build } from 'esbuild'

process.chdir(fileURLToPath(new URL('.', import.meta.url)))
const root = resolve('..')
const target = join(root, 'target', 'npm')
const run = (program, parameters, env) => execFileSync(program, parameters, { stdio: 'inherit', env: { ...process.env, ...env } })

// Panic messages and `Debug` would be a fifth of the download, and only a rebuilt standard library
// leaves them out. That is unstable in Cargo, hence RUSTC_BOOTSTRAP; the code itself is stable Rust.
function compile(features) {
  const flags = ['-Zunstable-options', '-Cpanic=immediate-abort', '-Zlocation-detail=none', '-Zfmt-debug=none', `--remap-path-prefix=${homedir()}=`]
  const small = ['--profile=small', '-Zbuild-std=std,panic_abort', '-Zbuild-std-features=optimize_for_size']
  const crate = ['--locked', '-p', 'okwire-wasm', '--target=wasm32-unknown-unknown', '--no-default-features', `--features=${features}`]
  run('bash', [join(root, 'tests/wasm-toolchain'), 'cargo', 'build', ...crate, ...small], {
    CARGO_ENCODED_RUSTFLAGS: flags.join('\x1f'),
    CARGO_TARGET_DIR: target,
    RUSTC_BOOTSTRAP: '1',
  })
  return join(target, 'wasm32-unknown-unknown/small/okwire_wasm.wasm')
}

/** The hash in each import's name does not compress. A count of the same length tells them apart too. */
function dropHashes(...files) {
  const hashes = []
  const count = hash => `${hashes.includes(hash) ? hashes.indexOf(hash) : hashes.push(hash) - 1}`.padStart(hash.length, '0')
  for (const file of files) writeFileSync(file, readFileSync(file, 'latin1').replace(/(?<=__wbg_\w+_)[\da-f]{16}/g, count), 'latin1')
}

async function generate(name, features) {
  const directory = join('generated', name)
  const wasm = join(directory, 'okwire_wasm_bg.wasm')
  run('cargo', ['run', '--locked', '--quiet', '-p', 'okwire-bind', '--', compile(features), directory])
  dropHashes(wasm, join(directory, 'okwire_wasm.js'))
  dropRepeatedImports(join(directory, 'okwire_wasm.js'))
  const shrink = ['-Oz', '--gufa', '-Oz', '--flatten', '--rereloop', '-Oz', '-Oz', '--low-memory-unused', '--zero-filled-memory', '--strip-debug', '--strip-producers', '--strip-target-features']
  run(process.execPath, ['node_modules/binaryen/bin/wasm-opt', ...shrink, wasm, '-o', wasm])
  const packed = Buffer.from(await gzipAsync(readFileSync(wasm), {})).toString('base64')
  writeFileSync(join(directory, 'packed.js'), `export default '${packed}'\n`)
  writeFileSync(join(directory, 'packed.d.ts'), 'declare const packed: string\nexport default packed\n')
}

/** wasm-bindgen names a module once for each function that the wasm calls directly, and bundlers warn of that. */
function dropRepeatedImports(glue) {
  writeFileSync(glue, readFileSync(glue, 'utf8').replace(/^( *"[^"]+": )import\d+,\n(?=\1)/gm, ''))
}

function bundle(entryPoints, filter, redirect) {
  const plugin = { name: 'builds', setup: ({ onResolve }) => onResolve({ filter }, redirect) }
  return build({ entryPoints, outdir: 'dist', bundle: true, format: 'esm', target: 'es2022', minify: true, plugins: [plugin] })
}

// The compressor's own handler would print all of its source.
process.prependListener('uncaughtException', error => {
  console.error(error.message)
  process.exit(1)
})

if (!process.argv.includes('--scripts-only')) {
  await generate('base', 'engine')
  await generate('servers', 'servers')
  await generate('caching', 'cache')
  await generate('events', 'events')
}

rmSync('dist', { recursive: true, force: true })
const onDemand = { index: 'src/index.ts', upload: 'src/upload.ts', events: 'src/events.ts', base: 'src/builds/base.ts', servers: 'src/builds/servers.ts', caching: 'src/builds/caching.ts' }
await bundle(onDemand, /^\.\/(upload|events|base|servers|caching)\.ts$/, ({ path }) => ({ path: path.replace('.ts', '.js'), external: true }))
await bundle({ static: 'src/index.ts' }, /on-demand/, () => ({ path: resolve('src/builds/at-once.ts') }))
run(process.execPath, ['node_modules/typescript/bin/tsc', '--noEmit', 'false', '--emitDeclarationOnly', '--declaration', '--outDir', 'generated/types'])
for (const name of ['index', 'types', 'errors', 'client', 'response']) copyFileSync(`generated/types/${name}.d.ts`, `dist/${name}.d.ts`)
for (const licence of ['LICENSE-APACHE', 'LICENSE-MIT']) copyFileSync(join(root, licence), join('dist', licence))
