// The clipboard is closed to a page that is neither local nor on https. The line is then left selected.
document.querySelectorAll(".command button").forEach((button) =>
  button.addEventListener("click", async () => {
    const line = button.parentElement.querySelector("code");
    getSelection().selectAllChildren(line);
    try {
      await navigator.clipboard.writeText(line.textContent);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected";
    }
  }),
);

// A live page loads itself again, but not under its reader's hands, and not onto a browser's error.
const { healthy, seconds } = document.body.dataset;
let touched = 0;
for (const kind of ["pointerdown", "keydown", "wheel"]) addEventListener(kind, () => (touched = Date.now()), true);

async function refresh() {
  if (document.hidden) return;
  const answers = await fetch(healthy).then((response) => response.ok, () => false);
  document.getElementById("unreachable").hidden = answers;
  if (answers && Date.now() - touched > 2000 * seconds) location.reload();
}
if (healthy) {
  setInterval(refresh, 1000 * seconds);
  document.addEventListener("visibilitychange", refresh);
}
