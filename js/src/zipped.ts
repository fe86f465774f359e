export function fromBase64(base64: string): Uint8Array<ArrayBuffer> {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

/** The content of gzipped data, given in base64. */
export function gunzip(base64: string): Response {
  // A Blob would send the bytes to another process and back.
  const { body } = new Response(fromBase64(base64));
  return new Response(body?.pipeThrough(new DecompressionStream("gzip")));
}
