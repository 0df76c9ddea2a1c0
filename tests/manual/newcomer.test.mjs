// Each way in docs/installing.md, with the README's programs, over HTTPS.
// The commands are the page's own. The git URL gives what is committed, and the rest what is in the checkout.

import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { once } from 'node:events'
import { appendFileSync, mkdirSync, mkdtempSync, readFileSync, readdirSync, rmSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:https'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { after, test } from 'node:test'
import { promisify } from 'node:util'

import { ROOT, codeIn } from './pages.mjs'

const home = mkdtempSync(join(tmpdir(), 'okwire-'))
const certificate = join(home, 'certificate.pem')
const env = {
  ...process.env,
  OKWIRE: ROOT.replace(/\/$/, ''),
  // One directory for all, so that other people's crates are built once.
  CARGO_TARGET_DIR: join(home, 'target'),
  CARGO_PROFILE_DEV_DEBUG: 'false',
}
const sh = async (cwd, script) => (await promisify(execFile)('bash', ['-euc', script], { cwd, env, timeout: 1_200_000 })).stdout.trim()

await sh(
  home,
  `openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out certificate.pem -subj /CN=localhost \
    -addext basicConstraints=CA:false -addext subjectAltName=DNS:localhost,IP:127.0.0.1`,
)
const identity = { cert: readFileSync(certificate), key: readFileSync(join(home, 'key.pem')) }
const server = createServer(identity, (request, response) => response.end(JSON.stringify(`You asked for ${request.url}`)))
await once(server.listen(0, '127.0.0.1'), 'listening')
after(() => {
  server.close()
  rmSync(home, { recursive: true })
})

function firstProgram(language) {
  const { port } = server.address()
  return codeIn('README.md', language)[0].replace('a.example', `127.0.0.1:${port}`).replace('b.example', `localhost:${port}`)
}

// The step `npm` has run the command that builds that package.
const [fromGit, packCrates, unpackCrates, , fromTarball] = codeIn('docs/installing.md', 'sh')

async function newCargoProject(name) {
  await sh(home, `cargo new ${name}`)
  writeFileSync(join(home, name, 'src/main.rs'), firstProgram('rust'))
  return join(home, name)
}

async function assertRuns(project, name) {
  await sh(project, 'cargo build')
  assert.equal(await sh(project, `SSL_CERT_FILE='${certificate}' "$CARGO_TARGET_DIR/debug/${name}"`), '"You asked for /users/1"')
}

test('a Cargo project takes the crates from a git URL', async () => {
  const project = await newCargoProject('from-git')
  await sh(project, fromGit)
  await assertRuns(project, 'from-git')
  assert.match(readFileSync(join(project, 'Cargo.lock'), 'utf8'), /"okwire-core"\n.*\nsource = "git\+file:/)
})

test('every published crate is packaged, and a Cargo project takes the .crate files', async () => {
  await sh(ROOT, packCrates.replace('cargo package', '$& --allow-dirty'))
  const project = await newCargoProject('from-crates')
  await sh(project, unpackCrates.replace('$OKWIRE/target', '$CARGO_TARGET_DIR'))

  const { packages } = JSON.parse(await sh(ROOT, 'cargo metadata --no-deps --format-version 1'))
  const published = packages.filter(({ publish }) => !publish).map(({ name, version }) => `${name}-${version}`)
  assert.deepEqual(readdirSync(join(project, 'vendor')).sort(), published.sort())
  for (const crate of published) {
    for (const file of ['LICENSE-APACHE', 'LICENSE-MIT', 'README.md']) {
      assert.equal(readFileSync(join(project, 'vendor', crate, file), 'utf8'), readFileSync(join(ROOT, file), 'utf8'), `${crate}/${file}`)
    }
  }

  appendFileSync(join(project, 'Cargo.toml'), codeIn('docs/installing.md', 'toml')[0].replace('[dependencies]', ''))
  await assertRuns(project, 'from-crates')
})

test('an npm project takes the tarball', async () => {
  const project = join(home, 'from-npm')
  mkdirSync(project)
  await sh(project, `npm init --yes\n${fromTarball}`)
  writeFileSync(join(project, 'main.mjs'), firstProgram('ts'))
  assert.equal(await sh(project, `NODE_EXTRA_CA_CERTS='${certificate}' node main.mjs`), 'You asked for /users/1')
})
