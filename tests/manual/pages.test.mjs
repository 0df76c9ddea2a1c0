// What rustdoc does not check in the Markdown pages: their links and their TypeScript.

import assert from 'node:assert/strict'
import { execFileSync, spawnSync } from 'node:child_process'
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { test } from 'node:test'

import { ROOT, codeIn } from './pages.mjs'

const listed = execFileSync('git', ['ls-files', '--cached', '--others', '--exclude-standard', '*.md'], { cwd: ROOT, encoding: 'utf8' })
const pages = listed.trim().split('\n')

const proseOf = page => readFileSync(join(ROOT, page), 'utf8').replace(/^```[^]*?^```/gm, '')
const anchorOf = heading => heading.toLowerCase().replace(/[^\w -]/g, '').replaceAll(' ', '-')
const anchorsOf = page => [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) => anchorOf(heading))

function linksOf(page) {
  const links = [...proseOf(page).replace(/`.*?`/g, '').matchAll(/\]\((?!\w+:)([^)#]*)#?([^)]*)\)/g)]
  return links.map(([, path, anchor]) => ({ page, target: path ? join(dirname(page), path) : page, anchor }))
}

test('every link leads to a file, and to a heading in it', () => {
  const links = pages.flatMap(linksOf)
  assert.ok(links.length > 0)
  const leads = ({ target, anchor }) => existsSync(join(ROOT, target)) && (!anchor || anchorsOf(target).includes(anchor))
  assert.deepEqual(links.filter(link => !leads(link)), [])
})

test('the README lists every page of the manual', () => {
  const linked = linksOf('README.md').map(link => link.target)
  assert.deepEqual(pages.filter(page => page.startsWith('docs/') && !linked.includes(page)), [])
})

test('the TypeScript compiles in a strict project', t => {
  const project = mkdtempSync(join(tmpdir(), 'okwire-'))
  t.after(() => rmSync(project, { recursive: true }))
  mkdirSync(join(project, 'node_modules'))
  symlinkSync(join(ROOT, 'wasm'), join(project, 'node_modules/okwire'))
  const write = (name, text) => (writeFileSync(join(project, name), text), name)

  const taken = write(
    'taken-for-granted.d.ts',
    `declare const createClient: typeof import('okwire').createClient, client: import('okwire').Client
    declare const request: Request, signal: AbortSignal
    interface Note {}
    interface User {}`,
  )
  const snippets = pages.flatMap(page => codeIn(page, 'ts').map((code, index) => write(`${page.replaceAll('/', '-')}-${index + 1}.mts`, code)))
  assert.ok(snippets.length > 0)
  const tsc = [join(ROOT, 'wasm/node_modules/typescript/bin/tsc'), '--strict', '--noEmit', '--module', 'nodenext', '--target', 'es2022']
  const { status, stdout, stderr } = spawnSync(process.execPath, [...tsc, taken, ...snippets], { cwd: project, encoding: 'utf8' })
  assert.equal(status, 0, stdout + stderr)
})
