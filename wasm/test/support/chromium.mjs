import { execFileSync } from 'node:child_process'

import { chromium } from 'playwright-core'

/** Starts the Chromium that CHROMIUM names, or else the one on PATH. */
export function launch(...flags) {
  return chromium.launch({
    executablePath: process.env.CHROMIUM ?? execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim(),
    args: ['--disable-gpu', '--disable-quic', '--no-first-run', '--disable-background-networking', '--disable-component-update', '--disable-sync', ...flags],
  })
}
