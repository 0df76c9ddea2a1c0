// The wasm with its bindings, as one file of the package.

export * as bindings from '../../generated/servers/okwire_wasm.js'
export { default as packed } from '../../generated/servers/packed.js'
