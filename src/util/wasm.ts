import { InquestError } from './errors.ts';
import { readPackageFile } from './package.ts';

/** A numeric global exported by an `assembly/` module. */
export interface WasmGlobal {
  value: number;
}

/** Node reserves 10 GB of address space per WebAssembly instance, although it uses very little of it. */
export class WasmAddressSpaceError extends InquestError {
  constructor() {
    super('there is too little virtual memory to unpack this input; raise `ulimit -v`, or unpack it first');
  }
}

/** Returns null if `createInstance` runs out of address space. For fast paths that have a fallback. */
export function tryInstantiateWasm<T>(createInstance: () => T): T | null {
  try {
    return createInstance();
  } catch (error) {
    if (error instanceof WasmAddressSpaceError) return null;
    throw error;
  }
}

/** Instantiates `dist/<name>.wasm`, which the build compiles from an `assembly/` directory. */
export function instantiateWasm<Exports>(
  name: string,
  imports: object = {},
): Exports & { memory: { buffer: ArrayBuffer } } {
  const module = new WebAssembly.Module(readPackageFile(`dist/${name}.wasm`));
  try {
    return new WebAssembly.Instance<Exports>(module, imports).exports;
  } catch (error) {
    throw error instanceof RangeError ? new WasmAddressSpaceError() : error;
  }
}
