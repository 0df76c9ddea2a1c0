// The wasm with its bindings, as one file of the package.

export * as bindings from '../../generated/full/okwire_wasm.js'
export { default as packed } from '../../generated/full/packed.js'
