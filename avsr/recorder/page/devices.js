// The panel that shows the camera, and chooses it and the microphones.
import { $, tell } from "./common.js";
import { Rig } from "./rig.js";

const REMEMBERED = "avsr devices";
const ALIASES = ["default", "communications"]; // Chromium lists one device again under these ids

export class Devices {
  rig = null;
  #meters = [];

  constructor(maxMicrophones, onChange) {
    Object.assign(this, { maxMicrophones, onChange });
    $("connect").onclick = () => this.connect();
    $("camera").onchange = () => this.connect({ ...this.chosen, camera: $("camera").value });
    setInterval(() => this.rig?.levels().forEach((level, at) => this.#meters[at] && (this.#meters[at].value = level)), 80);
  }

  // The last choice is kept, so that a resumed corpus has the same microphones under the same numbers.
  async connect(chosen = JSON.parse(localStorage.getItem(REMEMBERED)) ?? { microphones: [] }) {
    this.#drop();
    $("devices").inert = true;
    try {
      this.rig = await Rig.open(chosen.camera, chosen.microphones, () => this.#lost());
      localStorage.setItem(REMEMBERED, JSON.stringify(chosen));
      $("preview").srcObject = this.rig.stream;
      $("connect").hidden = true;
      tell(null);
    } catch (error) {
      tell(error.message);
    }
    await this.#list(chosen);
    $("devices").inert = false;
    this.onChange();
  }

  #drop() {
    this.rig?.close();
    this.rig = null;
    $("connect").hidden = false;
    this.onChange();
  }

  #lost() {
    this.#drop();
    tell("The camera or a microphone went away. Plug it in, and try again.");
  }

  async #list(chosen) {
    const all = (await navigator.mediaDevices.enumerateDevices()).filter(({ deviceId }) => deviceId);
    const [cameras, inputs] = ["videoinput", "audioinput"].map((kind) => all.filter((one) => one.kind === kind));
    const real = inputs.filter(({ deviceId }) => !ALIASES.includes(deviceId));
    const idOf = (track) => {
      const { deviceId, groupId } = track.getSettings();
      return (real.find((one) => one.deviceId === deviceId) ?? real.find((one) => one.groupId === groupId))?.deviceId ?? deviceId;
    };
    const present = (id) => all.some(({ deviceId }) => deviceId === id);
    const microphones = this.rig?.microphones.map(idOf) ?? chosen.microphones.filter(present);
    const camera = this.rig?.stream.getVideoTracks()[0].getSettings().deviceId;
    this.chosen = { camera, microphones };
    $("connect").onclick = () => this.connect(this.chosen);
    $("camera").replaceChildren(...cameras.map(({ label, deviceId }) => new Option(label, deviceId, false, deviceId === camera)));
    $("camera-choice").hidden = cameras.length < 2;
    this.#meters = [];
    const offered = inputs.filter((one) => real.includes(one) || microphones.includes(one.deviceId));
    $("microphones").replaceChildren(...offered.map((one) => this.#row(one, microphones)));
  }

  #row({ deviceId, label }, microphones) {
    const row = $("microphone").content.firstElementChild.cloneNode(true);
    const [box, name, meter] = row.children;
    const at = microphones.indexOf(deviceId);
    box.checked = at >= 0;
    box.disabled = microphones.length === (box.checked ? 1 : this.maxMicrophones);
    name.textContent = box.checked ? `${at + 1}. ${label}` : label;
    meter.hidden = !box.checked;
    if (box.checked) this.#meters[at] = meter;
    const others = microphones.filter((id) => id !== deviceId);
    box.onchange = () => this.connect({ ...this.chosen, microphones: box.checked ? [...others, deviceId] : others });
    return row;
  }
}
