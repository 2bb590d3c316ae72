/** The subset of the WebAssembly API used here. TypeScript declares it only in the DOM library. */
declare namespace WebAssembly {
  class Module {
    constructor(bytes: Uint8Array);
  }
  class Instance<Exports> {
    constructor(module: Module, imports: object);
    readonly exports: Exports & { memory: { buffer: ArrayBuffer } };
  }
}
