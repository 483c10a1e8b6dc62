// Decodes the columns of numbers that make up most of a page.

/** @param {string} text */
function base64Bytes(text) {
    const native = /** @type {{fromBase64?: (text: string) => Uint8Array}} */ (Uint8Array);
    if (native.fromBase64) return native.fromBase64(text);
    const characters = atob(text);
    const bytes = new Uint8Array(characters.length);
    for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
    return bytes;
}

/**
 * @template {Uint32Array | Float64Array} Numbers
 * @param {Column} column
 * @param {Numbers} numbers filled, and returned
 */
export function decodeColumn(column, numbers) {
    const bytes = base64Bytes(column);
    for (let i = 0, at = 0; i < numbers.length; i++) {
        let value = 0;
        let scale = 1;  // a shift would wrap at 32 bits
        for (; bytes[at] >= 0x80; scale *= 0x80) value += (bytes[at++] - 0x80) * scale;
        numbers[i] = value + bytes[at++] * scale;
    }
    return numbers;
}
