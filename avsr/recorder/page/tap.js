// Runs on the audio thread, and hands the page each block of every microphone's samples.
const LEAD = 4; // in energy, for another channel to be taken

registerProcessor(
  "tap",
  class extends AudioWorkletProcessor {
    #heard = [];

    // A microphone may be on either channel of its device, and a mix of the two would hide its clipping.
    #louder(channels, microphone) {
      const heard = (this.#heard[microphone] ??= { chosen: 0, energies: [] });
      channels.forEach((samples, at) => {
        heard.energies[at] = samples.reduce((sum, sample) => sum + sample * sample, heard.energies[at] ?? 0);
        if (heard.energies[at] > LEAD * heard.energies[heard.chosen]) heard.chosen = at;
      });
      return channels[heard.chosen];
    }

    process(inputs) {
      const block = new Int16Array(128 * inputs.length);
      inputs.forEach((channels, microphone) => {
        this.#louder(channels, microphone)?.forEach((sample, at) => {
          block[at * inputs.length + microphone] = Math.max(-32768, Math.min(32767, Math.round(sample * 32768)));
        });
      });
      this.port.postMessage(block, [block.buffer]);
      return true;
    }
  },
);
