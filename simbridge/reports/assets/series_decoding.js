// Decodes the series that series_encoding.py embeds in the page.

const NAN_CODE = -32768;
const INFINITY_CODE = 32767;

const pageData = JSON.parse(document.getElementById("page-data").textContent);
const deflated = Uint8Array.from(atob(pageData.series_base64), (character) => character.charCodeAt(0));
const inflated = new Blob([deflated]).stream().pipeThrough(new DecompressionStream("deflate"));
const deltas = new Int16Array(await new Response(inflated).arrayBuffer());

function decodeSeries({ offset, length, resolution }) {
  const values = new Float32Array(length);
  for (let index = 0, code = 0; index < length; index++) {
    code = ((code + deltas[offset + index]) << 16) >> 16; // Wraps around as an int16.
    values[index] = code === NAN_CODE ? NaN : code === INFINITY_CODE ? Infinity : code * resolution;
  }
  return values;
}
