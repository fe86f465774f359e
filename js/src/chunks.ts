/** Answers that `nbviz/scene/chunks.py` made ahead. A chunk is unzipped when first needed. */

import { readFrame } from "./frames";
import { gunzip } from "./zipped";

type Place = [chunk: number, position: number];

export class Chunks {
  private zipped?: string[];
  private places?: Promise<Map<string, Place>>;
  private readonly unzipped: Promise<unknown[]>[] = [];

  /** `packed` gives the list of each chunk's requests, and the chunks, with spaces between. */
  constructor(private readonly packed: () => string) {}

  /** The reply to a request, or `undefined` if the page has none. */
  async find(request: object): Promise<unknown> {
    this.places ??= this.chunk(0).then((lists) => {
      const placed = (keys: string[], chunk: number) =>
        keys.map((key, position): [string, Place] => [key, [chunk + 1, position]]);
      return new Map((lists as string[][]).flatMap(placed));
    });
    const place = (await this.places).get(JSON.stringify(request, Object.keys(request).sort()));
    return place && (await this.chunk(place[0]))[place[1]];
  }

  private chunk(number: number): Promise<unknown[]> {
    this.zipped ??= this.packed().split(" ");
    this.unzipped[number] ??= gunzip(this.zipped[number])
      .arrayBuffer()
      .then((frame) => readFrame(new Uint8Array(frame)));
    return this.unzipped[number];
  }
}
