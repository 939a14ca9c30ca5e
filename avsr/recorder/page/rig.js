// The camera and the microphones.
const RATE = 48000;
const RAW = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
const PICTURE = { width: { ideal: 640 }, height: { ideal: 480 }, frameRate: { ideal: 30 } };
// Chromium stamps Opus about 50 ms late, and PCM on time.
const FILMS = ["video/webm;codecs=vp8,pcm", "video/webm;codecs=vp8,opus", "video/mp4"];
const REFUSALS = {
  NotAllowedError: "The browser was not allowed to use the camera and the microphone. Allow both for this page, and try again.",
  NotFoundError: "No camera or no microphone was found. Plug one in, and try again.",
  OverconstrainedError: "That camera or microphone is no longer there. Plug it in, or choose another.",
  NotReadableError: "The camera or the microphone is busy. Close the program that is using it, and try again.",
};

const device = (id) => (id ? { deviceId: { exact: id } } : {});

export class Rig {
  #tracks = [];
  #blocks = null;
  #peaks = [];

  // With no ids, it takes the browser's defaults. `onLost` is called if a device goes away.
  static async open(camera, [first, ...others], onLost) {
    const rig = new Rig();
    try {
      rig.stream = await rig.#take({ video: { ...PICTURE, ...device(camera) }, audio: { ...RAW, ...device(first) } });
      rig.microphones = rig.stream.getAudioTracks();
      for (const id of others) rig.microphones.push(...(await rig.#take({ audio: { ...RAW, ...device(id) } })).getTracks());
      await rig.#listen();
    } catch (error) {
      rig.close();
      throw new Error(REFUSALS[error.name] ?? `The camera and the microphone cannot be opened: ${error.message}`);
    }
    for (const track of rig.#tracks) track.onended = onLost;
    return rig;
  }

  async #take(constraints) {
    const stream = await navigator.mediaDevices.getUserMedia(constraints);
    this.#tracks.push(...stream.getTracks());
    return stream;
  }

  async #listen() {
    const count = this.microphones.length;
    this.context = new AudioContext({ sampleRate: RATE, latencyHint: "playback" });
    await this.context.audioWorklet.addModule("tap.js");
    this.tap = new AudioWorkletNode(this.context, "tap", { numberOfInputs: count });
    this.tap.connect(this.context.destination); // it is silent, but only what is connected runs
    this.sources = this.microphones.map((track) => this.context.createMediaStreamSource(new MediaStream([track])));
    this.sources.forEach((source, input) => source.connect(this.tap, 0, input));
    this.#peaks = Array(count).fill(0);
    this.tap.port.onmessage = ({ data }) => {
      this.#blocks?.push(data);
      data.forEach((sample, at) => (this.#peaks[at % count] = Math.max(this.#peaks[at % count], Math.abs(sample))));
    };
  }

  // Each microphone's peak since the last call, in dB of full scale.
  levels() {
    const levels = this.#peaks.map((peak) => 20 * Math.log10(Math.max(peak, 1) / 32768));
    this.#peaks.fill(0);
    return levels;
  }

  // The film carries the first microphone too, by which the server puts the samples on the camera's clock.
  async start() {
    const mimeType = FILMS.find((type) => MediaRecorder.isTypeSupported(type));
    const recorder = (this.recorder = new MediaRecorder(this.stream, { mimeType, videoBitsPerSecond: 4e6 }));
    const parts = [];
    recorder.ondataavailable = ({ data }) => parts.push(data);
    this.film = new Promise((done) => (recorder.onstop = () => done(new Blob(parts))));
    this.#blocks = [];
    recorder.start();
    await this.context.resume(); // last, so that a take that is cancelled meanwhile has a recorder to stop
  }

  // What was captured, as the server takes it.
  async stop() {
    this.recorder.stop();
    const capture = new FormData();
    capture.set("film", await this.film);
    capture.set("samples", new Blob(this.#blocks));
    capture.set("format", JSON.stringify({ rate: RATE, labels: this.microphones.map(({ label }) => label.slice(0, 200)) }));
    this.#blocks = null;
    return capture;
  }

  close() {
    for (const track of this.#tracks) track.stop();
    this.context?.close();
  }
}
