// HMAC-SHA-256 (RFC 2104, FIPS 180-4). Written out because a page on plain http has no `crypto.subtle`.
import { toUtf8 } from "./payload.js";

const BLOCK_BYTES = 64;

/** @type {number[]} */
const PRIMES = [];
for (let n = 2; PRIMES.length < 64; n++) if (PRIMES.every((prime) => n % prime)) PRIMES.push(n);

/** @param {number} root */
const fractionBits = (root) => ((root % 1) * 2 ** 32) | 0;
const FIRST_STATE = PRIMES.slice(0, 8).map((prime) => fractionBits(Math.sqrt(prime)));
const ROUND_CONSTANTS = PRIMES.map((prime) => fractionBits(Math.cbrt(prime)));

/** @type {(word: number, bits: number) => number} */
const rotate = (word, bits) => (word >>> bits) | (word << (32 - bits));

/** @param {number[]} bytes */
function sha256(bytes) {
  const padded = new Uint8Array(Math.ceil((bytes.length + 9) / BLOCK_BYTES) * BLOCK_BYTES);
  padded.set([...bytes, 0x80]);
  const view = new DataView(padded.buffer);
  view.setUint32(padded.length - 4, bytes.length * 8);
  const words = new Int32Array(64);
  let state = FIRST_STATE;
  for (let start = 0; start < padded.length; start += BLOCK_BYTES) {
    let [a, b, c, d, e, f, g, h] = state;
    for (let round = 0; round < 64; round++) {
      if (round < 16) words[round] = view.getInt32(start + 4 * round);
      else {
        const [x, y] = [words[round - 15], words[round - 2]];
        const mixed =
          (rotate(x, 7) ^ rotate(x, 18) ^ (x >>> 3)) + (rotate(y, 17) ^ rotate(y, 19) ^ (y >>> 10));
        words[round] = words[round - 16] + words[round - 7] + mixed;
      }
      const choice = (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + ((e & f) ^ (~e & g));
      const majority = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
      const sum = h + choice + ROUND_CONSTANTS[round] + words[round];
      [a, b, c, d, e, f, g, h] = [(sum + majority) | 0, a, b, c, (d + sum) | 0, e, f, g];
    }
    state = [a, b, c, d, e, f, g, h].map((word, index) => (word + state[index]) | 0);
  }
  return state.flatMap((word) => [24, 16, 8, 0].map((bits) => (word >>> bits) & 0xff));
}

/**
 * In hexadecimal.
 * @param {string} key
 * @param {string} text
 */
export function hmacSha256(key, text) {
  const given = [...toUtf8(key)];
  const short = given.length > BLOCK_BYTES ? sha256(given) : given;
  /** @param {number} mask */
  const masked = (mask) => [...new Uint8Array(BLOCK_BYTES)].map((_, index) => (short[index] ?? 0) ^ mask);
  const digest = sha256([...masked(0x5c), ...sha256([...masked(0x36), ...toUtf8(text)])]);
  return digest.map((byte) => byte.toString(16).padStart(2, "0")).join("");
}
