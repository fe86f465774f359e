/** The data in gzipped JSON, given in base64. */
export function unzip<Data>(base64: string): Promise<Data> {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  // A Blob would send the bytes to another process and back.
  const stream = new Response(bytes).body?.pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}
