"use strict";
document.documentElement.classList.add("scripted");

// A link may lead to a number in a folded table.
document.addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#"]');
  const fold = link && document.getElementById(link.hash.slice(1))?.closest("details");
  if (fold) fold.open = true;
});

// One sound at a time, always from its start.
let playing = null;
for (const player of document.querySelectorAll(".player")) {
  const button = player.querySelector("button");
  const audio = player.querySelector("audio");
  const follow = () => {
    button.style.setProperty("--played", audio.paused ? 0 : audio.currentTime / audio.duration || 0);
    button.setAttribute("aria-pressed", !audio.paused);
    if (!audio.paused) requestAnimationFrame(follow);
  };
  audio.addEventListener("play", follow);
  audio.addEventListener("error", () => {
    audio.pause();
    button.disabled = true;
    button.querySelector(".label").textContent = "File not found";
  });
  button.addEventListener("click", () => {
    if (!audio.paused) return audio.pause();
    playing?.pause();
    playing = audio;
    audio.currentTime = 0;
    audio.play().catch(() => {}); // stopped before it began, or reported above
  });
}

const trial = document.getElementById("trial");
if (trial) {
  const judge = () => {
    const limits = [...trial.elements].filter((input) => input.value !== "");
    for (const item of trial.querySelectorAll("li")) {
      const values = JSON.parse(item.dataset.values);
      const reasons = item.dataset.flags ? [item.dataset.flags] : [];
      for (const { name, valueAsNumber, dataset } of limits) {
        if (values[name] === null) reasons.push(`${dataset.title} not measured`);
        else if (dataset.sign * (values[name] - valueAsNumber) < -1e-9) {
          reasons.push(`${dataset.title} ${values[name].toLocaleString("en", { maximumSignificantDigits: 4 })}`);
        }
      }
      item.className = reasons.length ? "fails" : "qualifies";
      item.querySelector("small").textContent = reasons.length ? `no: ${reasons.join(", ")}` : "qualifies";
    }
  };
  trial.addEventListener("input", judge);
  trial.addEventListener("submit", (event) => event.preventDefault());
  judge();
}
