// Runs on the audio thread, and hands the page each block of every microphone's samples.
registerProcessor(
  "tap",
  class extends AudioWorkletProcessor {
    process(inputs) {
      const block = new Int16Array(128 * inputs.length);
      inputs.forEach(([samples], microphone) => {
        samples?.forEach((sample, at) => {
          block[at * inputs.length + microphone] = Math.max(-32768, Math.min(32767, Math.round(sample * 32768)));
        });
      });
      this.port.postMessage(block, [block.buffer]);
      return true;
    }
  },
);
