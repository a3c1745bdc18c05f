// Hosts the WebAssembly build of Perfetto's trace processor, which expects to be a browser's worker.
// Usage: node trace_processor.js DIRECTORY < requests > replies, both as TraceProcessorRpcStream.
const { readFileSync } = require('node:fs');
const { basename, join } = require('node:path');
const vm = require('node:vm');

const readAsset = (url) => readFileSync(join(process.argv[2], basename(url)));

class XMLHttpRequest {
  open(_method, url) { this.response = readAsset(url); }
  send() {}
}

const worker = vm.createContext({
  TextDecoder, TextEncoder, URL, XMLHttpRequest, clearTimeout, performance, setTimeout,
  WorkerGlobalScope: class {},
  importScripts() {},
  console: new console.Console(process.stderr),
  crypto: require('node:crypto').webcrypto,
  location: { href: 'file:///engine_bundle.js' },
  requests: readFileSync(0),
  port: { postMessage: (reply) => process.stdout.write(Buffer.from(reply)) },
});
vm.runInContext('self = globalThis', worker);
vm.runInContext(readAsset('engine_bundle.js').toString(), worker);
vm.runInContext('onmessage({ data: port }); setTimeout(() => port.onmessage({ data: new Uint8Array(requests) }))', worker);
