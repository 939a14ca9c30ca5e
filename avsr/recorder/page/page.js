// The set-up form, and moving between the views.
import { Booth } from "./booth.js";
import { $, ask, tell, telling } from "./common.js";
import { Devices } from "./devices.js";

const subjects = new Map();

function show(view) {
  $("setup").hidden = view !== "setup";
  $("booth").hidden = view === "setup";
  for (const tab of ["setup", "try"]) $(`to-${tab}`).ariaCurrent = view === tab ? "page" : null;
  document.activeElement.blur();
}

function chooseSubject() {
  $("newcomer").hidden = $("newcomer").disabled = $("subject").value !== "";
}

function offer(subject) {
  subjects.set(`${subject.number}`, subject);
  return $("subject").appendChild(new Option(subject.name, subject.number));
}

async function addSubject() {
  const attributes = Object.fromEntries([...$("attributes").querySelectorAll("input")].map(({ name, value }) => [name, value]));
  const [name, set] = [$("name").value, $("set").value];
  const subject = await ask("POST", "subjects", { name, attributes, consents: $("consents").checked });
  $("setup").reset(); // or the next subject would find this one's consent ticked
  offer(subject).selected = true;
  $("set").value = set;
  chooseSubject();
}

async function begin(booth) {
  $("begin").disabled = true;
  try {
    if (!$("subject").value) await addSubject();
    await booth.open(subjects.get($("subject").value), $("set").value);
    show("booth");
    if (booth.rig()) tell(null);
  } finally {
    $("begin").disabled = false;
  }
}

await telling(async () => {
  const studio = await ask("GET", "studio");
  const booth = new Booth(studio, () => devices.rig);
  const devices = new Devices(studio.maxMicrophones, () => booth.devicesChanged());
  $("consent").textContent = studio.consent;
  $("subject").append(new Option("Someone new", "")); // first, so that nobody records under another's consent
  studio.subjects.forEach(offer);
  $("set").append(...Object.entries(studio.sets).map(([name, title]) => new Option(title, name)));
  $("subject").onchange = chooseSubject;
  $("setup").onsubmit = telling((event) => (event.preventDefault(), begin(booth)));
  $("to-setup").onclick = () => show("setup");
  $("to-try").onclick = telling(async () => (await booth.open(), show("try")));
  $("to-try").hidden = !studio.model;
  chooseSubject();
  show("setup");
  await devices.connect();
})();
