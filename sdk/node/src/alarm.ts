/** A sleep that can be cut short. A ring while nobody sleeps cuts the next sleep short, so none is lost. */
export class Alarm {
  #hasRung = false;
  #wake: (() => void) | undefined;

  readonly ring = (): void => {
    this.#hasRung = true;
    this.#wake?.();
  };

  async sleep(ms: number): Promise<void> {
    if (!this.#hasRung) {
      const timer = setTimeout(this.ring, ms);
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
      clearTimeout(timer);
    }
    this.#hasRung = false;
  }
}
