// One rater's test. The server alone knows how far they are: the page shows whatever state it last sent.
const $ = (id) => document.getElementById(id);
const trial = $("trial");
const media = [...$("media").children];
const players = [...trial.querySelectorAll(".player")];
const sample = new Audio();
const heard = new Set();
let state = JSON.parse(document.querySelector("main").dataset.state);
let sending = false;

function show() {
  const page = !state.consented ? "welcome" : state.position < state.total ? "trial" : "done";
  for (const id of ["welcome", "trial", "done"]) $(id).hidden = id !== page;
  for (const one of [sample, ...media]) one.pause();
  if (page !== "trial") return;
  $("count").textContent = `Trial ${state.position + 1} of ${state.total}`;
  Object.assign($("progress"), { max: state.total, value: state.position });
  trial.reset();
  document.activeElement.blur();
  heard.clear();
  media.forEach((one, side) => (one.src = `${state.position}/${side}`));
  play(0);
  update();
}

function play(side) {
  media.forEach((one, index) => {
    one.pause();
    one.hidden = index !== side;
  });
  if (media[side].error) media[side].load();
  media[side].currentTime = 0;
  media[side].play().catch(() => {}); // a browser may want a key press first; real failures reach "error"
}

function update() {
  players.forEach((button, side) => button.classList.toggle("playing", !media[side].paused && !media[side].error));
  const unheard = heard.size < media.length;
  const chosen = trial.elements.choice.value;
  $("next").disabled = sending || unheard || !chosen;
  const listen = media.length > 1 ? "Listen to both first." : "Listen first.";
  $("waiting").textContent = unheard ? listen : chosen ? "" : "Choose an answer.";
}

async function send(address, body) {
  sending = true;
  update();
  try {
    const headers = { "Content-Type": "application/json" };
    const signal = AbortSignal.timeout(30_000);
    const response = await fetch(address, { method: "POST", headers, body: JSON.stringify(body), signal });
    if (!response.ok && response.status !== 409) throw new Error(response.statusText); // 409: answered already
    state = await response.json();
    $("problem").textContent = "";
    show();
  } catch {
    $("problem").textContent = "The server did not answer. Your earlier answers are safe. Please try again.";
  }
  sending = false;
  update();
}

media.forEach((one, side) => {
  players[side].addEventListener("click", () => play(side));
  one.addEventListener("playing", () => {
    heard.add(side);
    $("problem").textContent = "";
    update();
  });
  one.addEventListener("pause", update);
  one.addEventListener("ended", () => side + 1 < media.length && !heard.has(side + 1) && play(side + 1));
  one.addEventListener("error", () => {
    $("problem").textContent = "A sound could not be loaded. Press its button to try again.";
    update();
  });
});

$("sample").addEventListener("click", () => {
  sample.src = "sample";
  sample.play().catch(() => {});
});
sample.addEventListener("error", () => ($("problem").textContent = "The sample could not be loaded."));
$("welcome").addEventListener("submit", (event) => {
  event.preventDefault();
  send("consent", { agreed: true });
});
trial.addEventListener("change", update);
trial.addEventListener("submit", (event) => {
  event.preventDefault();
  send("answer", { position: state.position, choice: Number(trial.elements.choice.value) });
});
document.addEventListener("keydown", (event) => {
  if (trial.hidden || event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const keyed = [...trial.querySelectorAll("[data-key]")].find((one) => one.dataset.key === event.key.toLowerCase());
  const target = event.key === "Enter" && !event.target.matches("button") ? $("next") : keyed;
  if (!target) return;
  event.preventDefault();
  if (target.type === "radio") target.focus(); // so that Enter no longer presses a player that was clicked
  target.click();
});

show();
