/** Answers as `nbviz/protocol.py` packs them: a line of JSON, then the bytes of its arrays. */

const NEWLINE = 10;

/** The reply in a frame. Throws the error that Python has put in its place. */
export function readFrame<Reply>(frame: Uint8Array): Reply {
  const end = frame.indexOf(NEWLINE);
  const { reply, error } = JSON.parse(
    new TextDecoder().decode(frame.subarray(0, end)),
    (_, value) => {
      if (!value?.$array) return value;
      const [type, start, stop] = value.$array as ["Uint8Array", number, number];
      // A copy, since a typed array must be aligned.
      return new globalThis[type](frame.slice(end + 1 + start, end + 1 + stop).buffer);
    },
  );
  if (error !== undefined) throw new Error(error);
  return reply;
}
