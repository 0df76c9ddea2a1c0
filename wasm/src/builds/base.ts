// The wasm with its bindings, as one file of the package.

import init, { Engine } from '../../generated/base/okwire_wasm.js'

export const bindings = { default: init, Engine }
export { default as packed } from '../../generated/base/packed.js'
