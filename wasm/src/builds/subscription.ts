// The wasm with its bindings, as part of the file for server-sent events.

export * as bindings from '../../generated/events/okwire_wasm.js'
export { default as packed } from '../../generated/events/packed.js'
