// Prompting and recording. The phases are: idle → waiting → speaking → ending → sending → idle, or unsent.
import { $, Outage, ask, element, tell, telling } from "./common.js";

const START_UP = 0.25; // seconds that the browser may take to begin filming
const KEYS = { " ": "record", Enter: "retry", Escape: "cancel", p: "replay", r: "redo", s: "skip", ArrowLeft: "back", ArrowRight: "next" };
const CUES = {
  waiting: "Wait…",
  speaking: "Speak now, then press Space.",
  ending: "Hold still…",
  sending: "Checking…",
  unsent: "This take is not saved yet. Keep the page open.",
};

const pause = (seconds) => new Promise((done) => setTimeout(done, 1000 * seconds));
const percent = (share) => `${+(100 * share).toFixed(1)}%`;
const isDone = ({ take, skipped }) => skipped || take?.text != null;

export class Booth {
  phase = "idle";
  script; // none while a model is being tried
  #drafts = new Map(); // transcripts that are typed but not saved
  #round = 0; // a timer from an earlier round does nothing

  constructor(studio, rig) {
    Object.assign(this, { studio, rig });
    const actions = {
      record: () => (this.phase === "idle" ? this.#start() : this.#finish()),
      retry: () => this.#send(),
      cancel: () => (tell(null), this.#cancel()),
      replay: () => this.#replay(),
      redo: () => (this.#go(this.shown), this.#start()),
      skip: () => this.#skip(),
      back: () => this.#go(this.at - 1),
      next: () => this.#go(this.at + 1),
    };
    for (const [id, action] of Object.entries(actions)) $(id).onclick = telling(() => ($(id).blur(), action()));
    $("typing").onsubmit = telling((event) => (event.preventDefault(), this.#transcribe()));
    $("transcript").oninput = () => this.#drafts.set(this.#path(this.at), $("transcript").value);
    $("player").onended = () => this.#stopReplay();
    addEventListener("keydown", (event) => this.#press(event));
    addEventListener("beforeunload", (event) => (this.phase !== "idle" || this.#drafts.size) && event.preventDefault());
  }

  // With no subject, it is for trying the model.
  async open(subject, set) {
    const path = subject && `subjects/${subject.number}/${set}`;
    this.script = subject && { path, subject, ...(await ask("POST", `${path}?of=${subject.identity}`)) };
    this.trial = null;
    this.#go(Math.max(0, this.script?.progress.findIndex((one) => !isDone(one)) ?? 0));
  }

  devicesChanged() {
    const lost = ["waiting", "speaking"].includes(this.phase) && this.rig() !== this.recording;
    if (lost) this.#cancel(); // or a part of a take would be saved
    this.draw();
  }

  #press(event) {
    if (event.target === $("transcript")) {
      if (event.key === "Enter" && !event.isComposing) (event.preventDefault(), $("typing").requestSubmit());
      if (event.key === "Escape") event.target.blur();
      return;
    }
    const button = $(KEYS[event.key] ?? KEYS[event.key.toLowerCase()]);
    const activating = event.target.matches("button") && event.key === "Enter";
    if (!button?.checkVisibility() || activating || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    if (!event.repeat) button.click();
  }

  // `at` is the prompt to record, and `shown` the one whose take is described: the last, once it has moved on.
  #go(at, shown = at) {
    Object.assign(this, { at, shown });
    this.#stopReplay();
    if (this.script) $("transcript").value = this.#drafts.get(this.#path(at)) ?? this.script.progress[at].take?.text ?? "";
    this.#enter("idle");
  }

  #advance() {
    const open = this.script.progress.map((one) => !isDone(one));
    const next = [open.indexOf(true, this.at + 1), open.indexOf(true), this.at].find((at) => at >= 0);
    this.#go(next, this.at);
  }

  #enter(phase) {
    this.phase = phase;
    this.draw();
    return ++this.#round;
  }

  async #start() {
    tell(null);
    this.#stopReplay();
    this.recording = this.rig();
    let round = this.#enter("waiting");
    await this.recording.start().catch((error) => {
      this.#enter("idle");
      throw error;
    });
    await pause(this.studio.margin + START_UP);
    if (round !== this.#round) return;
    round = this.#enter("speaking");
    await pause(this.studio.maxSeconds - 3 * this.studio.margin);
    if (round === this.#round) await this.#finish();
  }

  async #finish() {
    this.#enter("ending");
    await pause(this.studio.margin + START_UP);
    this.capture = await this.recording.stop();
    await this.#send();
  }

  async #cancel() {
    const filming = this.phase !== "unsent";
    this.#enter("ending");
    if (filming) await this.recording.stop();
    this.#enter("idle");
  }

  async #send() {
    this.#enter("sending");
    try {
      const answer = await ask("POST", this.script ? this.#path(this.at) : "try", this.capture);
      tell(null);
      if (!this.script) return (this.trial = answer), this.#enter("idle");
      this.script.progress[this.at] = answer;
      if (isDone(answer) && !answer.take.warnings.length) return this.#advance();
      this.#go(this.at);
      if (!isDone(answer)) $("transcript").focus();
    } catch (error) {
      this.#enter(error instanceof Outage ? "unsent" : "idle");
      throw error;
    }
  }

  async #change(change) {
    const { at, script } = this;
    script.progress[at] = await ask("PATCH", this.#path(at), change);
    tell(null);
    if (at === this.at && this.phase === "idle") change.skipped === false ? this.#go(at) : this.#advance();
  }

  #skip() {
    return this.#change({ skipped: !this.script.progress[this.at].skipped });
  }

  async #transcribe() {
    const path = this.#path(this.at);
    await this.#change({ text: $("transcript").value });
    this.#drafts.delete(path);
    $("transcript").blur();
  }

  #path(at, file = "") {
    return `${this.script.path}/${at + 1}${file}?of=${this.script.subject.identity}`;
  }

  async #replay() {
    if (!$("player").hidden) return this.#stopReplay();
    $("player").src = this.#path(this.shown, `/${this.script.progress[this.shown].attempt}.mp4`);
    $("player").hidden = false;
    this.draw();
    await $("player").play().catch((error) => {
      this.#stopReplay();
      if (error.name !== "AbortError") throw new Error("The take cannot be played. Check that “avsr record” is running.");
    });
  }

  #stopReplay() {
    $("player").pause();
    $("player").hidden = true;
    this.draw();
  }

  draw() {
    const { phase, script, at, shown } = this;
    const [idle, filming] = [phase === "idle", ["waiting", "speaking"].includes(phase)];
    const own = script?.progress[at];
    const take = script ? script.progress[shown].take : this.trial?.take;
    $("booth").dataset.phase = phase;
    $("devices").disabled = $("to-setup").disabled = $("to-try").disabled = !idle;
    $("badge").textContent = $("player").hidden ? "● Recording" : "Replay";
    $("badge").hidden = !(filming || phase === "ending" || !$("player").hidden);
    $("prompt").textContent = script ? script.prompts[at] : "Say something that the model knows";
    $("cue").textContent = CUES[phase] ?? this.#idleCue();

    $("record").lastElementChild.textContent = filming ? "Done" : "Record";
    $("redo").lastElementChild.textContent = shown === at ? "Redo" : "Redo last";
    $("skip").lastElementChild.textContent = own?.skipped ? "Unskip" : "Skip";
    $("record").disabled = !((idle && this.rig()) || phase === "speaking");
    $("replay").disabled = !take;
    $("redo").disabled = !(take && this.rig());
    $("back").disabled = !at;
    $("next").disabled = at + 1 === script?.prompts.length;
    for (const id of ["replay", "redo", "skip", "back", "next"]) $(id).hidden = !(idle && script);
    $("record").hidden = phase === "unsent";
    $("retry").hidden = phase !== "unsent";
    $("cancel").hidden = !(filming || phase === "unsent");
    $("typing").hidden = !(idle && own?.take && !script.spoken);

    $("position").hidden = $("progress").hidden = !script;
    if (script) this.#drawPosition();
    $("words").hidden = !(idle && !script && this.trial);
    for (const [mode, text] of Object.entries(this.trial?.words ?? {})) {
      $(`words-${mode}`).textContent = text === null ? "not available" : text || "no words";
      $(`words-${mode}`).className = text ? "" : "faint";
    }
    $("checks").hidden = !(idle && take);
    if (take) this.#drawChecks(take);
  }

  #idleCue() {
    const own = this.script?.progress[this.at];
    if (!own) return "Press Space, and speak. Nothing is kept.";
    if (this.script.progress.every(isDone)) return "Every prompt is done. Choose other prompts under Set up, or go and train.";
    if (own.skipped) return "This prompt is skipped, and left out of the corpus.";
    if (own.take) return isDone(own) ? "Record it again, or move on with →." : "Type what was said.";
    return this.script.spoken ? "Press Space, and read it out when it turns black." : "Press Space, and talk about it.";
  }

  #drawPosition() {
    const { subject, title, prompts, progress } = this.script;
    const saved = progress.filter(({ take, skipped }) => take && !skipped).length;
    $("place").textContent = `${subject.name} · ${title} · ${this.at + 1} of ${prompts.length}`;
    $("count").textContent = `${saved} saved`;
    Object.assign($("progress"), { max: prompts.length, value: progress.filter(isDone).length });
  }

  #drawChecks({ warnings, face, frontal, frame_rate, microphones }) {
    const state = this.script?.progress[this.shown].skipped ? "Skipped" : "Saved";
    $("verdict").textContent = this.script ? `${state}: ${this.script.prompts[this.shown]}` : "Checks";
    $("verdict").className = warnings.length ? "doubtful" : "sound";
    $("warnings").replaceChildren(...warnings.map((warning) => element("li", warning)));
    $("face").textContent = `The face is found in ${percent(face)} of the speech, and frontal in ${percent(frontal)}, at ${frame_rate.toFixed(0)} frames a second.`;
    const rows = microphones.map(({ label, level, clipped, snr }, at) => [`${at + 1}. ${label}`, `${level.toFixed(0)} dBFS`, percent(clipped), `${snr.toFixed(0)} dB`]);
    $("levels").replaceChildren(...rows.map((cells) => element("tr", ...cells.map((cell) => element("td", cell)))));
  }
}
